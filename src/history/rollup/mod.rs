//! What happened in each second, for the history. Seconds are those of the captures, so a backlog that arrives at
//! once rolls up like live traffic.

mod activity;
mod backoff;
mod burst;
mod recorder;
mod tallies;
mod track;

pub use activity::{Activity, Caller, QuotaId, QuotaTrack};
pub use burst::{Burst, QUIET, Source, WaitTally};
pub use recorder::Recorder;
pub use tallies::{Level, RetryStats, Served};
pub use track::{Cell, Second, Tally, Track, second};

use crate::model::{Now, ScopeId};

/// What happened in one scope between two drains, in wall time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollup {
    pub scope: ScopeId,
    pub activity: Activity,
    /// In order of time.
    pub bursts: Vec<Burst>,
    /// Refusals that are in no burst, for want of room.
    pub dropped_refusals: u64,
}

impl Recorder {
    /// Takes what was recorded since the last drain, if anything was.
    pub fn drain(&mut self, scope: &ScopeId, now: Now) -> Option<Rollup> {
        let recorder::Pending { mut activity, mut bursts, dropped_refusals, .. } = *self.pending.take()?;
        if let Some((_, latest)) = activity.extent() {
            self.forget_backoffs(latest.into());
        }
        let step = (now.wall - now.steady).round();
        if step != 0.0 {
            activity.shift(step as i32);
            bursts.iter_mut().for_each(|burst| burst.shift(step));
        }
        Some(Rollup { scope: scope.clone(), activity, bursts, dropped_refusals })
    }
}
