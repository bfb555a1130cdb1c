//! The engine's state at one moment, in wall time. Every export and the API read this, so they cannot disagree.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use strum::EnumCount;

use super::histogram::Histogram;
use crate::history::storm::BucketName;
use crate::model::{BucketKey, Label, LimiterKind, Outcome, ScopeId, Steady, number};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub rows: Vec<Row>,
    pub scopes: Vec<ScopeSnapshot>,
    pub totals: Totals,
}

/// One live bucket. Whatever is unknown is left out of its JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    #[serde(serialize_with = "number::plain")]
    pub time: f64,
    pub provider: Label,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub account: Label,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub model: Label,
    pub bucket: Label,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub limit: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub remaining: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub reset_after: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub reset_at: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub window: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub headroom: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub headroom_min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub shadow_used: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub utilization: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub throttle_eta: Option<f64>,
    /// The chance of a refusal within the forecast's horizon.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub throttle_probability: Option<f64>,
    pub throttle_predicted: bool,
    #[serde(serialize_with = "number::plain")]
    pub last_seen: f64,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub last_throttled: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limiter: Option<LimiterKind>,
    /// The limit comes from the config, not from headers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub declared: bool,
    /// The provider reports it, and refuses no call for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub advisory: bool,
    /// It shows the lowest of several quotas that the captures do not tell apart.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ambiguous: bool,
    /// It has been silent past its reset, so `headroom` is taken to be 1 while `remaining` is the last report's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub assumed_full: bool,
    /// When the Retry-After of a refusal for this bucket ends, while that is in the future.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub retry_at: Option<f64>,
    /// Who is spending it now, largest share first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spenders: Vec<Spender>,
    /// The share of the current spending that no capture accounts for.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub unaccounted_share: Option<f64>,
}

/// One client's part in a bucket's current spending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spender {
    /// Empty for calls that name no client.
    pub client: Label,
    #[serde(serialize_with = "number::plain")]
    pub share: f64,
    /// Its rate has just risen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rising: bool,
}

impl Row {
    /// Throttled within the last minute, or its Retry-After is pending.
    pub fn is_throttled(&self) -> bool {
        self.last_throttled.is_some_and(|at| self.time - at <= 60.0 || self.retry_at.is_some())
    }

    /// Being throttled, then soonest to be, then least headroom.
    pub fn worst_first(&self, other: &Self) -> Ordering {
        let eta = |row: &Self| row.throttle_eta.filter(|_| row.throttle_predicted).unwrap_or(f64::INFINITY);
        let headroom = |row: &Self| row.headroom.unwrap_or(f64::INFINITY);
        (other.is_throttled().cmp(&self.is_throttled()))
            .then(eta(self).total_cmp(&eta(other)))
            .then(headroom(self).total_cmp(&headroom(other)))
            .then_with(|| self.labels().cmp(&other.labels()))
    }

    fn labels(&self) -> [&Label; 4] {
        [&self.provider, &self.account, &self.model, &self.bucket]
    }
}

/// A scope's counters, and the gauges that belong to no single bucket. Each `since` is when that counter began.
#[derive(Clone, Debug)]
pub struct ScopeSnapshot {
    pub id: ScopeId,
    pub clients: Vec<ClientCounts>,
    pub refusals: Vec<Refusals>,
    pub unread_headers: Vec<(Label, u64)>,
    pub clock_skew: Option<f64>,
    /// When its longest Retry-After ends, while that is in the future.
    pub retry_at: Option<f64>,
    pub since: Steady,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientCounts {
    pub client: Label,
    /// Indexed by [`Outcome`].
    pub responses: [u64; Outcome::COUNT],
    pub throttled_unknown: u64,
    /// Every bucket that this client has seen, from 0.
    pub throttled: Vec<(BucketKey, u64)>,
    pub headers_missing: u64,
    pub retry_after_missing: u64,
    /// When each of those two last happened.
    pub last_headers_missing: Steady,
    pub last_retry_after_missing: Steady,
    pub tokens: Option<f64>,
    pub since: Steady,
    /// When the agent last had a capture of it.
    pub last_active: Steady,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusals {
    pub key: BucketKey,
    /// In wall time in a snapshot.
    pub last_throttled: Option<f64>,
    pub waits: Option<Histogram>,
    pub since: Steady,
}

impl ClientCounts {
    pub fn total(&self) -> u64 {
        self.responses.iter().sum()
    }
}

/// The forecast's record at one provider.
#[derive(Clone, Debug, PartialEq)]
pub struct Grades {
    pub warned: u64,
    pub missed: u64,
    pub false_warnings: u64,
    pub lead: Histogram,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub grades: Vec<(Label, Grades)>,
    pub series: usize,
    pub max_series: usize,
    pub overflows: u64,
    /// The rows of `limits` that no call has matched, such as `limits[0] (provider: gemnii)`.
    pub unmatched_limits: Vec<String>,
}

impl From<&Row> for BucketName {
    fn from(row: &Row) -> Self {
        let [provider, account, model, bucket] = row.labels().map(Label::clone);
        Self { provider, account, model, bucket }
    }
}
