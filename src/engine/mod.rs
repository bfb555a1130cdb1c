//! Observations in, snapshots out. The engine keeps the scopes and their counters, and hands each observation to the
//! quotas, the forecast, the pacer and the history. `serve`, `replay`, `report` and `plan` all drive this one engine.

mod accounts;
mod budget;
mod counters;
mod grades;
mod rows;
mod saved;
mod scope;
mod scopes;

use std::ops::Range;
use std::sync::Arc;

pub use self::saved::{SavedBucket, SavedScope};
use self::scopes::ScopeTable;
use crate::forecast::Forecaster;
use crate::history::rollup::Rollup;
pub use crate::metrics::{ClientCounts, Grades, Histogram, Refusals, Row, ScopeSnapshot, Snapshot, Spender, Totals};
use crate::model::{Call, Label, Now, Observation, Outcome, ScopeId, Steady, Wall};
use crate::pacing::{Admission, Answer, Ask, BucketUse, Grant, Pacer, Ticket};
use crate::quota::Quota;
use crate::settings::Settings;

/// How many observations to gather before applying them. Decoding and the engine do not fit in the processor's
/// instruction cache together, and taking turns in runs is an eighth faster.
pub const RUN_LENGTH: usize = 32;

/// Clocks that differ by less than this are taken to agree.
const CLOCK_TOLERANCE: f64 = 5.0;

pub struct Engine {
    scopes: ScopeTable,
    pub pacer: Pacer,
}

impl Engine {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { pacer: Pacer::new(settings.clone()), scopes: ScopeTable::new(settings) }
    }

    /// Keeps rollups from now on. The caller must drain them.
    pub fn record_history(&mut self) {
        self.scopes.is_recording = true;
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.pacer.reconfigure(settings.clone());
        self.scopes.reconfigure(settings);
    }

    /// Takes one observation, and returns its scope's slot. Its account is filled in if that is known from others.
    pub fn apply(&mut self, observation: &mut Observation, now: Now) -> usize {
        let received = now.to_steady(believable_time(observation, now.wall));
        let slot = self.scopes.slot_of(observation, received, now.steady);
        let mut call = Call::new(observation, received);
        self.pacer.note_outcome(&call);
        let scope = &self.scopes[slot];
        let found = self
            .pacer
            .is_active()
            .then(|| self.pacer.find_reservation(&mut call, &scope.id, &scope.quotas, now.steady));
        let seen = self.scopes.apply(slot, &call, now);
        if let Some(found) = found {
            let scope = &self.scopes[slot];
            self.pacer.observe(&call, found, &scope.id, (&scope.quotas, &seen), now.steady);
        }
        if call.outcome == Outcome::Throttled {
            self.scopes.grade_throttle(slot, call.received);
        }
        slot
    }

    /// Every slot that a scope may be in. The methods that take a range can be given any part of it.
    pub fn slots(&self) -> Range<usize> {
        self.scopes.slots()
    }

    /// Advances forecasts and expires what is idle. Call it about once a second. Says whether any scope is live.
    pub fn tick(&mut self, slots: Range<usize>, now: Now) -> bool {
        slots.fold(false, |any_live, slot| self.scopes.tick(slot, now.steady) | any_live)
    }

    /// Whether the next tick could change the scope's forecast, though no capture comes.
    pub fn needs_tick(&self, slot: usize) -> bool {
        self.scopes.get(slot).is_some_and(|scope| scope.needs_tick())
    }

    pub fn acquire(&mut self, ask: Ask, now: Now) -> Admission {
        let admission = self.pacer.acquire(ask, &self.scopes, now.steady);
        if let Admission::Answered(Answer::Granted(grant)) = &admission {
            self.scopes.count_grant(grant, now.steady);
        }
        admission
    }

    /// Answers the queued calls that can be answered, and returns when to call it again.
    pub fn serve_waiters(&mut self, now: Now, mut answer: impl FnMut(Ticket, Answer)) -> Option<Steady> {
        let mut answers = Vec::new();
        let due = self.pacer.serve(&self.scopes, now.steady, |ticket, answer| answers.push((ticket, answer)));
        for (ticket, answered) in answers {
            if let Answer::Granted(grant) = &answered {
                self.scopes.count_grant(grant, now.steady);
            }
            answer(ticket, answered);
        }
        due
    }

    /// Answers every queued call, as the agent stops.
    pub fn hand_back_waiters(&mut self, now: Now, answer: impl FnMut(Ticket, Answer)) {
        self.pacer.hand_back(&self.scopes, now.steady, answer);
    }

    /// How full the buckets of a granted call are.
    pub fn bucket_uses(&mut self, grant: &Grant, now: Now) -> Vec<BucketUse> {
        self.pacer.bucket_uses(grant, &self.scopes, now.steady)
    }

    pub fn rows(&self, slots: Range<usize>, now: Now) -> impl Iterator<Item = Row> {
        self.scopes.within(slots).flat_map(move |scope| rows::rows(scope, now, &self.scopes.settings))
    }

    /// Only those with `throttle_predicted`, at a small part of the cost.
    pub fn predicted_rows(&self, slots: Range<usize>, now: Now) -> impl Iterator<Item = Row> {
        let warning = self.scopes.within(slots).filter(|scope| scope.is_warning());
        warning
            .flat_map(move |scope| rows::rows(scope, now, &self.scopes.settings))
            .filter(|row| row.throttle_predicted)
    }

    /// Every quota that has a forecast, for the program that fits it.
    pub fn forecasts(&self) -> impl Iterator<Item = (&ScopeId, &Quota, &Forecaster)> {
        self.scopes.within(self.slots()).flat_map(|scope| {
            scope.quotas.iter().filter_map(move |quota| Some((&scope.id, quota, scope.forecast_of(quota)?)))
        })
    }

    /// Adds the rows and counters of these slots.
    pub fn add_to(&self, snapshot: &mut Snapshot, slots: Range<usize>, now: Now) {
        snapshot.rows.extend(self.rows(slots.clone(), now));
        snapshot.scopes.extend(self.scopes.within(slots).map(|scope| rows::scope_snapshot(scope, now)));
    }

    pub fn totals(&self) -> Totals {
        self.scopes.totals()
    }

    /// All at once. The agent takes one a few slots at a time.
    pub fn snapshot(&self, now: Now) -> Snapshot {
        let mut snapshot = Snapshot { totals: self.totals(), ..Snapshot::default() };
        self.add_to(&mut snapshot, self.slots(), now);
        snapshot
    }

    /// Hands on what was recorded since the last drain, beside the scope's slot.
    pub fn drain_rollups(&mut self, slots: Range<usize>, now: Now, mut each: impl FnMut(&Self, usize, Rollup)) {
        for slot in slots {
            if let Some(rollup) = self.scopes.get_mut(slot).and_then(|scope| scope.recorder.drain(&scope.id, now)) {
                each(self, slot, rollup);
            }
        }
    }

    /// Each bucket's newest report. `None` if nothing worth keeping is in the slot.
    pub fn save_scope(&self, slot: usize, now: Now) -> Option<SavedScope> {
        saved::save(self.scopes.get(slot)?, now)
    }

    /// The same with all that has been learned, which is about 3 kB for a busy bucket.
    pub fn save_scope_with_learned(&self, slot: usize, now: Now) -> Option<SavedScope> {
        Some(SavedScope { learned: saved::learned(self.scopes.get(slot)?, now), ..self.save_scope(slot, now)? })
    }

    /// For an engine that has had no capture yet. What has expired since stays away.
    pub fn restore_scope(&mut self, saved: &SavedScope, now: Now) {
        saved::restore(&mut self.scopes, saved, now);
    }

    /// Refusals that name no account then go on belonging to the storm that they did before the restart.
    pub fn restore_account(&mut self, scope: &ScopeId, client: &Label) {
        self.scopes.accounts.note_use(&scope.provider, client, &scope.account);
    }
}

/// A sender's clock may be wrong. Where the provider's `Date` says so, and is nearer to ours, it is believed instead.
/// No response arrives from the future: such a time would freeze the bucket until then.
fn believable_time(call: &Observation, wall: Wall) -> Wall {
    let is_skewed = call.clock_skew.is_some_and(|skew| skew.abs() > CLOCK_TOLERANCE);
    let nearer_date = call.date.filter(|&date| is_skewed && (date - wall).abs() < (call.time - wall).abs());
    nearer_date.unwrap_or(call.time).min(wall)
}

#[cfg(test)]
pub(crate) mod tests;
