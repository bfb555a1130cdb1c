//! Counts the storms that the forecast warned of, those that it missed, and its false warnings.

use crate::model::Steady;
use crate::settings::forecast::Forecast;

/// A storm ends after this many seconds without a refusal. Time in which the provider holds calls off does not count.
pub const QUIET: f64 = 60.0;
/// A warning that comes later than this is no use to anyone: it is one tick.
const LEAST_LEAD: f64 = 1.0;

/// Grades the warnings of one scope against the throttles that followed.
#[derive(Debug, Default)]
pub struct Grader {
    warning: Option<Warning>,
    storm_ends: Option<Steady>,
}

/// A warning that no throttle has followed yet.
#[derive(Clone, Copy, Debug)]
struct Warning {
    /// Of its latest unbroken run.
    began: Steady,
    last_on: Steady,
    is_on: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grade {
    Warned { lead: f64 },
    Missed,
    FalseWarning,
}

impl Grader {
    /// Called about once a second while the scope is live.
    pub fn on_tick(&mut self, now: Steady, warning: bool, settings: &Forecast) -> Option<Grade> {
        if warning && !self.is_in_storm(now) {
            let began = self.warning.filter(|earlier| earlier.is_on).map_or(now, |earlier| earlier.began);
            self.warning = Some(Warning { began, last_on: now, is_on: true });
            return None;
        }
        self.warning.as_mut()?.is_on = false;
        self.warning.take_if(|ended| now - ended.last_on > settings.horizon.as_secs_f64()).map(|_| Grade::FalseWarning)
    }

    /// Called for every throttled response. The provider holds calls off until `held_until`.
    pub fn on_throttle(&mut self, at: Steady, held_until: Steady) -> Option<Grade> {
        let is_new_storm = !self.is_in_storm(at);
        self.storm_ends = Some((at.max(held_until) + QUIET).max(self.storm_ends.unwrap_or(at)));
        let lead = self.warning.take().map(|warning| at - warning.began).filter(|&lead| lead >= LEAST_LEAD);
        is_new_storm.then(|| lead.map_or(Grade::Missed, |lead| Grade::Warned { lead }))
    }

    fn is_in_storm(&self, now: Steady) -> bool {
        self.storm_ends.is_some_and(|end| now <= end)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn grades(warnings: &[Range<u32>], throttles: &[u32]) -> Vec<Grade> {
        grades_with_wait(warnings, throttles, 0.0)
    }

    fn grades_with_wait(warnings: &[Range<u32>], throttles: &[u32], wait: f64) -> Vec<Grade> {
        let (mut grader, settings) = (Grader::default(), Forecast::default());
        let second = |at: u32| {
            let now = Steady(at.into());
            let throttled = throttles.contains(&at).then(|| grader.on_throttle(now, now + wait)).flatten();
            [throttled, grader.on_tick(now, warnings.iter().any(|warning| warning.contains(&at)), &settings)]
        };
        (0..1000).flat_map(second).flatten().collect()
    }

    #[test]
    fn each_storm_is_graded_once() {
        // The second warning is only the storm itself, seen by the forecast.
        let graded = grades(&[10..130, 500..520], &[40, 41, 100, 500]);
        assert_eq!(graded, [Grade::Warned { lead: 30.0 }, Grade::Missed]);
    }

    #[test]
    fn a_storm_ends_a_quiet_minute_after_the_wait_that_was_asked_for() {
        assert_eq!(grades(&[], &[40, 100, 161]), [Grade::Missed; 2]);
        assert_eq!(grades_with_wait(&[], &[40, 400, 761], 300.0), [Grade::Missed; 2]);
    }

    #[test]
    fn a_warning_is_false_if_no_throttle_comes_within_the_horizon_of_its_end() {
        assert_eq!(grades(&[10..20, 30..40], &[]), [Grade::FalseWarning]);
        assert_eq!(grades(&[10..20, 30..40], &[90]), [Grade::Warned { lead: 60.0 }]);
        assert_eq!(grades(&[10..20, 30..40], &[110]), [Grade::FalseWarning, Grade::Missed]);
    }
}
