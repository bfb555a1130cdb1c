//! Capacity comes back continuously: the whole size in one window. The reset is when the bucket is full again.

use serde::{Deserialize, Serialize};

use super::interface::{Checkpoint, Checkpoints, Refill, Rules, Terms, steps};
use crate::model::Steady;
use crate::quota::limit::Level;
use crate::quota::model::Model;
use crate::quota::reading::{RESET_TOLERANCE, Reading};
use crate::quota::spending::Spending;

/// Some calls go unseen if the headers show this many times what the captured ones cost.
const UNSEEN_MARGIN: f64 = 1.25;
/// A deficit is taken to have lasted at most this many times as long as it takes to refill.
const LONGEST_BUSY_SPELL: f64 = 6.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deficit {
    used: f64,
    /// A full bucket gains nothing until the next call has reached the provider.
    refills_from: Steady,
}

impl Refill for Deficit {
    fn used(&self) -> f64 {
        self.used
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        if self.used > 0.0 {
            let seconds = (to - terms.now.max(self.refills_from)).max(0.0);
            self.used = (self.used - seconds * terms.limit.rate()).max(0.0);
        }
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        if self.used == 0.0 {
            self.refills_from = at + terms.transit;
        }
        if at + terms.limit.window > terms.now {
            self.used += units;
        }
    }

    fn refund(&mut self, _: &Terms, _: Steady, units: f64) {
        self.used = (self.used - units).max(0.0);
    }

    fn correct(&mut self, terms: &Terms, level: &Level) {
        *self = Self { used: (terms.limit.size - level.remaining).max(0.0), refills_from: level.at };
    }

    fn ready_at(&self, terms: &Terms, ahead: f64, need: f64) -> Steady {
        terms.now.max(self.refills_from) + (self.used + ahead + need - terms.limit.size) / terms.limit.rate()
    }

    fn full_at(&self, terms: &Terms) -> Steady {
        self.ready_at(terms, 0.0, terms.limit.size)
    }

    fn shortfall(&self, terms: &Terms, demand: &dyn Fn(f64) -> f64) -> f64 {
        let behind = |seconds: f64| demand(seconds) - seconds * terms.limit.rate();
        // Once it has built up, a reserve costs a token bucket nothing, so it can be generous.
        2.5 * steps(terms.limit.window).map(behind).fold(demand(0.0), f64::max)
    }
}

pub struct TokenBucket;

impl Rules for TokenBucket {
    fn is_later(&self, model: &Model, new: &Reading, kept: &Reading) -> Option<bool> {
        if new.is_timed {
            return None;
        }
        // Each call moves the moment of being full later. A refund moves it earlier, so timing has the last word.
        let is_long_full = new.reset.zip(kept.reset).is_some_and(|(reset, kept)| reset < kept && reset < new.received);
        if new.is_reset_instant && is_long_full && new.received - kept.received < RESET_TOLERANCE {
            return Some(false);
        }
        // Near the top, any order gives the same sum, and leaving readings out would bias it.
        (model.is_near_top(kept.remaining)
            && new.at >= kept.at
            && new.date.zip(kept.date).is_none_or(|(new, kept)| new >= kept))
        .then_some(true)
    }

    fn safe_refill(&self, model: &Model) -> f64 {
        if model.is_refill_doubted { 0.0 } else { model.sustained_rate() }
    }

    fn most_returned(&self, model: &Model, kept: &Reading, at: Steady) -> Option<f64> {
        Some(model.sustained_rate() * (at - kept.at))
    }

    /// The refill goes on except while the bucket is full.
    fn spent_until(&self, spending: &mut Spending, reading: &Reading, _: Option<Steady>) -> Option<f64> {
        let offered = spending.model.sustained_rate() * (reading.at - spending.last.at);
        let mut wasted = (offered - spending.used()).max(0.0);
        let fall = spending.last.remaining - reading.remaining;
        let (found, used) = (spending.used_by_others(reading), spending.used());
        let coverage = &mut spending.coverage;
        let has_unseen_calls = coverage.shown > UNSEEN_MARGIN * (coverage.captured + spending.open.known_cost);
        coverage.shown += fall + offered - wasted;
        // Calls find the bucket short of full for the same share of the time as it is refilling. So where some go
        // unseen, a call that finds it short stands for a gap in which nothing was wasted.
        let least_found = coverage.least_found.map_or(found, |least| least.min(found));
        coverage.least_found = Some(least_found);
        let found = found - least_found - f64::from(reading.rounding);
        if has_unseen_calls && found > 0.0 {
            wasted = (wasted - LONGEST_BUSY_SPELL * (found + used)).max(0.0);
        }
        spending.open.wasted += wasted;
        if wasted > 0.0 && reading.is_timed && reading.cost.is_none() {
            spending.full_spells.add(reading.at - wasted / spending.model.sustained_rate()..reading.at);
        }
        Some(fall + offered - wasted)
    }

    /// From its call on, the bucket was refilling for as long as that deficit took.
    fn spent_late(&self, spending: &mut Spending, late: &Reading) -> f64 {
        if !late.is_timed {
            return 0.0;
        }
        let rate = spending.model.sustained_rate();
        rate * spending.full_spells.remove(late.at..late.at + spending.model.used(late.remaining) / rate)
    }

    fn open_spent(&self, spending: &Spending) -> (f64, f64) {
        spending.with_known_costs(spending.open.spent, spending.open.wasted)
    }

    fn restate(&self, spending: &mut Spending, earlier: &Model) -> bool {
        if earlier.kind == spending.model.kind {
            return false;
        }
        let refill = spending.model.sustained_rate();
        let spent = |fall: f64, seconds: f64, used: f64| fall + (refill * seconds).min(used.max(used - fall));
        let fall = spending.closed_remaining - spending.last.remaining;
        spending.open.spent = spent(fall, spending.open_seconds(), spending.used());
        let mut used = spending.model.size - spending.closed_remaining;
        for span in spending.history.spans_mut().iter_mut().rev() {
            span.spent = spent(span.fall.into(), span.seconds.into(), used) as f32;
            span.at_end = span.at_end.min(span.spent).max(0.0);
            used -= f64::from(span.fall);
        }
        true
    }

    fn time_to_empty(&self, spending: &Spending, rate: f64, _: f64) -> Option<f64> {
        let excess = rate - spending.model.sustained_rate();
        (excess > 0.0).then(|| spending.last.remaining / excess)
    }

    fn checkpoints(&self, spending: &Spending, reach: f64) -> Checkpoints {
        let supply = |seconds: f64| spending.last.remaining + spending.model.sustained_rate() * seconds;
        steps(reach).map(|seconds| Checkpoint::new(seconds, supply(seconds))).collect()
    }
}
