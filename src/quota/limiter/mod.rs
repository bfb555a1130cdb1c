//! The arithmetic of each kind of limiter. A kind is one file that implements [`Refill`].

mod concurrency;
mod fixed_window;
mod sliding_log;
mod token_bucket;

use self::concurrency::Concurrency;
use self::fixed_window::FixedWindow;
use self::sliding_log::SlidingLog;
use self::token_bucket::TokenBucket;
use crate::model::{LimiterKind, Steady};

/// Sums of floats are inexact.
const EPSILON: f64 = 1e-6;

/// How much may be spent, and how it comes back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub kind: LimiterKind,
    pub size: f64,
    pub window: f64,
    /// Fixed windows begin this many seconds after each whole multiple of `window`. With `None`, a window begins with
    /// the first call after the last one ended.
    pub offset: Option<f64>,
}

/// A running limiter. Its time never goes back.
#[derive(Clone, Debug)]
pub struct Limiter {
    terms: Terms,
    state: State,
}

/// What every kind has to go by.
#[derive(Clone, Copy, Debug)]
struct Terms {
    limit: Limit,
    now: Steady,
}

#[derive(Clone, Debug)]
enum State {
    TokenBucket(TokenBucket),
    FixedWindow(FixedWindow),
    SlidingLog(SlidingLog),
    Concurrency(Concurrency),
}

/// Calls a method of [`Refill`] on whichever kind the state is.
macro_rules! for_kind {
    ($state:expr, $kind:ident => $call:expr) => {
        match $state {
            State::TokenBucket($kind) => $call,
            State::FixedWindow($kind) => $call,
            State::SlidingLog($kind) => $call,
            State::Concurrency($kind) => $call,
        }
    };
}

/// How one kind of limiter gives capacity back.
trait Refill {
    fn used(&self) -> f64;

    /// Gives back what is due between `terms.now` and `to`.
    fn advance(&mut self, terms: &Terms, to: Steady);

    /// `at` is no later than `terms.now`.
    fn spend(&mut self, terms: &Terms, at: Steady, units: f64);

    /// The earliest that `units` fit, given that they do not fit now and are no more than the whole size.
    fn ready_at(&self, terms: &Terms, units: f64) -> Steady;
}

impl Limiter {
    /// Nothing has been spent.
    pub fn new(limit: Limit) -> Self {
        let state = match limit.kind {
            LimiterKind::TokenBucket => State::TokenBucket(Default::default()),
            LimiterKind::FixedWindow => State::FixedWindow(Default::default()),
            LimiterKind::SlidingLog => State::SlidingLog(Default::default()),
            LimiterKind::Concurrency => State::Concurrency(Default::default()),
        };
        Self { terms: Terms { limit, now: Steady::LONG_AGO }, state }
    }

    pub fn limit(&self) -> Limit {
        self.terms.limit
    }

    pub fn advance(&mut self, to: Steady) {
        if to > self.terms.now {
            for_kind!(&mut self.state, kind => kind.advance(&self.terms, to));
            self.terms.now = to;
        }
    }

    /// As of the latest time that it was given. Negative if more was spent than fitted.
    pub fn left(&self) -> f64 {
        self.terms.limit.size - for_kind!(&self.state, kind => kind.used())
    }

    /// Spends whether or not there is room.
    pub fn spend(&mut self, at: Steady, units: f64) {
        self.advance(at);
        if units > 0.0 {
            for_kind!(&mut self.state, kind => kind.spend(&self.terms, at, units));
        }
    }

    /// Spends if there is room, as a provider does, and says whether there was.
    pub fn try_spend(&mut self, at: Steady, units: f64) -> bool {
        self.advance(at);
        let fits = units <= self.left() + EPSILON;
        if fits {
            self.spend(at, units);
        }
        fits
    }

    /// The earliest, from `now` on, that `units` fit if nothing else is spent.
    pub fn ready_at(&mut self, now: Steady, units: f64) -> Steady {
        self.advance(now);
        if units <= self.left() + EPSILON {
            self.terms.now
        } else if units > self.terms.limit.size {
            Steady::NEVER
        } else {
            for_kind!(&self.state, kind => kind.ready_at(&self.terms, units))
        }
    }
}
