//! Whether a client waits as long as it was asked to.

use std::collections::VecDeque;

use crate::forecast::QUIET;
use crate::model::{Call, Outcome};

/// Timers and timestamps are not exact, and calls that were in flight did not ignore anything.
const SLACK: f64 = 0.05;
/// Later attempts share the last queue.
const MAX_ATTEMPTS: usize = 16;
const MAX_DUE_TIMES: usize = 32;
/// A retry is early if no more than this share of the wait has passed. One that is later may be an obedient retry of a
/// failure whose capture was lost.
const EARLY_SHARE: f64 = 0.75;

/// One client at one scope.
#[derive(Default)]
pub(super) struct Backoff {
    /// The latest unbroken time for which it was asked to wait.
    wait_from: f64,
    wait_until: f64,
    /// For each attempt number, the failed calls that have not been retried, soonest due first.
    failures: Vec<VecDeque<Failures>>,
    /// A retry that was sent by then may be of a call that is no longer in `failures`.
    forgotten_until: f64,
}

struct Failures {
    count: u32,
    early_until: f64,
    due: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RetryTiming {
    OnTime,
    Early,
    /// No capture showed the failure that it repeats.
    Unmatched,
}

impl Backoff {
    pub fn is_waiting(&self, sent: f64) -> bool {
        self.wait_from + SLACK < sent && sent < self.wait_until - SLACK
    }

    /// Captures do not say which call a retry repeats. It is early only if no failed call could be due yet, so a
    /// client that runs many calls at once is not blamed for one call's retry falling in another's wait.
    pub fn match_retry(&mut self, retry_count: u32, sent: f64) -> RetryTiming {
        let Some(queue) = self.failures.get_mut(queue_of(retry_count - 1)) else { return RetryTiming::Unmatched };
        while let Some(old) = queue.pop_front_if(|failures| failures.due + QUIET < sent) {
            self.forgotten_until = self.forgotten_until.max(old.due + QUIET);
        }
        // The latest that is due, which leaves the earlier ones for slow retries that have yet to answer.
        let (index, timing) = match queue.partition_point(|failures| failures.due - SLACK <= sent).checked_sub(1) {
            Some(index) => (index, RetryTiming::OnTime),
            None if sent <= self.forgotten_until => return RetryTiming::OnTime,
            None if queue.is_empty() => return RetryTiming::Unmatched,
            None if sent > queue[0].early_until => return RetryTiming::OnTime,
            None => (0, RetryTiming::Early),
        };
        queue[index].count -= 1;
        if queue[index].count == 0 {
            queue.remove(index);
        }
        timing
    }

    pub fn note_failure(&mut self, call: &Call<'_>) {
        let wait = call.retry_after.filter(|_| call.outcome != Outcome::Error).unwrap_or(0.0);
        let (due, early_until) = (call.received.0 + wait, call.received.0 + EARLY_SHARE * wait);
        if call.received.0 > self.wait_until {
            self.wait_from = call.received.0;
        }
        self.wait_until = self.wait_until.max(due);

        let Some(attempt) = call.retry_count.map(queue_of) else { return };
        if self.failures.len() <= attempt {
            self.failures.resize_with(attempt + 1, VecDeque::new);
        }
        let queue = &mut self.failures[attempt];
        let place = queue.partition_point(|earlier| earlier.due <= due);
        let is_full = queue.len() >= MAX_DUE_TIMES;
        // Where times are shared, the earlier stands for both, which errs in the client's favour.
        match queue.get_mut(place.saturating_sub(1)) {
            Some(shared) if is_full || (due - shared.due).abs() < SLACK => {
                shared.count = shared.count.saturating_add(1);
                (shared.early_until, shared.due) = (shared.early_until.min(early_until), shared.due.min(due));
            }
            _ => queue.insert(place, Failures { count: 1, early_until, due }),
        }
    }

    pub fn is_over(&self, now: f64) -> bool {
        now > self.wait_until + QUIET
    }
}

fn queue_of(attempt: u32) -> usize {
    (attempt as usize).min(MAX_ATTEMPTS - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Observation, Steady, Wall};

    /// Ten calls a second are refused, asked to wait 2 s, and retried after `pause`.
    fn early_retries(pause: f64) -> usize {
        let mut events: Vec<(f64, u32)> = (0..500)
            .flat_map(|call| {
                (0..3).map(move |retry| (1000.0 + f64::from(call) / 10.0 + f64::from(retry) * pause, retry))
            })
            .collect();
        events.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut backoff = Backoff::default();
        let is_early = |&(time, retry): &(f64, u32)| {
            let is_early = retry > 0 && backoff.match_retry(retry, time) == RetryTiming::Early;
            let (outcome, retry_after) = (Outcome::Throttled, Some(2.0));
            let failure =
                Observation { time: Wall(time), outcome, retry_after, retry_count: Some(retry), ..<_>::default() };
            backoff.note_failure(&Call::new(&failure, Steady(time)));
            is_early
        };
        events.into_iter().filter(is_early).count()
    }

    #[test]
    fn concurrent_calls_that_each_wait_are_not_early() {
        assert_eq!(early_retries(2.0), 0);
        assert_eq!(early_retries(5.0), 0);
    }

    #[test]
    fn every_hasty_retry_is_early() {
        assert_eq!(early_retries(0.25), 1000);
    }
}
