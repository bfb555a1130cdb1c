//! The limit that would have carried the demand.

use super::Scene;
use super::bins::Bins;
use super::spending::{Breakdown, Stated, draws_on_quota};
use crate::history::rollup::{Second, second};
use crate::history::storm::summary::Quota;

const BINS_PER_WINDOW: f64 = 60.0;
const MAX_BINS: Second = 8_192;
/// Below this, what the headers show beyond the captures is taken for rounding.
const UNSEEN_NOISE: f64 = 0.02;

pub(super) fn add_needed_limit(mut quota: Quota, scene: &Scene<'_>, breakdown: &Breakdown) -> Quota {
    let window = quota.window.filter(|_| breakdown.stated != Stated::Disproved);
    let peak = window.and_then(|window| peak_demand(scene, breakdown, window));
    // A peak within the limit does not explain the refusals, so it is no answer.
    quota.needed_limit = peak.map(f64::round).filter(|&peak| quota.limit.is_some_and(|limit| peak > limit));
    let strains = scene
        .part
        .activity
        .callers
        .iter()
        .flat_map(|caller| &caller.refusals)
        .flat_map(|refusals| refusals.track.cells());
    let has_unnumbered = strains.into_iter().any(|cell| cell.tally.numbered < cell.tally.calls);
    quota.needed_limit_counts_retries = quota.needed_limit.is_some() && has_unnumbered;
    quota
}

/// The most that was asked for in any one window. A call counts once, at its first attempt.
fn peak_demand(scene: &Scene<'_>, breakdown: &Breakdown, window: f64) -> Option<f64> {
    let quota = scene.quota.as_ref().filter(|quota| quota.track.unit == breakdown.spending.unit)?;
    let first = scene.since.min(scene.onset.saturating_sub(second(window)));
    let step = second((window / BINS_PER_WINDOW).ceil()).max((scene.end - first) / MAX_BINS).max(1);
    let bins = Bins { first, last: scene.end, step };
    let mut demand = vec![0.0; bins.len()];

    let spends = || breakdown.by_client.values();
    let mean_cost = spends().map(|spend| spend.spent).sum::<f64>() / spends().map(|spend| spend.calls).sum::<f64>();
    let mean_cost = if quota.track.unit == crate::model::Unit::Requests { 1.0 } else { mean_cost };
    let has_unseen = breakdown.spending.unseen_share.is_none_or(|share| share > UNSEEN_NOISE);
    let trusts_headers = has_unseen && breakdown.by_headers > 0.0;
    for caller in scene.part.activity.callers.iter().filter(|caller| draws_on_quota(scene, caller)) {
        let own = breakdown.by_client.get(&caller.client);
        let cost = own.filter(|spend| spend.calls > 0.0).map_or(mean_cost, |spend| spend.spent / spend.calls);
        // As many of its refused calls would have been free as of those that were served.
        let paid_share = own.filter(|spend| spend.served > 0.0).map_or(1.0, |spend| spend.calls / spend.served);
        let mut add = |index: usize, calls: f64| demand[index] += calls * paid_share * cost;
        for refusals in &caller.refusals {
            bins.spread(&refusals.track, |index, cell, part| add(index, f64::from(cell.tally.calls) * part));
        }
        bins.spread(&caller.retries, |index, cell, part| add(index, -f64::from(cell.tally.retries) * part));
        if !trusts_headers {
            bins.spread(&caller.served, |index, cell, part| demand[index] += f64::from(cell.tally.calls) * cost * part);
        }
    }
    for kin in quota.family.iter().filter(|_| trusts_headers) {
        bins.spread(&kin.levels, |index, cell, part| demand[index] += f64::from(cell.tally.spent) * part);
    }
    if let Some((at, gone)) = breakdown.unwatched {
        demand[bins.index(at)] += gone;
    }

    let per_window = (window / f64::from(step)).round().max(1.0);
    let sums = demand.windows((per_window as usize).min(demand.len())).map(|bins| bins.iter().sum::<f64>());
    let peak = sums.reduce(f64::max)? * window / (per_window * f64::from(step));
    (peak.is_finite() && mean_cost.is_finite()).then_some(peak)
}
