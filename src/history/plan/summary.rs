//! An hour, a day or a week of one bucket's demand. Summaries merge, and no merge lowers a peak.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bucket::{HOUR, Terms};
use super::demand::Demand;
use super::estimate::estimate;
use super::hidden::{Hidden, enough_limit, refill};
use super::histogram::Histogram;
use super::overlaps::Overlaps;
use super::samples::{MAX_CLIENTS, Samples};
use crate::history::rollup::Second;
use crate::model::Label;

/// Amounts are in the bucket's units, and peaks are the demand in one window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The window that it was made for.
    pub(super) window: Second,
    /// The first and the last step.
    pub(super) first: Second,
    pub(super) last: Second,
    pub(super) total: f64,
    /// What was spent while the captures said what their calls cost, and the part of that which they did not show.
    pub(super) priced: f32,
    pub(super) uncaptured: f32,
    pub(super) calls: f32,
    pub(super) refused_calls: f32,
    pub(super) peak: f64,
    /// When the busiest window ended.
    pub(super) peak_at: Second,
    pub(super) needed_limit: f64,
    pub(super) levels: Histogram,
    pub(super) clients: Vec<ClientSummary>,
    /// In order of time.
    pub(super) periods: Vec<Period>,
    pub(super) hidden: Hidden,
    pub(super) overlaps: Overlaps,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ClientSummary {
    pub client: Label,
    pub total: f32,
    /// Its part of the busiest window.
    pub at_peak: f32,
    /// The peak of its own demand, and of everyone else's.
    pub own_peak: f32,
    pub others_peak: f32,
}

/// An hour, or in an old summary a day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Period {
    pub start: Second,
    pub hours: u8,
    pub peak: f32,
    pub total: f32,
}

impl Period {
    pub fn end(&self) -> Second {
        self.start.saturating_add(Second::from(self.hours) * HOUR)
    }
}

impl Summary {
    /// Of a period within one hour. The samples begin [`Terms::lead`] before it, and are in order of time. `None` if
    /// nothing happened in it, or the window is unknown.
    pub fn new(samples: &Samples, terms: &Terms, period: Range<Second>) -> Option<Self> {
        let window = terms.span()?;
        let demand = estimate(samples, terms);
        let ends = demand.within(&period);
        let steps = &demand.steps[ends.clone()];
        let (first, last) = (steps.first()?.at, steps.last()?.at);
        let peak = demand.peak(ends.clone(), window, terms);
        let priced = steps.iter().filter(|_| demand.is_priced);
        let total = steps.iter().map(|step| step.units).sum::<f64>();
        let clients = demand.clients.iter().map(|(client, own)| {
            let others = |index: usize| demand.steps[index].units - own[index];
            let is_alone = demand.clients.len() == 1;
            ClientSummary {
                client: client.clone(),
                total: own[ends.clone()].iter().sum::<f64>() as f32,
                at_peak: own[peak.steps.clone()].iter().sum::<f64>() as f32,
                own_peak: if is_alone { peak.units } else { demand.highest(ends.clone(), window, |at| own[at]) } as f32,
                others_peak: if is_alone { 0.0 } else { demand.highest(ends.clone(), window, others) as f32 },
            }
        });
        let reports = samples.spent.iter().filter_map(|spent| Some((spent.at, spent.used?.into())));
        let enough_limit = enough_limit(reports, &period, terms);
        let calls = |at| steps.binary_search_by_key(&at, |step| step.at).map_or(0.0, |index| steps[index].calls);
        let overlaps = refill(terms).map(|refill| Overlaps::new(&samples.arrivals, &period, refill, calls));
        Some(Self {
            window,
            first,
            last,
            total,
            priced: priced.clone().map(|step| step.units).sum::<f64>() as f32,
            uncaptured: priced.map(|step| step.uncaptured).sum::<f64>().max(0.0) as f32,
            calls: steps.iter().map(|step| step.calls).sum::<f64>() as f32,
            refused_calls: steps.iter().map(|step| step.refused_calls).sum::<f64>() as f32,
            peak: peak.units,
            peak_at: peak.steps.clone().last().map_or(last, |end| demand.steps[end].at),
            needed_limit: demand.needed_limit(ends.clone(), terms),
            levels: levels(&demand, ends.clone(), window),
            clients: clients.filter(|client| client.own_peak > 0.0).collect(),
            periods: vec![Period {
                start: first / HOUR * HOUR,
                hours: 1,
                peak: peak.units as f32,
                total: total as f32,
            }],
            hidden: Hidden { enough_limit, ..demand.hidden },
            overlaps: overlaps.unwrap_or_default(),
        })
    }

    /// Peaks over different windows cannot be compared, so then the later summary replaces the earlier.
    pub fn merge(&mut self, other: &Self) {
        if self.window != other.window {
            if other.last >= self.last {
                self.clone_from(other);
            }
            return;
        }
        self.merge_clients(other);
        let silence = other.first.saturating_sub(self.last).max(self.first.saturating_sub(other.last));
        self.hidden.merge(other.hidden, silence <= self.window);
        self.overlaps.merge(other.overlaps);
        if other.peak > self.peak {
            (self.peak, self.peak_at) = (other.peak, other.peak_at);
        }
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        self.total += other.total;
        self.priced += other.priced;
        self.uncaptured += other.uncaptured;
        self.calls += other.calls;
        self.refused_calls += other.refused_calls;
        self.needed_limit = self.needed_limit.max(other.needed_limit);
        self.levels.merge(&other.levels);
        let is_in_order = self.periods.last().map(|last| last.start) <= other.periods.first().map(|first| first.start);
        self.periods.extend(&other.periods);
        if !is_in_order {
            self.periods.sort_by_key(|period| period.start);
        }
    }

    /// Keeps one peak and one total for each day, instead of each hour.
    pub fn join_hours(&mut self) {
        for period in &mut self.periods {
            (period.start, period.hours) = (period.start - period.start % (24 * HOUR), 24);
        }
        self.periods.dedup_by(|next, day| {
            let is_same = next.start == day.start;
            if is_same {
                (day.peak, day.total) = (day.peak.max(next.peak), day.total + next.total);
            }
            is_same
        });
    }

    pub(super) fn client(&self, name: &Label) -> Option<&ClientSummary> {
        self.clients.iter().find(|client| client.client == *name)
    }

    fn merge_clients(&mut self, other: &Self) {
        let absent = |peak: f64| ClientSummary { others_peak: peak as f32, ..ClientSummary::default() };
        for theirs in &other.clients {
            if self.client(&theirs.client).is_none() {
                self.clients.push(ClientSummary { client: theirs.client.clone(), ..absent(self.peak) });
            }
        }
        let absent = absent(other.peak);
        for ours in &mut self.clients {
            let theirs = other.client(&ours.client).unwrap_or(&absent);
            ours.total += theirs.total;
            ours.at_peak = if other.peak > self.peak { theirs.at_peak } else { ours.at_peak };
            ours.own_peak = ours.own_peak.max(theirs.own_peak);
            ours.others_peak = ours.others_peak.max(theirs.others_peak);
        }
        if self.clients.len() > 2 * MAX_CLIENTS {
            // A client matters for spending much, or for making the peak.
            let (total, peak) = ((self.total + other.total) as f32, self.peak.max(other.peak) as f32);
            let weight = |client: &ClientSummary| client.total / total + client.at_peak / peak;
            self.clients.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            self.clients.truncate(2 * MAX_CLIENTS);
        }
    }
}

/// Covers the time from the step before `ends` to its last step, so that the summaries of a bucket leave no gap.
fn levels(demand: &Demand, ends: Range<usize>, window: Second) -> Histogram {
    let (steps, mut levels) = (&demand.steps, Histogram::default());
    let earlier = ends.start.saturating_sub(1)..ends.end - 1;
    for (within, mut units) in demand.windows(earlier, window, |index| steps[index].units) {
        let (mut now, next) = (steps[within.end - 1].at, steps[within.end].at);
        for step in steps[within].iter().take_while(|step| next - step.at > window) {
            levels.add(units, step.at + window - now);
            (now, units) = (step.at + window, units - step.units);
        }
        levels.add(units, next - now);
    }
    levels
}
