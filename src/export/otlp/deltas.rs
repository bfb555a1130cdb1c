//! Delta temporality: what each series has gained since the collector last took it, so that an outage loses nothing.

use std::collections::HashMap;
use std::hash::BuildHasher;

use smallvec::{SmallVec, smallvec};

use crate::metrics::{Series, Value};
use crate::model::Steady;

/// A counter's value, or a histogram's sum and counts, over `start..end`.
#[derive(Clone, Debug, PartialEq)]
pub struct Total {
    pub start: Steady,
    pub end: Steady,
    pub sum: f64,
    pub counts: SmallVec<[u64; 1]>,
}

impl Total {
    pub fn new(value: Value<'_>, start: Steady, end: Steady) -> Self {
        match value {
            Value::Number(sum) => Self { start, end, sum, counts: smallvec![] },
            Value::Histogram { counts, sum, .. } => Self { start, end, sum, counts: counts.into() },
        }
    }
}

#[derive(Default)]
pub struct Deltas {
    delivered: HashMap<u64, Total>,
    /// In the message that is being built.
    pending: Vec<(u64, Total)>,
    hasher: std::hash::RandomState,
}

impl Deltas {
    /// Turns a cumulative total into the part that has not been delivered.
    pub fn undelivered(&mut self, name: &str, series: &Series<'_>, total: Total) -> Total {
        // A series that expired and came back has a new `since`, and so starts afresh.
        let key = self.hasher.hash_one((name, series.label_values, series.since.map(|since| since.0.to_bits())));
        let mut delta = total.clone();
        if let Some(before) = self.delivered.get(&key).filter(|before| before.sum <= total.sum) {
            delta.start = before.end;
            delta.sum -= before.sum;
            delta
                .counts
                .iter_mut()
                .zip(&before.counts)
                .for_each(|(count, before)| *count = count.saturating_sub(*before));
        }
        self.pending.push((key, total));
        delta
    }

    pub fn finish_message(&mut self, was_delivered: bool) {
        self.delivered.extend(self.pending.drain(..).filter(|_| was_delivered));
    }

    /// After a whole export that ended at `end`, forgets the series that were not in it.
    pub fn forget_older(&mut self, end: Steady) {
        self.delivered.retain(|_, total| total.end == end);
    }
}
