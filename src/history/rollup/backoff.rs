//! Whether a client waits as long as it was asked to.

use std::collections::VecDeque;

use super::burst::QUIET;
use crate::model::{Observation, Outcome};

/// Timers and timestamps are not exact, and calls that were in flight did not ignore anything.
const SLACK: f64 = 0.05;
/// Later attempts share the last queue.
const MAX_ATTEMPTS: usize = 16;
const MAX_DUE_TIMES: usize = 32;

/// One client at one scope.
#[derive(Default)]
pub(super) struct Backoff {
    /// The latest unbroken time for which it was asked to wait.
    wait_from: f64,
    wait_until: f64,
    /// For each attempt number, when failed calls may be tried again and how many, soonest first.
    due: Vec<VecDeque<(f64, u32)>>,
    /// A retry that was sent by then may be of a call that is no longer in `due`.
    forgotten_until: f64,
}

impl Backoff {
    pub fn is_waiting(&self, sent: f64) -> bool {
        self.wait_from + SLACK < sent && sent < self.wait_until - SLACK
    }

    /// Captures do not say which call a retry repeats. It is early only if no failed call could be due yet, so a
    /// client that runs many calls at once is not blamed for one call's retry falling in another's wait.
    pub fn is_early_retry(&mut self, retry_count: u32, sent: f64) -> bool {
        let Some(queue) = self.due.get_mut(queue_of(retry_count - 1)) else { return false };
        while let Some((due, _)) = queue.pop_front_if(|(due, _)| *due + QUIET < sent) {
            self.forgotten_until = self.forgotten_until.max(due + QUIET);
        }
        // The latest that is due, which leaves the earlier ones for slow retries that have yet to answer.
        let due = queue.partition_point(|(due, _)| *due - SLACK <= sent).checked_sub(1);
        if queue.is_empty() || (due.is_none() && sent <= self.forgotten_until) {
            return false;
        }
        let index = due.unwrap_or(0);
        queue[index].1 -= 1;
        if queue[index].1 == 0 {
            queue.remove(index);
        }
        due.is_none()
    }

    pub fn note_failure(&mut self, call: &Observation) {
        let due = call.time + call.retry_after.filter(|_| call.outcome != Outcome::Error).unwrap_or(0.0);
        if call.time > self.wait_until {
            self.wait_from = call.time;
        }
        self.wait_until = self.wait_until.max(due);

        let Some(attempt) = call.retry_count.map(queue_of) else { return };
        if self.due.len() <= attempt {
            self.due.resize_with(attempt + 1, VecDeque::new);
        }
        let queue = &mut self.due[attempt];
        let place = queue.partition_point(|(earlier, _)| *earlier <= due);
        let is_full = queue.len() >= MAX_DUE_TIMES;
        // Where times are shared, the earlier stands for both, which errs in the client's favour.
        match queue.get_mut(place.saturating_sub(1)) {
            Some((shared, count)) if is_full || (due - *shared).abs() < SLACK => {
                (*shared, *count) = (shared.min(due), count.saturating_add(1));
            }
            _ => queue.insert(place, (due, 1)),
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
            let is_early = retry > 0 && backoff.is_early_retry(retry, time);
            let (outcome, retry_after) = (Outcome::Throttled, Some(2.0));
            backoff.note_failure(&Observation {
                time,
                outcome,
                retry_after,
                retry_count: Some(retry),
                ..<_>::default()
            });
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
