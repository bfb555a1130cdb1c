//! What a restart brings back: each bucket's newest report. Counters start again at 0, and forecasts are learned anew.

use crate::engine::bucket::Bucket;
use crate::engine::quotas::MAX_BUCKETS;
use crate::engine::scope::Scope;
use crate::engine::{Engine, Refusals, budget};
use crate::model::{BucketKey, Label, Now, Observation, Report, Reset, ScopeId};

/// Instants are wall time.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedScope {
    pub id: ScopeId,
    pub held_until: f64,
    pub last_told: f64,
    /// The last throttle that named no bucket.
    pub last_throttled: Option<f64>,
    pub buckets: Vec<SavedBucket>,
    /// What the forecast and the pacer had learned. The store keeps it as it is; empty if nothing was saved.
    pub learned: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SavedBucket {
    pub label: Label,
    pub report: Report,
    pub admitted: f64,
    pub reported: f64,
    pub last_told: f64,
    pub last_throttled: Option<f64>,
    pub may_be_new_limit: bool,
    pub is_declared: bool,
}

impl Engine {
    /// `None` if nothing live is in the slot.
    pub fn save_scope(&self, slot: usize, now: Now) -> Option<SavedScope> {
        let scope = self.scopes.get(slot).filter(|scope| scope.is_live(now.steady))?;
        let last_throttled = |key: &BucketKey| {
            let refusals = scope.counters.refusals.iter().find(|refusals| refusals.key == *key)?;
            refusals.last_throttled.map(|at| now.to_wall(at))
        };
        let save = |bucket: &Bucket| SavedBucket {
            label: bucket.key.bucket.clone(),
            report: with_reset_at(&bucket.report, |at| now.to_wall(at)),
            admitted: now.to_wall(bucket.admitted),
            reported: now.to_wall(bucket.reported),
            last_told: now.to_wall(bucket.last_told),
            last_throttled: last_throttled(&bucket.key),
            may_be_new_limit: bucket.may_be_new_limit,
            is_declared: bucket.meter.is_some(),
        };
        Some(SavedScope {
            id: scope.id.clone(),
            held_until: now.to_wall(scope.held_until),
            last_told: now.to_wall(scope.last_told),
            last_throttled: last_throttled(&BucketKey::UNKNOWN),
            buckets: scope.live_buckets(now.steady).map(save).collect(),
            learned: Vec::new(),
        })
    }

    /// For an engine that has had no capture yet. What has expired since stays away.
    pub fn restore_scope(&mut self, saved: &SavedScope, now: Now) {
        let Some(slot) = self.slot_for(&saved.id, now) else { return };
        // The wall clock may have been set back, and a reading from the future would freeze its bucket.
        let past = |wall: f64| now.to_steady(wall.min(now.wall));
        let scope = &mut self.scopes[slot];
        (scope.held_until, scope.last_told) = (now.to_steady(saved.held_until), past(saved.last_told));
        let mut throttles = vec![(BucketKey::UNKNOWN, saved.last_throttled)];
        for bucket in &saved.buckets {
            let report = with_reset_at(&bucket.report, |at| now.to_steady(at));
            let duration = Some(bucket.reported - bucket.admitted);
            let call = Observation { time: past(bucket.reported), duration, ..Observation::default() };
            let Some(restored) = place(scope, bucket, &call, &mut self.budget) else { continue };
            if let (Some(meter), Some(remaining)) = (&mut restored.meter, report.remaining) {
                meter.resume(remaining, call.time);
            }
            restored.observe(&report, &call, false, past(bucket.last_told));
            restored.may_be_new_limit = bucket.may_be_new_limit;
            throttles.push((restored.key.clone(), bucket.last_throttled));
        }
        for (key, at) in throttles {
            if at.is_some() && self.budget.take(budget::REFUSALS) {
                let refusals = Refusals { key, last_throttled: at.map(past), waits: None, since: now.steady };
                scope.counters.refusals.push(refusals);
            }
        }
        if !scope.is_live(now.steady) {
            self.remove(slot);
        }
    }

    /// Refusals that name no account then go on belonging to the storm that they did before the restart.
    pub fn restore_account(&mut self, scope: &ScopeId, client: &Label) {
        self.accounts.attribute(&mut Observation { scope: scope.clone(), client: client.clone(), ..<_>::default() });
    }
}

/// The bucket to restore into. A declared one is there already, unless the config has changed.
fn place<'a>(
    scope: &'a mut Scope,
    saved: &SavedBucket,
    call: &Observation,
    budget: &mut budget::Budget,
) -> Option<&'a mut Bucket> {
    let report = &saved.report;
    let declared = scope.buckets.iter().position(|bucket| bucket.meter.is_some() && bucket.name == report.bucket);
    if saved.is_declared {
        let bucket = &mut scope.buckets[declared?];
        return (bucket.report.limit == report.limit && bucket.report.window == report.window).then_some(bucket);
    }
    let bucket =
        Bucket::new(BucketKey { bucket: saved.label.clone(), owner: report.owner.clone() }, report, call.admitted());
    if let Some(index) = declared {
        scope.buckets[index] = bucket;
        return Some(&mut scope.buckets[index]);
    }
    (scope.buckets.len() < MAX_BUCKETS && budget.take(budget::BUCKET)).then(|| {
        scope.buckets.reserve_exact(1);
        scope.buckets.push_mut(bucket)
    })
}

fn with_reset_at(report: &Report, convert: impl Fn(f64) -> f64) -> Report {
    Report { reset: report.reset.map(|reset| Reset { at: convert(reset.at), ..reset }), ..report.clone() }
}
