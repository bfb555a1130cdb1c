//! A provider's Retry-After, and the calls that it concerns.

use serde::{Deserialize, Serialize};

use crate::model::{Call, Label, Outcome, Reason, Steady};

/// A Retry-After longer than a monthly quota's is a mistake, and must not pin a quota for ever.
const LONGEST_HOLD: f64 = 32.0 * 86400.0;
/// What GitHub asks for after a secondary limit that gives no Retry-After.
const SECONDARY_HOLD: f64 = 60.0;
const MAX_HOLDS: usize = 64;

/// A refusal with no Retry-After is a hold of no length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub since: Steady,
    pub until: Steady,
}

impl Hold {
    pub const NONE: Self = Self { since: Steady::LONG_AGO, until: Steady::LONG_AGO };

    /// A call that is too large for the limit holds back no other call.
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let is_out_of_quota = matches!(call.outcome, Outcome::Throttled | Outcome::QuotaExhausted);
        let holds = is_out_of_quota || (call.outcome.is_refusal() && call.retry_after.is_some());
        let until = || {
            call.received
                + call
                    .retry_after
                    .unwrap_or(if call.reason == Some(Reason::Secondary) { SECONDARY_HOLD } else { 0.0 })
                    .min(LONGEST_HOLD)
        };
        (holds && call.reason != Some(Reason::TooLarge)).then(|| Self { since: call.received, until: until() })
    }

    pub fn longer(self, other: Self) -> Self {
        if other.until > self.until { other } else { self }
    }
}

/// The holds of refusals that name no quota. Each concerns a project and a route; an empty one stands for all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnnamedHolds(Vec<(Label, Label, Hold)>);

/// Whether two projects, or two routes, may be the same. An empty one is unknown.
pub fn may_match(one: &Label, other: &Label) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

/// The route that a refusal concerns.
pub fn refused_route(call: &Call<'_>) -> Label {
    let is_for_all = matches!(call.reason, Some(Reason::Secondary | Reason::Ramp | Reason::Concurrency));
    if is_for_all { Label::default() } else { call.route.clone() }
}

impl UnnamedHolds {
    pub fn add(&mut self, project: &Label, route: &Label, hold: Hold) {
        if let Some((.., kept)) = self.0.iter_mut().find(|kept| (&kept.0, &kept.1) == (project, route)) {
            *kept = kept.longer(hold);
            return;
        }
        self.0.push((project.clone(), route.clone(), hold));
        self.0.sort_by(|a, b| b.2.until.total_cmp(&a.2.until));
        self.0.truncate(MAX_HOLDS);
    }

    pub fn longest(&self, project: &Label, route: &Label) -> Hold {
        let concerning = self.0.iter().filter(|kept| may_match(&kept.0, project) && may_match(&kept.1, route));
        concerning.fold(Hold::NONE, |longest, (.., hold)| longest.longer(*hold))
    }
}
