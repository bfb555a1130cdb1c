//! A token bucket that is nearly full refills before the next report can show what was spent. So wherever the captures
//! do not account for all spending, its demand is only a lower bound. This finds that out, and what can still be proved.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bucket::Terms;
use crate::history::rollup::Second;
use crate::model::{LimiterKind, Unit};

/// Some providers round what is left to this many tokens.
const ROUNDED_TO: f64 = 1_000.0;
/// Some estimate a call's tokens, and charge up to this many times as much.
const ESTIMATED_TOKENS: f64 = 1.25;
/// Calls are missing if the captures cannot explain this many reported levels, and this share of them.
const FEWEST_UNEXPLAINED: usize = 3;
const UNEXPLAINED_SHARE: f64 = 0.005;
/// Calls without a duration are out of order, which also leaves levels unexplained. This share of them raises a doubt.
const DOUBTFUL: f64 = 0.1;
/// A bucket that was never emptier than this had room for any call up to the rest of its size.
const NEVER_EMPTY: f64 = 0.8;

/// What a period's reports say of the spending that they may hide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    /// Something was spent that no capture accounts for.
    pub lacks_calls: bool,
    /// That may be so, or the captures may only be out of order.
    pub is_in_doubt: bool,
    /// While the bucket was never full, the captures accounted for what it lost.
    pub is_confirmed: bool,
    /// Many calls did not say what they cost.
    pub lacks_costs: bool,
    /// A limit that is proved to have refused nothing, whatever was hidden.
    pub enough_limit: Option<f64>,
}

impl Hidden {
    /// `is_unbroken` if there is no long silence between the two periods.
    pub fn merge(&mut self, other: Self, is_unbroken: bool) {
        self.lacks_calls |= other.lacks_calls;
        self.is_in_doubt |= other.is_in_doubt;
        self.is_confirmed |= other.is_confirmed;
        self.lacks_costs |= other.lacks_costs;
        self.enough_limit = self.enough_limit.zip(other.enough_limit).filter(|_| is_unbroken).map(|(a, b)| a.max(b));
    }
}

/// A limiter of unknown kind may be a token bucket.
pub(super) fn can_hide(terms: &Terms) -> bool {
    matches!(terms.limiter, None | Some(LimiterKind::TokenBucket))
}

/// Units a second, of a token bucket.
pub(super) fn refill(terms: &Terms) -> Option<f64> {
    Some(terms.limit? / f64::from(terms.span()?)).filter(|_| terms.limiter == Some(LimiterKind::TokenBucket))
}

#[derive(PartialEq)]
pub(super) enum Levels {
    Explained,
    InDoubt,
    Unexplained,
}

/// Whether a token bucket was often found emptier than the captured calls could have left it, and by how much at each
/// step.
pub(super) fn compare_levels(
    times: &[Second],
    used: &[Option<f64>],
    captured: &[f64],
    terms: &Terms,
    refill: f64,
) -> (Levels, Vec<f64>) {
    let margin = if terms.unit == Unit::Requests { 1.0 } else { ESTIMATED_TOKENS };
    let is_round = |used: &f64| *used == 0.0 || terms.limit.is_some_and(|limit| (limit - used) % ROUNDED_TO == 0.0);
    let rounding = if used.iter().flatten().all(is_round) { ROUNDED_TO / 2.0 } else { 0.0 };
    let step = f64::from(terms.step());
    let (mut level, mut end, mut beyond) = (0.0_f64, 0.0, Vec::new());
    for (index, ((&at, used), &units)) in times.iter().zip(used).zip(captured).enumerate() {
        let highest = (level - refill * (f64::from(at) - end)).max(0.0) + units;
        // A call that was sent just after this step may have reached the provider first.
        let next = if times.get(index + 1) == Some(&(at + 1)) { captured[index + 1] } else { 0.0 };
        let surprise = used.filter(|&used| used > margin * (highest + next).ceil() + rounding);
        beyond.push(surprise.map_or(0.0, |used| used - highest));
        // The samples may begin while the bucket is far from full, which is to count only once.
        let highest = surprise.unwrap_or(highest);
        // The bucket is emptiest at the end of the step if its calls all came then.
        (level, end) = ((highest - refill * step).max(units), f64::from(at) + step);
    }
    let unexplained = beyond.iter().filter(|&&units| units > 0.0).count();
    let levels = match unexplained as f64 / times.len() as f64 {
        _ if unexplained < FEWEST_UNEXPLAINED => Levels::Explained,
        UNEXPLAINED_SHARE.. if terms.is_timed => Levels::Unexplained,
        DOUBTFUL.. => Levels::InDoubt,
        _ => Levels::Explained,
    };
    (levels, beyond)
}

/// Today's limit, if the reports of the period prove that it was enough. Between two reports, a token bucket
/// cannot have been emptier than the later one shows, plus what was refilled meanwhile.
pub(super) fn enough_limit(
    reports: impl Iterator<Item = (Second, f64)>,
    period: &Range<Second>,
    terms: &Terms,
) -> Option<f64> {
    let (refill, limit) = refill(terms).zip(terms.limit).filter(|_| terms.is_timed)?;
    let (mut before, mut emptiest) = (None, None::<f64>);
    for (at, used) in reports {
        let seconds = at - before.replace(at).unwrap_or(at) + terms.step();
        if period.contains(&at) {
            emptiest = Some(emptiest.unwrap_or(0.0).max(used + refill * f64::from(seconds)));
        }
    }
    (emptiest? <= NEVER_EMPTY * limit).then_some(limit)
}
