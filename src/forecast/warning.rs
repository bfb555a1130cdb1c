//! Turns the chance of a refusal into a yes or no that holds steady.

use serde::{Deserialize, Serialize};

use crate::model::{Call, LimiterKind, Steady};
use crate::quota::Spending;

/// A warning starts at the first chance and ends under the second. It also ends once the chance has been under the
/// first for `HOLD` seconds, since a bursty quota's chance goes up and down with each burst.
const CHANCE_TO_START: f64 = 0.3;
const CHANCE_TO_END: f64 = 0.1;
const HOLD: f64 = 40.0;
/// A quota counts as refusing calls for this long after a refusal, or for the wait that was asked for.
const REFUSING: f64 = 10.0;
/// A later call that is served with this much headroom ends that.
const RECOVERED: f64 = 0.25;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Warning {
    /// While it is on: when the chance was last high enough to start one.
    last_high: Option<Steady>,
}

impl Warning {
    /// What it becomes at this chance.
    pub fn next(self, chance: f64, now: Steady) -> Self {
        let held = self.last_high.filter(|&high| chance >= CHANCE_TO_END && now - high <= HOLD);
        Self { last_high: (chance >= CHANCE_TO_START).then_some(now).or(held) }
    }

    pub fn is_on(self) -> bool {
        self.last_high.is_some()
    }
}

/// The latest refusal, and until when more are expected.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub at: Steady,
    pub until: Steady,
}

impl Default for Refusal {
    fn default() -> Self {
        Self { at: Steady::LONG_AGO, until: Steady::LONG_AGO }
    }
}

impl Refusal {
    pub fn add(&mut self, call: &Call<'_>, spending: &Spending) {
        let waited = call.received + call.retry_after.unwrap_or(0.0).max(REFUSING);
        let is_empty_window = spending.last.remaining == 0.0 && spending.model.kind == Some(LimiterKind::FixedWindow);
        let refilled = spending.window_end.filter(|_| is_empty_window).unwrap_or(waited);
        *self = Self { at: self.at.max(call.received), until: self.until.max(waited).max(refilled) };
    }

    pub fn is_ongoing(&self, spending: &Spending, now: Steady) -> bool {
        let has_recovered = spending.last.at > self.at && spending.last.is_served && spending.headroom() > RECOVERED;
        now <= self.until && !has_recovered
    }
}
