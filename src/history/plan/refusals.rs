//! What refused calls would have cost. A refused call was larger than what the bucket had left, and as a rule it
//! passed that by about as much as calls differ in size.

use super::bucket::Terms;
use super::samples::{Calls, Count};
use super::steps::{Entry, Price, Table, mean_cost};
use crate::history::rollup::Second;

/// Fewer calls than this give no mean cost.
const ENOUGH_CALLS: f64 = 30.0;
/// With room for more usual calls than this, the bucket is not what refused one.
const LARGEST_CALL: f64 = 20.0;

#[derive(Default)]
pub(super) struct Refusals {
    /// By client: what one captured call stands for.
    usual: Vec<f64>,
    /// What was spent for each unit that the captures show.
    coverage: f64,
    /// The standard deviation of a call's cost, over its mean.
    spread: f64,
    /// By step: the share of the cost above the usual that is believed.
    believed: Vec<f64>,
}

impl Refusals {
    pub fn new(table: &Table<'_>, terms: &Terms, prices: &[Price], served: &[f64], is_complete: bool) -> Self {
        if table.entries.iter().all(|entry| entry.calls.refused.calls == 0) {
            return Self::default();
        }
        let window = terms.span().unwrap_or(0);
        let within = |reach: Second, value: &dyn Fn(&Entry<'_>) -> f64| {
            nearby_sums(&table.times, &table.by_step(value), reach.max(2))
        };

        // Near the limit, large calls are refused and small ones served. So the usual cost is learned away from it.
        let refused = within(window / 6, &|entry| entry.calls.refused.calls.into());
        let has_calm = f64::from(table.total(|entry| refused[entry.step] == 0.0).calls) >= ENOUGH_CALLS;
        let is_calm = |step: usize| !has_calm || refused[step] == 0.0;
        let calm = table.by_client(is_calm);
        let calm_cost: f64 = calm.iter().zip(prices).map(|(count, price)| price.of(count)).sum();
        let calm_served: f64 = (0..served.len()).filter(|&step| is_calm(step)).map(|step| served[step]).sum();
        let coverage = if is_complete || calm_cost <= 0.0 { 1.0 } else { calm_served / calm_cost };
        let usual = calm.iter().zip(prices).map(|(count, price)| {
            coverage * mean_cost(count).filter(|_| f64::from(count.priced) >= ENOUGH_CALLS).unwrap_or(price.units)
        });
        let mut refusals = Self { usual: usual.collect(), coverage, ..Self::default() };
        refusals.spread = refusals.spread_of(table, prices, served, window);

        // Another limit may have refused them while this one was low. However sizes vary, the largest calls cannot
        // lie further above the mean than this.
        let as_usual = |entry: &Entry<'_>, count: Count| refusals.usual[entry.client] * f64::from(count.calls);
        let admitted = within(window / 2, &|entry| as_usual(entry, entry.calls.served));
        let refused = within(window / 2, &|entry| as_usual(entry, entry.calls.refused));
        let claimed = within(window / 2, &|entry| refusals.above_usual(entry));
        let believed = claimed.iter().zip(admitted.iter().zip(&refused)).map(|(claimed, (admitted, refused))| {
            (refusals.spread * (admitted * refused).max(0.0).sqrt() / claimed.max(f64::MIN_POSITIVE)).min(1.0)
        });
        Self { believed: believed.collect(), ..refusals }
    }

    /// For a lower bound, which a guess from part of the spending could lift above the truth.
    pub fn count_only_captured(&mut self) {
        let coverage = std::mem::replace(&mut self.coverage, 1.0).max(1.0);
        self.usual.iter_mut().for_each(|usual| *usual /= coverage);
        self.believed.fill(0.0);
    }

    /// What a client's refused calls at a step asked for, and the variance of that.
    pub fn cost(&self, entry: &Entry<'_>) -> (f64, f64) {
        let refused = entry.calls.refused;
        if refused == Count::default() {
            return (0.0, 0.0);
        }
        let (known, unpriced) = (refused.units as f64, unpriced(entry.calls));
        let guessed = unpriced * self.usual[entry.client] + self.believed[entry.step] * self.above_usual(entry);
        // Where each captured call stands for several, their number is in doubt too.
        let captured = known * self.coverage.max(1.0) + guessed;
        let sampling = captured * captured / f64::from(refused.calls.max(1)) * (1.0 - 1.0 / self.coverage.max(1.0));
        (captured, (guessed * self.spread).powi(2) / unpriced.max(1.0) + sampling)
    }

    /// What the refused calls of unknown size cost beyond usual ones.
    fn above_usual(&self, entry: &Entry<'_>) -> f64 {
        let usual = unpriced(entry.calls) * self.usual[entry.client];
        let left = Some(entry.calls.left as f64 * self.coverage.max(1.0)).filter(|&left| left <= LARGEST_CALL * usual);
        left.map_or(0.0, |left| (left + usual * self.spread.min(1.0) - usual).max(0.0))
    }

    /// From how far the cost of some calls lay from that of so many usual ones. Headers alone blur single steps.
    fn spread_of(&self, table: &Table<'_>, prices: &[Price], served: &[f64], window: Second) -> f64 {
        let as_usual = |entry: &Entry<'_>| self.usual[entry.client] * f64::from(entry.calls.served.calls);
        let stated = table.by_step(|entry| self.coverage * prices[entry.client].of(&entry.calls.served));
        let (spent, reach) = if table.total(|_| true).priced > 0 { (&stated[..], 0) } else { (served, window / 2) };
        let errors: Vec<_> = table.by_step(as_usual).iter().zip(spent).map(|(usual, spent)| usual - spent).collect();
        let squares = table.by_step(|entry| as_usual(entry) * self.usual[entry.client]);
        let variance: f64 = nearby_sums(&table.times, &errors, reach).iter().map(|error| error * error).sum();
        let scale: f64 = nearby_sums(&table.times, &squares, reach).iter().sum();
        (variance / scale.max(f64::MIN_POSITIVE)).min(2.0).sqrt()
    }
}

fn unpriced(calls: &Calls) -> f64 {
    calls.refused.calls.saturating_sub(calls.refused.priced).into()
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
