//! A limit, a level within it, and the allowance for calls that are on their way.

use serde::{Deserialize, Serialize};

use crate::model::{LimiterKind, Steady};
use crate::settings::limits::DeclaredBucket;

/// Sums of floats are inexact.
pub const EPSILON: f64 = 1e-6;

/// How much may be spent, and how it comes back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub kind: LimiterKind,
    pub size: f64,
    pub window: f64,
    /// Fixed windows begin this many seconds after each whole multiple of `window`. With `None`, a window begins with
    /// the first call after the last one ended.
    pub offset: Option<f64>,
}

impl Limit {
    /// The units per second that it can serve for ever.
    pub fn rate(&self) -> f64 {
        self.size / self.window
    }
}

impl From<&DeclaredBucket> for Limit {
    fn from(declared: &DeclaredBucket) -> Self {
        Self { kind: declared.limiter, size: declared.limit, window: declared.window, offset: Some(declared.offset) }
    }
}

/// What a provider said was left.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub remaining: f64,
    pub at: Steady,
    /// The earliest and the latest that the reset can be.
    pub reset: Option<(Steady, Steady)>,
}

/// The longest that a call usually takes to reach the provider. It must be a small part of a short window.
pub fn usual_transit(window: f64) -> f64 {
    (window / 50.0).min(0.25)
}

/// The same for a call that is slow to leave: a new connection, a large upload or a busy machine.
pub fn slow_transit(window: f64) -> f64 {
    (window / 4.0).min(1.0)
}
