//! The two clocks. Wall time is plain epoch seconds, as captures, exports and history have it. Steady time is a type
//! of its own, so that neither can be compared with the other or passed for it.

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

/// An instant on the agent's monotonic clock. State is kept on it, so that a step in the wall clock breaks no wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Steady(pub f64);

impl Steady {
    /// Before every other instant.
    pub const LONG_AGO: Self = Self(f64::NEG_INFINITY);
    /// After every other instant.
    pub const NEVER: Self = Self(f64::INFINITY);

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    pub fn clamp(self, earliest: Self, latest: Self) -> Self {
        self.max(earliest).min(latest)
    }

    pub fn total_cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl Add<f64> for Steady {
    type Output = Self;

    fn add(self, seconds: f64) -> Self {
        Self(self.0 + seconds)
    }
}

impl AddAssign<f64> for Steady {
    fn add_assign(&mut self, seconds: f64) {
        self.0 += seconds;
    }
}

impl Sub<f64> for Steady {
    type Output = Self;

    fn sub(self, seconds: f64) -> Self {
        Self(self.0 - seconds)
    }
}

impl Sub for Steady {
    type Output = f64;

    fn sub(self, earlier: Self) -> f64 {
        self.0 - earlier.0
    }
}

/// One moment on two clocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Now {
    /// Monotonic, and equal to `wall` until the wall clock steps.
    pub steady: Steady,
    pub wall: f64,
}

impl Now {
    /// A moment at which both clocks agree, as in a replay.
    pub fn at(time: f64) -> Self {
        Self { steady: Steady(time), wall: time }
    }

    pub fn to_wall(self, steady: Steady) -> f64 {
        steady.0 + (self.wall - self.steady.0)
    }

    pub fn to_steady(self, wall: f64) -> Steady {
        Steady(wall - (self.wall - self.steady.0))
    }
}
