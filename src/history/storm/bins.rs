//! Tracks of uneven cells, laid over even steps.

use crate::history::rollup::{Cell, Second, Tally, Track};

const ROUND_STEPS: [Second; 16] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200];

/// The shortest step that people count in, and that is at least this long.
pub fn round_step(least: Second) -> Second {
    ROUND_STEPS.into_iter().find(|&step| step >= least).unwrap_or(least.div_ceil(86_400).saturating_mul(86_400))
}

#[derive(Clone, Copy)]
pub struct Bins {
    pub first: Second,
    pub last: Second,
    pub step: Second,
}

impl Bins {
    /// Single seconds, or longer steps if there would be more than `most` bins.
    pub fn at_most(most: Second, first: Second, last: Second) -> Self {
        Self { first, last: last.max(first), step: last.saturating_sub(first) / most + 1 }
    }

    /// The first and the last second of the `window` in which `values`, one for each bin, have their greatest sum.
    pub fn busiest(&self, values: &[f64], window: f64) -> (Second, Second) {
        let length = ((window / f64::from(self.step)).round() as usize).clamp(1, values.len());
        let (mut sum, mut most, mut start) = (values[..length].iter().sum::<f64>(), f64::MIN, 0);
        for index in 0..=values.len() - length {
            if sum > most {
                (most, start) = (sum, index);
            }
            sum += values.get(index + length).unwrap_or(&0.0) - values[index];
        }
        (self.time(start), self.time(start + length - 1).saturating_add(self.step - 1))
    }

    pub fn len(&self) -> usize {
        self.index(self.last) + 1
    }

    pub fn index(&self, at: Second) -> usize {
        ((at.clamp(self.first, self.last) - self.first) / self.step) as usize
    }

    pub fn time(&self, index: usize) -> Second {
        self.first + index as Second * self.step
    }

    /// Calls `each` with a bin's index, a cell that touches it, and the part of the cell that lies in it.
    pub fn spread<T: Tally>(&self, track: &Track<T>, mut each: impl FnMut(usize, &Cell<T>, f64)) {
        for cell in track.within(self.first, self.last) {
            for index in self.index(cell.first)..=self.index(cell.last) {
                let first = self.time(index);
                each(index, cell, cell.part_within(first, first.saturating_add(self.step - 1).min(self.last)));
            }
        }
    }
}
