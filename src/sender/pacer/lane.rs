//! What a process knows of its own paced calls to one target, so that it can go on pacing while the agent is away.
//!
//! Times are seconds on one steady clock.

use std::collections::{BTreeMap, VecDeque};

/// The rate is measured over the grants of this long a time, and over the latest few. The slower one counts.
const GRANT_MEMORY: f64 = 60.0;
const LATEST_GRANTS: usize = 16;
const MAX_GRANTS: usize = 1000;
/// A call that a live agent had not answered for this long was being held.
const HELD_AFTER: f64 = 0.25;
/// Between the calls that one Retry-After held, so that they do not leave together.
const RELEASE_GAP: f64 = 0.05;

#[derive(Default)]
pub struct Lane {
    /// When each waiting call arrived, by its ticket.
    waiting: BTreeMap<u64, f64>,
    next_ticket: u64,
    /// When calls left, since the agent began to slow this lane.
    departures: VecDeque<f64>,
    /// The gap that the latest grant asked for, if it slowed this lane.
    least_gap: Option<f64>,
    /// The gap in this outage, from its first call on.
    outage_gap: Option<f64>,
    next_turn: f64,
    retry_at: f64,
}

impl Lane {
    pub fn join(&mut self, now: f64) -> u64 {
        self.next_ticket += 1;
        self.waiting.insert(self.next_ticket, now);
        self.next_ticket
    }

    pub fn leave(&mut self, ticket: u64) {
        self.waiting.remove(&ticket);
    }

    /// 0 for the first in line. Calls that left from the middle still count.
    pub fn place(&self, ticket: u64) -> f64 {
        self.waiting.keys().next().map_or(0, |first| ticket - first) as f64
    }

    pub fn granted(&mut self, ticket: u64, least_gap: Option<f64>, now: f64) {
        let arrived = self.waiting[&ticket];
        if least_gap.is_none() {
            self.departures.clear();
        } else if self.departures.back().is_none_or(|last| arrived - last > GRANT_MEMORY) {
            self.departures = [arrived].into();
        }
        self.depart(now);
        (self.least_gap, self.outage_gap) = (least_gap, None);
    }

    pub fn refused(&mut self, retry_at: f64) {
        self.retry_at = self.retry_at.max(retry_at);
    }

    /// While the agent is away: `None` if the call may go now, else about how long it has to wait.
    pub fn take_turn(&mut self, ticket: u64, last_heard: f64, now: f64) -> Option<f64> {
        let outage_gap = self.outage_gap.unwrap_or_else(|| self.begin_outage(last_heard, now));
        let gap = if self.waiting[&ticket] < self.retry_at { outage_gap.max(RELEASE_GAP) } else { outage_gap };
        let turn = if gap > 0.0 { (self.next_turn - now).max(0.0) + self.place(ticket) * gap } else { 0.0 };
        let wait = turn.max(self.retry_at - now);
        if wait > 0.0 {
            return Some(wait);
        }
        // A call that wakes a little late does not slow those behind it.
        self.next_turn = self.next_turn.max(now - gap / 2.0) + gap;
        if outage_gap > 0.0 {
            self.depart(now);
        }
        None
    }

    fn depart(&mut self, now: f64) {
        self.departures.push_back(now);
        while self.departures.len() > MAX_GRANTS
            || (self.departures.len() > 2 && self.departures[1] < now - GRANT_MEMORY)
        {
            self.departures.pop_front();
        }
    }

    fn begin_outage(&mut self, last_heard: f64, now: f64) -> f64 {
        let gap = self.granted_gap(last_heard);
        // Every process learns of an outage at the same moment, so one that is overdue starts at a random point.
        let due = self.departures.back().map(|last| last + gap).filter(|due| *due > now);
        self.next_turn = due.unwrap_or_else(|| now + fastrand::f64() * gap);
        *self.outage_gap.insert(gap)
    }

    /// The gap between grants when the agent was last heard, or 0 if it was not slowing this lane.
    fn granted_gap(&self, last_heard: f64) -> f64 {
        let first_arrival = self.waiting.values().next().copied().unwrap_or(last_heard);
        let last = self.departures.back().copied().unwrap_or(f64::NEG_INFINITY);
        let held_for = (last_heard - first_arrival.max(last)).max(0.0);
        let Some(least_gap) = self.least_gap.filter(|gap| first_arrival - last <= gap.max(GRANT_MEMORY)) else {
            return if held_for >= HELD_AFTER { held_for } else { 0.0 };
        };
        let gaps = self.departures.len() - 1;
        let mean_of_last = |count: usize| (last + held_for - self.departures[gaps - count]) / count as f64;
        least_gap.max(mean_of_last(gaps)).max(mean_of_last(gaps.min(LATEST_GRANTS)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A lane that was granted a call every 0.5 s until 20 s.
    fn granted(least_gap: Option<f64>) -> Lane {
        let mut lane = Lane::default();
        for now in (1..=40).map(|step| f64::from(step) * 0.5) {
            let ticket = lane.join(now - 0.5);
            lane.granted(ticket, least_gap, now);
            lane.leave(ticket);
        }
        lane
    }

    /// When each of five calls that wait from 20 s goes. The last to arrive always asks first.
    fn departures(mut lane: Lane) -> Vec<f64> {
        let tickets: Vec<_> = (0..5).map(|_| lane.join(20.0)).collect();
        let mut times = vec![f64::NAN; 5];
        for now in (2000..4000).map(|step| f64::from(step) / 100.0) {
            for (ticket, time) in tickets.iter().zip(&mut times).rev().filter(|(_, time)| time.is_nan()) {
                if lane.take_turn(*ticket, 20.0, now).is_none() {
                    lane.leave(*ticket);
                    *time = now;
                }
            }
        }
        times
    }

    #[track_caller]
    fn assert_departures(lane: Lane, first: f64, gap: f64) {
        let times = departures(lane);
        assert!((0..5).all(|index| (times[index] - first - gap * index as f64).abs() < 0.04), "{times:?}");
    }

    #[test]
    fn an_outage_keeps_the_slower_of_the_granted_rate_and_the_agents_gap() {
        assert_departures(granted(Some(0.1)), 20.5, 0.5);
        assert_departures(granted(Some(2.0)), 22.0, 2.0);
    }

    #[test]
    fn a_lane_that_was_not_slowed_waits_only_for_a_retry_after() {
        assert_departures(granted(None), 20.0, 0.0);
        let mut lane = granted(None);
        lane.refused(23.0);
        assert_departures(lane, 23.0, RELEASE_GAP);
    }
}
