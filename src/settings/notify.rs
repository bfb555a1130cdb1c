//! `notify:`: the webhooks that are told of warnings and storms.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::{Invalid, expect};

/// Each gets every message, so more than a few is a job for Alertmanager.
const MAX_WEBHOOKS: usize = 16;
pub const EXPECTED_URL: &str = "a URL that starts with https:// or http://";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Notify(pub Vec<Webhook>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    /// Whoever has it can post to the channel, so no error or log line shows it.
    pub url: Option<SecretString>,
    /// A file that holds the URL, to keep it out of the config.
    pub url_file: Option<PathBuf>,
    /// Where readers of the messages reach the agent's page. If not set, links use the address that it listens on.
    pub page_url: Option<String>,
}

impl Notify {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        expect(self.0.len() <= MAX_WEBHOOKS, "notify", format!("at most {MAX_WEBHOOKS} webhooks"))?;
        self.0.iter().enumerate().try_for_each(|(index, webhook)| webhook.validate(&format!("notify[{index}]")))
    }
}

impl Webhook {
    fn validate(&self, at: &str) -> Result<(), Invalid> {
        expect(self.url.is_some() != self.url_file.is_some(), at, "either url or url_file")?;
        let is_url = |text: &str| parse_url(text).is_some();
        expect(self.url.as_ref().is_none_or(|url| is_url(url.expose_secret())), format!("{at}.url"), EXPECTED_URL)?;
        // The error for a file that cannot be read would show it.
        let is_url_for_path = self.url_file.as_ref().is_some_and(|path| path.to_string_lossy().contains("://"));
        expect(!is_url_for_path, format!("{at}.url_file"), "the path of a file; the URL itself goes in url")?;
        expect(self.page_url.as_deref().is_none_or(is_url), format!("{at}.page_url"), EXPECTED_URL)
    }
}

/// `None` unless it is one HTTP or HTTPS URL.
pub fn parse_url(text: &str) -> Option<Url> {
    // The parser would join two lines into one URL.
    let text = Some(text.trim()).filter(|text| !text.contains(char::is_whitespace))?;
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
