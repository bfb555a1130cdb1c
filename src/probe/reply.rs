//! What came back on one path, and what the dialects make of it.

use serde::Serialize;

use crate::dialect::Dialects;
use crate::model::{Capture, Header, Label, Observation, Unit, Wall};
use crate::settings::probes::Provider;

/// What LiteLLM puts before the provider's header names.
pub const RENAMED_PREFIX: &str = "llm_provider-";
/// `Date` is cut to whole seconds.
const DATE_RESOLUTION: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Path {
    Direct,
    Gateway,
}

pub struct Attempt {
    pub path: Path,
    pub method: String,
    pub url: Label,
    /// Or why there was none.
    pub reply: Result<Reply, String>,
}

/// It may hold cookies, so it has no `Debug`.
#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// When the headers arrived.
    pub time: Wall,
    pub duration: f64,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// As an SDK sees it: repeats are joined with commas. An empty header tells it nothing.
    pub fn get(&self, name: &str) -> Option<String> {
        let values = self.headers.iter().filter(|(known, value)| known == name && !value.is_empty());
        values.map(|(_, value)| value.clone()).reduce(|all, value| format!("{all}, {value}"))
    }

    /// A copy with one header replaced or removed.
    pub fn with(&self, name: &str, value: Option<&str>) -> Self {
        let mut reply = self.clone();
        reply.headers.retain(|(known, _)| known != name);
        reply.headers.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        reply
    }

    pub fn capture(&self) -> Capture<'_> {
        Capture {
            headers: self
                .headers
                .iter()
                .map(|(name, value)| Header { name: name.into(), value: value.into() })
                .collect(),
            status: Some(self.status),
            time: Some(self.time),
            duration_ms: Some(self.duration * 1e3),
            ..Capture::default()
        }
    }
}

/// Reads the replies of both paths in the dialect of the API behind them.
pub struct Reader<'a> {
    pub dialects: &'a Dialects,
    pub provider: Option<Provider>,
    direct_url: &'a str,
}

impl<'a> Reader<'a> {
    pub fn new(dialects: &'a Dialects, provider: Option<Provider>, direct_url: &'a str) -> Self {
        Self { dialects, provider, direct_url }
    }

    pub fn provider_name(&self) -> Label {
        self.dialects.scope(&self.addressed(Capture::default())).provider
    }

    /// What a client sees: it knows no renamed header, and does not discount a cached response.
    pub fn read(&self, reply: &Reply) -> Observation {
        let mut capture = self.addressed(reply.capture());
        let is_hidden = |name: &str| name.starts_with(RENAMED_PREFIX) || matches!(name, "age" | "x-from-cache");
        capture.headers.retain(|header| !is_hidden(&header.name));
        self.dialects.normalize(&capture, reply.time)
    }

    /// Whether another request now would be refused.
    pub fn took_last_request(&self, reply: &Reply) -> bool {
        let reports = self.read(reply).reports;
        let mut requests = reports.iter().filter(|report| report.unit == Unit::Requests);
        reply.is_success() && requests.any(|report| report.remaining.is_some_and(|remaining| remaining < 1.0))
    }

    /// How long before the call began its earliest reset lies, by the local clock. `None` if no reset is an instant.
    pub fn reset_age(&self, reply: &Reply) -> Option<f64> {
        // With `Date`, the dialects would correct the very error that is being looked for.
        let reports = self.read(&reply.with("date", None)).reports;
        let instants = reports.iter().filter_map(|report| report.reset).filter(|reset| reset.is_instant);
        instants.map(|reset| reply.time - reply.duration - reset.at).reduce(f64::max)
    }

    /// The local clock minus `Date`, less what the call's duration and rounding can explain.
    pub fn clock_skew(&self, reply: &Reply) -> Option<f64> {
        let lag = reply.time - self.read(reply).date?;
        Some(lag - lag.clamp(0.0, reply.duration + DATE_RESOLUTION))
    }

    /// As if it came from the direct URL, whichever path it took.
    fn addressed<'c>(&'c self, capture: Capture<'c>) -> Capture<'c> {
        let provider = self.provider.map(|provider| provider.to_string().into());
        Capture { provider, url: Some(self.direct_url.into()), ..capture }
    }
}
