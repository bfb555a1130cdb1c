//! A report, as of the moment that it describes.

use super::cost_of;
use crate::model::{LimiterKind, Observation, Phase, Report, Unit};

/// The shadow window of a bucket whose own is unknown.
pub const DEFAULT_WINDOW: f64 = 60.0;
/// Larger quotas are as good as unlimited, and would overflow the history.
const LARGEST_AMOUNT: f64 = 1e15;
const SMALLEST_LIMIT: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// When the call was admitted; when it returned, unless `is_timed`.
    pub at: f64,
    pub is_timed: bool,
    pub remaining: f64,
    pub rounding: f32,
    pub reset: Option<f64>,
    pub is_reset_instant: bool,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    pub limiter: Option<LimiterKind>,
    pub unit: Unit,
    /// What this call took, if known.
    pub cost: Option<f64>,
    pub is_prepaid: bool,
    /// Neither a refusal nor a stream's usage.
    pub is_call: bool,
}

impl Reading {
    pub fn new(report: &Report, call: &Observation) -> Option<Self> {
        let at = call.admitted();
        // A charge on admission shows in the call's own report, so it is no more than all that is gone.
        let gone = report.limit.zip(report.remaining).filter(|_| report.is_prepaid).map(|(limit, left)| limit - left);
        let most_charged = gone.map_or(LARGEST_AMOUNT, |gone| gone.clamp(0.0, LARGEST_AMOUNT));
        Some(Self {
            at,
            is_timed: call.duration.is_some(),
            remaining: report.remaining?.min(LARGEST_AMOUNT),
            rounding: report.rounding as f32,
            reset: report.reset.map(|reset| if reset.is_instant { reset.at } else { at + reset.after }),
            is_reset_instant: report.reset.is_some_and(|reset| reset.is_instant),
            limit: report.limit.map(|limit| limit.clamp(SMALLEST_LIMIT, LARGEST_AMOUNT)),
            window: report.window,
            limiter: report.limiter,
            unit: report.unit,
            cost: cost_of(report.unit, call).map(|cost| cost.min(most_charged)),
            is_prepaid: report.is_prepaid,
            is_call: call.phase != Phase::Usage && !call.outcome.is_refusal(),
        })
    }

    /// What the provider took for this call, if that is certain. It may take more tokens than the call went on to use,
    /// as for `max_tokens`.
    pub fn charge(&self) -> Option<f64> {
        self.cost.filter(|_| self.unit == Unit::Requests)
    }

    /// A reset sent as a duration is late by as long as an untimed call took.
    pub fn is_reset_firm(&self) -> bool {
        self.is_timed || self.is_reset_instant
    }

    /// What one reading proves was spent in the trailing window. With no window, it may have been spent long ago.
    pub fn used_as_of(&self, now: f64) -> Option<f64> {
        let used = (self.limit? - self.remaining).max(0.0);
        Some(if now - self.at < self.window? { used } else { 0.0 })
    }
}
