//! The evidence of one storm.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::history::rollup::{Activity, Burst, QUIET, Second, second};
use crate::model::OVERFLOW;
use crate::model::words;
use crate::model::{Label, Outcome, ScopeId, checksum};

/// How far back the evidence goes, unless a window is longer.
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

#[derive(Clone, Debug, PartialEq)]
pub struct StormEvidence {
    pub id: String,
    pub provider: Label,
    pub account: Label,
    pub start: f64,
    pub end: f64,
    /// A refusal up to this time belongs to it.
    pub reach: f64,
    /// When it was last added to, on the tracker's clock.
    pub told: f64,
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
    pub(super) fn open(scope: &ScopeId, burst: &Burst, longest_window: f64) -> Self {
        let place = checksum(&[scope.provider.as_bytes(), b"\0", scope.account.as_bytes()]);
        let mut case = Self {
            id: format!("{}-{place:08x}", words::compact_instant(burst.first)),
            provider: scope.provider.clone(),
            account: scope.account.clone(),
            start: burst.first,
            end: burst.last,
            reach: burst.last,
            told: 0.0,
            models: BTreeMap::new(),
        };
        case.add(&scope.model, burst, longest_window);
        case
    }

    pub fn refused(&self) -> u64 {
        self.models.values().map(|part| part.burst.refused()).sum()
    }

    pub fn is_storm(&self) -> bool {
        self.refused() >= FEWEST_OVERLOADS
            || self.models.values().any(|part| part.burst.count(Outcome::Overloaded) < part.burst.refused())
    }

    pub(super) fn add(&mut self, model: &Label, burst: &Burst, longest_window: f64) {
        let is_spend_cap = burst.count(Outcome::QuotaExhausted) > 0;
        let hold = if is_spend_cap { burst.held_until.max(burst.last + SPEND_CAP_HOLD) } else { burst.held_until };
        self.start = self.start.min(burst.first);
        self.end = self.end.max(burst.last);
        self.reach = self.reach.max(hold.clamp(burst.last, burst.last + LONGEST_HOLD) + QUIET);
        let model = if self.models.len() < MAX_MODELS || self.models.contains_key(model) { model } else { &OVERFLOW };
        if let Some(part) = self.models.get_mut(model) {
            return part.burst.add(burst);
        }
        let lead_up = longest_window.max(if is_spend_cap { SPEND_CAP_LEAD_UP } else { LEAD_UP });
        let first = second(burst.first - lead_up).max(1);
        let part = ModelEvidence { burst: burst.clone(), activity: Activity::default(), first, last: first - 1 };
        self.models.insert(model.clone(), Box::new(part));
    }

    /// Once a call is served again, only the quiet after the last refusal keeps the storm open.
    pub(super) fn note_recovery(&mut self, model: &Label, activity: &Activity) {
        if self.reach <= self.end + QUIET || !self.models.contains_key(model) {
            return;
        }
        let (first, last) = (second(self.end + IN_FLIGHT), second(self.reach));
        let served = activity.callers.iter().filter_map(|caller| caller.served.beginning(first, last).first());
        if let Some(at) = served.map(|cell| cell.first).min() {
            self.reach = f64::from(at).max(self.end + QUIET);
        }
    }

    /// Takes what bears on it of a model's `news`, and of what was `known` before that. False if none can.
    pub(super) fn gather(&mut self, model: &Label, known: &Activity, news: &Activity, max_cells: usize) -> bool {
        let has_part = self.models.contains_key(model);
        let model = if has_part { model } else { &OVERFLOW };
        let Some(part) = self.models.get_mut(model) else { return false };
        if news.extent().is_some_and(|(_, last)| last < part.first) {
            return false;
        }
        // The next storm may begin in the second in which the quiet ends.
        let last = second(self.end + QUIET - 1.0).max(part.last);
        if has_part {
            part.activity.absorb(known, part.last.saturating_add(1), last);
            part.activity.absorb(news, part.first, last);
        }
        part.last = last;
        part.activity.absorb_refusals(news, second(self.start), last);
        part.thin(max_cells, self.start, self.end);
        true
    }

    /// A late refusal has shown the two to be one.
    pub(super) fn join_later(&mut self, later: Self) {
        (self.end, self.reach) = (self.end.max(later.end), self.reach.max(later.reach));
        for (model, other) in later.models {
            match self.models.entry(model) {
                Entry::Vacant(entry) => _ = entry.insert(other),
                Entry::Occupied(entry) => {
                    let part = entry.into_mut();
                    part.burst.add(&other.burst);
                    part.activity.absorb(&other.activity, part.last.saturating_add(1), other.last);
                    part.activity.absorb_refusals(&other.activity, 0, Second::MAX);
                    part.last = part.last.max(other.last);
                }
            }
        }
    }

    pub fn thin(&mut self, max_cells: usize) {
        self.models.values_mut().for_each(|part| part.thin(max_cells, self.start, self.end));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let part_bytes = |part: &ModelEvidence| size_of::<ModelEvidence>() + part.activity.heap_bytes();
        size_of::<Self>() + self.models.values().map(|part| part_bytes(part)).sum::<usize>()
    }
}

impl ModelEvidence {
    fn thin(&mut self, max_cells: usize, start: f64, end: f64) {
        self.activity.thin(max_cells, &[start, self.burst.first, end].map(second));
    }
}
