//! Posts batches, and tries again while the agent is down or busy.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use tracing::{info, warn};

use super::remote::Remote;
use crate::model::Label;

/// A batch is closed once it has this many bytes.
pub const BATCH_BYTES: usize = 256 * 1024;
/// An agent that takes longer than this is treated as down, so that it holds up no pipe.
const STALL: Duration = Duration::from_secs(1);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// Whole lines of JSON. The agent counts an id once, so a batch may be sent any number of times.
pub struct Batch {
    pub id: String,
    pub lines: Bytes,
}

impl Batch {
    pub fn random_id() -> String {
        format!("{:032x}", fastrand::u128(..))
    }

    /// The same batch always gives the same halves, with the same ids. `None` for a single line.
    fn halves(&self) -> Option<[Self; 2]> {
        let Self { id, lines } = self;
        let starts = memchr::memchr_iter(b'\n', lines).map(|end| end + 1).filter(|start| *start < lines.len());
        let middle = starts.min_by_key(|start| start.abs_diff(lines.len() / 2))?;
        Some([
            Self { id: format!("{id}.0"), lines: lines.slice(..middle) },
            Self { id: format!("{id}.1"), lines: lines.slice(middle..) },
        ])
    }
}

pub fn count_lines(lines: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', lines).count() as u64
}

/// Where batches wait for the poster.
pub trait Queue {
    /// Whether waiting for an agent that is down costs nothing. If not, the poster gives up after `retry_for`.
    fn can_wait(&self) -> bool;

    fn set_agent_down(&self, _is_down: bool) {}
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: u64,
}

#[derive(Deserialize)]
struct Receipt {
    accepted: u64,
    rejected: u64,
    /// As labels, they are safe to print.
    errors: Vec<Label>,
}

enum Failure {
    Transient(anyhow::Error),
    Permanent(anyhow::Error),
    TooLarge,
}

pub struct Poster {
    remote: Remote,
    retry_for: Duration,
    pub tally: Tally,
}

impl Poster {
    pub fn new(remote: Remote, retry_for: Duration) -> Self {
        Self { remote, retry_for, tally: Tally::default() }
    }

    pub(super) async fn deliver(&mut self, batch: Batch, queue: &impl Queue) -> anyhow::Result<()> {
        let mut parts = vec![batch];
        while let Some(part) = parts.pop() {
            match self.post_with_retries(&part, queue).await {
                Ok(receipt) => self.count(receipt),
                Err(Failure::TooLarge) => match part.halves() {
                    Some(halves) => parts.extend(halves.into_iter().rev()),
                    None => {
                        let errors = vec![Label::fixed("larger than its capacity.max_body")];
                        self.count(Receipt { accepted: 0, rejected: 1, errors });
                    }
                },
                Err(Failure::Transient(error) | Failure::Permanent(error)) => return Err(error),
            }
        }
        Ok(())
    }

    fn count(&mut self, receipt: Receipt) {
        self.tally.accepted += receipt.accepted;
        self.tally.rejected += receipt.rejected;
        if let Some(error) = receipt.errors.first() {
            warn!("the agent rejected {} of a batch: {error}", receipt.rejected);
        }
    }

    async fn post_with_retries(&self, batch: &Batch, queue: &impl Queue) -> Result<Receipt, Failure> {
        let (started, mut has_warned) = (Instant::now(), false);
        let attempts = (|| self.post(batch))
            .retry(BACKOFF)
            .when(|failure| {
                matches!(failure, Failure::Transient(_)) && (started.elapsed() < self.retry_for || queue.can_wait())
            })
            .notify(|failure, _| {
                queue.set_agent_down(true);
                if let Failure::Transient(error) = failure
                    && queue.can_wait()
                    && !std::mem::replace(&mut has_warned, true)
                {
                    warn!("will keep trying: {error}");
                }
            });
        let watch_for_stall = async {
            tokio::time::sleep(STALL).await;
            queue.set_agent_down(true);
            std::future::pending().await
        };
        let result = tokio::select! {
            result = attempts => result,
            never = watch_for_stall => never,
        };
        queue.set_agent_down(false);
        if has_warned && result.is_ok() {
            info!("the agent is back");
        }
        result
    }

    async fn post(&self, batch: &Batch) -> Result<Receipt, Failure> {
        let request = self.remote.request(Method::POST, "/v1/captures").header(CONTENT_TYPE, "application/x-ndjson");
        let request = request.header("ratewatch-batch", &batch.id).body(batch.lines.clone());
        let response = self.remote.send(request).await.map_err(Failure::Transient)?;
        let status = response.status();
        match status {
            StatusCode::PAYLOAD_TOO_LARGE => Err(Failure::TooLarge),
            _ if status.is_success() || status == StatusCode::BAD_REQUEST => {
                let body = response.bytes().await;
                let body = body.map_err(|_| Failure::Transient(anyhow!("the agent's answer was cut short")))?;
                serde_json::from_slice(&body).map_err(|_| {
                    Failure::Permanent(anyhow!("the answer ({status}) is not a ratewatch agent's; check --agent"))
                })
            }
            _ => {
                let is_transient = status.is_server_error()
                    || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
                let error = anyhow!(Remote::refusal(response).await);
                Err(if is_transient { Failure::Transient(error) } else { Failure::Permanent(error) })
            }
        }
    }
}
