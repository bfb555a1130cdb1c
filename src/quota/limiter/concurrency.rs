//! Counts calls in flight. A call's place comes back when it ends, or after a window if its end is never reported.

use super::sliding_log::SlidingLog;
use super::{Refill, Terms};
use crate::model::Steady;

#[derive(Clone, Debug, Default)]
pub struct Concurrency(SlidingLog);

impl Refill for Concurrency {
    fn used(&self) -> f64 {
        self.0.used()
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        self.0.advance(terms, to);
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        self.0.spend(terms, at, units);
    }

    fn ready_at(&self, terms: &Terms, units: f64) -> Steady {
        self.0.ready_at(terms, units)
    }
}
