//! What a caller asks for, and what it is told.

use std::fmt;

use smallvec::SmallVec;

use crate::model::{Label, Priority, ScopeId, Usage, number};
use crate::quota::Caller;

#[derive(Clone, Debug, Default)]
pub struct Ask {
    /// The first choice, then the fallbacks. There is at least one.
    pub choices: SmallVec<[PlannedCall; 1]>,
    pub client: Label,
    pub priority: Priority,
    pub max_wait: f64,
    /// How long the call has waited in earlier requests, which keeps its place in the queue.
    pub waited: f64,
    /// It stays queued until `max_wait` is over, even if it cannot be served by then.
    pub holds_place: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PlannedCall {
    /// An empty account is filled in from what the engine has seen.
    pub target: ScopeId,
    pub project: Label,
    pub route: Label,
    /// What the provider will charge, as far as that is known before the call.
    pub estimate: Usage,
}

/// Names a queued call. Later calls have higher tickets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ticket(pub(super) u64);

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every answer is a grant")]
pub enum Admission {
    Answered(Answer),
    /// It will be answered when its turn comes.
    Queued(Ticket),
    /// There is no room to queue or track it. Names the config key that was reached.
    Full(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every answer is a grant")]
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
    /// The agent is stopping. Its turn would have come after this many seconds.
    HandedBack {
        retry_after: f64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub target: ScopeId,
    pub caller: Caller,
    pub estimate: Usage,
    pub reservation: ReservationId,
    pub waited: f64,
    /// What it queued for.
    pub obstacle: Option<Obstacle>,
    /// If its client is being slowed: the gap between calls to keep to while the agent is away.
    pub fallback_interval: Option<f64>,
    /// Whether anything is known of the target's limits.
    pub has_limits: bool,
}

/// Shown as `RUN-TARGET-SERIAL`, in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReservationId {
    /// Random, so that no other agent, and no later run of this one, takes the id for its own.
    pub(super) run: u64,
    pub(super) target: usize,
    pub(super) serial: u64,
}

impl ReservationId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16).ok());
        Some(Self { run: parts.next()??, target: parts.next()??.try_into().ok()?, serial: parts.next()?? })
    }
}

impl fmt::Display for ReservationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}-{:x}-{:x}", self.run, self.target, self.serial)
    }
}

/// What a call has to wait for.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    Bucket(Label),
    /// The client's `max_share` of a bucket.
    OwnShare(Label),
    UnknownLimit,
    RetryAfter,
    EarlierCalls,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(name) => write!(formatter, "bucket {name}"),
            Self::OwnShare(name) => write!(formatter, "its client's max_share of bucket {name}"),
            Self::UnknownLimit => formatter.write_str("the first responses, since no limit is known yet"),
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
