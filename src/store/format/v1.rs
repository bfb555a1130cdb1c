//! The records of format 1, as postcard encodes them. The encoding is by position and has no names, so nothing
//! here may ever be reordered, removed or retyped. Format 2 holds some of them as they are.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::model::Wall;

pub type Text = CompactString;
/// Provider, account and model.
pub type ScopeId = [Text; 3];
/// Each cell is the seconds since the end of the one before, its length less one, and its tally.
pub type Track<T> = Vec<(u32, u32, T)>;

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
    pub id: u32,
    pub name: Text,
    pub label: Text,
    pub owner: Text,
    pub unit: Unit,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    pub is_declared: bool,
    /// The lowest remaining, and what was spent.
    pub levels: Track<[f32; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct Caller {
    pub client: Text,
    pub quotas: Vec<u32>,
    /// Calls and metered calls; tokens, input tokens and output tokens.
    pub served: Track<([u32; 2], [f32; 3])>,
    /// Refused, numbered, retries, early retries, and sent during a wait.
    pub refusals: Track<[u32; 5]>,
}

#[derive(Serialize, Deserialize)]
pub struct Burst {
    pub first: f64,
    pub last: f64,
    pub held_until: f64,
    /// Throttled, quota exhausted and overloaded.
    pub refusals: [u64; 3],
    /// How many; their sum, least and most.
    pub waits: (u64, [f64; 3]),
    /// The quota, its first refusal, and how many.
    pub sources: Vec<(Option<u32>, f64, u64)>,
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
}

#[derive(Serialize, Deserialize)]
pub struct Bucket {
    pub name: Text,
    pub label: Text,
    pub owner: Text,
    pub unit: Unit,
    pub limit: Option<f64>,
    pub remaining: Option<f64>,
    pub used: Option<f64>,
    pub rounding: f64,
    /// After, at, and whether it was sent as an instant.
    pub reset: Option<(f64, Wall, bool)>,
    pub window: Option<f64>,
    pub limiter: Option<Limiter>,
    pub admitted: Wall,
    pub reported: Wall,
    pub last_received: Wall,
    pub last_throttled: Option<Wall>,
    pub may_be_new_limit: bool,
    pub is_declared: bool,
}

/// A row of `rollups`.
#[derive(Serialize, Deserialize)]
pub struct Archive(pub ScopeId, pub Vec<Quota>);

#[derive(Serialize, Deserialize)]
pub enum Unit {
    Requests,
    Tokens,
    InputTokens,
    OutputTokens,
    Other,
}

#[derive(Serialize, Deserialize)]
pub enum Limiter {
    TokenBucket,
    FixedWindow,
    SlidingLog,
}
