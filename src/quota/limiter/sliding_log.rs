//! Each call's cost comes back one window after it was spent.

use std::collections::VecDeque;

use super::{EPSILON, Refill, Terms};
use crate::model::Steady;

/// Bounds the log. Calls in one slot come back together, with the last of them, so never early.
const SLOTS_PER_WINDOW: f64 = 500.0;

#[derive(Clone, Debug, Default)]
pub struct SlidingLog {
    used: f64,
    /// When units were spent, oldest first.
    entries: VecDeque<(Steady, f64)>,
}

impl Refill for SlidingLog {
    fn used(&self) -> f64 {
        self.used
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        while let Some((_, units)) = self.entries.pop_front_if(|(at, _)| *at + terms.limit.window <= to) {
            self.used = if self.entries.is_empty() { 0.0 } else { self.used - units };
        }
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        if at + terms.limit.window <= terms.now {
            return;
        }
        let slot = |at: Steady| (at.0 / terms.limit.window * SLOTS_PER_WINDOW) as i64;
        let earlier = self.entries.iter().rposition(|(spent_at, _)| slot(*spent_at) <= slot(at));
        match earlier.map(|index| &mut self.entries[index]) {
            Some(entry) if slot(entry.0) == slot(at) => *entry = (entry.0.max(at), entry.1 + units),
            _ => self.entries.insert(earlier.map_or(0, |index| index + 1), (at, units)),
        }
        self.used += units;
    }

    fn ready_at(&self, terms: &Terms, units: f64) -> Steady {
        let mut missing = self.used + units - terms.limit.size;
        let last = self.entries.iter().find(|(_, units)| {
            missing -= units;
            missing <= EPSILON
        });
        last.map_or(terms.now, |(at, _)| *at) + terms.limit.window
    }
}
