//! Finds the storms in a file of captures, on the file's own clock and in bounded memory.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use super::Replay;
use crate::engine::Engine;
use crate::history::rollup::{Cell, Level, QuotaId, Rollup, Second};
use crate::history::storm::{Listing, Query, Tracker, UnsavedStorms};
use crate::model::{Now, Observation, ScopeId};
use crate::settings::Settings;

/// Sooner than the engine can evict a scope, and seldom enough to cost little. In the file's seconds.
const DRAIN_EVERY: f64 = 50.0;
/// A file with many captures at one time is drained by their number.
const DRAIN_AFTER_CAPTURES: u32 = 50_000;
/// A replay may start a new engine at a capture that is this far behind, or a little farther.
const STEP_BACK: f64 = 900.0;

pub struct Review {
    replay: Replay,
    findings: Findings,
}

struct Findings {
    query: Query,
    tracker: Tracker,
    shelf: UnsavedStorms,
    drained: f64,
    undrained: u32,
    latest: f64,
    /// The time over which each quota had been followed before the file last went back.
    followed: HashMap<(ScopeId, QuotaId), (Second, Second)>,
}

impl Review {
    pub fn new(settings: Arc<Settings>, query: Query) -> Self {
        let mut replay = Replay::new(settings, 1.0);
        replay.engine().record_history();
        let (tracker, shelf, followed) = Default::default();
        Self { replay, findings: Findings { query, tracker, shelf, drained: 0.0, undrained: 0, latest: 0.0, followed } }
    }

    pub fn feed(&mut self, call: &mut Observation) {
        let before = self.replay.clock();
        if let Some(clock) = before
            && (call.time < clock - STEP_BACK || self.findings.undrained >= DRAIN_AFTER_CAPTURES)
        {
            self.findings.drain(self.replay.engine(), Now::at(clock));
        }
        let Ok(()) = self.replay.feed(call, &mut |engine, now| self.findings.tick(engine, now));
        self.findings.undrained += 1;
        if self.replay.clock() < before {
            self.findings.note_followed();
        }
    }

    pub fn finish(mut self) -> Listing {
        if let Some(clock) = self.replay.clock() {
            self.findings.drain(self.replay.engine(), Now::at(clock));
        }
        let Findings { query, tracker, shelf, latest, .. } = self.findings;
        let mut listing = query.run(&tracker, &shelf, Listing::default(), latest);
        for storm in query.charted(&mut listing) {
            storm.timeline = shelf.timeline(&tracker, &storm.id);
        }
        listing.storms.iter_mut().for_each(|storm| storm.backlog = true);
        listing
    }
}

impl Findings {
    fn tick(&mut self, engine: &mut Engine, now: Now) -> Result<(), Infallible> {
        if (now.wall - self.drained).abs() >= DRAIN_EVERY {
            self.drain(engine, now);
        }
        Ok(())
    }

    fn drain(&mut self, engine: &mut Engine, now: Now) {
        (self.drained, self.undrained, self.latest) = (now.wall, 0, self.latest.max(now.wall));
        engine.drain_rollups(engine.slots(), now, |_, _, mut rollup| {
            if self.query.is_about(&rollup.scope.provider, &rollup.scope.account) {
                self.count_spending_once(&mut rollup);
                self.shelf.note_dropped(&rollup);
                self.tracker.absorb(&rollup, now.wall);
            }
        });
        for case in self.tracker.make_room(now.wall).iter().filter(|case| self.query.is_during(case.start, case.end)) {
            self.shelf.add(case, &self.tracker, now.wall);
        }
    }

    fn note_followed(&mut self) {
        self.followed.clear();
        for (scope, ledger) in &self.tracker.ledgers {
            for quota in &ledger.activity.quotas {
                self.followed.insert((scope.clone(), quota.id), (quota.first_seen(), quota.last_seen()));
            }
        }
    }

    /// Two services' logs of the same hours, one after the other, each show all that was spent in them.
    fn count_spending_once(&self, rollup: &mut Rollup) {
        for quota in rollup.activity.quotas.iter_mut().filter(|_| !self.followed.is_empty()) {
            let Some(&(first, last)) = self.followed.get(&(rollup.scope.clone(), quota.id)) else { continue };
            let once = |cell: &Cell<Level>| {
                let spent = if (first..=last).contains(&cell.first) { 0.0 } else { cell.tally.spent };
                Cell { tally: Level { spent, ..cell.tally }, ..*cell }
            };
            quota.levels = quota.levels.cells().iter().map(once).collect();
        }
    }
}
