//! Drives an engine on the clock of a file of captures.

mod review;
#[cfg(test)]
mod tests;

pub use review::Review;

use std::sync::Arc;

use crate::engine::Engine;
use crate::model::{Now, Observation};
use crate::quota::{LINGER, SILENCE};
use crate::settings::Settings;

/// A capture this far behind is no straggler: the file has started over, or an earlier timestamp was wrong.
const LARGEST_LAG: f64 = SILENCE + LINGER;

pub struct Replay {
    engine: Engine,
    /// Between calls of `on_tick`, in milliseconds so that multiples are exact.
    every_ms: i64,
    /// The latest time seen.
    clock: Option<f64>,
    /// Every tick before this one has been taken.
    next_ms: i64,
    has_ticked: bool,
    stragglers: u64,
}

impl Replay {
    /// `every` is in seconds, and at least a millisecond.
    pub fn new(settings: Arc<Settings>, every: f64) -> Self {
        let every_ms = ((every * 1e3).round() as i64).max(1);
        Self { engine: Engine::new(settings), every_ms, clock: None, next_ms: 0, has_ticked: false, stragglers: 0 }
    }

    /// The latest time seen.
    pub fn clock(&self) -> Option<f64> {
        self.clock
    }

    /// How many captures came too late for the ticks that they belonged in.
    pub fn stragglers(&self) -> u64 {
        self.stragglers
    }

    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// Takes the ticks that come before the call, then applies it. Ticks fall on whole multiples of the interval, and
    /// those with nothing live are skipped. Time goes back only if the file does.
    pub fn feed<E>(
        &mut self,
        call: &mut Observation,
        on_tick: &mut impl FnMut(&mut Engine, Now) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_wild = call.clock_skew.is_some_and(|skew| skew.abs() > LARGEST_LAG);
        let near_clock = |time: &f64| self.clock.is_some_and(|clock| (time - clock).abs() < (call.time - clock).abs());
        let time = call.date.filter(|date| is_wild && near_clock(date)).unwrap_or(call.time);
        self.stragglers += u64::from(self.clock.is_some_and(|clock| time < clock - SILENCE));
        if self.clock.is_some_and(|clock| time < clock - LARGEST_LAG) {
            self.has_ticked = false;
            self.finish(on_tick)?;
            self.engine = self.engine.restarted();
            (self.clock, self.has_ticked) = (None, false);
        }
        if self.clock.is_none() {
            self.next_ms = ceil_millis(time);
        }
        let clock = self.clock.map_or(time, |clock| clock.max(time));
        self.clock = Some(clock);
        self.advance(ceil_millis(clock), on_tick)?;
        self.engine.apply(call, Now::at(clock));
        Ok(())
    }

    /// Takes the tick at the last capture, if one falls there. A later tick could be changed by captures that the file
    /// does not hold, so it is taken only if there would otherwise be none.
    pub fn finish<E>(&mut self, on_tick: &mut impl FnMut(&mut Engine, Now) -> Result<(), E>) -> Result<(), E> {
        let Some(clock) = self.clock else { return Ok(()) };
        self.advance((clock * 1e3).floor() as i64 + 1, on_tick)?;
        if !self.has_ticked {
            self.advance(next_multiple(self.next_ms, self.every_ms) + 1, on_tick)?;
        }
        Ok(())
    }

    /// The engine ticks every second, as it does when live, whatever the interval.
    fn advance<E>(
        &mut self,
        end_ms: i64,
        on_tick: &mut impl FnMut(&mut Engine, Now) -> Result<(), E>,
    ) -> Result<(), E> {
        while self.next_ms < end_ms {
            let tick_ms = next_multiple(self.next_ms, 1000).min(next_multiple(self.next_ms, self.every_ms));
            if tick_ms >= end_ms {
                break;
            }
            let now = Now::at(tick_ms as f64 / 1e3);
            let is_live = tick_ms % 1000 != 0 || self.engine.tick(self.engine.slots(), now);
            if is_live && tick_ms % self.every_ms == 0 {
                self.has_ticked = true;
                on_tick(&mut self.engine, now)?;
            }
            self.next_ms = if is_live { tick_ms + 1 } else { end_ms };
        }
        Ok(())
    }
}

/// Allows for the float noise in a time that was written to the millisecond.
fn ceil_millis(time: f64) -> i64 {
    (time * 1e3 - 1e-3).ceil() as i64
}

fn next_multiple(from: i64, step: i64) -> i64 {
    from + (-from).rem_euclid(step)
}
