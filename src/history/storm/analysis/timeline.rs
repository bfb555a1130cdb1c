//! A storm step by step.

use super::group::{Group, groups};
use crate::history::rollup::{QUIET, Second, second};
use crate::history::storm::bins::{Bins, round_step};
use crate::history::storm::evidence::StormEvidence;
use crate::history::storm::summary::{Kind, Point, Timeline};
use crate::model::number;

const MAX_POINTS: Second = 600;
/// It starts this long before the first refusal, or a little before the drain if that began earlier.
const LEAD_UP: Second = 120;
const BEFORE_DRAIN: Second = 30;

impl StormEvidence {
    pub fn timeline(&self) -> Timeline {
        let Some(group) = groups(self).into_iter().next() else { return Timeline::default() };
        let bins = bins(self, &group);
        let mut points: Vec<Point> =
            (0..bins.len()).map(|index| Point { time: bins.time(index), ..Point::default() }).collect();
        let (mut served, mut refused) = (vec![0.0; bins.len()], vec![0.0; bins.len()]);
        for caller in self.models.values().flat_map(|evidence| &evidence.activity.callers) {
            bins.spread(&caller.served, |index, cell, part| served[index] += f64::from(cell.tally.calls) * part);
            for refusals in &caller.refusals {
                bins.spread(&refusals.track, |index, cell, part| refused[index] += f64::from(cell.tally.calls) * part);
            }
        }
        for ((point, served), refused) in points.iter_mut().zip(whole(served)).zip(whole(refused)) {
            (point.served, point.refused) = (served, refused);
        }
        // With no bucket to blame, it shows the lowest of them all.
        let all = || group.evidence.activity.quotas.iter().collect();
        for quota in group.quota.as_ref().map_or_else(all, |quota| quota.family.clone()) {
            bins.spread(&quota.levels, |index, cell, _| {
                let headroom = quota.headroom(&cell.tally).map(number::to_millis);
                points[index].headroom = points[index].headroom.into_iter().chain(headroom).reduce(f64::min);
            });
        }
        bins.spread(&group.evidence.activity.warnings, |index, _, _| points[index].warning = true);
        Timeline { step: bins.step, points }
    }
}

fn bins(storm: &StormEvidence, group: &Group<'_>) -> Bins {
    let start = second(storm.start);
    let drain = if group.kind == Kind::SpendCap { start } else { group.since.saturating_sub(BEFORE_DRAIN) };
    let extents = || storm.models.values().filter_map(|evidence| evidence.activity.extent());
    let first_capture = extents().map(|(first, _)| first).min().unwrap_or(start);
    let first = drain.min(start.saturating_sub(LEAD_UP)).max(first_capture).min(start);
    let last = extents().map(|(_, last)| last).fold(second(storm.end), Second::max).min(second(storm.end + QUIET));
    let step = round_step((last - first).div_ceil(MAX_POINTS - 2).max(1));
    Bins { first: first - first % step, last, step }
}

/// Rounds each so that their sum is kept.
fn whole(values: Vec<f64>) -> impl Iterator<Item = u64> {
    values.into_iter().scan(0.0_f64, |sum, value| {
        let before = sum.round();
        *sum += value;
        Some((sum.round() - before) as u64)
    })
}
