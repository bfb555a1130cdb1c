//! Finds the storms in a file of captures, on the file's own clock and in bounded memory.

use std::sync::Arc;

use super::rollups::Rollups;
use crate::history::rollup::Rollup;
use crate::history::storm::{Listing, Query, Tracker, UnsavedStorms};
use crate::model::Observation;
use crate::settings::Settings;

pub struct Review {
    rollups: Rollups,
    storms: Storms,
}

struct Storms {
    query: Query,
    tracker: Tracker,
    finished: UnsavedStorms,
}

impl Review {
    pub fn new(settings: Arc<Settings>, query: Query) -> Self {
        let (tracker, finished) = Default::default();
        Self { rollups: Rollups::new(settings), storms: Storms { query, tracker, finished } }
    }

    pub fn feed(&mut self, call: &mut Observation) {
        let mut drained = None;
        self.rollups.feed(call, &mut |rollup, now| {
            self.storms.absorb(&rollup, now);
            drained = Some(now);
        });
        if let Some(now) = drained {
            self.storms.make_room(now);
        }
    }

    pub fn finish(mut self) -> Listing {
        let mut end = 0.0;
        self.rollups.finish(&mut |rollup, now| {
            self.storms.absorb(&rollup, now);
            end = now;
        });
        self.storms.make_room(end);
        let Storms { query, tracker, finished } = self.storms;
        let mut listing = query.run(&tracker, &finished, Listing::default(), end);
        for storm in query.charted(&mut listing) {
            storm.timeline = finished.timeline(&tracker, &storm.id);
        }
        listing.storms.iter_mut().for_each(|storm| storm.backlog = true);
        listing
    }
}

impl Storms {
    fn absorb(&mut self, rollup: &Rollup, now: f64) {
        if self.query.is_about(&rollup.scope.provider, &rollup.scope.account) {
            self.finished.note_dropped(rollup);
            self.tracker.absorb(rollup, now);
        }
    }

    fn make_room(&mut self, now: f64) {
        for evidence in self.tracker.make_room(now) {
            if self.query.is_during(evidence.start, evidence.end) {
                self.finished.add(&evidence, &self.tracker, now);
            }
        }
    }
}
