//! What a quota's limiter is taken to be.

use serde::{Deserialize, Serialize};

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

    /// Whether it counts on capacity coming back that may not have, which makes spending look larger than it was.
    pub fn may_overstate(&self) -> bool {
        match self.kind {
            Some(LimiterKind::TokenBucket) => self.is_refill_doubted,
            Some(LimiterKind::SlidingLog) => !self.is_window_sure,
            _ => false,
        }
    }

    pub fn used(&self, remaining: f64) -> f64 {
        (self.size - remaining).max(0.0)
    }
}
