//! Shows the engine at even intervals.

use std::sync::Arc;

use super::ticker::Ticker;
use crate::engine::Engine;
use crate::model::{Now, Observation};
use crate::settings::Settings;

pub struct Replay {
    ticker: Ticker,
    /// Between calls of `on_tick`, in milliseconds so that multiples are exact.
    every_ms: i64,
    /// The latest time seen.
    clock: Option<f64>,
    /// A multiple of `every_ms`. Every tick before it has been taken.
    next_ms: i64,
    has_ticked: bool,
}

impl Replay {
    /// `every` is in seconds, and at least a millisecond.
    pub fn new(settings: Arc<Settings>, every: f64) -> Self {
        let every_ms = ((every * 1e3).round() as i64).max(1);
        Self { ticker: Ticker::new(settings), every_ms, clock: None, next_ms: 0, has_ticked: false }
    }

    /// Takes the ticks that come before the call, then applies it. Ticks fall on whole multiples of the interval, and
    /// those with nothing live are skipped.
    pub fn feed<E>(
        &mut self,
        call: &mut Observation,
        on_tick: &mut impl FnMut(&mut Engine, Now) -> Result<(), E>,
    ) -> Result<(), E> {
        let clock = self.clock.map_or(call.time.0, |clock| clock.max(call.time.0));
        // Allows for the float noise in a time that was written to the millisecond.
        let clock_ms = (clock * 1e3 - 1e-3).ceil() as i64;
        if self.clock.replace(clock).is_none() {
            self.skip_to(clock_ms);
        }
        self.tick_before(clock_ms, on_tick)?;
        self.ticker.apply(call, clock);
        Ok(())
    }

    /// Takes the tick at the last capture, if one falls there. A later tick could be changed by captures that the file
    /// does not hold, so it is taken only if there would otherwise be none.
    pub fn finish<E>(&mut self, on_tick: &mut impl FnMut(&mut Engine, Now) -> Result<(), E>) -> Result<(), E> {
        let Some(clock) = self.clock else { return Ok(()) };
        self.tick_before((clock * 1e3).floor() as i64 + 1, on_tick)?;
        if !self.has_ticked {
            self.tick_before(self.next_ms + 1, on_tick)?;
        }
        Ok(())
    }

    fn tick_before<E>(
        &mut self,
        end_ms: i64,
        on_tick: &mut impl FnMut(&mut Engine, Now) -> Result<(), E>,
    ) -> Result<(), E> {
        while self.next_ms < end_ms {
            let now = self.next_ms as f64 / 1e3;
            // The engine ticks on whole seconds alone, as it does when live, whatever the interval.
            self.ticker.tick_before(now);
            if self.next_ms % 1000 == 0 && !self.ticker.tick_all(now) {
                self.skip_to(end_ms);
                break;
            }
            self.has_ticked = true;
            on_tick(&mut self.ticker.engine, Now::at(now))?;
            self.next_ms += self.every_ms;
        }
        Ok(())
    }

    fn skip_to(&mut self, ms: i64) {
        self.next_ms = ms + (-ms).rem_euclid(self.every_ms);
    }
}
