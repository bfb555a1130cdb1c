//! What one client's calls cost, including those whose captures do not say.

use super::group::Group;
use super::spending::{Breakdown, Stated};
use crate::history::rollup::{Amounts, Caller, Second};
use crate::model::Unit;

/// A client's usual call is learned from this long before the drain, up to the first refusal.
const LEAD_UP: Second = 300;
/// An estimate is raised by this many standard errors, so that it is seldom too low.
const STANDARD_ERRORS: f64 = 2.5;
/// With a larger margin than this share, too little is known to name a limit.
const LARGEST_MARGIN: f64 = 0.18;

/// How to price refused calls that do not say what they cost.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Estimate {
    /// For blame, which must not follow from doubt.
    Likeliest,
    /// For a limit, which must not be too low.
    Highest,
}

pub(super) struct Prices {
    unit: Unit,
    /// The costs in the captures are what the provider charged.
    is_stated: bool,
    /// For a call that does not give its cost.
    pub served: f64,
    pub refused: f64,
    /// `refused` rests on enough calls.
    pub is_reliable: bool,
    /// The share of its calls that are not free.
    pub paid_share: f64,
}

impl Prices {
    /// `callers` are those of one client, and `window` is that of the limit.
    pub fn new(group: &Group<'_>, breakdown: &Breakdown, callers: &[&Caller], window: f64, estimate: Estimate) -> Self {
        let (unit, spend) = (breakdown.spending.unit, breakdown.by_client.get(&callers[0].client));
        let spend = spend.filter(|spend| spend.calls > 0.0);
        let is_stated =
            breakdown.stated == Stated::Believed && spend.is_none_or(|spend| spend.stated_cost(unit).is_some());
        let served = spend.map_or(f64::from(unit == Unit::Requests), |spend| spend.spent / spend.calls);
        let paid_share = spend.map_or(1.0, |spend| spend.calls / spend.served);
        let mut prices = Self { unit, is_stated, served, refused: served, is_reliable: served > 0.0, paid_share };
        if is_stated && unit != Unit::Requests {
            prices.estimate_refused(group, callers, window, estimate);
        }
        prices
    }

    /// The calls among `amounts` whose cost is not known.
    pub fn unpriced(&self, amounts: &Amounts) -> f64 {
        match self.unit {
            _ if !self.is_stated => amounts.calls.into(),
            Unit::Requests => 0.0,
            _ => amounts.calls.saturating_sub(amounts.metered).into(),
        }
    }

    pub fn of_served(&self, amounts: &Amounts) -> f64 {
        // A stream's call and its usage may be in different seconds, so it is not priced twice.
        let unpriced = if self.is_stated { 0.0 } else { self.unpriced(amounts) };
        self.stated(amounts) + unpriced * self.served
    }

    pub fn of_refused(&self, amounts: &Amounts) -> f64 {
        (self.stated(amounts) + self.unpriced(amounts) * self.refused) * self.paid_share
    }

    fn stated(&self, amounts: &Amounts) -> f64 {
        if self.is_stated { amounts.cost(self.unit) } else { 0.0 }
    }

    /// A quota that is nearly empty serves small calls and refuses large ones, so those that it served say little of
    /// the rest. All of a client's calls together are taken to be like those before the first refusal.
    fn estimate_refused(&mut self, group: &Group<'_>, callers: &[&Caller], window: f64, estimate: Estimate) {
        let calm = |caller: &&'_ Caller| {
            let cells = caller.served.within(group.since.saturating_sub(LEAD_UP), group.onset).iter();
            let metered = cells.map(|cell| (f64::from(cell.tally.metered), cell.tally.cost(self.unit)));
            metered.filter(|(calls, _)| *calls > 0.0).collect::<Vec<_>>()
        };
        let cells: Vec<(f64, f64)> = callers.iter().flat_map(calm).collect();
        let calm_calls: f64 = cells.iter().map(|(calls, _)| calls).sum();
        let usual = cells.iter().map(|(_, units)| units).sum::<f64>() / calm_calls;
        if cells.len() < 2 || usual <= 0.0 {
            self.is_reliable = false;
            return;
        }
        if estimate == Estimate::Likeliest {
            self.refused = self.served.max(usual);
            return;
        }
        let squares: f64 = cells.iter().map(|(calls, units)| calls * (units / calls / usual - 1.0).powi(2)).sum();
        let variance = squares / (cells.len() - 1) as f64;

        let total = |value: &dyn Fn(&Amounts) -> f64| {
            callers.iter().map(|caller| caller.demand(group.onset, group.end, value)).sum::<f64>()
        };
        let (calls, known) = (total(&|amounts| amounts.calls.into()), total(&|amounts| amounts.cost(self.unit)));
        let unpriced = (calls - total(&|amounts| amounts.metered.into())).max(1.0);
        let calls_per_window = calls * (window / f64::from(group.end - group.onset + 1)).min(1.0);
        let margin = STANDARD_ERRORS * (variance * (1.0 / calm_calls + 1.0 / calls_per_window.max(1.0))).sqrt();
        // Each was also larger than what it found left, as a rule by about as much as calls differ in size.
        let own = group.members.iter().filter(|member| member.caller.client == callers[0].client);
        let left: f64 = own.map(|member| f64::from(member.refusals.track.total().left)).sum();
        let above_left = left / unpriced + usual * variance.sqrt() * (1.0 + STANDARD_ERRORS / unpriced.sqrt());
        self.refused = self.served.max((calls * usual * (1.0 + margin) - known) / unpriced).max(above_left);
        self.is_reliable = margin <= LARGEST_MARGIN;
    }
}
