//! What the clients asked of a quota, and the limit that would have carried that. A call counts once, at its first attempt.

use std::collections::BTreeMap;

use super::group::Group;
use super::prices::{Estimate, Prices};
use super::ran_out::RanOut;
use super::spending::{Breakdown, Stated, share};
use crate::history::rollup::{Amounts, Caller, Second, Track, second};
use crate::history::storm::bins::Bins;
use crate::history::storm::summary::Quota;
use crate::model::{Label, LimiterKind, Steady};
use crate::quota::{Limit, needed_size};

const MAX_BINS: Second = 8_192;
/// Below this, what the headers show beyond the captures is taken for rounding.
const UNSEEN_NOISE: f64 = 0.02;
/// Past this, too much of the demand was never seen to name a limit.
const MOST_UNSEEN: f64 = 0.1;
/// Refusals that cannot be priced do not matter below this share of all first attempts.
const NEGLIGIBLE: f64 = 0.01;
/// Calls are counted by the second, and by their sender's clock.
const MARGIN: f64 = 1.005;
/// This share of the captures can be lost without a trace.
const LEAST_MISSING: f64 = 0.02;
/// Where a call lay within its second is not known, so a window is taken to be that much longer, up to this share.
const MOST_STRETCH: f64 = 0.2;
/// A break in the refusals may be a loss of captures if this many were due in it, and it lasts no longer than this.
const FEWEST_LOST: f64 = 4.0;
const LONGEST_LOSS: f64 = 5.0;

pub(super) struct Demand<'a> {
    group: &'a Group<'a>,
    quota: &'a RanOut<'a>,
    breakdown: &'a Breakdown,
    clients: BTreeMap<&'a Label, (Vec<&'a Caller>, Prices)>,
    bins: Bins,
    /// By bin.
    total: Vec<f64>,
    /// The busiest window. Where the window is not known, from the drain to the last refusal.
    pub peak: (Second, Second),
}

impl<'a> Demand<'a> {
    /// `None` if what calls took from the quota is not known.
    pub fn new(group: &'a Group<'a>, breakdown: &'a Breakdown, estimate: Estimate) -> Option<Self> {
        let quota = group.emptied_quota().filter(|quota| quota.track.unit == breakdown.spending.unit)?;
        if breakdown.stated == Stated::Disproved {
            return None;
        }
        let window = quota.window().unwrap_or(f64::from(group.end - group.since) + 1.0);
        let mut by_client = BTreeMap::<_, Vec<_>>::new();
        group.paying_callers().for_each(|caller| by_client.entry(&caller.client).or_default().push(caller));
        let priced = by_client.into_iter().map(|(client, callers)| {
            let prices = Prices::new(group, breakdown, &callers, window, estimate);
            (client, (callers, prices))
        });
        let first =
            quota.window().map_or(group.since, |window| group.since.min(group.onset.saturating_sub(second(window))));
        let bins = Bins::at_most(MAX_BINS, first, group.aftermath());
        let (clients, peak) = (priced.collect(), (group.since, group.end));
        let mut demand = Self { group, quota, breakdown, clients, bins, total: Vec::new(), peak };
        demand.total = demand.by_bin(bins, |_| true);
        demand.add_unseen();
        if quota.window().is_some() {
            let from = bins.index(group.onset.saturating_sub(second(window)));
            let near = Bins { first: bins.time(from), ..bins };
            demand.peak = near.busiest(&demand.total[from..], window);
        }
        Some(demand)
    }

    /// What one client asked for in a span. It is no less than what it spent, which may have gone on retries
    /// of calls that it first made long before.
    pub fn of_client(&self, client: &Label, span: (Second, Second)) -> f64 {
        self.first_attempts(client, span).max(self.spent(client, span))
    }

    fn first_attempts(&self, client: &Label, (first, last): (Second, Second)) -> f64 {
        let Some(priced) = self.clients.get(client) else { return 0.0 };
        let mut asked = [0.0];
        self.add_client(&mut asked, Bins { first, last, step: last - first + 1 }, priced);
        asked[0]
    }

    fn spent(&self, client: &Label, (first, last): (Second, Second)) -> f64 {
        let Some((callers, prices)) = self.clients.get(client) else { return 0.0 };
        callers.iter().map(|caller| caller.served.sum(first, last, |served| prices.of_served(served))).sum()
    }

    /// Each client's share of the peak. It took the whole limit to empty the quota.
    pub fn shares(&self) -> BTreeMap<Label, f64> {
        let asked: Vec<_> =
            self.clients.keys().map(|&client| (client.clone(), self.of_client(client, self.peak))).collect();
        let seen: f64 = asked.iter().map(|(_, units)| units).sum();
        let peak: f64 = self.total[self.bins.index(self.peak.0)..=self.bins.index(self.peak.1)].iter().sum();
        let total = peak.max(seen).max(self.limit());
        asked.into_iter().map(|(client, units)| (client, share(units, total))).collect()
    }

    /// The share of the client's part in the peak that went, or may have gone, on retries of calls from an earlier storm.
    pub fn backlog(&self, client: &Label) -> f64 {
        let Some((callers, prices)) = self.clients.get(client) else { return 0.0 };
        let asked = self.of_client(client, self.peak);
        if are_numbered(callers) {
            return share(asked - self.first_attempts(client, self.peak), asked);
        }
        let (first, last) = (self.window_before().0, self.group.onset.saturating_sub(1));
        let refused = callers.iter().map(|caller| caller.throttled.sum(first, last, |calls| prices.of_refused(calls)));
        share(refused.sum(), asked)
    }

    /// What the client's new calls asked for in the window before the peak, as a share of the limit.
    pub fn load_before(&self, client: &Label) -> Option<f64> {
        let is_known = self.clients.get(client).is_some_and(|(callers, _)| are_numbered(callers));
        is_known.then(|| self.first_attempts(client, self.window_before()) / self.limit())
    }

    fn window_before(&self) -> (Second, Second) {
        let last = self.peak.0.saturating_sub(1);
        (last.saturating_sub(self.peak.1 - self.peak.0), last)
    }

    /// Where the window is not known, the peak may span many, and hide a client that took over at its end. This is
    /// the one that spent over half of the last limit's worth before the first refusal.
    pub fn hidden_surge(&self) -> Option<&Label> {
        if self.quota.window().is_some() {
            return None;
        }
        let onset = self.group.onset;
        let spent = |first| self.clients.keys().map(move |client| self.spent(client, (first, onset)));
        let starts: Vec<Second> = (0..=self.bins.index(onset)).map(|index| self.bins.time(index)).collect();
        let enough = starts.partition_point(|&first| spent(first).sum::<f64>() >= self.limit());
        let first = starts[enough.saturating_sub(1)];
        let total = spent(first).sum::<f64>().max(self.limit());
        self.clients.keys().zip(spent(first)).find(|(_, own)| 2.0 * own > total).map(|(&client, _)| client)
    }

    /// 0 if it is not known.
    pub fn limit(&self) -> f64 {
        self.quota.track.limit.unwrap_or(0.0)
    }

    pub fn add_needed_limits(&self, quota: &mut Quota, culprit: Option<&Label>) {
        let Some(limit) = self.quota.limit() else { return };
        let (mut calls, mut unpriced, mut doubtful) = (0.0, 0.0, 0.0);
        for (callers, prices) in self.clients.values() {
            for track in callers.iter().map(|caller| &caller.throttled) {
                let sum = |value: &dyn Fn(&Amounts) -> f64| track.sum(self.bins.first, self.bins.last, value);
                let unknown = sum(&|amounts| prices.unpriced(amounts));
                calls += sum(&|amounts| amounts.calls.into());
                unpriced += unknown;
                doubtful += if prices.is_reliable { 0.0 } else { unknown };
            }
        }
        let refusals = self.group.members.iter().map(|member| member.refusals.track.total());
        let is_unnumbered = refusals.into_iter().any(|refused| refused.numbered < refused.calls);
        let unseen = self.breakdown.spending.unseen_share.unwrap_or(0.0);
        // Whoever else emptied the quota may have been refused too.
        let captured: f64 = self.breakdown.by_client.values().map(|spend| spend.spent).sum();
        let missing = unseen.max(self.lost_share(limit.window));
        let is_known = missing <= MOST_UNSEEN && 2.0 * captured >= limit.size && doubtful <= NEGLIGIBLE * calls;
        // A size within the limit does not explain the refusals, so it is no answer.
        let above_limit = |size: f64| Some(size).filter(|&size| size > limit.size && size.is_finite());
        let seen = 1.0 - missing.clamp(LEAST_MISSING, MOST_UNSEEN);
        let enough = |demand: &[f64]| (self.lasting_size(limit, demand) * MARGIN / seen).floor();
        quota.needed_limit = is_known.then(|| enough(&self.total)).and_then(above_limit);
        quota.needed_limit_counts_retries = quota.needed_limit.is_some() && is_unnumbered;
        quota.needed_limit_is_estimated = quota.needed_limit.is_some() && unpriced > NEGLIGIBLE * calls;
        let is_exact = !is_unnumbered && unpriced <= NEGLIGIBLE * calls;
        quota.needed_at_least = is_exact.then(|| self.size(limit, &self.total)).and_then(above_limit);
        if let Some(culprit) = culprit.filter(|_| unseen <= MOST_UNSEEN) {
            let others = self.by_bin(self.bins, |client| client != culprit);
            quota.needed_by_others =
                Some(enough(&others)).filter(|size| size.is_finite() && others.iter().any(|&units| units > 0.0));
        }
    }

    /// A size that is enough wherever in their seconds the calls lay, and however long the demand goes on.
    fn lasting_size(&self, limit: Limit, demand: &[f64]) -> f64 {
        let slack = f64::from(self.bins.step).min(limit.window * MOST_STRETCH);
        match (limit.kind, limit.offset) {
            (LimiterKind::FixedWindow, Some(offset)) if slack >= 1.0 => {
                let shifted = [-slack, 0.0, slack].map(|shift| Limit { offset: Some(offset + shift), ..limit });
                shifted.into_iter().map(|limit| self.size(limit, demand)).fold(0.0, f64::max)
            }
            // A token bucket gets by with less than its busiest window only until the room that it began with is gone.
            _ => self.size(Limit { kind: LimiterKind::SlidingLog, window: limit.window + slack, ..limit }, demand),
        }
    }

    fn size(&self, limit: Limit, demand: &[f64]) -> f64 {
        // A bin is spread evenly over its time where a window is only a few bins long.
        let step = f64::from(self.bins.step);
        let pieces = (10.0 * step / limit.window).ceil().clamp(1.0, 10.0);
        let busy = demand.iter().enumerate().filter(|(_, units)| **units > 0.0);
        let items = busy.flat_map(|(index, units)| {
            let start = f64::from(self.bins.time(index));
            (0..pieces as u32)
                .map(move |piece| (Steady(start + step * (f64::from(piece) + 0.5) / pieces), units / pieces))
        });
        needed_size(limit, items.collect::<Vec<_>>().iter().copied())
    }

    fn by_bin(&self, bins: Bins, is_counted: impl Fn(&Label) -> bool) -> Vec<f64> {
        let mut demand = vec![0.0; bins.len()];
        for (_, priced) in self.clients.iter().filter(|(client, _)| is_counted(client)) {
            self.add_client(&mut demand, bins, priced);
        }
        demand
    }

    fn add_client(&self, demand: &mut [f64], bins: Bins, (callers, prices): &(Vec<&Caller>, Prices)) {
        let mut add = |track: &Track<Amounts>, price: &dyn Fn(&Amounts) -> f64| {
            bins.spread(track, |index, cell, part| demand[index] += price(&cell.tally) * part);
        };
        for caller in callers {
            add(&caller.served, &|served| prices.of_served(served));
            add(&caller.served_retries, &|retried| -prices.of_served(retried));
            add(&caller.throttled, &|throttled| prices.of_refused(throttled));
        }
    }

    /// The share of a window for which captures seem to have been lost: a steady run of refusals stopped for a moment.
    fn lost_share(&self, window: f64) -> f64 {
        let bins = Bins::at_most(MAX_BINS, self.group.onset, self.group.end);
        let mut refused = vec![0.0; bins.len()];
        for member in &self.group.members {
            bins.spread(&member.refusals.track, |index, cell, part| {
                refused[index] += f64::from(cell.tally.calls) * part
            });
        }
        let usual = refused.iter().sum::<f64>() / refused.iter().filter(|&&calls| calls > 0.0).count().max(1) as f64;
        let breaks = refused.split(|&calls| calls > 0.0).map(|empty| empty.len() as f64);
        let is_loss = |length: &f64| length * usual >= FEWEST_LOST && length * f64::from(bins.step) <= LONGEST_LOSS;
        breaks.filter(is_loss).map(|length| (length + 1.0) * f64::from(bins.step) / window).fold(0.0, f64::max)
    }

    /// Where the headers show more than the captures, they stand for what was served.
    fn add_unseen(&mut self) {
        let (bins, breakdown) = (self.bins, self.breakdown);
        let is_all_stated = !breakdown.spending.estimated
            && breakdown.by_client.values().all(|spend| spend.metered >= spend.calls || spend.stated == spend.spent);
        let has_unseen = breakdown.spending.unseen_share.map_or(!is_all_stated, |share| share > UNSEEN_NOISE);
        if has_unseen && breakdown.by_headers > 0.0 {
            for quota in &self.quota.family {
                bins.spread(&quota.levels, |index, cell, part| self.total[index] += f64::from(cell.tally.spent) * part);
            }
            for (callers, prices) in self.clients.values() {
                for caller in callers {
                    bins.spread(&caller.served, |index, cell, part| {
                        self.total[index] -= prices.of_served(&cell.tally) * part
                    });
                }
            }
        }
        if let Some((at, units)) = breakdown.spent_earlier {
            self.total[bins.index(at)] += units;
        }
        // A retry that is taken off may lie in the next second from the spending that it is part of.
        let mut debt = 0.0;
        for units in &mut self.total {
            (*units, debt) = ((*units + debt).max(0.0), (*units + debt).min(0.0));
        }
    }
}

/// Whether their captures tell retries from new calls.
fn are_numbered(callers: &[&Caller]) -> bool {
    callers.iter().any(|caller| {
        !caller.served_retries.cells().is_empty()
            || caller.refusals.iter().any(|refusals| refusals.track.total().numbered > 0)
    })
}
