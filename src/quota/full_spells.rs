//! The recent spells in which a token bucket seemed to be full. A slow call's report may yet show that it was not.

use std::collections::VecDeque;
use std::ops::Range;

use crate::model::Steady;

/// Few calls take longer than this to answer.
const MEMORY: f64 = 30.0;
/// Enough for that long at about 60 calls a second.
const MAX_SPELLS: usize = 1000;

/// In order of time.
#[derive(Clone, Debug, Default)]
pub struct FullSpells(VecDeque<Range<Steady>>);

impl FullSpells {
    /// It must be later than the others.
    pub fn add(&mut self, spell: Range<Steady>) {
        while self.0.pop_front_if(|oldest| oldest.end < spell.end - MEMORY).is_some() {}
        self.insert(self.0.len(), [spell]);
    }

    /// Takes a time in which the bucket was refilling out of the spells, and returns how many seconds they lost.
    pub fn remove(&mut self, refilling: Range<Steady>) -> f64 {
        let first = self.0.partition_point(|spell| spell.end <= refilling.start);
        let end = self.0.partition_point(|spell| spell.start < refilling.end);
        if first >= end {
            return 0.0;
        }
        let (before, after) = (self.0[first].start..refilling.start, refilling.end..self.0[end - 1].end);
        let overlap = |spell: Range<Steady>| spell.end.min(refilling.end) - spell.start.max(refilling.start);
        let seconds = self.0.drain(first..end).map(overlap).sum();
        self.insert(first, [after, before]);
        seconds
    }

    fn insert(&mut self, index: usize, latest_first: impl IntoIterator<Item = Range<Steady>>) {
        latest_first.into_iter().filter(|spell| !spell.is_empty()).for_each(|spell| self.0.insert(index, spell));
        self.0.drain(..self.0.len().saturating_sub(MAX_SPELLS));
    }
}

#[cfg(test)]
#[test]
fn each_second_is_taken_out_once_in_any_order() {
    let (mut rng, steady) = (fastrand::Rng::with_seed(1), |second: usize| Steady(second as f64));
    for _ in 0..200 {
        let (mut spells, mut is_full) = (FullSpells::default(), [false; 40]);
        for start in (0..28).step_by(4) {
            let end = start + rng.usize(..=4);
            spells.add(steady(start)..steady(end));
            is_full[start..end].fill(true);
        }
        for _ in 0..12 {
            let start = rng.usize(..30);
            let end = start + rng.usize(..8);
            let expected = is_full[start..end].iter_mut().map(std::mem::take).filter(|&was_full| was_full).count();
            assert_eq!(spells.remove(steady(start)..steady(end)), expected as f64);
        }
    }
}
