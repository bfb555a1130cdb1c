//! The room that a paced call leaves for calls that are unpaced or of higher priority, learned from their traffic.

use smallvec::SmallVec;

use super::reported::Reported;
use crate::model::{LimiterKind, Priority, Steady};
use crate::quota::{Limit, Limiter, Quota, Traffic};

/// Paced calls keep this much of a bucket, however much the others take.
const LEAST_SHARE: f64 = 0.25;
/// The reserve outlasts an outage of the agent this long, in which paced callers go on at this part of their rate.
const OUTAGE: f64 = 12.0;
pub const OUTAGE_PACE: f64 = 0.75;
/// Beside other callers, paced calls do not run far ahead of an even pace: this part of the next minute's refill stays.
/// A window that is spent early cannot make up for a surge, and holding back costs nothing by its end.
const EVEN_PACE: f64 = 0.85;
/// What a sliding log holds back is lost for good.
const EVEN_PACE_OF_A_LOG: f64 = 0.7;
const EVEN_PACE_SECONDS: f64 = 60.0;
/// Calls that the provider admitted this long ago may be in no report yet.
const SLOWEST_NEWS: f64 = 0.5;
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
    /// Where the limiter is not known: the seconds until its reset, before which nothing comes back.
    until_reset: Option<f64>,
}

impl Others {
    /// At a cold start there has been no time to gather evidence, so a single call is enough.
    pub fn new(quota: &Quota, priority: Priority, is_cold: bool, now: Steady) -> Self {
        Self {
            captured: quota
                .traffic_before(priority, now)
                .filter(|traffic| is_cold || traffic.is_established())
                .collect(),
            ..Self::default()
        }
    }

    pub fn with_reports(self, reported: &Reported, now: Steady) -> Self {
        let ((unreported_seconds, until_reset), limit) = (reported.reach(now), reported.limit());
        let unseen = reported.unseen.traffic().filter(|unseen| unseen.rate() > LEAST_UNSEEN * limit.rate());
        Self { unseen, unreported_seconds, until_reset, ..self }
    }

    pub fn are_captured(&self) -> bool {
        !self.captured.is_empty()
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
        let in_outage = if self.captured.is_empty() { 0.0 } else { OUTAGE_PACE * self.spare_rate(&limit) };
        let unreported = self.unseen.map_or(0.0, |unseen| unseen.rate() * self.unreported_seconds);
        let is_log = limit.kind == LimiterKind::SlidingLog && self.until_reset.is_none();
        let pace = if is_log { EVEN_PACE_OF_A_LOG } else { EVEN_PACE };
        let evenly = if self.captured.is_empty() { 0.0 } else { pace * limit.rate() };
        let demand = |seconds: f64| {
            let most: f64 = self
                .captured
                .iter()
                .chain(&self.unseen)
                .map(|traffic| traffic.most_within(seconds + SLOWEST_NEWS))
                .sum();
            (most + in_outage * seconds.min(OUTAGE)).max(evenly * seconds.min(EVEN_PACE_SECONDS))
        };
        (unreported + self.until_reset.map_or_else(|| limiter.reserve_for(&demand), demand))
            .clamp(0.0, (1.0 - LEAST_SHARE) * limit.size)
            .floor()
    }
}
