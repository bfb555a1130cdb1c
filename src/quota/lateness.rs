//! How late a quota's captures usually reach the agent. A sender that batches them, a slow log shipper or a slow clock
//! is not a client that has stopped. A backlog is different: it catches up or ends, and does not keep its distance.

use serde::{Deserialize, Serialize};

use crate::model::Steady;

/// Captures that reach the agent within this long are one delivery.
const DELIVERY: f64 = 0.5;
/// Two deliveries in a row that are up to this late are a habit.
const BATCHING: f64 = 60.0;
/// Later ones must keep the same distance, give or take this many seconds, for this many seconds.
const TOLERANCE: f64 = 5.0;
/// The share of the usual lateness that is kept after a quicker delivery.
const KEPT: f64 = 0.9;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lateness {
    usual: f64,
    /// Of the last delivery, and when that came.
    last: f64,
    delivered: Steady,
    /// When deliveries began to be as late as the last.
    since: Steady,
}

impl Lateness {
    #[inline]
    pub fn note(&mut self, received: Steady, now: Steady) {
        if now < self.delivered + DELIVERY {
            return;
        }
        let late = (now - received).max(0.0);
        if (late - self.last).abs() > TOLERANCE {
            self.since = now;
        }
        let habit = if now - self.since >= TOLERANCE { late } else { late.min(self.last).min(BATCHING) };
        let habit = if habit == BATCHING { 0.0 } else { habit };
        self.usual = habit.max(KEPT * self.usual.min(BATCHING));
        (self.last, self.delivered) = (late, now);
    }

    pub fn usual(&self) -> f64 {
        self.usual
    }
}
