//! What a header can mean.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use heck::ToSnakeCase;

use crate::model::{Label, LimiterKind, Unit};
use crate::settings::providers::ResetFormat;

/// The name of a quota that has none.
pub const UNNAMED: &str = "requests";
const LONGEST_BUCKET_NAME: usize = 64;
const CONCURRENCY_WORDS: [&str; 3] = ["concurrent", "concurrency", "parallel"];
/// How LiteLLM starts the names of its own limits.
const GATEWAY_HOLDERS: [&str; 6] = ["api_key_", "model_key_", "model_team_", "team_", "end_user_", "user_"];

#[derive(Clone, Debug)]
pub enum Meaning {
    Unrelated,
    Context(Context),
    /// One fact about a quota.
    Field(Arc<Quota>, Field),
    /// Several facts, about one quota or more.
    Compound(Arc<Quota>, Compound),
    /// Understood, and no part of a bucket, for this reason.
    Ignored(&'static str),
    /// Looks like a rate limit.
    Unknown,
}

/// A header about the whole response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount)]
pub enum Context {
    Date,
    Age,
    FromCache,
    Account,
    Project,
    ProcessingMs,
    ErrorCode,
    /// Discord's `user`, `global` or `shared`.
    LimitScope,
    IsGlobal,
    InputTokens,
    OutputTokens,
    CacheReadTokens,
    CacheWriteTokens,
    RetryAfterMs,
    RetryAfter,
    /// Such as `x-ratelimit-retry-after`.
    VendorRetryAfter,
}

impl Context {
    pub fn is_wait(self) -> bool {
        matches!(self, Self::RetryAfterMs | Self::RetryAfter | Self::VendorRetryAfter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Limit,
    Remaining,
    Used,
    /// The share used, out of this whole.
    Utilization(f64),
    /// What a token bucket regains in each `Window`, which is then not the time to fill it.
    FillRate,
    Reset(ResetFormat),
    /// Beats `Reset`, as it needs no clock.
    ResetAfter(ResetFormat),
    /// A second spelling, which gives way to `Reset`.
    ResetTime(ResetFormat),
    /// In units of this many seconds.
    Window(f64),
    Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compound {
    /// `"name";r=1;t=2`, `limit=3, remaining=1`, or a bare limit.
    State,
    /// `"name";q=3;w=60` or `3;w=60`.
    Policy,
    /// `32/40` or `api-usage=25/5000`.
    UsedOfLimit,
    /// `Microsoft.Compute/HighCostGet3Min;107`.
    NamedRemaining,
    /// JSON that holds percentages used.
    Percentages,
    /// `b=per_hour;q=10;r=7;t=3540`.
    Periods,
    /// `60:transaction;error:key`: how long each kind of call is blocked for.
    Blocks,
}

/// A quota, as far as the names of its headers describe it.
#[derive(Clone, Debug, Default)]
pub struct Quota {
    /// The same for all headers of one spelling of one quota.
    pub key: u64,
    /// How those headers start, such as `x-rate-limit`.
    pub spelling: String,
    /// The part of `spelling` that seems to be a company's name.
    pub vendor: String,
    /// `bucket` without its window.
    pub stem: String,
    pub bucket: Label,
    pub window: Option<f64>,
    pub unit: Unit,
    /// It belongs to a project or workspace.
    pub is_owned: bool,
    /// LiteLLM's own limit on one of its keys, users or teams. No provider's row describes it.
    pub is_gateways: bool,
    /// Atlassian's `Beta-` headers announce limits that are not yet enforced.
    pub is_advisory: bool,
    /// Only from the config.
    pub limit: Option<f64>,
    /// From the config, or from a name such as `concurrent`.
    pub limiter: Option<LimiterKind>,
}

impl Quota {
    pub fn new(spelling: &str, stem: &str, bucket: Label) -> Self {
        Self {
            key: FixedState::default().hash_one((spelling, &bucket)),
            spelling: spelling.to_owned(),
            stem: stem.to_owned(),
            bucket,
            unit: unit_of(stem).unwrap_or(Unit::Other),
            is_owned: stem.split('_').any(|word| matches!(word, "project" | "workspace")),
            is_gateways: spelling == "x-ratelimit" && GATEWAY_HOLDERS.iter().any(|start| stem.starts_with(start)),
            is_advisory: spelling.contains("beta-"),
            limiter: stem.split('_').any(|word| CONCURRENCY_WORDS.contains(&word)).then_some(LimiterKind::Concurrency),
            ..Self::default()
        }
    }
}

/// What a bucket with this snake-case name counts, if the name says.
pub fn unit_of(name: &str) -> Option<Unit> {
    let has = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    if has(&["tokens"]) {
        Some(match (has(&["input", "prompt"]), has(&["output", "generated", "completion"])) {
            (true, false) => Unit::InputTokens,
            (false, true) => Unit::OutputTokens,
            _ => Unit::Tokens,
        })
    } else if has(&CONCURRENCY_WORDS) || has(&["graphql", "bytes", "points", "complexity"]) {
        Some(Unit::Other)
    } else {
        let counts_calls = has(&["requests", "request", "req", "calls", "read", "reads", "writes", "app", "user"]);
        counts_calls.then_some(Unit::Requests)
    }
}

/// A provider's own word for a quota, as a short label in snake case.
pub fn bucket_name(text: &str) -> Option<Label> {
    let label = Label::new(text);
    let is_snake = label.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    let label = if is_snake { label } else { Label::new(&label.to_snake_case()) };
    (1..=LONGEST_BUCKET_NAME).contains(&label.len()).then_some(label)
}
