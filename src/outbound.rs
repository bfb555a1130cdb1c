//! The one way to make an HTTP client.

use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;

/// It has a timeout, never retries, and follows no redirect, which would carry `x-api-key` to another host.
pub fn client(timeout: Duration) -> reqwest::ClientBuilder {
    install_crypto();
    #[expect(clippy::disallowed_methods)]
    reqwest::Client::builder()
        .timeout(timeout)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("ratewatch/", env!("CARGO_PKG_VERSION")))
}

/// Names the cause of a failed request without its URL, which may hold credentials.
pub fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "timed out".to_owned();
    }
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

/// A URL as it may be shown: no credentials, query or fragment.
pub fn display_url(url: &url::Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Makes sure that the process has its TLS provider, and returns it.
pub fn install_crypto() -> Arc<CryptoProvider> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    provider.clone().install_default().err().unwrap_or_else(|| provider.into())
}
