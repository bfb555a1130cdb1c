//! The kinds of limiter. Each is one file that implements both traits of `interface`, and has its lines in the lists
//! below.

mod concurrency;
mod fixed_window;
mod interface;
mod sliding_log;
mod token_bucket;
mod unknown;

pub use interface::{Checkpoint, Checkpoints, Refill, Rules, Terms};
use serde::{Deserialize, Serialize};

use crate::model::LimiterKind;

/// `None` is a limiter of which nothing is known yet.
pub fn rules(kind: Option<LimiterKind>) -> &'static dyn Rules {
    match kind {
        Some(LimiterKind::TokenBucket) => &token_bucket::TokenBucket,
        Some(LimiterKind::FixedWindow) => &fixed_window::FixedWindow,
        Some(LimiterKind::SlidingLog) => &sliding_log::SlidingLog,
        Some(LimiterKind::Concurrency) => &concurrency::Concurrency,
        None => &unknown::Unknown,
    }
}

/// What has been spent of a running limiter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum State {
    TokenBucket(token_bucket::Deficit),
    FixedWindow(fixed_window::Window),
    SlidingLog(sliding_log::Log),
    Concurrency(concurrency::InFlight),
}

impl State {
    pub fn new(kind: LimiterKind) -> Self {
        match kind {
            LimiterKind::TokenBucket => Self::TokenBucket(Default::default()),
            LimiterKind::FixedWindow => Self::FixedWindow(Default::default()),
            LimiterKind::SlidingLog => Self::SlidingLog(Default::default()),
            LimiterKind::Concurrency => Self::Concurrency(Default::default()),
        }
    }
}

/// Calls a method of [`Refill`] on whichever kind a [`State`] is. Plans run millions of calls, so it is not `dyn`.
macro_rules! with_kind {
    ($state:expr, $kind:ident => $call:expr) => {
        match $state {
            State::TokenBucket($kind) => $call,
            State::FixedWindow($kind) => $call,
            State::SlidingLog($kind) => $call,
            State::Concurrency($kind) => $call,
        }
    };
}
pub(super) use with_kind;
