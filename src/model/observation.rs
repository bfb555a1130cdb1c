use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use strum::{EnumCount, IntoStaticStr, VariantArray};

use super::capture::{Phase, Usage};
use super::label::Label;
use super::priority::Priority;
use super::scope::ScopeId;
use super::time::Wall;

/// What one capture means, whatever its dialect. Every number is finite, and nothing in it is secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub scope: ScopeId,
    /// The built-in provider whose rules were applied. Behind a gateway, it is not the scope's.
    pub dialect: Label,
    pub client: Label,
    /// The project or workspace within the account that the call was made in; empty if unknown.
    pub project: Label,
    /// Calls of one scope, client and route spend the same buckets. It follows from the request alone, and is empty
    /// where a provider's buckets do not depend on the URL.
    pub route: Label,
    pub status: Option<u16>,
    pub outcome: Outcome,
    /// When the headers arrived, on the sender's clock.
    pub time: Wall,
    /// From sending the request to `time`.
    pub duration: Option<f64>,
    /// The `Date` header, on the provider's clock.
    pub date: Option<Wall>,
    /// The sender's clock minus the provider's.
    pub clock_skew: Option<f64>,
    pub retry_after: Option<f64>,
    pub reports: SmallVec<[Report; 2]>,
    /// The index in `reports` of the bucket that a refusal is charged to, if the headers show it.
    pub ran_out: Option<usize>,
    /// Set on a throttle.
    pub reason: Option<Reason>,
    /// The units that a refused call asked for, where the refusal says.
    pub requested: Option<f64>,
    /// This provider and endpoint send rate-limit headers, and this response had none.
    pub headers_missing: bool,
    /// Lower-case names of headers that look like rate limits but were not understood.
    pub unread_headers: Vec<Label>,
    /// What the call used.
    pub usage: Usage,
    /// What the provider charges for that. On a refusal or a planned call, what it would charge.
    pub charge: Usage,
    /// One figure for `usage`, whichever way its source counts cached tokens.
    pub tokens_used: Option<f64>,
    /// The provider charged nothing for it.
    pub is_free: bool,
    pub retry_count: Option<u32>,
    pub reservation: Option<Label>,
    pub priority: Option<Priority>,
    pub phase: Phase,
}

impl Observation {
    /// The best estimate of when the provider admitted the call, which is the moment that its headers describe.
    pub fn admitted(&self) -> Wall {
        self.time - self.duration.unwrap_or(0.0)
    }

    /// Moves every instant of the sender's clock onto another clock.
    pub fn shift(&mut self, seconds: f64) {
        self.time += seconds;
        for reset in self.reports.iter_mut().filter_map(|report| report.reset.as_mut()) {
            reset.at += seconds;
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumCount, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    #[default]
    Ok,
    /// A rate limit: waiting helps.
    Throttled,
    /// Billing or a spend cap: waiting does not help.
    QuotaExhausted,
    Overloaded,
    Error,
}

impl Outcome {
    /// The provider turned the call away, and did none of its work.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Throttled | Self::QuotaExhausted | Self::Overloaded)
    }
}

/// Why a call was throttled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// The bucket in `ran_out` had too little left.
    Exhausted,
    /// The call exceeds a whole limit, so waiting cannot help.
    TooLarge,
    /// Traffic grew too fast.
    Ramp,
    /// A limit beside those that the headers show.
    Secondary,
    /// Too many calls were in flight.
    Concurrency,
    Unexplained,
}

/// What one response says about one bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub bucket: Label,
    /// The project or workspace that owns this bucket; empty if the whole account shares it.
    pub owner: Label,
    pub unit: Unit,
    /// Above 0.
    pub limit: Option<f64>,
    /// Not negative.
    pub remaining: Option<f64>,
    /// Set only where the provider says what was used and no limit is known.
    pub used: Option<f64>,
    /// The step that the provider rounds `remaining` to; 0 if it is exact.
    pub rounding: f64,
    pub reset: Option<Reset>,
    /// Above 0.
    pub window: Option<f64>,
    /// Set only where the provider is known to work this way.
    pub limiter: Option<LimiterKind>,
    /// The provider takes a call's whole charge when it admits it, whatever the call goes on to use.
    pub is_prepaid: bool,
    /// The provider reports it, and refuses no call for it.
    pub is_advisory: bool,
    /// A refusal's body named it, and no header does. Successes will not report it, so the agent counts them against it.
    pub is_from_refusal: bool,
}

impl Report {
    pub fn headroom(&self) -> Option<f64> {
        Some((self.remaining? / self.limit?).clamp(0.0, 1.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reset {
    /// From the observation's `time`; never negative.
    pub after: f64,
    /// On the same clock as the observation's `time`. An instant that was sent may lie just before it.
    pub at: Wall,
    /// Sent as an instant, so a slow response does not make it late. A duration counts from admission.
    pub is_instant: bool,
}

/// What a bucket counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Requests,
    Tokens,
    InputTokens,
    OutputTokens,
    #[default]
    Other,
}

impl Unit {
    pub fn counts_tokens(self) -> bool {
        matches!(self, Self::Tokens | Self::InputTokens | Self::OutputTokens)
    }

    /// What one call with this usage takes from such a bucket, if that is known.
    pub fn cost(self, usage: &Usage) -> Option<f64> {
        match self {
            Self::Requests => Some(1.0),
            Self::Tokens => usage.total(),
            Self::InputTokens => usage.input_tokens,
            Self::OutputTokens => usage.output_tokens,
            Self::Other => None,
        }
    }
}

/// How a provider gives capacity back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimiterKind {
    /// Continuously. The reset is the time until it is full.
    TokenBucket,
    /// All at once, at the reset.
    FixedWindow,
    /// Each call's cost, one window after it was spent.
    SlidingLog,
    /// Each call's place, when the call ends.
    Concurrency,
}
