//! What happened in each second, for the history. Seconds are those of the captures, so a backlog that arrives at
//! once rolls up like live traffic.

mod activity;
mod arrivals;
mod backoff;
mod burst;
mod caller;
mod charges;
mod quota;
mod recorder;
mod tallies;
mod track;

pub use crate::forecast::QUIET;
pub use activity::Activity;
pub use arrivals::{ARRIVALS_PER_SECOND, Arrival};
pub use burst::{Burst, RefusalKey, Source, WaitTally};
pub use caller::{Caller, Refusals};
pub use quota::{EMPTY, FULL, QuotaId, QuotaTrack};
pub use recorder::{Recorder, Rollup};
pub use tallies::{Amounts, Level, Refused, RetryStats};
pub use track::{Cell, Second, Tally, Track, second};
