//! The shadow window: what a bucket's reports reveal about demand, and when that demand will be refused.
//!
//! `shape` learns how the limiter works, `shadow` turns reports into a `history` of spending, `demand` finds the
//! current rate in it, `projection` runs the limiter forward, and `warning` decides whether to believe the result,
//! given the clients' `habits`. `docs/forecast.md` has the method.

mod delivery;
mod demand;
mod grader;
mod habits;
mod history;
mod logfit;
mod meter;
mod noise;
mod projection;
mod reading;
mod resets;
mod risk;
mod shadow;
mod shape;
mod situation;
#[cfg(test)]
mod tests;
mod warning;

pub use grader::{Grade, Grader};
pub use meter::Meter;

use self::reading::Reading;
use self::shadow::Shadow;
use self::warning::Warning;
use crate::model::{LimiterKind, Observation, Outcome, Phase, Report, Unit};
use crate::settings::forecast::Forecast;

/// A refusal that names no bucket is put down to those with less headroom than this.
const SUSPECT_HEADROOM: f64 = 0.1;

/// The forecast of one bucket. Its size does not depend on traffic. All instants are on the steady clock.
#[derive(Debug, Default)]
pub struct Forecaster {
    state: State,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Unseen,
    /// A flood of made-up names makes many of these, so they stay small.
    SeenOnce(Reading),
    Watched(Box<Watch>),
}

#[derive(Debug)]
struct Watch {
    shadow: Shadow,
    warning: Warning,
    /// As of the last tick.
    horizon: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outlook {
    /// Units spent in the trailing window.
    pub shadow_used: Option<f64>,
    /// Demand over the rate that the limit sustains.
    pub utilization: Option<f64>,
    /// Seconds until throttling, if any is in sight.
    pub eta: Option<f64>,
    /// The chance of a refusal within the horizon.
    pub probability: Option<f64>,
    pub predicted: bool,
}

impl Forecaster {
    /// Takes every report of the bucket in order of arrival, late ones too. `ran_out`: the call was refused for it.
    pub fn observe(&mut self, report: &Report, call: &Observation, ran_out: bool) {
        let Some(reading) = Reading::new(report, call) else { return self.observe_unreported(call) };
        if matches!(self.state, State::Unseen) {
            self.state = State::SeenOnce(reading);
        } else if let Some(watch) = self.watch() {
            // A backlog has no ticks between its captures.
            if watch.shadow.is_overdue(call.time) {
                watch.review(watch.shadow.last_arrival());
            }
            watch.shadow.observe(&reading, call.time);
        }
        if call.outcome.is_refusal() {
            self.refused(call, ran_out);
        }
    }

    /// Takes a call in the bucket's scope that did not report it: a bare refusal, or a stream's usage.
    pub fn observe_unreported(&mut self, call: &Observation) {
        if call.phase != Phase::Usage {
            self.refused(call, false);
        } else if let State::Watched(watch) = &mut self.state {
            watch.shadow.add_usage(call);
        }
    }

    /// Called about once a second while the bucket is live.
    pub fn tick(&mut self, now: f64, settings: &Forecast) {
        if let State::Watched(watch) = &mut self.state
            && (watch.shadow.has_news() || watch.warning.is_on())
        {
            watch.horizon = settings.horizon.as_secs_f64();
            watch.shadow.delivery.tick(now);
            watch.review(now);
        }
    }

    pub fn outlook(&self, now: f64, settings: &Forecast) -> Outlook {
        match &self.state {
            State::Unseen => Outlook::default(),
            State::SeenOnce(reading) => Outlook { shadow_used: reading.used_as_of(now), ..Outlook::default() },
            State::Watched(watch) => watch.warning.outlook(&watch.shadow, now, settings.horizon.as_secs_f64()),
        }
    }

    /// As of the last tick.
    pub fn is_warning(&self) -> bool {
        matches!(&self.state, State::Watched(watch) if watch.warning.is_on())
    }

    /// Known or learned.
    pub fn limiter(&self) -> Option<LimiterKind> {
        match &self.state {
            State::Unseen => None,
            State::SeenOnce(reading) => reading.limiter,
            State::Watched(watch) => watch.shadow.shape.limiter(),
        }
    }

    /// Known or learned.
    pub fn window(&self) -> Option<f64> {
        match &self.state {
            State::Unseen => None,
            State::SeenOnce(reading) => reading.window,
            State::Watched(watch) => watch.shadow.shape.window(),
        }
    }

    /// Units that every consumer, seen or not, has spent since the first report. It never falls.
    pub fn total_spent(&self) -> f64 {
        match &self.state {
            State::Watched(watch) => watch.shadow.total_spent(),
            State::Unseen | State::SeenOnce(_) => 0.0,
        }
    }

    fn watch(&mut self) -> Option<&mut Watch> {
        if let State::SeenOnce(first) = &self.state {
            self.state = State::Watched(Box::new(Watch {
                shadow: Shadow::new(first),
                warning: Warning::default(),
                horizon: Forecast::default().horizon.as_secs_f64(),
            }));
        }
        match &mut self.state {
            State::Watched(watch) => Some(watch),
            State::Unseen | State::SeenOnce(_) => None,
        }
    }

    fn refused(&mut self, call: &Observation, ran_out: bool) {
        let is_unexplained = call.outcome == Outcome::Throttled && call.ran_out.is_none();
        if (ran_out || is_unexplained)
            && let Some(watch) = self.watch()
            && (ran_out || watch.warning.is_on() || watch.shadow.headroom() < SUSPECT_HEADROOM)
        {
            watch.shadow.add_refusal(call.time);
            watch.warning.refused(call, &watch.shadow);
        }
    }
}

impl Watch {
    fn review(&mut self, now: f64) {
        if let Some(span) = self.shadow.close_span() {
            self.warning.habits.follow(&span, &self.shadow);
        }
        self.warning.review(&self.shadow, now, self.horizon);
    }
}

/// What a capture took from a bucket, if it says. A stream counts as a request with its headers, and as tokens with
/// its usage.
fn cost_of(unit: Unit, call: &Observation) -> Option<f64> {
    match (unit, call.phase) {
        _ if call.is_free => Some(0.0),
        (Unit::Requests, _) if call.phase == Phase::Usage || call.outcome.is_refusal() => Some(0.0),
        (Unit::Requests, _) => Some(1.0),
        _ if call.phase == Phase::Headers || call.outcome.is_refusal() => None,
        _ => unit.cost(&call.usage),
    }
}
