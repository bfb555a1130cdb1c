//! Turns the risk into a warning, and holds it steady.

use serde::{Deserialize, Serialize};

use super::demand::Demand;
use super::habits::Habits;
use super::outlook::Outlook;
use super::risk;
use super::situation::Situation;
use crate::model::{Call, LimiterKind};
use crate::quota::Shadow;

/// The risks at which a warning starts, and ends. A missed storm costs more than a false warning.
const CHANCE_TO_START: f64 = 0.25;
const CHANCE_TO_END: f64 = 0.125;
/// A warning outlasts its cause by this long, so that it does not flap.
const HOLD: f64 = 3.0;
/// A warning that comes back within this long of its end is held for longer.
const RELAPSE: f64 = 15.0;
const RELAPSE_HOLD: f64 = 10.0;
/// A bucket counts as being refused for this long after a refusal, or for the wait that was asked for.
const REFUSING: f64 = 10.0;
/// A later call that finds this much headroom ends that.
const ROOM: f64 = 0.25;
/// After this many horizons of warning with no refusal and no new low, the clients are evidently holding back.
const FRUITLESS: f64 = 1.5;
/// A low is new if it is lower by this share of the limit.
const NEW_LOW: f64 = 0.005;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Warning {
    pub habits: Habits,
    cause: Option<Cause>,
    refusal: Option<Refusal>,
    /// When the warning last went off, and whether it came on again soon after.
    ended: f64,
    is_relapse: bool,
}

/// Why the warning is on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Cause {
    /// When it last had one, and the moment of throttling that it then foresaw.
    at: f64,
    due: f64,
    /// The least headroom since the warning began or a call was refused, and when that was.
    low: f64,
    low_at: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Refusal {
    at: f64,
    until: f64,
}

impl Cause {
    fn new(now: f64, eta: f64) -> Self {
        Self { at: now, due: now + eta, low: f64::INFINITY, low_at: now }
    }
}

impl Warning {
    pub fn is_on(&self) -> bool {
        self.cause.is_some()
    }

    pub fn refused(&mut self, call: &Call<'_>, shadow: &Shadow) {
        let (at, wait) = (call.received.0, call.retry_after.unwrap_or(0.0).max(REFUSING));
        let is_empty_window =
            shadow.spending.last.remaining == 0.0 && shadow.spending.model.kind == Some(LimiterKind::FixedWindow);
        let until =
            shadow.spending.window_end.filter(|_| is_empty_window).map_or(at + wait, |reset| reset.0.max(at + wait));
        let earlier = self.refusal.unwrap_or(Refusal { at, until });
        self.refusal = Some(Refusal { at: at.max(earlier.at), until: until.max(earlier.until) });
        self.cause = Some(Cause::new(at, 0.0));
        self.habits.forget();
    }

    pub fn review(&mut self, shadow: &Shadow, silence: f64, now: f64, horizon: f64) {
        if self.is_refusing(shadow, now) {
            self.cause = Some(Cause::new(now, 0.0));
            return;
        }
        let eta = if risk::is_remote(shadow, now, horizon) {
            None
        } else {
            Situation::new(shadow, &Demand::new(shadow), silence, now, horizon)
                .and_then(|situation| self.imminent(&situation))
        };
        let Some(eta) = eta else {
            let held = self.held(now);
            if self.is_on() && held.is_none() {
                self.ended = now;
            }
            self.cause = held;
            return;
        };
        if !self.is_on() {
            self.is_relapse = now - self.ended < RELAPSE;
        }
        let cause = self.cause.get_or_insert(Cause::new(now, eta));
        (cause.at, cause.due) = (now, now + eta);
        if shadow.spending.headroom() < cause.low - NEW_LOW {
            (cause.low, cause.low_at) = (shadow.spending.headroom(), now);
        } else if now - cause.low_at > FRUITLESS * horizon {
            self.habits.assume_reserve(cause.low, shadow);
        }
    }

    pub fn outlook(&self, shadow: &Shadow, silence: f64, now: f64, horizon: f64) -> Outlook {
        let demand = Demand::new(shadow);
        let situation = Situation::new(shadow, &demand, silence, now, horizon);
        let imminent = (self.is_refusing(shadow, now).then_some(0.0))
            .or_else(|| self.imminent(situation.as_ref().filter(|_| !risk::is_remote(shadow, now, horizon))?))
            .or_else(|| self.held(now).map(|cause| (cause.due - now).clamp(0.0, horizon)));
        Outlook {
            probability: None,
            utilization: situation.as_ref().and_then(Situation::utilization),
            eta: imminent.or_else(|| situation.as_ref()?.distant_eta()),
            predicted: imminent.is_some(),
        }
    }

    fn is_refusing(&self, shadow: &Shadow, now: f64) -> bool {
        self.refusal.is_some_and(|refusal| {
            let has_room_again = shadow.spending.last.at.0 > refusal.at
                && shadow.spending.last.is_served
                && shadow.spending.headroom() > ROOM;
            now < refusal.until && !has_room_again
        })
    }

    fn held(&self, now: f64) -> Option<Cause> {
        self.cause.filter(|cause| now - cause.at < if self.is_relapse { RELAPSE_HOLD } else { HOLD })
    }

    /// The ETA, if it is cause for a warning.
    fn imminent(&self, situation: &Situation<'_>) -> Option<f64> {
        let Situation { shadow, current, horizon, now, age, .. } = *situation;
        if situation.stopped_for().is_some() || self.habits.keeps_reserve(shadow.spending.headroom(), now) {
            return None;
        }
        let risk = risk::assess(situation, self.habits.job_excess_left(shadow));
        let least = if self.is_on() { CHANCE_TO_END } else { CHANCE_TO_START };
        // The risk may lie in chance, or in a change too recent to be certain, and not in the current rate.
        let eta = || situation.eta(current.rate).filter(|&eta| eta <= horizon).unwrap_or(risk.seconds - age);
        (risk.chance >= least).then(|| eta().clamp(0.0, horizon))
    }
}
