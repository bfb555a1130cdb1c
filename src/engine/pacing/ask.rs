//! What a caller asks for, and what it is told.

use std::fmt;

use smallvec::SmallVec;

pub use crate::model::Priority;
use crate::model::{Label, ScopeId, Usage, number};

#[derive(Clone, Debug, Default)]
pub struct Ask {
    /// The first choice, then the fallbacks. An empty account is filled in from what the engine has seen.
    pub targets: SmallVec<[ScopeId; 1]>,
    pub client: Label,
    pub estimate: Usage,
    pub max_wait: f64,
    pub priority: Priority,
}

/// Names a queued call. Later calls have higher tickets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ticket(pub(super) u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Answered(Answer),
    /// [`crate::engine::Engine::serve_waiters`] will answer it.
    Queued(Ticket),
    /// There is no room to queue or track it. Names the config key that was reached.
    Full(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Granted(Grant),
    /// No target has room in time.
    NoRoom {
        retry_after: f64,
        obstacle: Obstacle,
    },
    /// It is larger than the most that its priority can ever take from a bucket, at every target.
    TooLarge {
        bucket: Label,
        most: f64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub target: ScopeId,
    pub reservation: ReservationId,
    pub waited: f64,
    /// What it queued for.
    pub obstacle: Option<Obstacle>,
}

/// Shown as `RUN-LANE-SERIAL`, in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReservationId {
    /// Random, so that no other agent, and no later run of this one, takes the id for its own.
    pub(super) run: u64,
    pub(super) lane: usize,
    pub(super) serial: u64,
}

impl ReservationId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16).ok());
        Some(Self { run: parts.next()??, lane: parts.next()??.try_into().ok()?, serial: parts.next()?? })
    }
}

impl fmt::Display for ReservationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}-{:x}-{:x}", self.run, self.lane, self.serial)
    }
}

/// What a call has to wait for.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    Bucket(Label),
    RetryAfter,
    EarlierCalls,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(name) => write!(formatter, "bucket {name}"),
            Self::RetryAfter => formatter.write_str("the provider's Retry-After"),
            Self::EarlierCalls => formatter.write_str("earlier calls"),
        }
    }
}

/// How full the pacer takes a bucket to be, reservations included.
#[derive(Clone, Debug, PartialEq)]
pub struct BucketUse {
    pub bucket: Label,
    pub used: f64,
    pub limit: f64,
    pub window: f64,
}

impl fmt::Display for BucketUse {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (used, window) = (self.used.round(), number::to_millis(self.window));
        write!(formatter, "{} {used}/{} per {window}s", self.bucket, self.limit)
    }
}
