//! One quota: its newest report, and when that stops being believed.

use super::lag::Lag;
use super::lows::Lows;
use crate::forecast::{Forecaster, Meter};
use crate::model::BucketKey;
use crate::model::{Label, LimiterKind, Observation, Report};

/// After this long without a report, and past its reset, a bucket is taken to be full.
pub const SILENCE: f64 = 60.0;
/// How long a refilled bucket stays in the exports.
pub const LINGER: f64 = 900.0;
/// Resets are rounded to seconds, and a provider's servers differ a little.
pub const RESET_TOLERANCE: f64 = 2.0;

pub struct Bucket {
    /// The name in the headers. Quotas that share it differ in `key`.
    pub name: Label,
    pub key: BucketKey,
    /// The newest by the provider's order. Its limit, window and limiter outlast a report that omits them.
    pub report: Report,
    /// When the call behind `report` was admitted, and when its response arrived.
    pub admitted: f64,
    pub reported: f64,
    date: Option<f64>,
    pub first_admitted: f64,
    /// The latest response that reported it, and when the agent was told.
    pub last_seen: f64,
    pub last_told: f64,
    /// Replaced by a new limit. It is kept out of sight, in case the two turn out to alternate.
    pub is_superseded: bool,
    /// Only its limit tells it from the quota that had the name before it.
    pub may_be_new_limit: bool,
    /// Present on a bucket that the config declares.
    pub meter: Option<Box<Meter>>,
    /// A copy of `meter` that goes on by counting grants. It is present while it is ahead of the captures.
    pub grants: Option<Box<Meter>>,
    pub forecaster: Forecaster,
    /// The reset instant before the present one.
    pub displaced_reset: Option<f64>,
    lows: Lows,
    lag: Lag,
}

impl Bucket {
    /// It has no reading until [`Self::observe`].
    pub fn new(key: BucketKey, report: &Report, admitted: f64) -> Self {
        Self {
            name: report.bucket.clone(),
            key,
            report: Report { remaining: None, reset: None, ..report.clone() },
            admitted: f64::NEG_INFINITY,
            reported: f64::NEG_INFINITY,
            date: None,
            first_admitted: admitted,
            last_seen: f64::NEG_INFINITY,
            last_told: f64::NEG_INFINITY,
            is_superseded: false,
            may_be_new_limit: false,
            meter: None,
            grants: None,
            forecaster: Forecaster::default(),
            displaced_reset: None,
            lows: Lows::default(),
            lag: Lag::default(),
        }
    }

    pub fn observe(&mut self, report: &Report, call: &Observation, ran_out: bool, now: f64) {
        self.keep_report(report, call, now);
        self.forecaster.observe(report, call, ran_out);
    }

    /// Updates the gauges, and not the forecast.
    #[inline(always)]
    pub fn keep_report(&mut self, report: &Report, call: &Observation, now: f64) {
        if self.is_newest(report, call) {
            let kept = &mut self.report;
            kept.remaining = report.remaining;
            kept.rounding = report.rounding;
            if let (Some(old), Some(new)) = (kept.reset, report.reset)
                && old.is_instant
                && (old.at - new.at).abs() > RESET_TOLERANCE
            {
                self.displaced_reset = Some(old.at);
            }
            kept.reset = report.reset;
            kept.limit = report.limit.or(kept.limit);
            (self.admitted, self.reported, self.date) = (call.admitted(), call.time, call.date);
        }
        self.report.window = report.window.or(self.report.window);
        self.report.limiter = report.limiter.or(self.report.limiter);
        if call.time > self.last_seen {
            self.last_seen = call.time;
            self.lag.note(call.time, now);
        }
        self.last_told = now;
        if let (Some(remaining), Some(limit)) = (report.remaining, self.report.limit) {
            self.lows.note(call.time, (remaining / limit).clamp(0.0, 1.0));
        }
    }

    pub fn has_reading(&self) -> bool {
        self.last_seen.is_finite()
    }

    pub fn is_visible(&self) -> bool {
        self.has_reading() && !self.is_superseded
    }

    pub fn window(&self) -> Option<f64> {
        self.report.window.or_else(|| self.forecaster.window())
    }

    pub fn limiter(&self) -> Option<LimiterKind> {
        self.report.limiter.or_else(|| self.forecaster.limiter())
    }

    /// `held_until` is the scope's last refusal, or the end of its pending Retry-After.
    pub fn refills_at(&self, held_until: f64) -> f64 {
        let reset =
            self.report.reset.map_or_else(|| self.reported + self.window().unwrap_or(SILENCE), |reset| reset.at);
        reset.max(self.last_seen.max(held_until) + SILENCE) + self.lag.steady()
    }

    /// A backlog lingers from when it came, so that whatever was accepted shows in the next scrape.
    pub fn has_expired(&self, now: f64, held_until: f64) -> bool {
        self.has_reading() && now > self.last_told + LINGER && now > self.refills_at(held_until) + LINGER
    }

    pub fn lowest_headroom(&self, now: f64) -> Option<f64> {
        self.lows.lowest(now)
    }

    /// Responses finish out of order, so arrival says little. The best evidence of the provider's order decides.
    fn is_newest(&self, report: &Report, call: &Observation) -> bool {
        if !self.has_reading() || self.meter.is_some() {
            return true;
        }
        // Far enough apart, no call is that slow. This also keeps a bad reset from freezing the bucket.
        let gap = call.admitted() - self.admitted;
        if gap.abs() > SILENCE {
            return gap > 0.0;
        }
        if let Some(is_newer) = self.order_by_reset(report, call) {
            return is_newer;
        }
        self.order_by_date(call).unwrap_or(gap >= 0.0)
    }

    /// A call was admitted before the end of the second in its `Date`, and at most its duration before the start.
    fn order_by_date(&self, call: &Observation) -> Option<bool> {
        let later_by = call.date? - self.date?;
        let duration = if later_by > 0.0 { call.duration.unwrap_or(0.0) } else { self.reported - self.admitted };
        (duration + 1.0..SILENCE).contains(&later_by.abs()).then_some(later_by > 0.0)
    }

    fn order_by_reset(&self, report: &Report, call: &Observation) -> Option<bool> {
        let (reset, kept) = (report.reset?, self.report.reset?);
        let moved = reset.at - kept.at;
        let is_still_open = kept.at > call.admitted();
        let has_fallen = report.remaining.zip(self.report.remaining).map(|(new, old)| new <= old);
        match self.report.limiter {
            // Within one window, what is left only falls.
            Some(LimiterKind::FixedWindow) if reset.is_instant && moved.abs() < 0.5 && is_still_open => has_fallen,
            Some(LimiterKind::FixedWindow) if reset.is_instant && moved.abs() >= 0.5 => Some(moved > 0.0),
            None if reset.is_instant
                && moved == 0.0
                && is_still_open
                && self.limiter() != Some(LimiterKind::TokenBucket) =>
            {
                has_fallen
            }
            // Each call moves the moment of being full later. A refund moves it earlier, so timing has the last word.
            Some(LimiterKind::TokenBucket) if reset.is_instant && call.duration.is_none() => {
                let arrived_together = call.time - self.reported < RESET_TOLERANCE;
                (moved < 0.0 && arrived_together && reset.at < call.time).then_some(false)
            }
            _ => None,
        }
    }
}
