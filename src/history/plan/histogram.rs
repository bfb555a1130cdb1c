//! For how long the demand in one window stood at each level.

use serde::{Deserialize, Serialize};

/// Bins are 4.4% wide.
const BINS_PER_DOUBLING: f64 = 16.0;
/// Less than half a unit is no demand, and 2^64 units are more than any.
const LEAST: f64 = 0.5;
const BINS: f64 = 65.0 * BINS_PER_DOUBLING;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    lowest_bin: u16,
    seconds: Vec<u32>,
}

impl Histogram {
    pub fn add(&mut self, units: f64, seconds: u32) {
        if units >= LEAST && seconds > 0 {
            self.add_bins(position(units).min(BINS) as u16, &[seconds]);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_bins(other.lowest_bin, &other.seconds);
    }

    /// The level that demand was above for this many seconds.
    pub fn level_exceeded_for(&self, mut seconds: f64) -> f64 {
        for (bin, held) in self.bins().rev() {
            if held > seconds {
                return level(bin + 1.0 - seconds / held);
            }
            seconds -= held;
        }
        0.0
    }

    pub fn seconds_above(&self, units: f64) -> f64 {
        let threshold = position(units);
        self.bins().map(|(bin, held)| held * (bin + 1.0 - threshold).clamp(0.0, 1.0)).sum()
    }

    /// What lies above a level, in units times seconds.
    pub fn excess(&self, units: f64) -> f64 {
        let (threshold, mut above) =
            (position(units), level(f64::from(self.lowest_bin) + self.seconds.len() as f64 + 0.5));
        let width = level(1.0) / level(0.0);
        let bins = self.bins().rev().take_while(|(bin, _)| bin + 0.5 > threshold);
        let excesses = bins.map(|(_, held)| {
            above /= width;
            held * (above - units)
        });
        excesses.sum()
    }

    fn bins(&self) -> impl DoubleEndedIterator<Item = (f64, f64)> {
        let lowest = f64::from(self.lowest_bin);
        self.seconds.iter().enumerate().map(move |(index, &held)| (lowest + index as f64, held.into()))
    }

    fn add_bins(&mut self, lowest_bin: u16, seconds: &[u32]) {
        if seconds.is_empty() {
            return;
        } else if self.seconds.is_empty() {
            self.lowest_bin = lowest_bin;
        } else if lowest_bin < self.lowest_bin {
            self.seconds.splice(..0, std::iter::repeat_n(0, (self.lowest_bin - lowest_bin).into()));
            self.lowest_bin = lowest_bin;
        }
        let offset = usize::from(lowest_bin - self.lowest_bin);
        self.seconds.resize(self.seconds.len().max(offset + seconds.len()), 0);
        self.seconds[offset..].iter_mut().zip(seconds).for_each(|(sum, more)| *sum = sum.saturating_add(*more));
    }
}

fn position(units: f64) -> f64 {
    (units / LEAST).log2() * BINS_PER_DOUBLING
}

fn level(position: f64) -> f64 {
    LEAST * (position / BINS_PER_DOUBLING).exp2()
}
