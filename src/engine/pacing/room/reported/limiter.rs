//! How a reported bucket gives capacity back.
//!
//! A header's name is weak evidence: gateways send OpenAI's names for fixed windows. Counting on a refill that does not
//! come means 429s, while waiting for the reset is safe with any limiter. So a token bucket must keep acting like one.

use super::reading::{Interval, Reading};
use crate::engine::bucket::{Bucket, SILENCE};
use crate::model::LimiterKind;

/// How long after a contradiction it is not taken for a token bucket. A busy fixed window contradicts it again sooner.
const DISTRUST_PERIOD: f64 = 600.0;

/// Starts from the forecast's limiter and window, and falls back on a more cautious one where reports disagree.
pub struct LimiterModel {
    limiter: Option<LimiterKind>,
    window: Option<f64>,
    /// The refill rates that agree with every report since the last contradiction.
    rates: Interval,
    /// From the emptiest report, which shows it best: what was used, and the rate.
    sample: Option<(f64, f64)>,
    contradicted: Option<f64>,
    longest_reset: Option<f64>,
    /// The latest reset, narrowed by every report that can mean it.
    reset: Interval,
    /// It has been seen near full after a reset.
    has_refilled_at_reset: bool,
    /// It has been seen near empty after a reset.
    is_found_sliding: bool,
    slowest_call: f64,
}

impl LimiterModel {
    pub fn new() -> Self {
        Self {
            limiter: None,
            window: None,
            rates: Interval::ANY,
            sample: None,
            contradicted: None,
            longest_reset: None,
            reset: Interval::ANY,
            has_refilled_at_reset: false,
            is_found_sliding: false,
            slowest_call: 0.0,
        }
    }

    pub fn learn(&mut self, bucket: &Bucket, reading: &Reading) {
        (self.limiter, self.window) = (bucket.limiter(), bucket.window());
        self.contradicted.take_if(|at| reading.timing.sent > *at + DISTRUST_PERIOD);
        self.slowest_call = self.slowest_call.max(reading.timing.received - reading.timing.sent);
        let Some(reset) = reading.reset else { return };
        self.longest_reset = Some(self.longest_reset.unwrap_or(1.0).max(reset.after));
        let Some(limit) = bucket.report.limit else { return };
        let used = limit - reading.remaining;
        match self.reset.overlap(reset.instant) {
            Some(narrowed) => self.reset = narrowed,
            None if reset.instant.low > self.reset.high => {
                let has_passed = reading.timing.received >= self.reset.low;
                let is_soon = reset.instant.high - self.reset.low < self.window(limit) / 2.0;
                self.is_found_sliding |= has_passed && is_soon && used > limit * 0.75 && self.rate(limit).is_none();
                self.has_refilled_at_reset |= has_passed && used <= limit * 0.25 && !is_soon;
                self.reset = reset.instant;
            }
            None => {}
        }

        let Some(rates) = reading.possible_rates(limit).filter(|_| reset.after > 0.0) else { return };
        self.rates = self.rates.overlap(rates).unwrap_or_else(|| {
            (self.contradicted, self.sample) = (Some(reading.timing.sent), None);
            rates
        });
        if self.sample.is_none_or(|(most_used, _)| used >= most_used) {
            self.sample = Some((used, used / reset.after));
        }
    }

    /// `None` unless it refills continuously.
    pub fn rate(&self, limit: f64) -> Option<f64> {
        if self.limiter != Some(LimiterKind::TokenBucket) || self.contradicted.is_some() || self.is_found_sliding {
            return None;
        }
        let stated = self.window.map(|window| limit / window).filter(|rate| self.rates.contains(*rate));
        let sampled = self.sample.map(|(_, rate)| rate.clamp(self.rates.low, self.rates.high));
        Some(stated.or(sampled).unwrap_or(limit / SILENCE))
    }

    pub fn window(&self, limit: f64) -> f64 {
        // A window that was worked out as if for a token bucket means nothing for anything else.
        let stated = self.window.filter(|_| self.limiter != Some(LimiterKind::TokenBucket));
        self.rate(limit).map(|rate| limit / rate).or(stated).or(self.longest_reset).unwrap_or(SILENCE)
    }

    /// How long to wait for the first report after a reset, until a reset is known to fill the bucket.
    pub fn confirmation_wait(&self, limit: f64) -> f64 {
        let is_known = self.has_refilled_at_reset || self.limiter == Some(LimiterKind::FixedWindow);
        if is_known { 0.0 } else { (self.slowest_call * 1.5).min(self.window(limit) / 2.0) }
    }

    /// Its reset brings back only the oldest call.
    pub fn is_sliding(&self) -> bool {
        self.limiter == Some(LimiterKind::SlidingLog) || self.is_found_sliding
    }
}
