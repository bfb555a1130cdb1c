//! Capacity comes back all at once, when the window ends.

use super::{Refill, Terms};
use crate::model::Steady;

#[derive(Clone, Debug, Default)]
pub struct FixedWindow {
    used: f64,
    /// `None` until a call opens a window.
    ends: Option<Steady>,
}

impl Refill for FixedWindow {
    fn used(&self) -> f64 {
        self.used
    }

    fn advance(&mut self, _: &Terms, to: Steady) {
        if self.ends.is_some_and(|ends| to >= ends) {
            *self = Self::default();
        }
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        let window = terms.limit.window;
        let ends = match terms.limit.offset {
            Some(offset) => Steady((((at.0 - offset) / window).floor() + 1.0) * window + offset),
            None => at + window,
        };
        if ends > terms.now || at == terms.now {
            self.ends.get_or_insert(ends);
            self.used += units;
        }
    }

    fn ready_at(&self, terms: &Terms, _: f64) -> Steady {
        self.ends.unwrap_or(terms.now)
    }
}
