//! What a quota's limiter is taken to be.

use serde::{Deserialize, Serialize};

use super::reading::{Reading, UNTIMED_LATENCY};
use crate::model::LimiterKind;

/// Stands in for a window of which nothing is known.
pub const DEFAULT_WINDOW: f64 = 60.0;

/// The best guess, conclusive or not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// `None` while nothing is known of how capacity comes back. Only the net fall of `remaining` is then used.
    pub kind: Option<LimiterKind>,
    /// The limit; failing that, the most that has been seen to remain.
    pub size: f64,
    /// For a fixed window that is still being learned, the least that it can be.
    pub window: f64,
    pub has_limit: bool,
    pub is_kind_sure: bool,
    pub is_window_sure: bool,
    /// Readings have lately contradicted a steady refill.
    pub is_refill_doubted: bool,
}

impl Model {
    /// The demand that the limiter can meet for ever; 0 if its kind is unknown.
    pub fn sustained_rate(&self) -> f64 {
        if self.kind.is_some() { self.size / self.window } else { 0.0 }
    }

    /// Whether a token bucket at this level refills in the time that a call may take.
    pub fn is_near_top(&self, remaining: f64) -> bool {
        self.used(remaining) <= self.sustained_rate() * UNTIMED_LATENCY
    }

    /// Whether it counts on capacity coming back that may not have, which makes spending look larger than it was. Slow
    /// calls that give no duration report a deficit again after it has been refilled.
    pub fn may_overstate(&self, last: &Reading) -> bool {
        match self.kind {
            Some(LimiterKind::TokenBucket) => {
                self.is_refill_doubted || (!last.is_timed && self.is_near_top(last.remaining))
            }
            Some(LimiterKind::SlidingLog) => !self.is_window_sure,
            _ => false,
        }
    }

    pub fn used(&self, remaining: f64) -> f64 {
        (self.size - remaining).max(0.0)
    }
}
