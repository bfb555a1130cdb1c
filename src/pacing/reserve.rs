//! The room that a paced call leaves for calls that are unpaced or of higher priority, learned from their traffic.

use smallvec::SmallVec;

use crate::model::{Priority, Steady};
use crate::quota::{Limit, Limiter, Quota, Traffic};

/// Paced calls keep this much of a bucket, however much the others take.
const LEAST_SHARE: f64 = 0.25;
/// The reserve outlasts an outage of the agent this long, in which paced callers go on at their share of the rate.
const OUTAGE: f64 = 15.0;
/// Rounding in reports looks like a trickle, which must not cost the last call of a window.
const LEAST_UNSEEN: f64 = 0.03;

/// The calls that come before one priority, at one bucket.
#[derive(Default)]
pub struct Others {
    captured: SmallVec<[Traffic; 3]>,
    /// Those that send no captures.
    unseen: Option<Traffic>,
    /// Since the level was last reported.
    unreported_seconds: f64,
}

impl Others {
    /// `in_flight` is what the pacer has granted and has no capture of.
    pub fn of(quota: &Quota, priority: Priority, limit: &Limit, in_flight: f64, now: Steady) -> Self {
        Self {
            captured: quota.traffic_before(priority, now).collect(),
            unseen: quota.unseen_traffic(in_flight).filter(|unseen| unseen.rate() > LEAST_UNSEEN * limit.rate()),
            unreported_seconds: (now - quota.newest.sent).clamp(0.0, limit.window / 2.0),
        }
    }

    /// The rate that is left for the paced calls.
    pub fn spare_rate(&self, limit: &Limit) -> f64 {
        let taken: f64 = self.captured.iter().chain(&self.unseen).map(Traffic::rate).sum();
        (limit.rate() - taken).max(LEAST_SHARE * limit.rate())
    }

    /// What must be left in the bucket now.
    pub fn reserve(&self, limiter: &Limiter) -> f64 {
        if self.captured.is_empty() && self.unseen.is_none() {
            return 0.0;
        }
        let limit = limiter.limit();
        let in_outage = if self.captured.is_empty() { 0.0 } else { self.spare_rate(&limit) };
        let demand = |seconds: f64| {
            let most = |traffic: &Traffic| traffic.most_within(seconds + self.unreported_seconds);
            self.captured.iter().chain(&self.unseen).map(most).sum::<f64>() + in_outage * seconds.min(OUTAGE)
        };
        limiter.reserve_for(&demand).clamp(0.0, (1.0 - LEAST_SHARE) * limit.size).floor()
    }
}
