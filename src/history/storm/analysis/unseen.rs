//! Tells a consumer that sends no captures from captures that are only a sample.
//!
//! In a sample, the captures are the same share of the spending at all times. So it is no sample if there was a time in
//! which the captures, scaled up as the drain would need, come to more than can have been spent.

use super::group::Group;
use crate::history::rollup::{Amounts, QuotaTrack, Second};
use crate::model::{LimiterKind, Unit};

/// The stretches that are tried: the calm before the drain, and the drain in this many slices.
const LEAD_UP: Second = 600;
const SLICES: Second = 6;
/// A sample is as likely as 1 in 30,000 to be off by this many standard errors.
const STANDARD_ERRORS: f64 = 4.0;
/// Headers and captures never agree exactly.
const TOLERANCE: f64 = 0.1;
const FEWEST_CALLS: f64 = 12.0;
/// A capture without a duration may come this long after its call was charged.
const IN_FLIGHT: Second = 10;

/// What the captures show in some stretch of time.
struct Seen {
    calls: f64,
    units: f64,
    /// Of `units` as a share of itself, if the calls are a random sample.
    variance: f64,
}

pub(super) fn rules_out_sampling(group: &Group<'_>, unit: Unit) -> bool {
    let Some(quota) = group.emptied_quota() else { return false };
    // Only a token bucket can give more than its limit in one drain, whatever was believed of it at the time.
    let most =
        quota.limit().filter(|limit| limit.kind != LimiterKind::TokenBucket).map_or(f64::MAX, |limit| limit.size);
    let (drain, drained) =
        (seen(group, unit, group.since, group.onset), quota.spent(group.since, group.onset).min(most));
    let is_fixed = quota.track.limiter == Some(LimiterKind::FixedWindow);
    let refill_rate = quota.limit().map_or(f64::INFINITY, |limit| limit.size / limit.window);
    let first_seen = quota.family.iter().map(|quota| quota.first_seen()).min().unwrap_or(group.since);
    let calm = (group.since.saturating_sub(LEAD_UP).max(first_seen), group.since.saturating_sub(1));
    let length = (group.onset - group.since) / SLICES + 1;
    let slices = (group.since..=group.onset)
        .step_by(length as usize)
        .map(|first| (first, (first + length - 1).min(group.onset)));
    slices.chain([calm]).filter(|(first, last)| first <= last).any(|(first, last)| {
        let stretch = seen(group, unit, first, last);
        // Reports show all that is spent only within one fixed window. Otherwise they hide what came back meanwhile.
        let hidden = if is_fixed && first >= group.since { 0.0 } else { refill_rate * f64::from(last - first + 1) };
        // Answers come out of order, so a call's cost may show in the second before or after it.
        let touching = quota.family.iter().flat_map(|quota| quota.levels.within(first.saturating_sub(1), last + 1));
        let most_spent = touching.map(|cell| f64::from(cell.tally.spent)).sum::<f64>().max(hidden);
        let margin = 1.0 + TOLERANCE + STANDARD_ERRORS * (stretch.variance + drain.variance).sqrt();
        // Headers that show less than the captures were not being followed yet.
        let is_followed = stretch.calls >= FEWEST_CALLS && most_spent >= (1.0 - TOLERANCE) * stretch.units;
        is_followed && stretch.units * drained > margin * most_spent * drain.units
    })
}

/// The most by which the quota fell in the drain beyond what was captured meanwhile. Refills only hide spending, so at
/// least this much is in no capture, whatever the limiter.
pub(super) fn unexplained_fall(group: &Group<'_>, quota: &QuotaTrack) -> f64 {
    let captured = |first, last| {
        let cost = |served: &Amounts| served.cost(quota.unit);
        group.paying_callers().map(|caller| caller.served.sum(first, last, cost)).sum::<f64>()
    };
    // `left` is what would be left if no captured call had been made.
    let (mut next, mut before, mut most_left, mut fall) = (group.since, 0.0, f64::MIN, 0.0_f64);
    for cell in quota.levels.beginning(group.since, group.onset).iter().filter(|cell| cell.tally.low.is_finite()) {
        if next < cell.first {
            before += captured(next, cell.first - 1);
            next = cell.first;
        }
        let left = f64::from(cell.tally.low) + before;
        fall = fall.max(most_left - left - captured(cell.first, cell.last.saturating_add(IN_FLIGHT)));
        most_left = most_left.max(left);
    }
    fall
}

fn seen(group: &Group<'_>, unit: Unit, first: Second, last: Second) -> Seen {
    let (mut calls, mut units, mut squares) = (0.0, 0.0, 0.0);
    for caller in group.paying_callers() {
        calls += caller.served.sum(first, last, |served| served.calls.into());
        units += caller.served.sum(first, last, |served| served.cost(unit));
        squares += caller.served.sum(first, last, |served| served.cost(unit).powi(2) / f64::from(served.calls.max(1)));
    }
    Seen { calls, units, variance: if units > 0.0 { squares / (units * units) } else { 1.0 } }
}
