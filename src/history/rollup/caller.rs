//! One client's calls over time.

use smallvec::SmallVec;

use super::burst::RefusalKey;
use super::quota::QuotaId;
use super::tallies::{Amounts, Refused, RetryStats};
use super::track::{Second, Track};
use crate::model::Label;

/// Among a caller's quotas, marks calls that the provider charged nothing for.
pub(super) const FREE: QuotaId = 0;

/// One client's calls that reported the same quotas. A search on GitHub, for one, spends nothing of `core`.
///
/// Its demand is `served`, less `served_retries`, plus `throttled`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Caller {
    pub client: Label,
    pub quotas: SmallVec<[QuotaId; 4]>,
    /// Calls that were not refused, by the second in which they were admitted.
    pub served: Track<Amounts>,
    /// The part of `served` that repeated a call.
    pub served_retries: Track<Amounts>,
    /// First attempts that a higher limit would have served: throttles, but for calls that were too large.
    pub throttled: Track<Amounts>,
    /// This and the next are kept only for the time of a storm.
    pub refusals: Vec<Refusals>,
    pub retries: Track<RetryStats>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusals {
    pub key: RefusalKey,
    pub track: Track<Refused>,
}

/// Evaluates an expression for each of a caller's tracks, whose tallies differ in type.
macro_rules! each_track {
    ($caller:expr, $($mut:ident)? |$track:ident| $action:expr) => {{
        for $track in [&$($mut)? $caller.served, &$($mut)? $caller.served_retries, &$($mut)? $caller.throttled] {
            $action;
        }
        for Refusals { track: $track, .. } in &$($mut)? $caller.refusals {
            $action;
        }
        let $track = &$($mut)? $caller.retries;
        $action;
    }};
}

impl Caller {
    pub fn is_free(&self) -> bool {
        self.quotas.contains(&FREE)
    }

    pub fn refusals_for(&mut self, key: RefusalKey) -> &mut Track<Refused> {
        let index = self.refusals.iter().position(|refusals| refusals.key == key).unwrap_or_else(|| {
            self.refusals.reserve_exact(1);
            self.refusals.push(Refusals { key, track: Track::default() });
            self.refusals.len() - 1
        });
        &mut self.refusals[index].track
    }

    /// The sum of `value` over its demand from `first` to `last`.
    pub fn demand(&self, first: Second, last: Second, value: impl Fn(&Amounts) -> f64) -> f64 {
        let sum = |track: &Track<Amounts>| track.sum(first, last, &value);
        sum(&self.served) - sum(&self.served_retries) + sum(&self.throttled)
    }

    pub fn first_seen(&self) -> Second {
        let mut first = Second::MAX;
        each_track!(self, |track| first = first.min(track.first_second()));
        first
    }

    pub fn last_seen(&self) -> Second {
        let mut last = 0;
        each_track!(self, |track| last = last.max(track.last_second()));
        last
    }

    pub(super) fn made_one_call(&self) -> bool {
        let refused = self.refusals.iter().map(|refusals| refusals.track.total().calls);
        refused.fold(self.served.total().calls, u32::saturating_add) <= 1
    }

    /// Adds the demand of `other` in the cells that begin from `first` to `last`.
    pub(super) fn add_demand(&mut self, other: &Self, first: Second, last: Second) {
        self.served.extend(other.served.beginning(first, last));
        self.served_retries.extend(other.served_retries.beginning(first, last));
        self.throttled.extend(other.throttled.beginning(first, last));
    }

    /// The same for its refusals and retries.
    pub(super) fn add_refusals(&mut self, other: &Self, first: Second, last: Second) {
        for Refusals { key, track } in &other.refusals {
            let cells = track.beginning(first, last);
            if !cells.is_empty() {
                self.refusals_for(*key).extend(cells);
            }
        }
        self.retries.extend(other.retries.beginning(first, last));
    }

    pub(super) fn thin(&mut self, max_cells: usize, foci: &[Second]) {
        each_track!(self, mut |track| track.thin(max_cells, foci));
    }

    pub(super) fn coarsen(&mut self, seconds: Second) {
        each_track!(self, mut |track| track.coarsen(seconds));
    }

    pub(super) fn shift(&mut self, seconds: i32) {
        each_track!(self, mut |track| track.shift(seconds));
    }

    pub(super) fn most_cells(&self) -> usize {
        let mut most = 0;
        each_track!(self, |track| most = most.max(track.cells().len()));
        most
    }

    pub(super) fn bytes(&self) -> usize {
        let mut bytes = size_of::<Self>() + self.refusals.len() * size_of::<Refusals>();
        each_track!(self, |track| bytes += track.heap_bytes());
        bytes
    }
}
