//! Delivers messages to one webhook: in order, one a second, and with retries.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use prometheus::IntCounterVec;
use reqwest::{StatusCode, header};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::warn;
use url::Url;

use super::message::Message;
use crate::settings::Settings;
use crate::settings::notify::{self, EXPECTED_URL, parse_url};
use crate::{config, outbound};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Slack takes one message a second.
const PAUSE: Duration = Duration::from_secs(1);
const QUEUE_LENGTH: usize = 20;
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// How long after it was made a message is still tried.
const FORECAST_LIFE: Duration = Duration::from_secs(30);
const REPORT_LIFE: Duration = Duration::from_secs(10 * 60);

/// The values of the `result` label.
pub const RESULTS: [&str; 3] = ["sent", "failed", "dropped"];

pub struct Webhook {
    /// Such as `notify[0] (hooks.slack.com)`. The rest of the URL is the secret.
    pub name: String,
    url: Url,
    page_url: Option<String>,
    client: reqwest::Client,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    cause: String,
    is_temporary: bool,
    retry_after: Option<Duration>,
}

/// Reads each `url_file`, and sends nothing. `address` is where the agent listens.
pub fn webhooks(settings: &Settings, address: SocketAddr) -> anyhow::Result<Vec<Webhook>> {
    let scheme = if settings.tls.is_some() { "https" } else { "http" };
    // An agent on every interface does not know the name that its readers use.
    let own_page = (!address.ip().is_unspecified()).then(|| format!("{scheme}://{address}/"));
    let load = |(index, entry)| {
        let key = format!("notify[{index}]");
        Webhook::new(&key, entry, own_page.clone()).context(key)
    };
    settings.notify.0.iter().enumerate().map(load).collect()
}

impl Webhook {
    fn new(key: &str, entry: &notify::Webhook, own_page: Option<String>) -> anyhow::Result<Self> {
        let url = match &entry.url_file {
            Some(path) => parse_url(&config::read_text(path)?),
            None => entry.url.as_ref().and_then(|url| parse_url(url.expose_secret())),
        };
        let url = url.with_context(|| format!("url_file: expected a file that holds {EXPECTED_URL}"))?;
        let mut client = outbound::client(TIMEOUT);
        if url.scheme() == "http" {
            // It then works on a machine that has no root certificates.
            client = client.tls_certs_only([]);
        }
        let page = entry.page_url.as_deref().and_then(parse_url);
        let page_url = page.map(|page| format!("{}/", outbound::display_url(&page).trim_end_matches('/'))).or(own_page);
        let name = format!("{key} ({})", url.host_str().unwrap_or_default());
        Ok(Self { name, url, page_url, client: client.build()? })
    }

    /// One attempt.
    pub async fn post(&self, message: &Message) -> Result<(), Failure> {
        // Some services reject any field but `text`.
        let body = json!({ "text": message.text(self.page_url.as_deref()) });
        let unanswered = |error| Failure { cause: outbound::describe(error), is_temporary: true, retry_after: None };
        let response = self.client.post(self.url.clone()).json(&body).send().await.map_err(unanswered)?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure {
            // The body is left out, since it may quote the URL.
            cause: format!("it answered {status}"),
            is_temporary: status.is_server_error()
                || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status),
            retry_after: seconds.map(Duration::from_secs),
        })
    }

    /// Says whether it was delivered by the deadline.
    async fn deliver(&self, message: &Message, deadline: Instant) -> bool {
        let backoff = ExponentialBuilder::new().with_max_delay(LONGEST_BACKOFF).without_max_times();
        let attempts = (|| self.post(message)).retry(backoff).when(|failure| failure.is_temporary);
        let result = attempts.adjust(|failure, delay| {
            let delay = delay.max(failure.retry_after)?;
            (delay < deadline.saturating_duration_since(Instant::now())).then_some(delay)
        });
        result.await.inspect_err(|failure| warn!("cannot post to {}: {failure}", self.name)).is_ok()
    }
}

/// The messages that wait for one webhook. Those that it holds when it is dropped are still delivered.
pub struct Queue {
    waiting: mpsc::Sender<(Message, Instant)>,
    /// Messages that found it full, and that the webhook has not been told of.
    left_out: Arc<AtomicU64>,
    results: IntCounterVec,
}

impl Queue {
    pub fn start(webhook: Webhook, results: IntCounterVec) -> Self {
        let (waiting, mut messages) = mpsc::channel::<(Message, Instant)>(QUEUE_LENGTH);
        let queue = Self { waiting, left_out: Arc::default(), results: results.clone() };
        let left_out = queue.left_out.clone();
        tokio::spawn(async move {
            while let Some((message, deadline)) = messages.recv().await {
                if Instant::now() < deadline {
                    let result = if webhook.deliver(&message, deadline).await { "sent" } else { "failed" };
                    results.with_label_values(&[result]).inc();
                    tokio::time::sleep(PAUSE).await;
                } else {
                    results.with_label_values(&["dropped"]).inc();
                }
                if messages.is_empty()
                    && let count @ 1.. = left_out.swap(0, Ordering::Relaxed)
                {
                    webhook.deliver(&Message::dropped(count), Instant::now() + FORECAST_LIFE).await;
                }
            }
        });
        queue
    }

    /// Never waits.
    pub fn push(&self, message: &Message) {
        let deadline = Instant::now() + if message.is_forecast { FORECAST_LIFE } else { REPORT_LIFE };
        if self.waiting.try_send((message.clone(), deadline)).is_err() {
            self.left_out.fetch_add(1, Ordering::Relaxed);
            self.results.with_label_values(&["dropped"]).inc();
        }
    }
}
