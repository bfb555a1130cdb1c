//! Pacing: decides when each call to `/v1/acquire` may go.
//!
//! A *target* is the provider, account and model that a call is for. A *waiter* is a call in a target's queue. A *grant*
//! lets a call go, and leaves a *reservation* until the call's capture *settles* it.
//!
//! | File | Job |
//! |---|---|
//! | `ask`, `cost` | The request and its answers; what a call takes from each kind of bucket. |
//! | `admit` | A call arrives: it is granted, queued or turned away. Start reading here. |
//! | `dispatch` | Time passes: waiters are answered, and idle targets go. |
//! | `settle`, `accounts` | A capture arrives; it names the account of calls that had none. |
//! | `pacer`, `targets` | All the state; every paced target. |
//! | `queue`, `clients` | One target's waiters, in fair order; what is remembered of its clients. |
//! | `limits`, `bucket` | When a target has room for a call; when one of its buckets has. |
//! | `reported`, `reservations` | The provider's level, less the grants that it does not reflect yet. |
//! | `reserve`, `unseen` | What is kept for calls that are unpaced or of higher priority; those that send no captures. |
//! | `ramps` | Gradual starts, so that the provider is not met by a herd. |
//! | `spend_caps` | Ranks a target behind its fallbacks while its account is out of credit. |

mod accounts;
mod admit;
mod ask;
mod bucket;
mod clients;
mod cost;
mod dispatch;
mod limits;
mod pacer;
mod queue;
mod ramps;
mod reported;
mod reservations;
mod reserve;
mod settle;
mod spend_caps;
mod targets;
mod unseen;

pub use ask::{Admission, Answer, Ask, BucketUse, Grant, Obstacle, PlannedCall, ReservationId, Ticket};
pub use pacer::{Pacer, Scopes};
pub use settle::Match;

#[cfg(test)]
mod tests;
