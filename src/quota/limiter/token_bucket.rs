//! Capacity comes back continuously: the whole size in one window.

use super::{Refill, Terms};
use crate::model::Steady;

#[derive(Clone, Debug, Default)]
pub struct TokenBucket {
    used: f64,
}

fn rate(terms: &Terms) -> f64 {
    terms.limit.size / terms.limit.window
}

impl Refill for TokenBucket {
    fn used(&self) -> f64 {
        self.used
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        self.used = (self.used - (to - terms.now) * rate(terms)).max(0.0);
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        if at + terms.limit.window > terms.now {
            self.used += units;
        }
    }

    fn ready_at(&self, terms: &Terms, units: f64) -> Steady {
        terms.now + (self.used + units - terms.limit.size) / rate(terms)
    }
}
