//! What a kind of limiter must say: how it gives capacity back, and what its reports mean.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::model::Steady;
use crate::quota::history::Span;
use crate::quota::limit::{Level, Limit};
use crate::quota::model::Model;
use crate::quota::reading::Reading;
use crate::quota::spending::Spending;

/// The moments that are checked within one stretch of time.
const STEPS: usize = 8;

/// What a running limiter goes by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub limit: Limit,
    /// A call may reach the provider up to this long after it is spent here. 0 gives the provider's own arithmetic.
    pub transit: f64,
    pub now: Steady,
}

/// The arithmetic of a running limiter. No `at` is later than `terms.now`.
pub trait Refill {
    fn used(&self) -> f64;

    /// When what is still used was spent, for a kind that remembers.
    fn entries(&self) -> Vec<(Steady, f64)> {
        Vec::new()
    }

    /// Gives back what is due between `terms.now` and `to`.
    fn advance(&mut self, terms: &Terms, to: Steady);

    fn spend(&mut self, terms: &Terms, at: Steady, units: f64);

    /// Takes back what was spent at `at`, unless it has come back already.
    fn refund(&mut self, terms: &Terms, at: Steady, units: f64);

    /// The call that spent `units` at `at` has ended.
    fn end_call(&mut self, _terms: &Terms, _at: Steady, _units: f64) {}

    /// Agrees with what the provider reported at `terms.now`, assuming the worst of whatever that leaves open.
    fn correct(&mut self, terms: &Terms, level: &Level);

    /// The earliest that `need` fits once `ahead` has been spent, given that it does not fit now. `need` is no more than
    /// the size. Exact if nothing is ahead, and otherwise never too late.
    fn ready_at(&self, terms: &Terms, ahead: f64, need: f64) -> Steady;

    /// When all that has been spent is back.
    fn full_at(&self, terms: &Terms) -> Steady;

    /// At least the most by which `demand`, a function of seconds from now, gets ahead of what comes back in one window.
    fn shortfall(&self, terms: &Terms, demand: &dyn Fn(f64) -> f64) -> f64;
}

/// How to read the reports of a provider that has this kind of limiter.
pub trait Rules {
    /// Whether the provider made `new` after `kept`, where this kind proves it.
    fn is_later(&self, _model: &Model, new: &Reading, kept: &Reading) -> Option<bool> {
        // While one reset stands still, what remains only falls.
        let is_same = new.is_reset_instant && (new.reset? - kept.reset?).abs() < 0.1;
        (is_same && kept.reset? > new.at).then_some(new.remaining <= kept.remaining)
    }

    /// The rate of refill that explains why a later reading found more.
    fn safe_refill(&self, _model: &Model) -> f64 {
        0.0
    }

    /// The most that can have come back between `kept` and `at`, if there is a bound.
    fn most_returned(&self, _model: &Model, _kept: &Reading, _at: Steady) -> Option<f64> {
        None
    }

    /// Takes the next reading, and says what was spent since the last one. `window_end` is its reset, sent or inferred.
    fn spent_until(&self, spending: &mut Spending, reading: &Reading, _window_end: Option<Steady>) -> Option<f64> {
        Some(spending.last.remaining - reading.remaining)
    }

    /// Takes a reading that a later one has overtaken, and says what it adds to what was spent before that one.
    fn spent_late(&self, _spending: &mut Spending, _late: &Reading) -> f64 {
        0.0
    }

    /// What was spent in the open span, and the part of a disagreement with the captures that is left for the next one.
    fn open_spent(&self, spending: &Spending) -> (f64, f64) {
        (spending.open.spent, 0.0)
    }

    /// The span since the history's end, if it is long enough to have a rate.
    fn open_span(&self, spending: &Spending) -> Option<Span> {
        spending.with_rate(spending.span_of(self.open_spent(spending).0))
    }

    /// Units spent in the window that ends now, where the level says it better than `in_history` does.
    fn used_in_window(&self, _spending: &Spending, _now: Steady, _in_history: f64) -> Option<f64> {
        None
    }

    /// For how many seconds the history must stay evenly fine.
    fn detailed_seconds(&self, _model: &Model) -> f64 {
        0.0
    }

    /// Works the history out again, if it must be, now that the limiter has turned out to be of this kind.
    fn restate(&self, _spending: &mut Spending, _earlier: &Model) -> bool {
        false
    }

    /// Seconds from the last reading until a steady `rate` empties the quota, if it does. That reading is `age` old.
    fn time_to_empty(&self, spending: &Spending, rate: f64, age: f64) -> Option<f64>;

    /// The moments to check, up to `reach` seconds after the last reading.
    fn checkpoints(&self, spending: &Spending, reach: f64) -> Checkpoints;
}

/// A moment by which demand may have outrun supply.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    /// From the last reading.
    pub seconds: f64,
    /// The seconds of demand that `supply` has to meet.
    pub spending: f64,
    pub supply: f64,
    /// How many such chances there have been by then.
    pub repeats: i32,
}

pub type Checkpoints = SmallVec<[Checkpoint; 3 * STEPS]>;

impl Checkpoint {
    /// All demand from the last reading on must be met.
    pub fn new(seconds: f64, supply: f64) -> Self {
        Self { seconds, spending: seconds, supply, repeats: 1 }
    }

    /// Each whole window after `start` is another chance to run out.
    pub fn of_later_windows(model: Model, start: f64, reach: f64) -> impl Iterator<Item = Self> {
        let ends = steps(reach).filter(move |&seconds| seconds > start + model.window && model.has_limit);
        ends.map(move |seconds| {
            let repeats = ((seconds - start) / model.window) as i32;
            Self { seconds, spending: model.window, supply: model.size, repeats }
        })
    }
}

/// Seconds up to `until`, closer together at the start.
pub fn steps(until: f64) -> impl Iterator<Item = f64> {
    (1..=STEPS).map(move |step| until * (step as f64 / STEPS as f64).powi(2))
}
