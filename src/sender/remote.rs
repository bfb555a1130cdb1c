//! Requests to a running agent.

use std::time::Duration;

use anyhow::{anyhow, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use url::Url;

use crate::model::Label;
use crate::outbound;

/// As the hooks write a shard, so that a load balancer hashes both alike.
const ESCAPED_IN_SHARD: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct Remote {
    client: reqwest::Client,
    base: Url,
    token: Option<SecretString>,
    shard: Option<String>,
}

impl Remote {
    /// `base` ends with a slash. `timeout` is for each whole request.
    pub fn new(base: Url, token: Option<SecretString>, timeout: Duration) -> anyhow::Result<Self> {
        let mut client = outbound::client(timeout);
        if base.scheme() == "http" {
            // Loading the system's roots costs more than the request, and a proxy for the internet cannot reach an agent.
            client = client.tls_certs_only([]).no_proxy();
        }
        Ok(Self { client: client.build()?, base, token, shard: None })
    }

    /// Adds the header by which a load balancer chooses among several agents.
    pub fn with_shard(&self, shard: &str) -> Self {
        Self { shard: Some(utf8_percent_encode(shard.trim(), ESCAPED_IN_SHARD).to_string()), ..self.clone() }
    }

    /// `path` is like `/v1/buckets`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.client.request(method, format!("{}{}", self.base, path.trim_start_matches('/')));
        if let Some(shard) = &self.shard {
            request = request.header("ratewatch-shard", shard);
        }
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        }
    }

    /// Fails only if there is no answer at all.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        request.send().await.map_err(|error| {
            let (url, cause) = (outbound::display_url(&self.base), outbound::describe(error));
            anyhow!("cannot reach the agent at {url}: {cause}. Start one with `ratewatch`, or name it with --agent")
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, String)]) -> anyhow::Result<T> {
        let response = self.send(self.request(Method::GET, path).query(query)).await?;
        if !response.status().is_success() {
            bail!(Self::refusal(response).await);
        }
        response.json().await.map_err(|error| anyhow!("cannot read the agent's answer: {}", outbound::describe(error)))
    }

    /// The message for an answer that is not a success.
    pub async fn refusal(response: Response) -> String {
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            return format!("the agent answered {status}: give its token in RATEWATCH_TOKEN, or with --token-file");
        }
        let body: serde_json::Value = response.json().await.unwrap_or_default();
        match body["error"].as_str() {
            Some(message) => format!("the agent answered {status}: {}", Label::new(message)),
            None => format!("the agent answered {status}"),
        }
    }
}
