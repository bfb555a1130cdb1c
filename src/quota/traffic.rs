//! The rate and the bursts of one class of calls, such as those that do not pace.

use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::model::Steady;

/// The rate is the mean over about this many seconds, or over one window if that is longer.
const RATE_MEMORY: f64 = 30.0;
/// A burst is forgotten over about this many times as long.
const BURST_MEMORY: f64 = 15.0;
/// Calls are traffic, and not one event, once they have come for this many seconds.
const SHORTEST_SPAN: f64 = 1.0;
/// A rate is expected to last for at most this many times as long as it has been seen.
const FARTHEST: f64 = 20.0;
/// How many standard deviations of chance are allowed for.
const MARGIN: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Fading sums of the calls' units, of their squares, and of the time that they came in.
    units: f64,
    squares: f64,
    seconds: f64,
    /// How far these calls alone have drained a bucket that refills at the sustained rate, and the most that they have.
    backlog: f64,
    burst: f64,
    last: Option<Steady>,
    was_refused: bool,
}

impl Traffic {
    /// Calls of one size that come at random.
    pub fn steady(rate: f64, cost: f64) -> Self {
        let (seconds, units) = (RATE_MEMORY, rate * (RATE_MEMORY + SHORTEST_SPAN));
        Self { units, squares: units * cost, seconds, burst: cost, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, at: Steady, units: f64, model: &Model) {
        self.advance(at, model);
        self.last.get_or_insert(at);
        self.units += units;
        self.squares += units * units;
        self.backlog += units;
        self.burst = self.burst.max(self.backlog);
    }

    /// One refusal is evidence enough that room is needed.
    pub fn add_refused(&mut self, at: Steady, units: f64, model: &Model) {
        self.add(at, units, model);
        self.was_refused = true;
    }

    /// As it stands after the silence until `now`. `None` if there is nothing to go by.
    pub fn as_of(mut self, now: Steady, model: &Model) -> Option<Self> {
        let is_known = self.seconds >= SHORTEST_SPAN || self.was_refused;
        self.advance(now, model);
        (is_known && self.burst >= 0.5).then_some(self)
    }

    /// Units per second.
    pub fn rate(&self) -> f64 {
        self.units / (self.seconds + SHORTEST_SPAN)
    }

    /// The most that these calls are likely to ask for in the next `seconds`.
    pub fn most_within(&self, seconds: f64) -> f64 {
        let mean = self.rate() * seconds.min(FARTHEST * (self.seconds + SHORTEST_SPAN));
        let by_chance = MARGIN * (mean * self.squares / self.units.max(f64::MIN_POSITIVE)).sqrt();
        mean + by_chance.max(self.burst)
    }

    #[inline]
    fn advance(&mut self, to: Steady, model: &Model) {
        let Some(elapsed) = self.last.map(|last| to - last).filter(|&elapsed| elapsed > 0.0) else { return };
        let memory = RATE_MEMORY.max(model.window);
        let share = elapsed / memory;
        // Most gaps are so short that the curve is a line.
        let fade = |share: f64| if share < 0.01 { 1.0 - share } else { (-share).exp() };
        let kept = fade(share);
        (self.units, self.squares) = (self.units * kept, self.squares * kept);
        self.seconds = self.seconds * kept + memory * (1.0 - kept);
        self.backlog = (self.backlog - elapsed * model.size / model.window).max(0.0);
        self.burst *= fade(share / BURST_MEMORY);
        self.last = Some(to);
    }
}
