//! Turns a file's captures into the rollups that an agent would have made of them.

use std::sync::Arc;

use super::ticker::Ticker;
use crate::history::rollup::Rollup;
use crate::model::{Now, Observation};
use crate::settings::Settings;

/// A drain visits every scope, so it waits for this many captures, and for this many of the file's seconds.
const CAPTURES_PER_DRAIN: u32 = 2_048;
const SECONDS_PER_DRAIN: f64 = 50.0;
/// A file with many captures at one time is drained by their number alone.
const MOST_UNDRAINED: u32 = 50_000;
/// After such a silence, buckets may have expired.
const LONG_SILENCE: f64 = 900.0;

pub struct Rollups {
    ticker: Ticker,
    /// The latest time seen.
    clock: f64,
    drained: f64,
    undrained: u32,
}

impl Rollups {
    pub fn new(settings: Arc<Settings>) -> Self {
        let mut ticker = Ticker::new(settings);
        ticker.engine.record_history();
        Self { ticker, clock: 0.0, drained: 0.0, undrained: 0 }
    }

    /// Now and then it hands on rollups of the calls before this one, with the file's time.
    pub fn feed(&mut self, call: &mut Observation, each: &mut impl FnMut(Rollup, f64)) {
        let is_due = self.undrained >= CAPTURES_PER_DRAIN && self.clock >= self.drained + SECONDS_PER_DRAIN;
        let latest_tick = call.time.0.ceil() - 1.0;
        if latest_tick >= self.clock && (is_due || latest_tick > self.clock + LONG_SILENCE) {
            // A scope that expires takes its rollup with it, so the drain comes first.
            self.drain(each);
            self.ticker.tick_all(latest_tick);
        } else if self.undrained >= MOST_UNDRAINED {
            self.drain(each);
        }
        self.clock = self.clock.max(call.time.0);
        self.ticker.apply(call, self.clock);
        self.undrained += 1;
    }

    /// Hands on all that is left.
    pub fn finish(mut self, each: &mut impl FnMut(Rollup, f64)) {
        self.drain(each);
    }

    fn drain(&mut self, each: &mut impl FnMut(Rollup, f64)) {
        (self.drained, self.undrained) = (self.clock, 0);
        let engine = &mut self.ticker.engine;
        engine.drain_rollups(engine.slots(), Now::at(self.clock), |_, _, rollup| each(rollup, self.clock));
    }
}
