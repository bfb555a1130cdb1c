//! What refused calls would have cost. Near the limit, large calls are refused and small ones served, so the usual cost
//! is learned from calm steps, away from any refusal.

use super::bucket::Terms;
use super::samples::{Calls, Count};
use super::steps::{Entry, Price, Table, mean_cost};
use crate::history::rollup::Second;
use crate::model::Unit;

/// Fewer calls than this give no mean cost.
const ENOUGH_CALLS: f64 = 30.0;
/// With this share of it used, a bucket may be what refused a call.
const EMPTY: f64 = 0.7;

#[derive(Default)]
pub(super) struct Refusals {
    /// By client: what one captured call stands for.
    usual: Vec<f64>,
    /// What was spent for each unit that the captures show.
    coverage: f64,
    /// By step: how far a refusal there picked out large calls, from 0 to 1. It is the share of nearby calls that were served.
    selectivity: Vec<f64>,
    /// How much more than usual a refused call costs when few are refused. When all are, they cost the usual.
    premium: f64,
    /// The variance of a call's cost, over the square of its mean.
    spread: f64,
}

impl Refusals {
    pub fn new(table: &Table<'_>, terms: &Terms, prices: &[Price], served: &[f64], is_complete: bool) -> Self {
        if table.entries.iter().all(|entry| entry.calls.refused.calls == 0) {
            return Self::default();
        }
        let reach = (terms.span().unwrap_or(0) / 6).max(2);
        let nearby = |value: fn(&Calls) -> u32| {
            nearby_sums(&table.times, &table.by_step(|entry| value(entry.calls).into()), reach)
        };
        let (refused, admitted) = (nearby(|calls| calls.refused.calls), nearby(|calls| calls.served.calls));

        let has_calm = f64::from(table.total(|entry| refused[entry.step] == 0.0).calls) >= ENOUGH_CALLS;
        let is_calm = |step: usize| !has_calm || refused[step] == 0.0;

        let calm = table.by_client(is_calm);
        let calm_cost: f64 = calm.iter().zip(prices).map(|(count, price)| price.of(count)).sum();
        let calm_served: f64 = (0..served.len()).filter(|&step| is_calm(step)).map(|step| served[step]).sum();
        let coverage = if is_complete || calm_cost <= 0.0 { 1.0 } else { calm_served / calm_cost };
        let usual = calm.iter().zip(prices).map(|(count, price)| {
            coverage * mean_cost(count).filter(|_| f64::from(count.priced) >= ENOUGH_CALLS).unwrap_or(price.units)
        });
        // Where the bucket had room, another one refused the call, whatever its size.
        let had_room =
            |step: usize| table.used[step].zip(terms.limit).is_some_and(|(used, limit)| used < EMPTY * limit);
        let served_share = |step: usize| admitted[step] / (admitted[step] + refused[step]).max(1.0);
        let selectivity = (0..served.len()).map(|step| if had_room(step) { 0.0 } else { served_share(step) }).collect();
        let mut refusals = Self { usual: usual.collect(), coverage, selectivity, ..Self::default() };
        refusals.learn_premium(table, served, terms.unit, |step| refused[step] > 0.0);
        refusals
    }

    /// Whatever served calls cost less than usual near refusals, the refused ones must have cost more. The premium is
    /// at least what follows from a call being refused in proportion to its size.
    fn learn_premium(&mut self, table: &Table<'_>, served: &[f64], unit: Unit, is_strained: impl Fn(usize) -> bool) {
        let usual_of = |entry: &Entry<'_>, count: &Count| self.usual[entry.client] * f64::from(count.calls);
        let expected = table.by_step(|entry| usual_of(entry, &entry.calls.served));
        let squares = table.by_step(|entry| usual_of(entry, &entry.calls.served) * self.usual[entry.client]);
        let errors: f64 = expected.iter().zip(served).map(|(expected, served)| (expected - served).powi(2)).sum();
        let spread = (errors / squares.iter().sum::<f64>().max(f64::MIN_POSITIVE)).min(2.0);

        let strained = || (0..served.len()).filter(|&step| is_strained(step));
        let shortfall: f64 = strained().map(|step| expected[step] - served[step]).sum();
        let noise = spread * strained().map(|step| squares[step]).sum::<f64>() + f64::MIN_POSITIVE;
        let weigh = |entry: &Entry<'_>| usual_of(entry, &entry.calls.refused) * self.selectivity[entry.step];
        let weight: f64 = table.entries.iter().map(weigh).sum();
        let (guess, doubt) = (spread.min(1.0), 0.25 * spread * spread);
        let premium = guess + doubt * weight * (shortfall - guess * weight) / (doubt * weight * weight + noise);
        self.premium = if unit == Unit::Requests { 0.0 } else { premium.clamp(guess, 3.0) };
        self.spread = spread;
    }

    /// For a lower bound, which a premium that was learned from part of the spending could lift above the truth.
    pub fn price_as_usual(&mut self) {
        self.premium = 0.0;
    }

    /// What a client's refused calls at a step asked for, and the variance of that.
    pub fn cost(&self, entry: &Entry<'_>) -> (f64, f64) {
        let refused = entry.calls.refused;
        if refused == Count::default() {
            return (0.0, 0.0);
        }
        let each = self.usual[entry.client] * (1.0 + self.premium * self.selectivity[entry.step]);
        let (known, unpriced) = (refused.units as f64, f64::from(refused.calls.saturating_sub(refused.priced)));
        // Where each captured call stands for several, their number is in doubt too.
        let sampling =
            known * known / f64::from(refused.priced.max(1)) * self.coverage * (self.coverage - 1.0).max(0.0);
        (known * self.coverage.max(1.0) + unpriced * each, unpriced * each * each * self.spread + sampling)
    }
}

/// For each step, the sum of the values within `reach` seconds of it.
fn nearby_sums(times: &[Second], values: &[f64], reach: Second) -> Vec<f64> {
    let (mut first, mut end, mut sum) = (0, 0, 0.0);
    let sums = times.iter().map(|&at| {
        while times.get(end).is_some_and(|&time| time <= at.saturating_add(reach)) {
            (sum, end) = (sum + values[end], end + 1);
        }
        while times[first] < at.saturating_sub(reach) {
            (sum, first) = (sum - values[first], first + 1);
        }
        sum
    });
    sums.collect()
}
