//! One report of a quota, placed in time, with what is uncertain about that spelled out.

use serde::{Deserialize, Serialize};

use super::limit::slow_transit;
use crate::model::{Call, LimiterKind, Report, Steady, Unit, Wall};

/// How long a call is allowed to have taken if its capture does not say.
pub const UNTIMED_LATENCY: f64 = 3.0;
/// Resets are rounded to seconds, and a provider's servers differ a little.
pub const RESET_TOLERANCE: f64 = 2.0;
/// Larger quotas are as good as unlimited, and would overflow the history.
const LARGEST_AMOUNT: f64 = 1e15;
const SMALLEST_LIMIT: f64 = 1e-6;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// When the call was sent, which is about when the provider admitted it. Equal to `received` unless `is_timed`.
    pub at: Steady,
    pub received: Steady,
    pub is_timed: bool,
    /// When the pacer let it go. Unlike the other times, this owes nothing to the sender's clock.
    pub granted: Option<Steady>,
    /// The `Date` header, on the provider's clock, and how far the sender's clock is from that.
    pub date: Option<Wall>,
    pub skew: f32,
    pub remaining: f64,
    pub rounding: f32,
    /// A duration is counted from `at`.
    pub reset: Option<Steady>,
    pub is_reset_instant: bool,
    /// In whole seconds, which may be rounded either way.
    pub is_reset_coarse: bool,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    pub kind: Option<LimiterKind>,
    pub unit: Unit,
    /// What this call took, if known.
    pub cost: Option<f64>,
    pub is_prepaid: bool,
    /// Neither a refusal nor a stream's usage.
    pub is_served: bool,
}

impl Reading {
    /// `None` if the report does not say what remains.
    pub fn new(report: &Report, call: &Call<'_>) -> Option<Self> {
        let (at, remaining) = (call.sent(), report.remaining?);
        // A charge on admission shows in the call's own report, so it is no more than all that is gone.
        let gone = report.limit.filter(|_| report.is_prepaid).map(|limit| limit - remaining);
        let most_charged = gone.map_or(LARGEST_AMOUNT, |gone| gone.clamp(0.0, LARGEST_AMOUNT));
        Some(Self {
            at,
            received: call.received,
            is_timed: call.duration.is_some(),
            granted: call.reserved.map(|reserved| reserved.granted),
            date: call.date,
            skew: call.clock_skew.map_or(0.0, |skew| skew.abs() as f32),
            remaining: remaining.min(LARGEST_AMOUNT),
            rounding: report.rounding as f32,
            reset: report.reset.map(|reset| if reset.is_instant { call.instant(reset.at) } else { at + reset.after }),
            is_reset_instant: report.reset.is_some_and(|reset| reset.is_instant),
            is_reset_coarse: report
                .reset
                .is_some_and(|reset| reset.is_instant || reset.after == reset.after as u32 as f64),
            limit: report.limit.map(|limit| limit.clamp(SMALLEST_LIMIT, LARGEST_AMOUNT)),
            window: report.window,
            kind: report.limiter,
            unit: report.unit,
            cost: call.cost(report.unit).map(|cost| cost.min(most_charged)),
            is_prepaid: report.is_prepaid,
            is_served: call.is_served(),
        })
    }

    /// What the provider took for this call, if that is certain. Its count of tokens may differ from the capture's.
    pub fn certain_cost(&self) -> Option<f64> {
        self.cost.filter(|_| self.unit == Unit::Requests)
    }

    /// A reset that was sent as a duration is late by as long as an untimed call took.
    pub fn is_reset_firm(&self) -> bool {
        self.is_timed || self.is_reset_instant
    }

    /// The latest moment that the reset can mean, unless it was rounded down.
    pub fn latest_reset(&self) -> Option<Steady> {
        self.reset.map(|reset| if self.is_reset_instant { reset } else { reset + (self.received - self.at) })
    }

    /// Whether the two surely name one reset, the earlier of which is known to come by `reset_by`.
    pub fn has_same_reset(&self, kept: &Self, reset_by: Steady) -> bool {
        let (Some(earliest), Some(latest), Some(kept_earliest)) = (self.reset, self.latest_reset(), kept.reset) else {
            return false;
        };
        let error = if self.is_reset_coarse { 1.0 } else { 0.002 };
        let is_open = self.at.max(kept.at) < earliest.min(kept_earliest) - error;
        is_open && earliest <= reset_by + error && kept_earliest <= latest + error
    }

    /// The earliest and the latest that the provider can have admitted the call.
    pub fn admission(&self, window: f64) -> (Steady, Steady) {
        if self.is_timed {
            (self.at, self.received.min(self.at + slow_transit(window)))
        } else {
            (self.at - UNTIMED_LATENCY.min(window / 4.0), self.at)
        }
    }

    /// Calls that were granted before this had reached the provider, so the report reflects them.
    pub fn reflects_until(&self, window: f64) -> Steady {
        self.granted.map_or(self.at, |granted| granted.min(self.at)) - slow_transit(window)
    }

    /// What this reading alone proves was spent in the trailing window. With no window, it may have been spent long ago.
    pub fn used_as_of(&self, now: Steady) -> Option<f64> {
        let used = (self.limit? - self.remaining).max(0.0);
        Some(if now - self.at < self.window? { used } else { 0.0 })
    }
}
