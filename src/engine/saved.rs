//! What a restart brings back: each bucket's newest report, and what had been learned of it. Counters start again at 0.

use super::budget;
use super::scope::Scope;
use super::scopes::ScopeTable;
use crate::forecast::Forecaster;
use crate::model::{BucketKey, Call, Label, Now, Observation, Report, Reset, ScopeId, Steady, Wall};
use crate::quota::{Hold, Quota, QuotaSet, SavedQuota};

/// What has been learned is in the form of this build's own types, so another version learns it anew.
const LEARNED_BY: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Debug, PartialEq)]
pub struct SavedScope {
    pub id: ScopeId,
    pub held_until: Wall,
    pub last_heard: Wall,
    /// The last throttle that named no bucket.
    pub last_throttled: Option<Wall>,
    pub buckets: Vec<SavedBucket>,
    /// What the quotas and the forecast had learned, perhaps somewhat earlier. Empty if that was not saved.
    pub learned: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SavedBucket {
    pub label: Label,
    pub report: Report,
    pub admitted: Wall,
    pub reported: Wall,
    pub last_heard: Wall,
    pub last_throttled: Option<Wall>,
    pub may_be_new_limit: bool,
    pub is_declared: bool,
}

pub fn save(scope: &Scope, now: Now) -> Option<SavedScope> {
    let last_throttled = |key: &BucketKey| scope.counters.last_throttled(key).map(|at| now.to_wall(at));
    let save = |quota: &Quota| SavedBucket {
        label: quota.key.bucket.clone(),
        report: newest_report(quota, now),
        admitted: now.to_wall(quota.newest.sent),
        reported: now.to_wall(quota.newest.received),
        last_heard: now.to_wall(quota.last_delivered),
        last_throttled: last_throttled(&quota.key),
        may_be_new_limit: quota.may_be_new_limit(),
        is_declared: quota.is_declared(),
    };
    scope.is_worth_saving(now.steady).then(|| SavedScope {
        id: scope.id.clone(),
        held_until: now.to_wall(scope.held_until),
        last_heard: now.to_wall(scope.last_active),
        last_throttled: last_throttled(&BucketKey::UNKNOWN),
        buckets: scope.quotas.live(now.steady).map(save).collect(),
        learned: Vec::new(),
    })
}

/// It is on the steady clock, which a restart carries on only while that agrees with the wall clock.
pub fn learned(scope: &Scope, now: Now) -> Vec<u8> {
    let is_in_step = now.step().abs() < 1.0;
    let has_learned = scope.quotas.iter().any(|quota| quota.shadow().is_some() || quota.is_from_refusal());
    let state = (LEARNED_BY, now.steady, &scope.quotas, &scope.forecasts);
    (is_in_step && has_learned).then(|| postcard::to_stdvec(&state).ok()).flatten().unwrap_or_default()
}

pub fn restore(scopes: &mut ScopeTable, saved: &SavedScope, now: Now) {
    // The wall clock may have been set back, and a reading from the future would freeze its bucket.
    let past = |wall: Wall| now.to_steady(wall.min(now.wall));
    scopes.restore(&saved.id, now.steady, |scope, settings, budget| {
        (scope.held_until, scope.last_active) = (now.to_steady(saved.held_until), past(saved.last_heard));
        let learned = postcard::from_bytes::<(&str, Steady, QuotaSet, Vec<(u32, Forecaster)>)>(&saved.learned).ok();
        if let Some((_, _, quotas, forecasts)) =
            learned.filter(|(version, at, ..)| *version == LEARNED_BY && *at <= now.steady)
            && budget.take(quotas.len() * budget::BUCKET)
        {
            budget.release(std::mem::replace(&mut scope.quotas, quotas).len() * budget::BUCKET);
            scope.forecasts = forecasts;
            scope.declare(settings, budget);
        }
        let mut throttles = vec![(BucketKey::UNKNOWN, saved.last_throttled)];
        for bucket in &saved.buckets {
            let SavedBucket { label, report, is_declared, may_be_new_limit, .. } = bucket;
            let quota = SavedQuota { label, report, is_declared: *is_declared, may_be_new_limit: *may_be_new_limit };
            let duration = Some(bucket.reported - bucket.admitted);
            // It is no new call, and costs nothing.
            let observation = Observation { time: bucket.reported, duration, is_free: true, ..Observation::default() };
            let call = Call::new(&observation, past(bucket.reported));
            scope.change_quotas(budget, false, |quotas, has_room| {
                quotas.restore(quota, &call, past(bucket.last_heard), has_room)
            });
            throttles.push((BucketKey { bucket: label.clone(), owner: report.owner.clone() }, bucket.last_throttled));
        }
        let throttles: Vec<_> = throttles.into_iter().filter_map(|(key, at)| Some((key, past(at?)))).collect();
        // The longest hold is taken to be the latest throttle's.
        let latest = throttles.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let hold = Hold { since: latest.map_or(scope.last_active, |(_, at)| *at), until: scope.held_until };
        scope.quotas.restore_hold(latest.map(|(key, _)| key), hold);
        scope.change_quotas(budget, false, |quotas, _| quotas.expire(now.steady));
        scope.declare(settings, budget);
        throttles.into_iter().for_each(|(key, at)| scope.counters.restore_throttle(key, at, now.steady, budget));
    });
}

fn newest_report(quota: &Quota, now: Now) -> Report {
    let newest = &quota.newest;
    let reset = newest.reset.map(|at| Reset {
        after: (at - newest.received).max(0.0),
        at: now.to_wall(at),
        is_instant: newest.is_reset_instant,
    });
    Report {
        bucket: quota.name.clone(),
        owner: quota.key.owner.clone(),
        unit: quota.unit,
        limit: quota.limit,
        remaining: newest.remaining,
        rounding: newest.reading.map_or(0.0, |reading| reading.rounding.into()),
        reset,
        window: quota.window(),
        limiter: quota.kind(),
        is_prepaid: newest.reading.is_some_and(|reading| reading.is_prepaid),
        is_advisory: quota.is_advisory,
        is_from_refusal: quota.is_from_refusal(),
        ..Report::default()
    }
}
