//! The two clocks. Each has a type of its own, so that neither can be compared with the other or passed for it. Both
//! count seconds from the epoch, and the difference of two instants is plain seconds.

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

macro_rules! instant {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub f64);

        impl $name {
            pub fn max(self, other: Self) -> Self {
                Self(self.0.max(other.0))
            }

            pub fn min(self, other: Self) -> Self {
                Self(self.0.min(other.0))
            }

            pub fn total_cmp(&self, other: &Self) -> Ordering {
                self.0.total_cmp(&other.0)
            }
        }

        impl Add<f64> for $name {
            type Output = Self;

            fn add(self, seconds: f64) -> Self {
                Self(self.0 + seconds)
            }
        }

        impl AddAssign<f64> for $name {
            fn add_assign(&mut self, seconds: f64) {
                self.0 += seconds;
            }
        }

        impl Sub<f64> for $name {
            type Output = Self;

            fn sub(self, seconds: f64) -> Self {
                Self(self.0 - seconds)
            }
        }

        impl Sub for $name {
            type Output = f64;

            fn sub(self, earlier: Self) -> f64 {
                self.0 - earlier.0
            }
        }
    };
}

instant! {
    /// An instant on the agent's monotonic clock. State is kept on it, so that a step in the wall clock breaks no wait.
    Steady
}

instant! {
    /// An instant on a clock that can be set, and can be wrong: the agent's, a sender's or a provider's.
    /// History files hold it as its number.
    Wall
}

impl Steady {
    /// Before every other instant.
    pub const LONG_AGO: Self = Self(f64::NEG_INFINITY);
    /// After every other instant.
    pub const NEVER: Self = Self(f64::INFINITY);

    pub fn clamp(self, earliest: Self, latest: Self) -> Self {
        self.max(earliest).min(latest)
    }
}

/// One moment on two clocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Now {
    /// Monotonic, and equal to `wall` until the wall clock steps.
    pub steady: Steady,
    pub wall: Wall,
}

impl Now {
    /// A moment at which both clocks agree, as in a replay.
    pub fn at(seconds: f64) -> Self {
        Self { steady: Steady(seconds), wall: Wall(seconds) }
    }

    /// How far the wall clock has been set forward.
    pub fn step(self) -> f64 {
        self.wall.0 - self.steady.0
    }

    pub fn to_wall(self, steady: Steady) -> Wall {
        Wall(steady.0 + self.step())
    }

    pub fn to_steady(self, wall: Wall) -> Steady {
        Steady(wall.0 - self.step())
    }
}
