//! Reads a quota, and says when its demand will be refused.
//!
//! `demand` finds the current rate in the quota's history, `risk` runs the limiter forward, and `warning` decides
//! whether to believe the result, given the clients' `habits`. `docs/forecast.md` has the method.

mod demand;
mod grader;
mod habits;
mod outlook;
mod risk;
mod situation;
#[cfg(test)]
mod tests;
mod warning;

pub use grader::{Grade, Grader};
pub use outlook::Outlook;
use serde::{Deserialize, Serialize};

use self::warning::Warning;
use crate::model::{Call, Steady};
use crate::quota::{Quota, Span};
use crate::settings::forecast::Forecast;

/// The forecast of one quota. Its size does not depend on traffic, and it is kept over a restart.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Forecaster {
    warning: Warning,
}

impl Forecaster {
    /// Called about once a second while the quota has news or [`Self::needs_tick`] holds, with the span that has just
    /// ended if one has. In a backlog, it is called as each span ends.
    pub fn review(&mut self, quota: &Quota, ended: Option<Span>, now: Steady, horizon: f64) {
        let Some(shadow) = quota.shadow() else { return };
        ended.iter().for_each(|span| self.warning.habits.follow(span, shadow));
        self.warning.review(shadow, quota.silence(now), now.0, horizon);
    }

    /// Takes a refusal that the quota caused, or is likely to have.
    pub fn refused(&mut self, quota: &Quota, call: &Call<'_>) {
        quota.shadow().into_iter().for_each(|shadow| self.warning.refused(call, shadow));
    }

    pub fn outlook(&self, quota: &Quota, now: Steady, settings: &Forecast) -> Outlook {
        let horizon = settings.horizon.as_secs_f64();
        quota
            .shadow()
            .map(|shadow| self.warning.outlook(shadow, quota.silence(now), now.0, horizon))
            .unwrap_or_default()
    }

    /// As of the last review.
    pub fn is_warning(&self) -> bool {
        self.warning.is_on()
    }

    /// Whether the next review could change it, though no capture comes.
    pub fn needs_tick(&self) -> bool {
        self.is_warning()
    }
}
