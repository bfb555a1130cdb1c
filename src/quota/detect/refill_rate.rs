//! Whether a quota's reports fit one rate of refill, as a token bucket's must. Header names are weak evidence of the
//! limiter: gateways send OpenAI's names for fixed windows.

use serde::{Deserialize, Serialize};

use crate::model::Steady;
use crate::quota::reading::Reading;

/// How long a contradiction is remembered. A busy fixed window contradicts it again sooner.
const DOUBT: f64 = 600.0;
/// Providers' own arithmetic is not exact.
const TOLERANCE: f64 = 1.1;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RefillRate {
    /// The rates that agree with every report since the last contradiction.
    lowest: f64,
    highest: f64,
    /// From the emptiest report, which shows it best: what was used, and the rate.
    sample: Option<(f32, f32)>,
    doubted_until: Steady,
}

impl RefillRate {
    pub const ANY: Self = Self { lowest: 0.0, highest: f64::INFINITY, sample: None, doubted_until: Steady::LONG_AGO };

    #[inline]
    pub fn learn(&mut self, reading: &Reading) {
        let Some((reset, limit)) = reading.reset.zip(reading.limit) else { return };
        let (used, after) = (limit - reading.remaining, reset - reading.at);
        if used <= 0.0 || after <= 0.0 {
            return;
        }
        let time_error = if reading.is_reset_coarse { 1.0 } else { 0.001 };
        let (shortest, longest) = match (reading.is_reset_instant, time_error + f64::from(reading.skew)) {
            (false, _) => (after - time_error, after + time_error),
            (true, error) if reading.is_timed => (reset - reading.received - error, after + error),
            // The call may have been admitted at any time before its response.
            (true, error) => (after - error, f64::INFINITY),
        };
        let error = f64::from(reading.rounding).max(1.0);
        let lowest = (used - error).max(0.0) / (longest * TOLERANCE);
        let highest = (used + error) * TOLERANCE / shortest.max(0.0);
        if lowest > self.highest || highest < self.lowest {
            *self = Self { doubted_until: reading.at + DOUBT, ..Self::ANY };
        }
        (self.lowest, self.highest) = (self.lowest.max(lowest), self.highest.min(highest));
        if self.sample.is_none_or(|(most_used, _)| used as f32 >= most_used) {
            self.sample = Some((used as f32, (used / after) as f32));
        }
    }

    pub fn is_doubted(&self, at: Steady) -> bool {
        at < self.doubted_until
    }

    /// The `stated` rate if the reports allow it, and otherwise theirs.
    pub fn best(&self, stated: Option<f64>) -> Option<f64> {
        let sampled = self.sample.map(|(_, rate)| f64::from(rate).max(self.lowest).min(self.highest));
        stated.filter(|rate| (self.lowest..=self.highest).contains(rate)).or(sampled)
    }
}
