//! Finds missing calls in a token bucket of requests that is mostly full. A call finds it short only if another came just
//! before. So in a sample, more calls find it short than a replay of the captured ones predicts.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::history::rollup::{ARRIVALS_PER_SECOND, Arrival, Second};

/// Calls are missing if this many times the predicted number found the bucket short, and chance cannot explain it.
const MARGIN: f32 = 1.1;
const STANDARD_ERRORS: f32 = 2.5;
/// With fewer predicted than this, a sample of half the calls could pass for all of them.
const ENOUGH_PREDICTED: f32 = 20.0;
/// The network can delay a call by this many seconds. If this share of calls is sent in bunches closer than that, their
/// times do not show which of them met at the provider.
const JITTER: f64 = 0.05;
const MOST_BUNCHED: f32 = 0.2;
/// Times and durations are given in milliseconds, so two calls that met may seem this far apart.
const ROUNDING: f64 = 0.002;

/// Numbers of calls that found the bucket short of full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlaps {
    reported: f32,
    /// If calls reached the provider as they were sent, and if the network had shuffled them within each second.
    replayed: f32,
    shuffled: f32,
    /// Calls that only just missed the one before in the replay, beyond those that would by chance.
    near_misses: f32,
    /// Calls on which the report and the replay differ, either way.
    mismatches: f32,
    /// Calls that were sent apart from the one before, and how many would have been by chance.
    apart: f32,
    apart_by_chance: f32,
}

impl Overlaps {
    /// `arrivals` are in order of time, and `calls` gives the number captured in a second.
    pub fn new(
        arrivals: &[(Second, Arrival)],
        period: &Range<Second>,
        refill: f64,
        calls: impl Fn(Second) -> f64,
    ) -> Self {
        let within = |time| arrivals.partition_point(|&(at, _)| at < time);
        let mut overlaps = Self::default();
        // When the captured calls have been refilled. It is unknown until a call finds the bucket full.
        let mut full_at = None::<f64>;
        for second in arrivals[within(period.start)..within(period.end)].chunk_by(|a, b| a.0 == b.0) {
            let others = (calls(second[0].0) - 1.0).max(0.0);
            for pair in second.windows(2) {
                overlaps.apart += f32::from(pair[1].1.seconds() - pair[0].1.seconds() > JITTER);
                overlaps.apart_by_chance += (1.0 - JITTER).powf(others + 1.0) as f32;
            }
            for &(at, arrival) in second {
                let sent = f64::from(at) + arrival.seconds();
                if let Some(full_at) = full_at {
                    let (reported, replayed) = (arrival.found_short(), sent < full_at);
                    overlaps.reported += f32::from(reported);
                    overlaps.replayed += f32::from(replayed);
                    overlaps.shuffled += (others / refill).min(1.0) as f32;
                    let is_near_miss = !replayed && sent < full_at + ROUNDING;
                    overlaps.near_misses += f32::from(is_near_miss) - (others * ROUNDING) as f32;
                    overlaps.mismatches += f32::from(reported != replayed);
                }
                let busy_until = full_at.or((!arrival.found_short()).then_some(sent));
                full_at = busy_until.map(|until| until.max(sent) + 1.0 / refill);
            }
            // The rest of a busy second was not kept.
            full_at = full_at.filter(|_| second.len() < ARRIVALS_PER_SECOND);
        }
        overlaps
    }

    pub fn merge(&mut self, other: Self) {
        self.reported += other.reported;
        self.replayed += other.replayed;
        self.shuffled += other.shuffled;
        self.near_misses += other.near_misses;
        self.mismatches += other.mismatches;
        self.apart += other.apart;
        self.apart_by_chance += other.apart_by_chance;
    }

    pub fn show_missing_calls(&self) -> bool {
        let unexplained = self.reported - self.shuffled.max(self.replayed + self.near_misses.max(0.0));
        let is_beyond_chance = unexplained > STANDARD_ERRORS * self.mismatches.sqrt();
        self.are_more_than_predicted() && is_beyond_chance && !self.are_bunched()
    }

    pub fn confirm_captures(&self) -> bool {
        !self.are_more_than_predicted() && self.replayed >= ENOUGH_PREDICTED && !self.are_bunched()
    }

    fn are_more_than_predicted(&self) -> bool {
        self.reported > MARGIN * self.replayed.max(self.shuffled)
    }

    fn are_bunched(&self) -> bool {
        self.apart < (1.0 - MOST_BUNCHED) * self.apart_by_chance
    }
}
