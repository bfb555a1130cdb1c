//! A bucket's samples on one axis of steps, and what each client's calls cost.

use super::bucket::Terms;
use super::hidden::Hidden;
use super::log_weights;
use super::samples::{Calls, Count, Samples};
use super::shown::{Captured, Headers, shown};
use crate::history::rollup::Second;
use crate::model::LimiterKind;

/// Clients' costs are fitted to stretches of this many seconds, in this many rounds.
const FIT_SECONDS: Second = 4;
const FIT_ROUNDS: usize = 30;

/// One client's calls at one step.
pub(super) struct Entry<'a> {
    pub step: usize,
    pub client: usize,
    pub calls: &'a Calls,
}

/// The samples on one axis of steps.
pub(super) struct Table<'a> {
    pub times: Vec<Second>,
    /// What the headers show to have been spent at each step.
    pub shown: Vec<f64>,
    pub hidden: Hidden,
    /// The most of the limit that any call found used.
    pub used: Vec<Option<f64>>,
    pub entries: Vec<Entry<'a>>,
    pub clients: usize,
}

/// What a client's served calls cost, where they do not say.
#[derive(Clone, Copy)]
pub(super) struct Price {
    pub units: f64,
    /// The share of its calls that do not say. A stream's cost comes later than the call, so this is not known by step.
    unpriced: f64,
}

impl Price {
    pub fn of(self, count: &Count) -> f64 {
        count.units as f64 + f64::from(count.calls) * self.unpriced * self.units
    }
}

impl<'a> Table<'a> {
    pub fn new(samples: &'a Samples, terms: &Terms) -> Self {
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
        let mut table =
            Self { times, shown: estimated, hidden: Hidden::default(), used, entries, clients: samples.clients.len() };
        let (mut prices, is_priced) = (table.mean_prices(), table.total(|_| true).priced > 0);
        if let Some(window) = terms.span().filter(|_| terms.limiter == Some(LimiterKind::SlidingLog)) {
            table.fit_to_log(&mut prices, window);
        }
        let units = table.by_step(|entry| prices[entry.client].of(&entry.calls.served));
        let headers = Headers { times: &table.times, spent: &table.shown, used: &table.used };
        (table.shown, table.hidden) = shown(&headers, &Captured { units: &units, is_priced }, terms);
        table
    }

    pub fn by_step(&self, value: impl Fn(&Entry<'_>) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.times.len()];
        self.entries.iter().for_each(|entry| sums[entry.step] += value(entry));
        sums
    }

    pub fn total(&self, counts: impl Fn(&Entry<'_>) -> bool) -> Count {
        let mut total = Count::default();
        self.entries.iter().filter(|entry| counts(entry)).for_each(|entry| total.add(&entry.calls.served));
        total
    }

    /// Each client's served calls, at the steps that count.
    pub fn by_client(&self, counts: impl Fn(usize) -> bool) -> Vec<Count> {
        let mut totals = vec![Count::default(); self.clients];
        let entries = self.entries.iter().filter(|entry| counts(entry.step));
        entries.for_each(|entry| totals[entry.client].add(&entry.calls.served));
        totals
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

    /// A log's headers give only sums over its window, so what each step spent depends on who called in it.
    fn fit_to_log(&self, prices: &mut [Price], window: Second) {
        let totals = self.by_client(|_| true);
        if self.clients > 1 && totals.iter().any(is_unknown) {
            let mut costs = vec![vec![0.0; self.times.len()]; self.clients];
            for entry in &self.entries {
                costs[entry.client][entry.step] += prices[entry.client].of(&entry.calls.served);
            }
            let weights = log_weights::weights(&self.times, &self.used, &costs, window);
            for client in (0..self.clients).filter(|&client| is_unknown(&totals[client])) {
                prices[client].units *= weights[client];
            }
        }
    }

    /// Each client's mean cost, or where it gives none, the one that best explains the headers.
    pub fn prices(&self) -> Vec<Price> {
        let (mut prices, totals, all) = (self.mean_prices(), self.by_client(|_| true), self.total(|_| true));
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

fn is_unknown(total: &Count) -> bool {
    total.priced == 0 && total.calls > 0
}

pub(super) fn mean_cost(count: &Count) -> Option<f64> {
    (count.priced > 0).then(|| count.units as f64 / f64::from(count.priced))
}
