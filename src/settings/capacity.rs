//! Bounds on what the agent takes in and keeps.

use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

use super::{Invalid, expect};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capacity {
    #[serde(with = "super::scalar")]
    pub max_series: usize,
    /// Before and after decompression.
    pub max_body: ByteSize,
    #[serde(with = "super::scalar")]
    pub max_connections: usize,
    /// For a request's body to arrive, and for a client to take more of an answer.
    #[serde(with = "super::duration")]
    pub client_timeout: Duration,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            // Room for 100,000 buckets with their counters.
            max_series: 3_500_000,
            // Vector and Fluent Bit post batches of up to 10 MB.
            max_body: ByteSize::mib(16),
            // Each paced call holds one while it waits.
            max_connections: 10_000,
            // Prometheus' scrape timeout and OTLP's export timeout.
            client_timeout: Duration::from_secs(10),
        }
    }
}

impl Capacity {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        expect(self.max_series >= 100, "capacity.max_series", "at least 100")?;
        let body_sizes = ByteSize::kib(1)..=ByteSize::gib(1);
        expect(body_sizes.contains(&self.max_body), "capacity.max_body", "a size from 1KiB to 1GiB")?;
        expect((1..=1_000_000).contains(&self.max_connections), "capacity.max_connections", "1 to 1000000")?;
        let timeouts = Duration::from_millis(100)..=Duration::from_secs(3600);
        expect(timeouts.contains(&self.client_timeout), "capacity.client_timeout", "a duration from 100ms to 1h")
    }
}
