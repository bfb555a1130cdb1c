//! The records of format 2, as postcard encodes them. The encoding is by position and has no names, so nothing here may
//! ever be reordered, removed or retyped. An enum may gain variants at its end; any other change is a new format.

use serde::{Deserialize, Serialize};

use super::v1::{self, ScopeId, Text, Track};
use crate::model::Wall;

#[derive(Serialize, Deserialize)]
pub enum Record {
    /// The records that follow are of this time.
    Clock(f64),
    Downtime(f64, f64),
    Rollup(ScopeId, Activity, Vec<Burst>),
    Recent(ScopeId, Activity, f64, Option<u32>),
    Evidence(Evidence),
    /// The storm with this id has left the log.
    Released(String),
    Buckets(Buckets),
}

#[derive(Serialize, Deserialize)]
pub struct Activity {
    pub quotas: Vec<Quota>,
    pub callers: Vec<Caller>,
    pub warnings: Track<()>,
}

#[derive(Serialize, Deserialize)]
pub struct Quota {
    pub base: v1::Quota,
    pub limiter: Option<LimiterKind>,
    pub resets_at: Option<f64>,
    pub is_advisory: bool,
}

/// Calls and metered calls; tokens, input tokens, output tokens and seconds in flight.
pub type Amounts = ([u32; 2], [f32; 4]);
/// Calls and numbered calls; the largest, and what was left; the first attempts.
pub type Refused = ([u32; 2], [f32; 2], Amounts);
/// With the quota's id.
pub type RefusalKey = (Outcome, Option<Reason>, Option<u32>);

#[derive(Serialize, Deserialize)]
pub struct Caller {
    pub client: Text,
    pub quotas: Vec<u32>,
    pub served: Track<Amounts>,
    pub served_retries: Track<Amounts>,
    pub throttled: Track<Amounts>,
    pub refusals: Vec<(RefusalKey, Track<Refused>)>,
    /// Retries, early ones, unmatched ones, and calls sent during a wait.
    pub retries: Track<[u32; 4]>,
}

#[derive(Serialize, Deserialize)]
pub struct Burst {
    pub first: f64,
    pub last: f64,
    pub held_until: f64,
    /// How many; their sum, least and most.
    pub waits: (u64, [f64; 3]),
    /// The first and the last refusal with each key, and how many.
    pub sources: Vec<(RefusalKey, [f64; 2], u64)>,
    pub is_backlog: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub id: String,
    pub provider: Text,
    pub account: Text,
    pub start: f64,
    pub end: f64,
    pub open_until: f64,
    pub updated: f64,
    pub models: Vec<ModelEvidence>,
}

#[derive(Serialize, Deserialize)]
pub struct ModelEvidence {
    pub model: Text,
    pub burst: Burst,
    pub activity: Activity,
    pub first: u32,
    pub last: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Buckets {
    pub scope: ScopeId,
    pub held_until: Wall,
    pub last_received: Wall,
    pub last_throttled: Option<Wall>,
    pub buckets: Vec<Bucket>,
    pub learned: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Bucket {
    /// Its `limiter` is not used.
    pub base: v1::Bucket,
    pub limiter: Option<LimiterKind>,
    pub is_prepaid: bool,
    pub is_advisory: bool,
    pub is_from_refusal: bool,
}

/// A row of `rollups`.
#[derive(Serialize, Deserialize)]
pub struct Archive(pub ScopeId, pub Vec<Quota>);

#[derive(Serialize, Deserialize)]
pub enum LimiterKind {
    TokenBucket,
    FixedWindow,
    SlidingLog,
    Concurrency,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Outcome {
    Ok,
    Throttled,
    QuotaExhausted,
    Overloaded,
    Error,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Reason {
    Exhausted,
    TooLarge,
    Ramp,
    Secondary,
    Concurrency,
    Unexplained,
}
