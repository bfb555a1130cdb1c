//! The first calls of each second, timed closely enough to replay them through a token bucket.

use serde::{Deserialize, Serialize};

use super::track::Tally;

pub const ARRIVALS_PER_SECOND: usize = 8;
const TICKS_PER_SECOND: f64 = 8_192.0;

/// When in its second a call was sent, and whether it found the bucket short of full. It sorts by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arrival(u16);

impl Arrival {
    const NONE: Self = Self(u16::MAX);

    pub fn new(sent: f64, found_short: bool) -> Self {
        let ticks = (sent * TICKS_PER_SECOND) as u64 % TICKS_PER_SECOND as u64;
        Self((ticks as u16) << 1 | u16::from(found_short))
    }

    /// From the start of its second.
    pub fn seconds(self) -> f64 {
        f64::from(self.0 >> 1) / TICKS_PER_SECOND
    }

    pub fn found_short(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The earliest of one second, in order of time, in whatever order they were added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrivals([Arrival; ARRIVALS_PER_SECOND]);

impl Arrivals {
    pub fn of(only: Arrival) -> Self {
        Self(std::array::from_fn(|index| if index == 0 { only } else { Arrival::NONE }))
    }

    pub fn iter(&self) -> impl Iterator<Item = Arrival> {
        self.0.into_iter().take_while(|&arrival| arrival != Arrival::NONE)
    }
}

impl Default for Arrivals {
    fn default() -> Self {
        Self::of(Arrival::NONE)
    }
}

impl Tally for Arrivals {
    fn add(&mut self, other: &Self) {
        for mut arrival in other.iter() {
            for kept in &mut self.0 {
                (*kept, arrival) = (arrival.min(*kept), arrival.max(*kept));
            }
        }
    }
}
