//! A bucket's demand at one moment, and the figures that follow from it.

use super::demand::{Demand, Stretch};
use crate::model::Steady;
use crate::quota::Shadow;

/// Traffic has stopped when this many calls in a row have failed to come, and at least this many seconds have passed.
const MISSING_CALLS: f64 = 5.0;
const LEAST_SILENCE: f64 = 1.5;
/// Traffic that has never been seen to vary gets longer.
const STEADY_SILENCE: f64 = 15.0;
/// An ETA past the horizon reaches at most this many times as far ahead as its rate has been seen.
const FARTHEST: f64 = 20.0;

pub struct Situation<'a> {
    pub shadow: &'a Shadow,
    pub demand: &'a Demand,
    pub current: Stretch,
    /// Since the newest reading.
    pub age: f64,
    pub silence: f64,
    pub now: f64,
    pub horizon: f64,
}

impl<'a> Situation<'a> {
    /// `None` until there is a rate.
    pub fn new(shadow: &'a Shadow, demand: &'a Demand, silence: f64, now: f64, horizon: f64) -> Option<Self> {
        Some(Self {
            shadow,
            demand,
            current: demand.current()?,
            age: (now - shadow.spending.last.at.0).max(0.0),
            silence,
            now,
            horizon,
        })
    }

    pub fn eta(&self, rate: f64) -> Option<f64> {
        self.shadow.time_to_empty(rate, self.age).map(|seconds| (seconds - self.age).max(0.0))
    }

    /// For how long traffic has been stopped, if it has.
    pub fn stopped_for(&self) -> Option<f64> {
        let silence = self.silence;
        let least = if self.demand.is_everything(&self.current) { STEADY_SILENCE } else { LEAST_SILENCE };
        let usual_gap = self.current.seconds / self.current.calls.max(1.0);
        (silence > least.max(MISSING_CALLS * usual_gap)).then_some(silence)
    }

    /// An ETA past the horizon. A burst or a lull says little about the hours ahead, so it looks back as far as it must.
    pub fn distant_eta(&self) -> Option<f64> {
        let (silence, window) = (self.stopped_for().unwrap_or(0.0), self.shadow.spending.model.window);
        if FARTHEST * silence > window {
            return None;
        }
        let mut stretch = self.current;
        loop {
            let rate = stretch.rate * stretch.seconds / (stretch.seconds + silence);
            let eta = self.eta(rate - stretch.error).and(self.eta(rate));
            let distant = eta.filter(|&eta| eta > self.horizon);
            let is_long_enough = eta == distant && eta.unwrap_or(window) <= FARTHEST * stretch.seconds;
            if is_long_enough || self.demand.is_everything(&stretch) {
                return distant;
            }
            stretch = self.demand.longer(&stretch);
        }
    }

    pub fn utilization(&self) -> Option<f64> {
        let model = &self.shadow.spending.model;
        let window = (model.is_window_sure && model.has_limit).then_some(model.window)?;
        // A gauge should not jump with every flurry: 15 s of a minute, 2 minutes of an hour, 10 minutes of a day.
        let least = 2.0 * window.sqrt();
        let stretch = self.demand.trailing(self.current.seconds.max(least));
        // Two calls a second apart say nothing about an hour.
        if stretch.seconds < least / 8.0 && stretch.start < 4 {
            return None;
        }
        let is_net = model.kind.is_none();
        let rate =
            stretch.volume.max(if is_net { self.shadow.spent_in_window(Steady(self.now)) / window } else { 0.0 });
        let still_flowing = (1.0 - self.stopped_for().unwrap_or(0.0) / least).max(0.0);
        Some(rate * still_flowing * window / model.size)
    }
}
