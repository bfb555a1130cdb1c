//! An engine that is ticked only where that changes something, so that a file costs by its lines and not by its seconds.

use std::sync::Arc;

use crate::engine::Engine;
use crate::model::{Now, Observation};
use crate::settings::Settings;

pub(super) struct Ticker {
    pub engine: Engine,
    /// The slots of the scopes that have had a capture since their last tick, or whose forecast is still changing.
    awake: Vec<usize>,
    /// Every whole second before this one has been ticked.
    next_second: f64,
}

impl Ticker {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { engine: Engine::new(settings), awake: Vec::new(), next_second: f64::NEG_INFINITY }
    }

    /// Takes the ticks before `now`, and then the call.
    pub fn apply(&mut self, call: &mut Observation, now: f64) {
        self.tick_before(now);
        let slot = self.engine.apply(call, Now::at(now));
        if self.awake.last() != Some(&slot) {
            self.awake.push(slot);
        }
    }

    /// Ticks every scope, which also expires what is idle. Says whether any is live.
    pub fn tick_all(&mut self, now: f64) -> bool {
        self.tick_before(now);
        self.next_second = now.floor() + 1.0;
        let is_live = self.engine.tick(self.engine.slots(), Now::at(now));
        self.awake.retain(|&slot| self.engine.needs_tick(slot));
        is_live
    }

    pub fn tick_before(&mut self, time: f64) {
        while self.next_second < time && !self.awake.is_empty() {
            self.awake.sort_unstable();
            self.awake.dedup();
            self.awake.retain(|&slot| {
                self.engine.tick(slot..slot + 1, Now::at(self.next_second));
                self.engine.needs_tick(slot)
            });
            self.next_second += 1.0;
        }
        self.next_second = self.next_second.max(time.ceil());
    }
}
