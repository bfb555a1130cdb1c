//! The evidence of one storm.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::bins::Bins;
use crate::history::rollup::{Activity, Amounts, Burst, EMPTY, FULL, QUIET, QuotaTrack, Second, second};
use crate::model::{Label, OVERFLOW, Outcome, ScopeId, Unit, checksum, words};

/// How far back the evidence goes, unless a quota takes longer to drain.
const LEAD_UP: f64 = 3_600.0;
/// A spend cap builds up slowly, and says nothing of when it lifts.
pub(super) const SPEND_CAP_LEAD_UP: f64 = 86_400.0;
const SPEND_CAP_HOLD: f64 = 3_600.0;
const LONGEST_HOLD: f64 = 86_400.0;
/// Calls that were admitted before the last refusal may still answer for this long.
const IN_FLIGHT: f64 = 10.0;
/// One 503 is an everyday event, and says nothing about a limit.
const FEWEST_OVERLOADS: u64 = 3;
/// Of further models only the refusals are kept, together.
const MAX_MODELS: usize = 32;
const MAX_BINS: Second = 4_096;

#[derive(Clone, Debug, PartialEq)]
pub struct StormEvidence {
    pub id: String,
    pub provider: Label,
    pub account: Label,
    pub start: f64,
    pub end: f64,
    /// A refusal up to this time belongs to it.
    pub open_until: f64,
    /// When it was last added to, on the tracker's clock.
    pub updated: f64,
    /// By model. Never empty.
    pub models: BTreeMap<Label, Box<ModelEvidence>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelEvidence {
    pub burst: Burst,
    /// Holds everything known from `first` to `last`.
    pub activity: Activity,
    pub first: Second,
    pub last: Second,
}

impl StormEvidence {
    pub(super) fn open(scope: &ScopeId, burst: &Burst, earliest: f64) -> Self {
        let place = checksum(&[scope.provider.as_bytes(), b"\0", scope.account.as_bytes()]);
        let mut storm = Self {
            id: format!("{}-{place:08x}", words::compact_instant(burst.first)),
            provider: scope.provider.clone(),
            account: scope.account.clone(),
            start: burst.first,
            end: burst.last,
            open_until: burst.last,
            updated: 0.0,
            models: BTreeMap::new(),
        };
        storm.add(&scope.model, burst, earliest);
        storm
    }

    pub fn refused(&self) -> u64 {
        self.models.values().map(|evidence| evidence.burst.refused()).sum()
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.models.values().map(|evidence| evidence.burst.count(outcome)).sum()
    }

    pub fn is_storm(&self) -> bool {
        self.refused() >= FEWEST_OVERLOADS || self.count(Outcome::Overloaded) < self.refused()
    }

    pub(super) fn add(&mut self, model: &Label, burst: &Burst, earliest: f64) {
        let (mut burst, mut lead_up) = (burst.clone(), LEAD_UP);
        if burst.count(Outcome::QuotaExhausted) > 0 {
            (burst.held_until, lead_up) = (burst.held_until.max(burst.last + SPEND_CAP_HOLD), SPEND_CAP_LEAD_UP);
        }
        (self.start, self.end) = (self.start.min(burst.first), self.end.max(burst.last));
        let model = if self.models.len() < MAX_MODELS || self.models.contains_key(model) { model } else { &OVERFLOW };
        if let Some(evidence) = self.models.get_mut(model) {
            evidence.burst.add(&burst);
        } else {
            let first = second(earliest.min(burst.first - lead_up)).max(1);
            let evidence = ModelEvidence { burst, activity: Activity::default(), first, last: first - 1 };
            self.models.insert(model.clone(), Box::new(evidence));
        }
        self.update_open_until();
    }

    /// Once the provider no longer holds calls off, only the quiet after the last refusal keeps the storm open.
    pub(super) fn note_recovery(&mut self, model: &Label, activity: &Activity) {
        if self.open_until <= self.end + QUIET {
            return;
        }
        for (refused_model, evidence) in &mut self.models {
            // A spend cap is on the whole account, so a call to any model shows that it has lifted.
            let is_relevant = refused_model == model || evidence.burst.count(Outcome::QuotaExhausted) > 0;
            if let Some(at) = is_relevant.then(|| evidence.recovery(activity)).flatten() {
                evidence.burst.held_until = evidence.burst.held_until.min(f64::from(at) - QUIET);
            }
        }
        self.update_open_until();
    }

    fn update_open_until(&mut self) {
        let bursts = self.models.values().map(|evidence| &evidence.burst);
        let holds = bursts.map(|burst| burst.held_until.clamp(burst.last, burst.last + LONGEST_HOLD));
        self.open_until = holds.fold(self.end, f64::max) + QUIET;
    }

    /// Takes what bears on it of a model's `news`, and of what was `known` before that. False if none can.
    pub(super) fn gather(&mut self, model: &Label, known: &Activity, news: &Activity, max_cells: usize) -> bool {
        let is_named = self.models.contains_key(model);
        let model = if is_named { model } else { &OVERFLOW };
        let Some(evidence) = self.models.get_mut(model) else { return false };
        if news.extent().is_some_and(|(_, last)| last < evidence.first) {
            return false;
        }
        // The next storm may begin in the second in which the quiet ends.
        let last = second(self.end + QUIET - 1.0).max(evidence.last);
        if is_named {
            evidence.activity.absorb(known, evidence.last.saturating_add(1), last);
            evidence.activity.absorb(news, evidence.first, last);
        }
        evidence.last = last;
        evidence.activity.absorb_refusals(news, second(self.start), last);
        evidence.thin(max_cells);
        true
    }

    /// A late refusal has shown the two to be one.
    pub(super) fn join_later(&mut self, later: Self) {
        (self.end, self.open_until) = (self.end.max(later.end), self.open_until.max(later.open_until));
        for (model, other) in later.models {
            match self.models.entry(model) {
                Entry::Vacant(entry) => _ = entry.insert(other),
                Entry::Occupied(entry) => {
                    let evidence = entry.into_mut();
                    evidence.burst.add(&other.burst);
                    evidence.activity.absorb(&other.activity, evidence.last.saturating_add(1), other.last);
                    evidence.activity.absorb_refusals(&other.activity, 0, Second::MAX);
                    evidence.last = evidence.last.max(other.last);
                }
            }
        }
    }

    pub fn thin(&mut self, max_cells: usize) {
        self.models.values_mut().for_each(|evidence| evidence.thin(max_cells));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let models = self.models.values().map(|evidence| size_of::<ModelEvidence>() + evidence.activity.heap_bytes());
        size_of::<Self>() + models.sum::<usize>()
    }
}

impl ModelEvidence {
    /// When `activity` first shows calls going through again. A quota that ran out must also have refilled a little.
    fn recovery(&self, activity: &Activity) -> Option<Second> {
        let (first, last) = (second(self.burst.last + IN_FLIGHT), second(self.burst.held_until + QUIET));
        let mut emptied = self.refusing_quotas(self.activity.quotas.iter().chain(&activity.quotas)).peekable();
        if emptied.peek().is_none() || self.burst.count(Outcome::QuotaExhausted) > 0 {
            let served = activity.callers.iter().filter_map(|caller| caller.served.beginning(first, last).first());
            return served.map(|cell| cell.first).min();
        }
        let refilled = |quota: &QuotaTrack| {
            let mut cells = quota.levels.beginning(first, last).iter();
            Some(cells.find(|cell| quota.headroom(&cell.tally).is_none_or(|headroom| headroom > EMPTY))?.first)
        };
        // Its limit may have been raised, which makes it a new quota with the same key.
        emptied.try_fold(first, |latest, old| {
            Some(activity.quotas.iter().filter(|quota| quota.key == old.key).filter_map(refilled).min()?.max(latest))
        })
    }

    fn refusing_quotas<'a>(&self, among: impl Iterator<Item = &'a QuotaTrack>) -> impl Iterator<Item = &'a QuotaTrack> {
        among.filter(|quota| self.burst.sources.iter().any(|source| source.key.quota == Some(quota.id)))
    }

    /// Keeps single seconds where refusals began and ended, and the exact sums of the busiest window.
    fn thin(&mut self, max_cells: usize) {
        if self.activity.most_cells() <= max_cells {
            return;
        }
        let (first, last) = (second(self.burst.first), second(self.burst.last));
        let quota = self.refusing_quotas(self.activity.quotas.iter()).next();
        let window = quota.and_then(|quota| quota.window).unwrap_or(QUIET);
        let unit = quota.map_or(Unit::Requests, |quota| quota.unit);
        let bins = Bins::at_most(MAX_BINS, first.saturating_sub(second(window)), last);
        let mut demand = vec![0.0; bins.len()];
        for caller in &self.activity.callers {
            let served = caller.served.total();
            let usual = (served.cost(unit) / f64::from(served.calls.max(1))).max(1.0);
            let cost = |amounts: &Amounts| {
                if amounts.metered > 0 { amounts.cost(unit) } else { usual * f64::from(amounts.calls) }
            };
            bins.spread(&caller.served, |index, cell, part| demand[index] += cost(&cell.tally) * part);
            bins.spread(&caller.served_retries, |index, cell, part| demand[index] -= cost(&cell.tally) * part);
            bins.spread(&caller.throttled, |index, cell, part| demand[index] += cost(&cell.tally) * part);
        }
        let (peak_first, peak_last) = bins.busiest(&demand, window);
        let mut foci = [first, last, peak_first, peak_last];
        foci.sort_unstable();
        self.activity.thin(max_cells, &foci);
    }
}

/// How far back the evidence of a refusal at `onset` must go: two windows, so that the one before shows what is usual.
/// Where a window is not known, the time since the quota was last full stands in. The activities are in order of time.
pub(super) fn evidence_start(activities: [&Activity; 2], onset: f64) -> f64 {
    let tracks = || activities.into_iter().flat_map(|activity| &activity.quotas);
    let start = |quota: &QuotaTrack| {
        let same = || tracks().filter(|other| other.id == quota.id);
        let last_full = |track: &QuotaTrack| {
            let mut cells = track.levels.within(0, second(onset)).iter();
            Some(cells.rfind(|cell| track.headroom(&cell.tally).is_some_and(|headroom| headroom >= FULL))?.first)
        };
        match same().find_map(|track| track.window) {
            Some(window) => onset - window,
            None => same().rev().find_map(last_full).map_or(onset - LONGEST_HOLD, f64::from),
        }
    };
    onset - 2.0 * (onset - tracks().map(start).fold(onset, f64::min))
}
