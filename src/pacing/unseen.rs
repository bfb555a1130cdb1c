//! What drains a bucket beyond the calls that are captured.

use crate::model::Steady;
use crate::quota::Traffic;

/// One fall is an event. It takes this many reports, over this long, to show a rate.
const FEWEST_REPORTS: u32 = 8;
const SHORTEST_SPAN: f64 = 2.0;
/// The rate is the mean over one window, but no longer than this.
const LONGEST_MEMORY: f64 = 60.0;

/// Sums that fade with time.
#[derive(Default)]
pub struct Unseen {
    /// What the reports prove was spent, less what the captured calls cost.
    unexplained: f64,
    captured: f64,
    /// The served calls whose cost is known, and those whose cost is not.
    priced_calls: f64,
    unpriced_calls: f64,
    seconds: f64,
    last: Option<Steady>,
    reports: u32,
    /// A sliding log shows all that the last window's calls spent, so its level gives a rate by itself.
    pub rate_by_level: f64,
}

impl Unseen {
    pub fn note(&mut self, shown: f64, cost: Option<f64>, at: Steady, window: f64) {
        let memory = window.clamp(2.0 * SHORTEST_SPAN, LONGEST_MEMORY);
        let kept = (-self.last.map_or(0.0, |last| (at - last).max(0.0)) / memory).exp();
        self.unexplained = self.unexplained * kept + shown - cost.unwrap_or(0.0);
        self.captured = self.captured * kept + cost.unwrap_or(0.0);
        self.priced_calls = self.priced_calls * kept + f64::from(cost > Some(0.0));
        self.unpriced_calls = self.unpriced_calls * kept + f64::from(cost.is_none());
        self.seconds = self.seconds * kept + memory * (1.0 - kept);
        self.last = Some(self.last.map_or(at, |last| last.max(at)));
        self.reports = self.reports.saturating_add(1);
    }

    pub fn has_enough_reports(&self) -> bool {
        self.reports >= FEWEST_REPORTS
    }

    /// Calls that are in flight count until their captures come, which errs on the safe side.
    pub fn traffic(&self) -> Option<Traffic> {
        let rate = (self.unexplained / self.seconds).max(self.rate_by_level);
        let is_known = self.has_enough_reports() && self.seconds >= SHORTEST_SPAN;
        let call_size = match self.unpriced_calls >= 1.0 {
            true => rate * self.seconds / self.unpriced_calls,
            false => self.captured / self.priced_calls.max(1.0),
        };
        (is_known && rate > 0.0).then(|| Traffic::steady(rate, call_size))
    }
}
