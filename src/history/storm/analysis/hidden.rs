//! Throttles that no bucket explains.

use super::group::Group;
use super::ran_out::{levels_around, may_use};
use crate::history::rollup::Second;
use crate::history::storm::summary::{CallBurst, HiddenLimit, Remainder};

/// A burst is at least this many calls in one second, and this many times the rate of the minute before.
const FEWEST_CALLS: f64 = 5.0;
const RISE: f64 = 3.0;
const LEAD_UP: Second = 60;

pub(super) fn describe(group: &Group<'_>) -> HiddenLimit {
    HiddenLimit { tightest: tightest(group), burst: burst(group) }
}

fn tightest(group: &Group<'_>) -> Option<Remainder> {
    let members = || group.members.iter().filter(|member| member.model == group.model);
    let used = (group.evidence.activity.quotas.iter())
        .filter(|quota| !quota.is_advisory && members().any(|member| may_use(group.evidence, member.caller, quota)));
    let levels = used.filter_map(|quota| Some((quota, levels_around(quota, group.onset, group.onset).next()?.tally)));
    let known = levels.filter(|(_, level)| level.low.is_finite());
    let (quota, level) = known.min_by(|a, b| {
        let [a, b] = [a, b].map(|(quota, level)| quota.headroom(level).unwrap_or(1.0));
        a.total_cmp(&b)
    })?;
    Some(Remainder { bucket: quota.key.bucket.clone(), unit: quota.unit, remaining: f64::from(level.low).floor() })
}

fn burst(group: &Group<'_>) -> Option<CallBurst> {
    let served = |first, last| {
        group.callers().map(|caller| caller.served.sum(first, last, |served| served.calls.into())).sum::<f64>()
    };
    let onset = group.onset;
    let refused: f64 =
        group.members.iter().map(|member| member.refusals.track.sum(onset, onset, |cell| cell.calls.into())).sum();
    // The calls that filled the limit may lie in the second before.
    let let_through = served(onset, onset).max(served(onset.saturating_sub(1), onset.saturating_sub(1)));
    let usual = served(onset.saturating_sub(LEAD_UP + 1), onset.saturating_sub(2)) / f64::from(LEAD_UP);
    let calls = let_through + refused;
    (let_through >= 1.0 && calls >= FEWEST_CALLS.max(RISE * usual))
        .then(|| CallBurst { calls: calls.round() as u64, served: let_through.round() as u64 })
}
