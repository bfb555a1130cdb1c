//! What is said of a storm. This is the JSON of `GET /v1/storms`, and the history stores it too: a field may be added,
//! but never renamed or given a new meaning. Whatever is unknown is left out.

mod details;

pub use details::*;

use serde::{Deserialize, Serialize};

use crate::model::{Label, Reason, number};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub storms: Vec<Storm>,
    /// Storms that match, and their refusals. `storms` stops at the query's limit.
    pub total: u64,
    pub refused: u64,
    /// Gives the next page as `after`, if there may be one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// When the agent was not running, within the period asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// Why storms may be missing, such as a full disk.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

/// A run of refusals at one provider and account, or the part of one that a single limit made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storm {
    /// Empty for a finding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub provider: Label,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub account: Label,
    /// The model that was refused most. The analysis is about its limits.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub model: Label,
    /// The first refusal, and the last so far.
    #[serde(serialize_with = "number::plain")]
    pub start: f64,
    #[serde(serialize_with = "number::plain")]
    pub end: f64,
    /// The first refusal of `model`, where another model's came before it.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub model_start: Option<f64>,
    /// Another refusal now would belong to this storm.
    pub ongoing: bool,
    /// Plain text: a sentence for each of the largest findings.
    pub conclusion: String,
    pub kind: Kind,
    pub cause: Cause,
    /// What the provider said of these refusals, if it was not just that a quota had run out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The client behind a `greedy_client`, `retry_loop` or `oversized_calls` cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<Label>,
    /// The sum of the next three.
    pub refused: u64,
    pub throttled: u64,
    pub quota_exhausted: u64,
    pub overloaded: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_bucket: Option<Label>,
    /// About `first_bucket`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
    /// For throttles that no bucket explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_limit: Option<HiddenLimit>,
    /// The largest of the calls that were too large.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub largest_call: Option<f64>,
    /// Every bucket that refused calls, earliest first.
    pub buckets: Vec<RefusingBucket>,
    pub spending: Spending,
    /// Biggest spender first.
    pub clients: Vec<ClientPart>,
    /// How many more there were.
    #[serde(skip_serializing_if = "is_zero")]
    pub unlisted_clients: u64,
    pub retries: Retries,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits: Option<Waits>,
    /// When the forecast's warning began.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub warned_at: Option<f64>,
    /// The captures came after the fact, so `warned_at` is when the forecast would have warned.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub backlog: bool,
    pub gaps: Vec<Gap>,
    /// What the captures cannot tell, in plain sentences.
    pub unknowns: Vec<String>,
    /// What to do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Step>,
    /// Where several limits refused calls, each one's part, the leading one first. The storm's own analysis is of that one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Storm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
}

impl Storm {
    /// Its findings, or itself if one limit made all of its refusals.
    pub fn each_finding(&self) -> &[Self] {
        if self.findings.is_empty() { std::slice::from_ref(self) } else { &self.findings }
    }

    pub fn has_kind(&self, kind: Kind) -> bool {
        self.each_finding().iter().any(|finding| finding.kind == kind)
    }

    pub fn culprit_part(&self) -> Option<&ClientPart> {
        self.clients.iter().find(|part| Some(&part.client) == self.culprit.as_ref())
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
