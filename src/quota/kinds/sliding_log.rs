//! Each call's cost comes back one window after it was spent. The reset is when the oldest call's does.
//!
//! Spending is the log's rise plus what expired from it. Expiry comes from earlier estimates, whose errors would echo
//! once a window for ever. So the more has expired, the more the captured calls are believed instead.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::interface::{Checkpoint, Checkpoints, Refill, Rules, Terms, steps};
use crate::model::Steady;
use crate::quota::limit::{EPSILON, Level};
use crate::quota::model::Model;
use crate::quota::spending::{Open, Spending};

/// Bounds the log. Calls in one slot come back together, with the last of them, so never early.
const SLOTS_PER_WINDOW: f64 = 500.0;
/// How much less sure expiry is than the size of new calls, and by how many seconds its timing may be off.
const EXPIRY_DOUBT: f64 = 4.0;
const EXPIRY_BLUR: f64 = 4.0;
/// Even a span with no captured call may have had one.
const CALL_FLOOR: f64 = 0.25;
/// The share of a disagreement between the level and the calls that is carried to the next span.
const DRIFT_KEPT: f64 = 0.9;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    used: f64,
    /// When units were spent, oldest first.
    entries: VecDeque<(Steady, f64)>,
    /// What a report showed beyond the entries. It is entered as just spent, but is likely to be of all ages.
    undated: f64,
}

/// A little over the window, since calls that leave one window apart can arrive closer together.
fn period(terms: &Terms) -> f64 {
    terms.limit.window + terms.transit
}

impl Log {
    /// The entry of that time's slot, or else where it would go.
    fn find(&self, terms: &Terms, at: Steady) -> Result<usize, usize> {
        let slot = |at: Steady| (at.0 * (SLOTS_PER_WINDOW / terms.limit.window)) as i64;
        match self.entries.back() {
            Some((last, _)) if slot(*last) == slot(at) => Ok(self.entries.len() - 1),
            Some((last, _)) if *last > at => self.entries.binary_search_by_key(&slot(at), |(spent, _)| slot(*spent)),
            _ => Err(self.entries.len()),
        }
    }

    fn drop_until(&mut self, last_dropped: Steady) {
        while let Some((_, units)) = self.entries.pop_front_if(|(at, _)| *at <= last_dropped) {
            self.used = if self.entries.is_empty() { 0.0 } else { self.used - units };
        }
    }
}

impl Refill for Log {
    fn used(&self) -> f64 {
        self.used
    }

    fn entries(&self) -> Vec<(Steady, f64)> {
        self.entries.iter().copied().collect()
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        self.drop_until(to - period(terms) + EPSILON);
        self.undated = self.undated.min(self.used);
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        if at + period(terms) > terms.now {
            match self.find(terms, at) {
                Ok(index) => self.entries[index] = (self.entries[index].0.max(at), self.entries[index].1 + units),
                Err(index) => self.entries.insert(index, (at, units)),
            }
            self.used += units;
        }
    }

    fn refund(&mut self, terms: &Terms, at: Steady, units: f64) {
        let Ok(index) = self.find(terms, at) else { return };
        let units = units.min(self.entries[index].1);
        self.entries[index].1 -= units;
        self.used -= units;
        if self.entries[index].1 == 0.0 {
            self.entries.remove(index);
        }
    }

    fn correct(&mut self, terms: &Terms, level: &Level) {
        // What may have come back before the report must not come back a second time.
        self.drop_until(level.at - terms.limit.window * (1.0 - 1.0 / SLOTS_PER_WINDOW));
        let used = (terms.limit.size - level.remaining).max(0.0);
        self.undated = (used - self.used).max(0.0);
        if self.undated > 0.0 {
            self.spend(terms, level.at, self.undated);
        }
        while let Some(&(oldest, _)) = self.entries.front().filter(|_| self.used > used + EPSILON) {
            self.refund(terms, oldest, self.used - used);
        }
    }

    fn ready_at(&self, terms: &Terms, ahead: f64, need: f64) -> Steady {
        let size = terms.limit.size;
        let whole_windows = (((ahead + need) / size - EPSILON).ceil() - 1.0).max(0.0);
        let mut missing = self.used + ahead + need - (whole_windows + 1.0) * size;
        let mut ready = terms.now;
        for (at, units) in &self.entries {
            if missing <= EPSILON {
                break;
            }
            (ready, missing) = (*at + period(terms), missing - units);
        }
        ready + whole_windows * period(terms)
    }

    fn full_at(&self, terms: &Terms) -> Steady {
        self.entries.back().map_or(terms.now, |(at, _)| *at + period(terms))
    }

    fn shortfall(&self, terms: &Terms, demand: &dyn Fn(f64) -> f64) -> f64 {
        let (mut most, mut returned) = (demand(terms.limit.window) - self.used, 0.0);
        for (at, units) in &self.entries {
            let seconds = (*at + period(terms) - terms.now).min(terms.limit.window);
            let undated = (self.undated * seconds / terms.limit.window).min(self.used - returned);
            most = most.max(demand(seconds) - returned - undated);
            returned += units;
        }
        most.max(demand(0.0))
    }
}

pub struct SlidingLog;

impl Rules for SlidingLog {
    fn safe_refill(&self, model: &Model) -> f64 {
        model.sustained_rate()
    }

    fn open_spent(&self, spending: &Spending) -> (f64, f64) {
        let (seconds, window) = (spending.open_seconds(), spending.model.window);
        if seconds >= window {
            return (spending.used() + spending.used_by_others(&spending.last) * (seconds / window - 1.0), 0.0);
        }
        let by_level = spending.open.spent + expiring(spending, window - seconds, window);
        let Open { calls, weight, .. } = spending.open;
        let (calls, before) = (f64::from(calls), spending.history.between(0.0, window - seconds));
        let since_first = (spending.used() - inherited(spending, 0.0, window - seconds)).max(0.0);
        let per_call = since_first / (f64::from(before.calls) + calls).max(1.0);
        let by_calls = since_first * weight / (f64::from(before.weight) + weight).max(f64::MIN_POSITIVE);

        let blur = EXPIRY_BLUR.min(window / 4.0);
        let nearby = expiring(spending, window - seconds - blur, window + blur).max(0.0);
        let expiry_doubt = EXPIRY_DOUBT * nearby * seconds / (seconds + 2.0 * blur);
        let call_doubt = (calls + CALL_FLOOR) * per_call;
        let doubted = (by_level - by_calls) * expiry_doubt / (call_doubt + expiry_doubt).max(f64::MIN_POSITIVE);

        // What the level keeps on showing is real, such as a consumer that sends no captures.
        let drift = DRIFT_KEPT * spending.carried + doubted;
        let certain = (drift - nearby / 2.0 - 2.0 * (spending.noise.dispersion() * nearby).sqrt()).max(0.0);
        (by_level - doubted + certain, drift - certain)
    }

    fn used_in_window(&self, spending: &Spending, now: Steady, _: f64) -> Option<f64> {
        let (window, closed_at) = (spending.model.window, spending.closed_at);
        let expired = || expiring(spending, closed_at - now + window, closed_at - spending.last.at + window);
        (now - spending.last.at < window).then(|| (spending.used() - expired()).max(0.0))
    }

    fn detailed_seconds(&self, model: &Model) -> f64 {
        1.1 * model.window
    }

    /// The past is taken to have followed the captured calls.
    fn restate(&self, spending: &mut Spending, _: &Model) -> bool {
        let used = spending.model.used(spending.closed_remaining) as f32;
        let per_weight = used / spending.history.between(0.0, spending.model.window).weight.max(1.0);
        spending
            .history
            .spans_mut()
            .iter_mut()
            .for_each(|span| (span.spent, span.at_end) = (span.weight * per_weight, 0.0));
        true
    }

    fn time_to_empty(&self, spending: &Spending, rate: f64, _: f64) -> Option<f64> {
        let (mut elapsed, mut remaining) = (0.0, spending.last.remaining);
        if rate * spending.model.window <= remaining {
            return None;
        }
        for (seconds, refill) in refills(spending) {
            let fall = (rate - refill) * seconds;
            if fall > remaining {
                return Some(elapsed + seconds * remaining / fall);
            }
            (elapsed, remaining) = (elapsed + seconds, remaining - fall);
        }
        None
    }

    fn checkpoints(&self, spending: &Spending, reach: f64) -> Checkpoints {
        let mut steps = steps(reach.min(spending.model.window)).peekable();
        let (mut checkpoints, mut elapsed, mut supply) = (Checkpoints::new(), 0.0, spending.last.remaining);
        for (seconds, refill) in refills(spending) {
            while let Some(step) = steps.next_if(|&step| step <= elapsed + seconds + 1e-3) {
                checkpoints.push(Checkpoint::new(step, supply + refill * (step - elapsed)));
            }
            (elapsed, supply) = (elapsed + seconds, supply + refill * seconds);
        }
        checkpoints.extend(Checkpoint::of_later_windows(spending.model, 0.0, reach));
        checkpoints
    }
}

/// What the log took in between two ages, counted from the history's end.
fn expiring(spending: &Spending, newest: f64, oldest: f64) -> f64 {
    f64::from(spending.history.between(newest, oldest).spent) + inherited(spending, newest, oldest)
}

/// What was in the log at the first reading is taken to have been spent evenly over the window before it.
fn inherited(spending: &Spending, newest: f64, oldest: f64) -> f64 {
    let (first_age, window) = (spending.closed_at - spending.first_at, spending.model.window);
    spending.first_used * (oldest.min(first_age + window) - newest.max(first_age)).max(0.0) / window
}

/// What was spent comes back in the same order, so the last window's history is the next window's refill: each item
/// is a number of seconds, and the refill per second in them.
fn refills(spending: &Spending) -> impl Iterator<Item = (f64, f64)> {
    let window = spending.model.window;
    let spans = spending.history.spans().iter().copied().chain(SlidingLog.open_span(spending));
    let (mut count, mut covered, mut logged, mut outside) = (0, 0.0, 0.0, 0.0);
    for span in spans.clone().rev() {
        let inside = f64::from(span.seconds).min(window - covered);
        outside = f64::from(span.seconds) - inside;
        (count, covered) = (count + 1, covered + inside);
        logged += f64::from(span.spent) * inside / f64::from(span.seconds);
        if outside > 0.0 {
            break;
        }
    }
    // The log holds exactly `used`. What the history does not account for came before it, or else is spread evenly.
    let unexplained = spending.used() - logged;
    let (before_history, throughout) =
        if covered < 0.99 * window { (unexplained / (window - covered), 0.0) } else { (0.0, unexplained / window) };
    let skipped = spans.clone().count() - count;
    let steps = spans.skip(skipped).map(move |span| {
        let seconds = f64::from(span.seconds) - std::mem::take(&mut outside);
        (seconds, f64::from(span.spent / span.seconds) + throughout)
    });
    std::iter::once((window - covered, before_history)).chain(steps)
}
