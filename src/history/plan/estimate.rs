//! From samples to demand. Captures tell who called, and headers tell what was spent. Neither may be the whole story:
//! a log may be sampled, a capture may lack its tokens, and a refused call seldom says what it would have cost.

use super::bucket::Terms;
use super::demand::{Demand, Step};
use super::samples::{Calls, Count, Samples};
use super::shown::{Captured, Headers, UNCAPTURED_MARGIN, shown};
use crate::history::rollup::Second;
use crate::model::Unit;

/// Headers and captures are a little out of step. They may differ by this share of the limit before it counts.
const SLACK: f64 = 0.1;
/// Captures give the cost if this share of them has it.
const MOSTLY: f64 = 0.95;
/// How far off a window may be that was summed from captures, and one that was read from headers.
const CAPTURED_TOLERANCE: f64 = 0.02;
const SHOWN_TOLERANCE: f64 = 0.05;
/// Fewer calls than this give no mean cost.
const ENOUGH_CALLS: f64 = 30.0;
/// Clients' costs are fitted to stretches of this many seconds, in this many rounds.
const FIT_SECONDS: Second = 4;
const FIT_ROUNDS: usize = 30;

/// One client's calls at one step.
struct Entry<'a> {
    step: usize,
    client: usize,
    calls: &'a Calls,
}

/// The samples on one axis of steps.
struct Table<'a> {
    times: Vec<Second>,
    /// What the headers show to have been spent at each step.
    shown: Vec<f64>,
    entries: Vec<Entry<'a>>,
    clients: usize,
}

/// What a client's served calls cost, where they do not say.
#[derive(Clone, Copy)]
struct Price {
    units: f64,
    /// The share of its calls that do not say. A stream's cost comes later than the call, so this is not known by step.
    unpriced: f64,
}

/// The samples must be in order of time.
pub fn estimate(samples: &Samples, terms: &Terms) -> Demand {
    let table = Table::new(samples, terms);
    let all = table.total(|_| true);
    let is_priced = all.priced > 0 && f64::from(all.priced) >= MOSTLY * f64::from(all.calls);
    let prices = table.prices();
    let cost = |entry: &Entry<'_>| prices[entry.client].of(&entry.calls.served);
    let captured = table.by_step(cost);
    let is_complete =
        all.priced > 0 && table.shown.iter().sum::<f64>() <= UNCAPTURED_MARGIN * captured.iter().sum::<f64>();
    let served = if is_complete { with_surplus(&captured, &table.shown, terms) } else { table.shown.clone() };
    let refusals = Refusals::new(&table, terms, &prices, &served, is_complete);

    let mut steps: Vec<_> = table.times.iter().map(|&at| Step { at, ..Step::default() }).collect();
    let mut clients = vec![vec![0.0; steps.len()]; table.clients];
    let mut unretried = vec![0_u32; table.clients];
    let spread = spread_to_calls(&served, &captured);
    for entry @ &Entry { step: index, client, calls } in &table.entries {
        // A refused call that is served on a retry was asked for once.
        unretried[client] = unretried[client].saturating_add(calls.refused.calls);
        let retries = calls.retries.min(calls.served.calls).min(unretried[client]);
        unretried[client] -= retries;
        let own = if cost(entry) > 0.0 { spread[index] * cost(entry) / captured[index] } else { 0.0 };
        let repeated = own * f64::from(retries) / f64::from(calls.served.calls.max(1));
        let (refused, variance) = refusals.cost(entry);
        clients[client][index] += own - repeated + refused;
        let step = &mut steps[index];
        step.units += refused - repeated;
        step.variance += variance;
        step.guessed += if terms.unit != Unit::Requests && calls.refused.priced == 0 { refused } else { 0.0 };
        step.calls += f64::from(calls.served.calls - retries) + f64::from(calls.refused.calls);
        step.refused_calls += f64::from(calls.refused.calls);
    }
    for (index, step) in steps.iter_mut().enumerate() {
        step.units = (step.units + served[index]).max(0.0);
        step.uncaptured = if is_priced { served[index] - captured[index] } else { 0.0 };
    }
    let tolerance = if is_complete && is_priced { CAPTURED_TOLERANCE } else { SHOWN_TOLERANCE };
    Demand { steps, clients: samples.clients.keys().cloned().zip(clients).collect(), tolerance }
}

/// What the captures cost, and whatever the headers show beyond that and the slack.
fn with_surplus(captured: &[f64], shown: &[f64], terms: &Terms) -> Vec<f64> {
    let slack = terms.limit.map_or(f64::INFINITY, |limit| SLACK * limit);
    let mut surplus = 0.0;
    let served = captured.iter().zip(shown).map(|(captured, shown)| {
        let beyond = (surplus + shown - captured - slack).max(0.0);
        surplus = (surplus + shown - captured).clamp(-slack, slack);
        captured + beyond
    });
    served.collect()
}

/// Moves what was served at a step with no served call on to the next step that has one, so that it has a client.
fn spread_to_calls(served: &[f64], captured: &[f64]) -> Vec<f64> {
    let mut waiting = 0.0;
    let spread = served.iter().zip(captured).map(|(served, captured)| {
        waiting += served;
        if *captured > 0.0 { std::mem::take(&mut waiting) } else { 0.0 }
    });
    spread.collect()
}

impl Price {
    fn of(self, count: &Count) -> f64 {
        count.units as f64 + f64::from(count.calls) * self.unpriced * self.units
    }
}

impl<'a> Table<'a> {
    fn new(samples: &'a Samples, terms: &Terms) -> Self {
        let called = samples.clients.values().flatten().map(|calls| calls.at);
        let mut times: Vec<_> = samples.spent.iter().map(|spent| spent.at).chain(called).collect();
        times.sort();
        times.dedup();
        let steps_of = |ats: &mut dyn Iterator<Item = Second>| -> Vec<usize> {
            let mut step = 0;
            let mut find = |at| {
                step += times[step..].iter().take_while(|&&time| time < at).count();
                step.min(times.len() - 1)
            };
            ats.map(&mut find).collect()
        };
        let (mut estimated, mut used) = (vec![0.0; times.len()], vec![None; times.len()]);
        for (step, spent) in steps_of(&mut samples.spent.iter().map(|spent| spent.at)).into_iter().zip(&samples.spent) {
            (estimated[step], used[step]) = (spent.units.into(), spent.used.map(f64::from));
        }
        let mut entries = Vec::new();
        for (client, calls) in samples.clients.values().enumerate() {
            let steps = steps_of(&mut calls.iter().map(|calls| calls.at));
            entries.extend(steps.into_iter().zip(calls).map(|(step, calls)| Entry { step, client, calls }));
        }
        let mut table = Self { times, shown: estimated, entries, clients: samples.clients.len() };
        let (prices, is_priced) = (table.mean_prices(), table.total(|_| true).priced > 0);
        let units = table.by_step(|entry| prices[entry.client].of(&entry.calls.served));
        let captured =
            Captured { units: &units, is_priced, has_same_clients: &|marked| table.has_same_clients(marked) };
        table.shown = shown(&Headers { times: &table.times, spent: &table.shown, used: &used }, &captured, terms);
        table
    }

    fn by_step(&self, value: impl Fn(&Entry<'_>) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.times.len()];
        self.entries.iter().for_each(|entry| sums[entry.step] += value(entry));
        sums
    }

    fn total(&self, counts: impl Fn(&Entry<'_>) -> bool) -> Count {
        let mut total = Count::default();
        self.entries.iter().filter(|entry| counts(entry)).for_each(|entry| total.add(&entry.calls.served));
        total
    }

    /// Each client's served calls, at the steps that count.
    fn by_client(&self, counts: impl Fn(usize) -> bool) -> Vec<Count> {
        let mut totals = vec![Count::default(); self.clients];
        let entries = self.entries.iter().filter(|entry| counts(entry.step));
        entries.for_each(|entry| totals[entry.client].add(&entry.calls.served));
        totals
    }

    fn has_same_clients(&self, marked: &[bool]) -> bool {
        let [within, without] = [true, false].map(|wanted| {
            let all = f64::from(self.total(|entry| marked[entry.step] == wanted).calls.max(1));
            self.by_client(|step| marked[step] == wanted).into_iter().map(move |own| f64::from(own.calls) / all)
        });
        within.zip(without).all(|(one, other)| (one - other).abs() < 0.1)
    }

    /// Each client's mean cost, or where it gives none, everyone's.
    fn mean_prices(&self) -> Vec<Price> {
        let (totals, all) = (self.by_client(|_| true), self.total(|_| true));
        let fallback = mean_cost(&all).unwrap_or(self.shown.iter().sum::<f64>() / f64::from(all.calls.max(1)));
        let price = |total: &Count| Price {
            units: mean_cost(total).unwrap_or(fallback),
            unpriced: (1.0 - f64::from(total.priced) / f64::from(total.calls.max(1))).max(0.0),
        };
        totals.iter().map(price).collect()
    }

    /// Each client's mean cost, or where it gives none, the one that best explains the headers.
    fn prices(&self) -> Vec<Price> {
        let (mut prices, totals, all) = (self.mean_prices(), self.by_client(|_| true), self.total(|_| true));
        let is_unknown = |total: &Count| total.priced == 0 && total.calls > 0;
        if self.clients > 1 && totals.iter().any(is_unknown) {
            let weights = self.fit(&prices);
            // Clients that give their costs show how much of the traffic is captured.
            let known: f64 = totals.iter().zip(&weights).map(|(total, weight)| total.units as f64 * weight).sum();
            let sampling = if known > 0.0 { (known / all.units as f64).max(1.0) } else { 1.0 };
            for client in (0..self.clients).filter(|&client| is_unknown(&totals[client])) {
                prices[client].units *= weights[client] / sampling;
            }
        }
        prices
    }

    /// The factor for each client's costs that makes them add up to what the headers show, in each stretch as nearly as
    /// can be. This is expectation-maximization for a Poisson model.
    fn fit(&self, prices: &[Price]) -> Vec<f64> {
        let is_same_stretch = |a: &Second, b: &Second| a / FIT_SECONDS == b / FIT_SECONDS;
        let runs = self.times.chunk_by(is_same_stretch).enumerate();
        let stretches: Vec<usize> = runs.flat_map(|(stretch, run)| std::iter::repeat_n(stretch, run.len())).collect();
        let mut shown = vec![0.0; stretches.last().map_or(0, |last| last + 1)];
        stretches.iter().zip(&self.shown).for_each(|(&stretch, units)| shown[stretch] += units);
        let costs = (self.entries.iter())
            .map(|entry| (stretches[entry.step], entry.client, prices[entry.client].of(&entry.calls.served)));
        let costs: Vec<_> = costs.filter(|&(.., cost)| cost > 0.0).collect();

        let mut weights = vec![1.0; self.clients];
        for _ in 0..FIT_ROUNDS {
            let mut expected = vec![f64::MIN_POSITIVE; shown.len()];
            costs.iter().for_each(|&(stretch, client, cost)| expected[stretch] += weights[client] * cost);
            let mut sums = vec![(0.0, 0.0); self.clients];
            for &(stretch, client, cost) in &costs {
                let share = weights[client] * cost / expected[stretch];
                sums[client] = (sums[client].0 + shown[stretch] * share, sums[client].1 + cost);
            }
            weights = sums.into_iter().map(|(given, cost)| if cost > 0.0 { given / cost } else { 1.0 }).collect();
        }
        weights
    }
}

fn mean_cost(count: &Count) -> Option<f64> {
    (count.priced > 0).then(|| count.units as f64 / f64::from(count.priced))
}

/// What refused calls would have cost. Near the limit, large calls are refused and small ones served, so the usual cost
/// is learned from calm steps, away from any refusal.
#[derive(Default)]
struct Refusals {
    /// By client: what one captured call stands for.
    usual: Vec<f64>,
    /// What was spent for each unit that the captures show.
    coverage: f64,
    /// By step: the share of nearby calls that were served.
    served_share: Vec<f64>,
    /// How much more than usual a refused call costs when few are refused. When all are, they cost the usual.
    premium: f64,
    /// The variance of a call's cost, over the square of its mean.
    spread: f64,
}

impl Refusals {
    fn new(table: &Table<'_>, terms: &Terms, prices: &[Price], served: &[f64], is_complete: bool) -> Self {
        if table.entries.iter().all(|entry| entry.calls.refused.calls == 0) {
            return Self::default();
        }
        let reach = (terms.span().unwrap_or(0) / 6).max(2);
        let nearby = |value: fn(&Calls) -> u32| {
            nearby_sums(&table.times, &table.by_step(|entry| value(entry.calls).into()), reach)
        };
        let (refused, admitted) = (nearby(|calls| calls.refused.calls), nearby(|calls| calls.served.calls));
        let served_share: Vec<_> = admitted.iter().zip(&refused).map(|(yes, no)| yes / (yes + no).max(1.0)).collect();
        let has_calm = f64::from(table.total(|entry| refused[entry.step] == 0.0).calls) >= ENOUGH_CALLS;
        let is_calm = |step: usize| !has_calm || refused[step] == 0.0;

        let calm = table.by_client(is_calm);
        let calm_cost: f64 = calm.iter().zip(prices).map(|(count, price)| price.of(count)).sum();
        let calm_served: f64 = (0..served.len()).filter(|&step| is_calm(step)).map(|step| served[step]).sum();
        let coverage = if is_complete || calm_cost <= 0.0 { 1.0 } else { calm_served / calm_cost };
        let usual = calm.iter().zip(prices).map(|(count, price)| {
            coverage * mean_cost(count).filter(|_| f64::from(count.priced) >= ENOUGH_CALLS).unwrap_or(price.units)
        });
        let mut refusals = Self { usual: usual.collect(), coverage, served_share, ..Self::default() };
        refusals.learn_premium(table, served, terms.unit, |step| refused[step] > 0.0);
        refusals
    }

    /// Whatever served calls cost less than usual near refusals, the refused ones must have cost more. Where there are
    /// too few to tell, the premium follows from how much calls differ.
    fn learn_premium(&mut self, table: &Table<'_>, served: &[f64], unit: Unit, is_strained: impl Fn(usize) -> bool) {
        let usual_of = |entry: &Entry<'_>, count: &Count| self.usual[entry.client] * f64::from(count.calls);
        let expected = table.by_step(|entry| usual_of(entry, &entry.calls.served));
        let squares = table.by_step(|entry| usual_of(entry, &entry.calls.served) * self.usual[entry.client]);
        let errors: f64 = expected.iter().zip(served).map(|(expected, served)| (expected - served).powi(2)).sum();
        let spread = (errors / squares.iter().sum::<f64>().max(f64::MIN_POSITIVE)).min(2.0);

        let strained = || (0..served.len()).filter(|&step| is_strained(step));
        let shortfall: f64 = strained().map(|step| expected[step] - served[step]).sum();
        let noise = spread * strained().map(|step| squares[step]).sum::<f64>() + f64::MIN_POSITIVE;
        let weigh = |entry: &Entry<'_>| usual_of(entry, &entry.calls.refused) * self.served_share[entry.step];
        let weight: f64 = table.entries.iter().map(weigh).sum();
        let (guess, doubt) = (spread.min(1.0), 0.25 * spread * spread);
        let premium = guess + doubt * weight * (shortfall - guess * weight) / (doubt * weight * weight + noise);
        self.premium = if unit == Unit::Requests { 0.0 } else { premium.clamp(0.0, 3.0) };
        self.spread = spread;
    }

    /// What a client's refused calls at a step asked for, and the variance of that.
    fn cost(&self, entry: &Entry<'_>) -> (f64, f64) {
        let refused = entry.calls.refused;
        if refused == Count::default() {
            return (0.0, 0.0);
        }
        let each = self.usual[entry.client] * (1.0 + self.premium * self.served_share[entry.step]);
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
