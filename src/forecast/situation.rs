//! A quota's demand at one moment, and the figures that follow from it.

use super::demand::{Demand, Stretch};
use crate::model::Steady;
use crate::quota::{Quota, Shadow};

/// A history shows no rate if it has fewer calls than this, or is a few spans of which one took nearly all.
const LEAST_CALLS: f64 = 3.0;
const FIRST_SPANS: usize = 10;
const SPIKE: f64 = 0.8;
/// Traffic has stopped when this many calls in a row have failed to come.
const MISSING_CALLS: f64 = 5.0;
/// An ETA past the horizon reaches at most this many times as far ahead as its rate has been seen.
const FARTHEST: f64 = 20.0;

pub struct Situation<'a> {
    pub shadow: &'a Shadow,
    pub demand: &'a Demand,
    pub current: Stretch,
    /// Since the newest reading.
    pub age: f64,
    /// For how long the next reading has been overdue. Nothing is taken to have been spent in that time.
    pub idle: f64,
    pub now: Steady,
    pub horizon: f64,
}

impl<'a> Situation<'a> {
    /// `None` until there is a rate.
    pub fn new(quota: &'a Quota, demand: &'a Demand, now: Steady, horizon: f64) -> Option<Self> {
        let (shadow, current) = (quota.shadow()?, demand.current()?);
        let age = (now - shadow.spending.last.at).max(0.0);
        let idle = (quota.silence(now) - shadow.spending.noise.gap()).clamp(0.0, age);
        Some(Self { shadow, demand, current, age, idle, now, horizon })
    }

    pub fn shows_a_rate(&self) -> bool {
        let all = self.demand.trailing(f64::INFINITY);
        let is_spike = || (2..=FIRST_SPANS).contains(&all.start) && self.demand.largest_share(&all) > SPIKE;
        all.calls >= LEAST_CALLS && !is_spike()
    }

    pub fn eta(&self, rate: f64) -> Option<f64> {
        self.shadow.time_to_empty(rate, self.age).map(|seconds| (seconds - self.age).max(0.0))
    }

    /// For how long traffic has been stopped; 0 while the silence may be chance.
    fn stopped_for(&self) -> f64 {
        let usual_gap = self.current.seconds / self.current.calls.max(1.0);
        if self.idle > MISSING_CALLS * usual_gap { self.idle } else { 0.0 }
    }

    /// An ETA past the horizon. A burst or a lull says little about the hours ahead, so it may look further back.
    pub fn distant_eta(&self) -> Option<f64> {
        let (silence, window) = (self.stopped_for(), self.shadow.spending.model.window);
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
        let rate = stretch.volume.max(if is_net { self.shadow.spent_in_window(self.now) / window } else { 0.0 });
        let still_flowing = (1.0 - self.stopped_for() / least).max(0.0);
        Some(rate * still_flowing * window / model.size)
    }
}
