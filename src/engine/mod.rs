//! Bucket state: observations in, snapshots out. `serve`, `replay` and `report` all drive this one engine.

mod accounts;
pub mod bucket;
mod budget;
mod counters;
mod grades;
mod histogram;
mod lag;
mod lows;
pub mod pacing;
mod quotas;
mod saved;
mod scope;
mod snapshot;

pub use counters::{ClientCounts, Refusals};
pub use grades::Grades;
pub use histogram::Histogram;
pub use saved::{SavedBucket, SavedScope};
pub use snapshot::{Row, ScopeSnapshot, Snapshot, Spender, Totals};

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;
use slab::Slab;

use self::accounts::Accounts;
use self::budget::Budget;
use self::grades::GradeBook;
use self::pacing::Pacer;
use self::scope::Scope;
use crate::history::rollup::Rollup;
use crate::model::{Now, OVERFLOW, Observation, Outcome, ScopeId};
use crate::settings::Settings;

/// How many observations to gather before applying them. Decoding and the engine do not fit in the processor's
/// instruction cache together, and taking turns in runs is an eighth faster.
pub const RUN_LENGTH: usize = 32;

/// Clocks that differ by less than this are taken to agree.
const CLOCK_TOLERANCE: f64 = 5.0;

pub struct Engine {
    settings: Arc<Settings>,
    /// A scope keeps its slot for life, so that a reader can walk the slots a few at a time.
    scopes: Slab<Scope>,
    index: HashTable<usize>,
    hasher: foldhash::fast::RandomState,
    accounts: Accounts,
    budget: Budget,
    grades: GradeBook,
    pacer: Pacer,
    is_recording: bool,
}

impl Engine {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            budget: Budget::new(settings.capacity.max_series),
            settings,
            scopes: Slab::new(),
            index: HashTable::new(),
            hasher: Default::default(),
            accounts: Accounts::default(),
            grades: GradeBook::default(),
            pacer: Pacer::default(),
            is_recording: false,
        }
    }

    /// Keeps rollups from now on. The caller must drain them.
    pub fn record_history(&mut self) {
        self.is_recording = true;
    }

    /// A new engine with the same settings, which records history if this one does.
    pub fn restarted(&self) -> Self {
        Self { is_recording: self.is_recording, ..Self::new(self.settings.clone()) }
    }

    /// Hands on what was recorded since the last drain, beside the scope's slot.
    pub fn drain_rollups(&mut self, slots: Range<usize>, now: Now, mut each: impl FnMut(&Self, usize, Rollup)) {
        for slot in slots {
            if let Some(rollup) = self.scopes.get_mut(slot).and_then(|scope| scope.recorder.drain(&scope.id, now)) {
                each(self, slot, rollup);
            }
        }
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.budget.max = settings.capacity.max_series;
        for (_, scope) in &mut self.scopes {
            scope.declare(&settings, &mut self.budget);
        }
        self.settings = settings;
    }

    /// Takes an observation whose instants are wall time, and leaves them on the steady clock.
    pub fn apply(&mut self, call: &mut Observation, now: Now) {
        call.shift(now.to_steady(believable_time(call, now.wall)) - call.time);
        call.usage = call.usage.believable();
        self.accounts.attribute(call);
        let slot = self.slot_for(&call.scope, now).unwrap_or_else(|| self.overflow_slot(now));
        if self.scopes[slot].counters.clients.is_empty() {
            self.take_over_grants(slot);
        }
        let scope = &mut self.scopes[slot];
        scope.apply(call, now, &mut self.budget, self.is_recording);
        if call.outcome == Outcome::Throttled {
            self.grades.record(&scope.id.provider, scope.grader.throttled(call.time));
        }
        self.pacer.observed(scope, call, now);
    }

    /// Every slot that a scope may be in. The methods that take a range can be given any part of it.
    pub fn slots(&self) -> Range<usize> {
        0..self.scopes.capacity()
    }

    /// Advances forecasts and expires what is idle. Call it about once a second. Says whether any scope is live.
    pub fn tick(&mut self, slots: Range<usize>, now: Now) -> bool {
        let mut any_live = false;
        for slot in slots {
            let Some(scope) = self.scopes.get_mut(slot) else { continue };
            let grade = scope.tick(now.steady, &self.settings, &mut self.budget, self.is_recording);
            self.grades.record(&scope.id.provider, grade);
            any_live |= scope.is_live(now.steady);
            if self.budget.is_tight() && scope.is_dispensable(now.steady) {
                let evicted = self.remove(slot);
                let overflow = self.overflow_slot(now);
                self.scopes[overflow].counters.absorb(evicted.counters, now.steady, &mut self.budget);
            } else if scope.is_forgotten(now.steady) {
                self.remove(slot);
            }
        }
        any_live
    }

    fn find(&self, id: &ScopeId) -> Option<usize> {
        self.index.find(self.hasher.hash_one(id), |&slot| self.scopes[slot].id == *id).copied()
    }

    /// Finds or creates a scope; `None` if there is no room for another.
    fn slot_for(&mut self, id: &ScopeId, now: Now) -> Option<usize> {
        self.find(id).or_else(|| self.budget.take(budget::SCOPE).then(|| self.insert(id.clone(), now)))
    }

    fn overflow_slot(&mut self, now: Now) -> usize {
        let id = ScopeId { provider: OVERFLOW, ..ScopeId::default() };
        self.find(&id).unwrap_or_else(|| {
            self.budget.force(budget::SCOPE);
            self.insert(id, now)
        })
    }

    fn insert(&mut self, id: ScopeId, now: Now) -> usize {
        let hash = self.hasher.hash_one(&id);
        self.grades.open(&id.provider);
        let mut scope = Scope::new(id, now.steady, self.budget.is_half_used());
        scope.declare(&self.settings, &mut self.budget);
        let slot = self.scopes.insert(scope);
        self.index.insert_unique(hash, slot, |&slot| self.hasher.hash_one(&self.scopes[slot].id));
        slot
    }

    fn remove(&mut self, slot: usize) -> Scope {
        let scope = self.scopes.remove(slot);
        if let Ok(entry) = self.index.find_entry(self.hasher.hash_one(&scope.id), |&other| other == slot) {
            entry.remove();
        }
        self.grades.close(&scope.id.provider);
        self.budget.release(scope.series());
        scope
    }
}

/// A sender's clock may be wrong. Where the provider's `Date` says so, and is nearer to ours, it is believed instead.
/// No response arrives from the future: such a time would freeze the bucket until then.
fn believable_time(call: &Observation, wall: f64) -> f64 {
    let is_skewed = call.clock_skew.is_some_and(|skew| skew.abs() > CLOCK_TOLERANCE);
    let nearer_date = call.date.filter(|date| is_skewed && (date - wall).abs() < (call.time - wall).abs());
    nearer_date.unwrap_or(call.time).min(wall)
}

#[cfg(test)]
pub(crate) mod tests;
