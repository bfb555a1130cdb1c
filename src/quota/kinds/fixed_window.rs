//! Capacity comes back all at once, at the reset.

use serde::{Deserialize, Serialize};

use super::interface::{Checkpoint, Checkpoints, Refill, Rules, Terms, steps};
use super::unknown::Unknown;
use crate::model::Steady;
use crate::quota::limit::{EPSILON, Level};
use crate::quota::model::{DEFAULT_WINDOW, Model};
use crate::quota::reading::{RESET_TOLERANCE, Reading, UNTIMED_LATENCY};
use crate::quota::spending::Spending;

/// Resets that are rounded to whole seconds say nothing of the place in a window this short.
const SHORT_WINDOW: f64 = 2.0;
/// If `remaining` stays up for this long within one window, it is a refund and not a slow call.
const REFUND: f64 = 15.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    used: f64,
    /// The earliest and the latest that it can end. `None` until a call opens one.
    ends: Option<(Steady, Steady)>,
    /// What may have landed in the next window, and so counts in both.
    late: f64,
}

impl Window {
    /// The one that a call made `at` that time falls in, if none is open.
    fn opened(terms: &Terms, at: Steady) -> (Steady, Steady) {
        let window = terms.limit.window;
        let ends = match terms.limit.offset {
            Some(offset) => Steady((((at.0 - offset) / window).floor() + 1.0) * window + offset),
            None => at + window,
        };
        (ends, ends + terms.transit)
    }
}

impl Refill for Window {
    fn used(&self) -> f64 {
        self.used
    }

    fn advance(&mut self, terms: &Terms, to: Steady) {
        if let Some((_, ended)) = self.ends.filter(|(_, latest)| to >= *latest) {
            let used = if to < ended + terms.limit.window { self.late } else { 0.0 };
            *self = Self { used, ends: (used > 0.0).then(|| Self::opened(terms, to)), late: 0.0 };
        }
    }

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64) {
        let opened = Self::opened(terms, at);
        if opened.1 > terms.now || at == terms.now {
            let (earliest, _) = *self.ends.get_or_insert(opened);
            self.used += units;
            self.late += if at >= earliest { units } else { 0.0 };
        }
    }

    fn refund(&mut self, terms: &Terms, at: Steady, units: f64) {
        if self.ends.is_some_and(|(earliest, _)| at >= earliest - terms.limit.window) {
            self.used = (self.used - units).max(0.0);
        }
    }

    fn correct(&mut self, terms: &Terms, level: &Level) {
        let ends = Some(level.reset.unwrap_or_else(|| Self::opened(terms, level.at)));
        *self = Self { used: (terms.limit.size - level.remaining).max(0.0), ends, late: 0.0 };
    }

    fn ready_at(&self, terms: &Terms, ahead: f64, need: f64) -> Steady {
        let size = terms.limit.size;
        let after_reset = ahead - (size - self.used).clamp(0.0, ahead) + need + self.late.min(size);
        let (_, ends) = self.ends.unwrap_or_else(|| Self::opened(terms, terms.now));
        ends + ((after_reset / size - EPSILON).ceil() - 1.0).max(0.0) * terms.limit.window
    }

    fn full_at(&self, terms: &Terms) -> Steady {
        self.ends.unwrap_or_else(|| Self::opened(terms, terms.now)).1
    }

    fn shortfall(&self, terms: &Terms, demand: &dyn Fn(f64) -> f64) -> f64 {
        demand((self.full_at(terms) - terms.now).min(terms.limit.window))
    }
}

pub struct FixedWindow;

/// Which window a reading is of, next to another.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Earlier,
    Same,
    Later,
}

/// `None` if the resets cannot tell.
fn place_by_reset(model: &Model, new: &Reading, kept: &Reading, kept_reset: Option<Steady>) -> Option<Place> {
    let (reset, kept_reset) =
        new.reset.zip(kept_reset).filter(|_| model.window > SHORT_WINDOW || new.is_reset_instant)?;
    let may_have_restarted = new.remaining > kept.remaining || new.at > kept_reset - RESET_TOLERANCE;
    Some(match reset - kept_reset {
        moved if moved < -model.window / 2.0 => Place::Earlier,
        moved if moved > model.window / 2.0 && may_have_restarted => Place::Later,
        _ => Place::Same,
    })
}

impl Rules for FixedWindow {
    /// Within one window what remains only falls, which puts readings in order whatever their times.
    fn is_later(&self, model: &Model, new: &Reading, kept: &Reading) -> Option<bool> {
        let gap = new.at - kept.at;
        match place_by_reset(model, new, kept, kept.reset).filter(|_| model.is_kind_sure) {
            // If no call can be that slow, it is the kept reset that was wrong.
            Some(Place::Earlier) => Some(gap >= model.window),
            Some(Place::Later) => Some(true),
            Some(Place::Same) if new.is_reset_instant || gap <= REFUND => {
                (kept.reset? > new.at).then_some(new.remaining <= kept.remaining)
            }
            _ => Unknown.is_later(model, new, kept),
        }
    }

    fn most_returned(&self, _: &Model, kept: &Reading, at: Steady) -> Option<f64> {
        (at < kept.reset? - RESET_TOLERANCE).then_some(0.0)
    }

    fn spent_until(&self, spending: &mut Spending, reading: &Reading, window_end: Option<Steady>) -> Option<f64> {
        let Spending { model, last, .. } = &*spending;
        let (gap, fall) = (reading.at - last.at, last.remaining - reading.remaining);
        let place = place_by_reset(model, reading, last, spending.window_end).unwrap_or_else(|| {
            let has_restarted = fall < 0.0 && model.used(reading.remaining) < spending.used() / 2.0;
            if has_restarted || gap >= model.window { Place::Later } else { Place::Same }
        });
        // Until the kind is sure, a reset that passes and brings little back may be a sliding log's.
        let is_new_window = place == Place::Later && (model.is_kind_sure || is_fresh_window(model, reading, last));
        let window_end = match place {
            Place::Same if fall < 0.0 && gap <= REFUND => return None,
            // A reset that is sent as a duration is only ever late, so the earliest is the best.
            Place::Same => {
                let both = spending.window_end.filter(|_| !reading.is_reset_instant).zip(reading.reset);
                both.map(|(old, new)| old.clamp(new - UNTIMED_LATENCY, new)).or(window_end)
            }
            Place::Earlier | Place::Later => window_end,
        };
        let (spent, unreported) = match is_new_window {
            true => (model.used(reading.remaining), unreported(spending, reading, window_end)),
            false => (fall.max(0.0), 0.0),
        };
        spending.coverage.shown += spent;
        spending.window_end = window_end;
        Some(spent + unreported)
    }

    fn used_in_window(&self, spending: &Spending, now: Steady, in_history: f64) -> Option<f64> {
        (now < spending.window_end?).then(|| in_history.max(spending.used()))
    }

    fn time_to_empty(&self, spending: &Spending, rate: f64, age: f64) -> Option<f64> {
        let (left, model) = (seconds_left(spending), spending.model);
        let (this, next) = (spending.last.remaining / rate, model.size / rate);
        if this < left && age < left {
            Some(this)
        } else {
            (next < model.window && model.has_limit).then_some(left + next)
        }
    }

    fn checkpoints(&self, spending: &Spending, reach: f64) -> Checkpoints {
        let (left, model) = (seconds_left(spending), spending.model);
        let this = steps(left.min(reach)).filter(|_| left > 0.0);
        let next = steps(model.window.min(reach - left)).filter(|_| left < reach && model.has_limit);
        (this.map(|seconds| Checkpoint::new(seconds, spending.last.remaining)))
            .chain(next.map(|into| Checkpoint { seconds: left + into, ..Checkpoint::new(into, model.size) }))
            .chain(Checkpoint::of_later_windows(model, left, reach))
            .collect()
    }
}

fn is_fresh_window(model: &Model, new: &Reading, kept: &Reading) -> bool {
    let has_refilled = model.used(new.remaining) <= model.used(kept.remaining) / 2.0 + 1.0;
    has_refilled || new.at - kept.at >= model.window.max(DEFAULT_WINDOW)
}

/// From the last reading until the reset.
fn seconds_left(spending: &Spending) -> f64 {
    if spending.model.window <= SHORT_WINDOW {
        return 0.0;
    }
    spending.window_end.map_or(spending.model.window, |end| (end - spending.last.at).max(0.0))
}

/// What others spent between the old window's last reading and the new window's start is never reported. It is taken
/// to be at the rate seen on either side, less the part that captures show, unless the clients were waiting for the reset.
fn unreported(spending: &Spending, reading: &Reading, window_end: Option<Steady>) -> f64 {
    let (from, to, window) = (spending.last.at, reading.at, spending.model.window);
    if to - from > 3.0 * spending.noise.gap() {
        return 0.0;
    }
    let ended = spending.window_end.unwrap_or(to).clamp(from, to);
    let began = window_end.map_or(ended, |end| (end - window).clamp(ended, to));
    let watched = (window - (ended - from)).max(0.0) + (to - began);
    let rate = (spending.used_by_others(&spending.last) + spending.used_by_others(reading)) / watched.max(window / 2.0);
    let captured = spending.coverage.captured + spending.open.known_cost - reading.cost.unwrap_or(0.0);
    let rate = rate * (1.0 - captured / spending.coverage.shown.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    (rate * (ended - from)).min(spending.last.remaining) + rate * (began - ended)
}
