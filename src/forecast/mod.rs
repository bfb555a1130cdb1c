//! Reads a quota, and says how likely its demand is to be refused, and when. `docs/forecast.md` has the method.
//!
//! | File | Job |
//! |---|---|
//! | `demand`, `usual` | The rate since demand last changed; its mean and burstiness over several horizons. |
//! | `situation` | The ETA and the utilization that follow from the current rate. |
//! | `supply` | How far a demand is from outrunning what the limiter gives. |
//! | `record` | How past risks turned out. |
//! | `evidence`, `chance`, `fitted` | All that as a few numbers; the chance that follows; its fitted weights. |
//! | `warning`, `grader` | The chance as a steady yes or no; how those warnings did. |

mod chance;
mod demand;
mod evidence;
mod fitted;
mod grader;
mod record;
mod situation;
mod supply;
#[cfg(test)]
mod tests;
mod usual;
mod warning;

use serde::{Deserialize, Serialize};

use self::chance::Risk;
pub use self::chance::Weights;
use self::demand::Demand;
pub use self::evidence::Evidence;
use self::evidence::{current_flow, is_remote};
pub use self::fitted::FITTED;
pub use self::grader::{Grade, Grader, QUIET};
use self::record::TrackRecord;
use self::situation::Situation;
use self::supply::Supply;
use self::usual::Usual;
use self::warning::{Refusal, Warning};
use crate::model::{Call, Steady};
use crate::quota::{Quota, Span};
use crate::settings::forecast::Forecast;

/// The forecast of one quota. Its size does not depend on traffic, and it is kept over a restart.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Forecaster {
    usual: Usual,
    record: TrackRecord,
    refusal: Refusal,
    warning: Warning,
}

/// What the forecast says of one quota.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outlook {
    /// Demand over the rate that the limit sustains.
    pub utilization: Option<f64>,
    /// Seconds until throttling, if any is in sight.
    pub eta: Option<f64>,
    /// The chance of a refusal within the horizon; 1 while calls are being refused.
    pub probability: Option<f64>,
    pub predicted: bool,
}

impl Forecaster {
    /// Called about once a second while the quota has news or [`Self::needs_tick`] holds, with the span that has just
    /// ended if one has. In a backlog, it is called as each span ends.
    pub fn review(&mut self, quota: &Quota, ended: Option<Span>, now: Steady, horizon: f64) {
        let Some(shadow) = quota.shadow() else { return };
        let spending = &shadow.spending;
        ended.iter().for_each(|span| self.usual.follow(span, spending, horizon));
        let is_refusing = self.refusal.is_ongoing(spending, now);
        let demand = (!is_refusing && !is_remote(shadow, &self.usual, now, horizon)).then(|| Demand::new(shadow));
        let situation = demand.as_ref().and_then(|demand| Situation::new(quota, demand, now, horizon));
        if let Some(span) = ended {
            let z = situation.as_ref().map_or(f64::MIN, |seen| Supply::new(seen).shortfall(current_flow(seen)).z);
            self.record.follow(&span, spending, z, horizon);
        }
        let evidence = situation.and_then(|situation| self.evidence_of(&situation));
        let chance = evidence.map_or(is_refusing.into(), |evidence| FITTED.risk(&evidence).chance);
        self.warning = self.warning.next(chance, now);
    }

    /// Takes a refusal that the quota caused, or is likely to have.
    pub fn refused(&mut self, quota: &Quota, call: &Call<'_>) {
        if let Some(shadow) = quota.shadow() {
            self.refusal.add(call, &shadow.spending);
            (self.record, self.warning) = (TrackRecord::default(), self.warning.next(1.0, call.received));
        }
    }

    pub fn outlook(&self, quota: &Quota, now: Steady, settings: &Forecast) -> Outlook {
        let Some(shadow) = quota.shadow() else { return Outlook::default() };
        let (demand, horizon) = (Demand::new(shadow), settings.horizon.as_secs_f64());
        let situation = Situation::new(quota, &demand, now, horizon);
        let utilization = situation.as_ref().and_then(Situation::utilization);
        if self.refusal.is_ongoing(&shadow.spending, now) {
            return Outlook { utilization, eta: Some(0.0), probability: Some(1.0), predicted: true };
        }
        let Some(situation) = situation else { return Outlook::default() };
        let risk = match is_remote(shadow, &self.usual, now, horizon) {
            true => Some(Risk::default()),
            false => self.evidence_of(&situation).map(|evidence| FITTED.risk(&evidence)),
        };
        let warning = risk.filter(|risk| self.warning.next(risk.chance, now).is_on());
        // The risk may lie in a burst or a ramp, and not in the current rate.
        let at_current_rate = || situation.eta(situation.current.rate).filter(|&eta| eta <= horizon);
        let near_eta = warning.map(|risk| at_current_rate().unwrap_or(risk.seconds).clamp(0.0, horizon));
        Outlook {
            utilization,
            eta: near_eta.or_else(|| situation.distant_eta()),
            probability: risk.map(|risk| risk.chance),
            predicted: warning.is_some(),
        }
    }

    /// What [`FITTED`] is applied to, for the program that fits it. `None` where the chance does not depend on it.
    pub fn evidence(&self, quota: &Quota, now: Steady, horizon: f64) -> Option<Evidence> {
        let shadow = quota.shadow()?;
        if self.refusal.is_ongoing(&shadow.spending, now) || is_remote(shadow, &self.usual, now, horizon) {
            return None;
        }
        self.evidence_of(&Situation::new(quota, &Demand::new(shadow), now, horizon)?)
    }

    /// As of the last review.
    pub fn is_warning(&self) -> bool {
        self.warning.is_on()
    }

    /// Whether the next review could change it, though no capture comes.
    pub fn needs_tick(&self) -> bool {
        self.warning.is_on()
    }

    fn evidence_of(&self, situation: &Situation<'_>) -> Option<Evidence> {
        situation.shows_a_rate().then(|| Evidence::new(situation, &self.usual, &self.record, self.refusal.at))
    }
}
