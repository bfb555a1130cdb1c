//! The parts of a storm's summary.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::model::{Label, Unit, number};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub text: String,
    /// A command or some config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paste: Option<String>,
}

/// What could be seen when the refusals began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HiddenLimit {
    /// The bucket with the least headroom, and what was left of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tightest: Option<Remainder>,
    /// Set if calls came in a burst: how many in one second, and how many of those were served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burst: Option<CallBurst>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remainder {
    pub bucket: Label,
    pub unit: Unit,
    #[serde(serialize_with = "number::plain")]
    pub remaining: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallBurst {
    pub calls: u64,
    pub served: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    RateLimit,
    SpendCap,
    Overload,
    LoweredLimit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    GreedyClient,
    RetryLoop,
    UnseenConsumer,
    /// Single calls were larger than the whole limit.
    OversizedCalls,
    /// No one consumer is to blame.
    SharedDemand,
    /// An overload or a lowered limit.
    Provider,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    /// The project or workspace that it belongs to.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub owner: Label,
    /// No refusal named it, but it was empty when they began.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub limit: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub window: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub lowered_from: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub lowered_at: Option<f64>,
    /// Earliest first.
    pub headroom_before: Vec<HeadroomBefore>,
    /// A limit that refuses none of the demand, however long that goes on.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub needed_limit: Option<f64>,
    /// A smaller limit would have refused some of the demand that is known.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub needed_at_least: Option<f64>,
    /// The same as `needed_limit`, for everyone but the culprit.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub needed_by_others: Option<f64>,
    /// Refused calls did not say how large they were, so that was estimated from their client's other calls.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needed_limit_is_estimated: bool,
    /// The culprit sends as fast as it is served, so it would use up a higher limit too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub culprit_takes_any_limit: bool,
    /// Retries could not be told from new calls, so they count as demand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needed_limit_counts_retries: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadroomBefore {
    pub seconds: u32,
    pub headroom: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RefusingBucket {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub model: Label,
    /// Absent for refusals that named none.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub bucket: Label,
    #[serde(serialize_with = "number::plain")]
    pub start: f64,
    pub refused: u64,
}

/// What was spent from `since` to the storm's end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    /// When the bucket began to drain, if that was seen.
    #[serde(serialize_with = "number::plain")]
    pub since: f64,
    pub unit: Unit,
    /// Captures did not say what calls cost, so that was estimated from how the bucket fell with each client's calls.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    #[serde(serialize_with = "number::plain")]
    pub total: f64,
    /// The part of `total` that no capture accounts for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen_share: Option<f64>,
    /// Set if the captures account for little of what the headers show to have been spent: how much.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientPart {
    /// Absent for captures that named none.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub client: Label,
    #[serde(serialize_with = "number::plain")]
    pub spent: f64,
    /// Of the total spent.
    pub share: f64,
    /// Of what was asked for in the busiest window, refused calls included; or of the time in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demand_share: Option<f64>,
    pub served: u64,
    pub refused: u64,
    pub retries: Retries,
}

impl ClientPart {
    /// The first `count` of `clients`, and up to half as many of the most refused, however little they spent.
    pub fn most_notable(clients: &[Self], count: usize) -> impl Iterator<Item = &Self> {
        let mut refusals: Vec<u64> = clients.iter().map(|part| part.refused).collect();
        refusals.sort_unstable_by(|a, b| b.cmp(a));
        let notable = refusals.get(count / 2).copied().unwrap_or(0);
        let ranked = clients.iter().enumerate();
        ranked.filter(move |(rank, part)| *rank < count || part.refused > notable).map(|(_, part)| part)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retries {
    /// These three need `retry_count` in the captures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// Attempts per first attempt, during the storm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amplification: Option<f64>,
    /// Retries sent before their Retry-After had passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early: Option<u64>,
    /// Calls, new or retried, that a client sent while it had been asked to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_during_wait: Option<u64>,
    /// The rate of attempts during the storm, over the rate just before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_rate_growth: Option<f64>,
}

/// The Retry-After values, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waits {
    pub count: u64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    #[serde(serialize_with = "number::plain")]
    pub start: f64,
    #[serde(serialize_with = "number::plain")]
    pub end: f64,
    pub reason: GapReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    /// From the agent's last record to its next start.
    AgentDown,
    /// Steady traffic stopped: nothing was sent, or nothing was reported.
    NoCaptures,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// Seconds from one point to the next.
    pub step: u32,
    pub points: Vec<Point>,
}

/// The step that begins at `time`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Point {
    pub time: u32,
    pub served: u64,
    pub refused: u64,
    /// The lowest of the first bucket, or of any if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headroom: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub warning: bool,
}
