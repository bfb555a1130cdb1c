//! A scope as the exports see it, in wall time.

use super::scope::Scope;
use crate::forecast::Forecaster;
use crate::metrics::{Row, ScopeSnapshot, Spender};
use crate::model::{BucketKey, Now, Steady, number};
use crate::quota::Quota;
use crate::settings::Settings;

pub fn rows<'a>(scope: &'a Scope, now: Now, settings: &'a Settings) -> impl Iterator<Item = Row> + 'a {
    scope.quotas.live(now.steady).map(move |quota| row(scope, quota, now, settings))
}

fn row(scope: &Scope, quota: &Quota, now: Now, settings: &Settings) -> Row {
    let has_refilled = now.steady >= quota.refills_at();
    let headroom = quota.headroom().map(|reported| if has_refilled { 1.0 } else { reported });
    let new_forecast = Forecaster::default();
    let outlook = scope.forecast_of(quota).unwrap_or(&new_forecast).outlook(quota, now.steady, &settings.forecast);
    let may_refuse = !has_refilled && !quota.is_advisory;
    let (spenders, unaccounted_share) = quota.spenders(now.steady);
    let spenders = spenders.into_iter().map(|spender| Spender {
        client: spender.client,
        share: number::to_millis(spender.share),
        rising: spender.is_rising,
    });
    Row {
        time: number::to_millis(now.wall.0),
        provider: scope.id.provider.clone(),
        account: quota.key.account(&scope.id.account),
        model: scope.id.model.clone(),
        bucket: quota.key.bucket.clone(),
        limit: quota.limit,
        remaining: quota.newest.remaining,
        reset_after: quota.newest.reset.map(|reset| number::to_millis((reset - now.steady).max(0.0))),
        reset_at: quota.newest.reset.map(|reset| timestamp(reset, now)),
        window: quota.window(),
        headroom,
        headroom_min: headroom.map(|current| quota.lowest_headroom(now.steady).map_or(current, |low| low.min(current))),
        shadow_used: quota.spent_in_window(now.steady).map(number::to_millis),
        utilization: outlook.utilization.map(number::to_millis),
        throttle_eta: outlook.eta.filter(|_| may_refuse).map(number::to_millis),
        throttle_probability: outlook.probability.filter(|_| may_refuse).map(number::to_millis),
        throttle_predicted: outlook.predicted && may_refuse,
        last_seen: timestamp(quota.last_seen, now),
        last_throttled: scope.counters.last_throttled(&quota.key).map(|at| timestamp(at, now)),
        limiter: quota.kind(),
        declared: quota.is_declared(),
        advisory: quota.is_advisory,
        ambiguous: quota.is_mixed(now.steady),
        assumed_full: has_refilled && headroom.is_some(),
        retry_at: pending(quota.hold.until, now),
        spenders: spenders.collect(),
        unaccounted_share: unaccounted_share.map(number::to_millis),
    }
}

pub fn scope_snapshot(scope: &Scope, now: Now) -> ScopeSnapshot {
    let is_live = scope.is_live(now.steady);
    let has_gauges = |key: &BucketKey| {
        (is_live && *key == BucketKey::UNKNOWN) || scope.quotas.live(now.steady).any(|quota| quota.key == *key)
    };
    let mut refusals = scope.counters.refusals.clone();
    for refusals in &mut refusals {
        let last_throttled = refusals.last_throttled.filter(|_| has_gauges(&refusals.key));
        refusals.last_throttled = last_throttled.map(|at| timestamp(Steady(at), now));
    }
    ScopeSnapshot {
        id: scope.id.clone(),
        clients: scope.counters.clients.clone(),
        refusals,
        unread_headers: scope.counters.unread_headers.clone(),
        clock_skew: scope.clock_skew.filter(|_| is_live).map(number::to_millis),
        retry_at: pending(scope.held_until, now),
        since: scope.since,
    }
}

fn timestamp(instant: Steady, now: Now) -> f64 {
    number::to_millis(now.to_wall(instant).0)
}

fn pending(until: Steady, now: Now) -> Option<f64> {
    (until > now.steady).then(|| timestamp(until, now))
}
