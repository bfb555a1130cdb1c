//! The engine's state at one moment, in wall time. Every export and the API read this, so they cannot disagree.

use std::cmp::Ordering;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Engine;
use super::bucket::Bucket;
use super::counters::{ClientCounts, Refusals};
use super::grades::Grades;
use super::scope::Scope;
use crate::history::storm::BucketName;
use crate::model::{BucketKey, Label, LimiterKind, Now, ScopeId, number};
use crate::settings::forecast::Forecast;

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
    /// Throttled within the last minute.
    pub fn is_throttled(&self) -> bool {
        self.last_throttled.is_some_and(|at| self.time - at <= 60.0)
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
    pub since: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub grades: Vec<(Label, Grades)>,
    pub series: usize,
    pub max_series: usize,
    pub overflows: u64,
}

impl Engine {
    pub fn rows(&self, slots: Range<usize>, now: Now) -> impl Iterator<Item = Row> {
        slots.filter_map(|slot| self.scopes.get(slot)).flat_map(move |scope| {
            scope.live_buckets(now.steady).map(move |bucket| row(scope, bucket, now, &self.settings.forecast))
        })
    }

    /// Adds the rows and counters of these slots.
    pub fn add_to(&self, snapshot: &mut Snapshot, slots: Range<usize>, now: Now) {
        snapshot.rows.extend(self.rows(slots.clone(), now));
        snapshot.scopes.extend(slots.filter_map(|slot| self.scopes.get(slot)).map(|scope| scope_snapshot(scope, now)));
    }

    pub fn totals(&self) -> Totals {
        Totals {
            grades: self.grades.by_provider.iter().map(|(name, grades)| (name.clone(), grades.clone())).collect(),
            series: self.budget.used,
            max_series: self.budget.max,
            overflows: self.budget.overflows,
        }
    }

    /// All at once. The agent takes one a few slots at a time.
    #[cfg(test)]
    pub fn snapshot(&self, now: Now) -> Snapshot {
        let mut snapshot = Snapshot { totals: self.totals(), ..Snapshot::default() };
        self.add_to(&mut snapshot, self.slots(), now);
        snapshot
    }
}

pub(super) fn row(scope: &Scope, bucket: &Bucket, now: Now, settings: &Forecast) -> Row {
    let report = &bucket.report;
    let has_refilled = now.steady >= bucket.refills_at(scope.held_until);
    let headroom = report.headroom().map(|reported| if has_refilled { 1.0 } else { reported });
    let outlook = bucket.forecaster.outlook(now.steady, settings);
    let refusals = scope.counters.refusals.iter().find(|refusals| refusals.key == bucket.key);
    let instant = |steady| number::to_millis(now.to_wall(steady));
    Row {
        time: number::to_millis(now.wall),
        provider: scope.id.provider.clone(),
        account: bucket.key.account(&scope.id.account),
        model: scope.id.model.clone(),
        bucket: bucket.key.bucket.clone(),
        limit: report.limit,
        remaining: report.remaining,
        reset_after: report.reset.map(|reset| number::to_millis((reset.at - now.steady).max(0.0))),
        reset_at: report.reset.map(|reset| instant(reset.at)),
        window: bucket.window(),
        headroom,
        headroom_min: headroom
            .map(|current| bucket.lowest_headroom(now.steady).map_or(current, |low| low.min(current))),
        shadow_used: outlook.shadow_used.map(number::to_millis),
        utilization: outlook.utilization.map(number::to_millis),
        throttle_eta: outlook.eta.filter(|_| !has_refilled).map(number::to_millis),
        throttle_predicted: outlook.predicted && !has_refilled,
        last_seen: instant(bucket.last_seen),
        last_throttled: refusals.and_then(|refusals| refusals.last_throttled).map(instant),
        limiter: bucket.limiter(),
        declared: bucket.meter.is_some(),
        throttle_probability: outlook.probability.filter(|_| !has_refilled).map(number::to_millis),
        advisory: report.is_advisory,
        assumed_full: has_refilled && headroom.is_some(),
        ..Row::default()
    }
}

fn scope_snapshot(scope: &Scope, now: Now) -> ScopeSnapshot {
    let is_live = scope.is_live(now.steady);
    let has_gauges = |key: &BucketKey| {
        (is_live && *key == BucketKey::UNKNOWN) || scope.live_buckets(now.steady).any(|bucket| bucket.key == *key)
    };
    let mut refusals = scope.counters.refusals.clone();
    for refusals in &mut refusals {
        let last_throttled = refusals.last_throttled.filter(|_| has_gauges(&refusals.key));
        refusals.last_throttled = last_throttled.map(|at| number::to_millis(now.to_wall(at)));
    }
    ScopeSnapshot {
        id: scope.id.clone(),
        clients: scope.counters.clients.clone(),
        refusals,
        unread_headers: scope.counters.unread_headers.clone(),
        clock_skew: scope.clock_skew.filter(|_| is_live).map(number::to_millis),
        since: scope.since,
    }
}

impl From<&Row> for BucketName {
    fn from(row: &Row) -> Self {
        let [provider, account, model, bucket] = row.labels().map(Label::clone);
        Self { provider, account, model, bucket }
    }
}
