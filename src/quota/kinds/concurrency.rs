//! Counts calls in flight. A call's place comes back when it ends, or after one window if its end is never reported.

use serde::{Deserialize, Serialize};

use super::interface::{Checkpoints, Refill, Rules, Terms};
use super::sliding_log::Log;
use crate::model::Steady;
use crate::quota::limit::Level;
use crate::quota::model::Model;
use crate::quota::reading::Reading;
use crate::quota::spending::Spending;

/// Any call may end at any moment, so whoever waits for a place looks again this soon.
const RECHECK: f64 = 0.25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InFlight(Log);

impl Refill for InFlight {
    fn used(&self) -> f64 {
        self.0.used()
    }

    fn entries(&self) -> Vec<(Steady, f64)> {
        self.0.entries()
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        self.0.advance(terms, to);
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        self.0.spend(terms, at, units);
    }

    fn refund(&mut self, terms: &Terms, at: Steady, units: f64) {
        self.0.refund(terms, at, units);
    }

    fn end_call(&mut self, terms: &Terms, at: Steady, units: f64) {
        self.refund(terms, at, units);
    }

    /// The calls that a report counted may all have ended by the time that it is read.
    fn correct(&mut self, _: &Terms, _: &Level) {}

    fn ready_at(&self, terms: &Terms, _: f64, _: f64) -> Steady {
        terms.now + RECHECK
    }

    fn full_at(&self, terms: &Terms) -> Steady {
        self.0.full_at(terms)
    }

    fn shortfall(&self, _: &Terms, demand: &dyn Fn(f64) -> f64) -> f64 {
        demand(0.0)
    }
}

/// Nothing is used up, so there is no spending to follow and no drain to forecast.
pub struct Concurrency;

impl Rules for Concurrency {
    fn is_later(&self, _: &Model, new: &Reading, kept: &Reading) -> Option<bool> {
        Some(new.at >= kept.at)
    }

    fn spent_until(&self, _: &mut Spending, _: &Reading, _: Option<Steady>) -> Option<f64> {
        Some(0.0)
    }

    fn time_to_empty(&self, _: &Spending, _: f64, _: f64) -> Option<f64> {
        None
    }

    fn checkpoints(&self, _: &Spending, _: f64) -> Checkpoints {
        Checkpoints::new()
    }
}
