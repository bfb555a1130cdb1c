//! One bucket's summaries, and whether they hold all that was spent.

use super::bucket::{BucketId, Terms};
use super::estimate::MOSTLY;
use super::hidden::{Hidden, can_hide};
use super::overlaps::Overlaps;
use super::summary::Summary;

/// Clients' shares are of the captured calls. Below this share of all spending, the plan says so and blames nobody.
pub(super) const MOSTLY_CAPTURED: f64 = 0.85;

/// Within the period of a query.
pub(super) struct Past {
    pub key: i64,
    pub id: BucketId,
    pub terms: Terms,
    /// In order of time, each with whether its samples are still kept.
    pub summaries: Vec<(Summary, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Completeness {
    /// The headers would have shown whatever else was spent.
    Confirmed,
    /// The bucket was too idle for its headers to show other calls, and nothing suggests that there were any.
    Unchecked,
    /// More may have been spent than the summaries hold.
    LowerBound,
}

impl Past {
    /// The share of the spending that the captures show. `None` if they do not say what calls cost.
    pub fn captured_share(&self) -> Option<f64> {
        let priced = self.sum(|summary| summary.priced.into());
        (priced > 0.0).then(|| (1.0 - self.sum(|summary| summary.uncaptured.into()) / priced).max(0.0))
    }

    /// `scope` has every bucket of its scope.
    pub fn completeness(&self, scope: &[Self]) -> Completeness {
        if !can_hide(&self.terms) {
            return Completeness::Confirmed;
        }
        // Calls that one bucket shows to be missing are missing from all that they spend.
        let spent = || scope.iter().filter(|other| other.id.owner == self.id.owner && self.is_spent_with(&other.id));
        let is_confirmed = spent().any(|other| other.has(|hidden| hidden.is_confirmed));
        let is_in_doubt = !is_confirmed && spent().any(Self::may_lack_calls);
        if self.lacks_costs() || is_in_doubt || spent().any(Self::lacks_calls) {
            Completeness::LowerBound
        } else if is_confirmed || spent().any(|other| other.terms.is_timed && other.overlaps().confirm_captures()) {
            Completeness::Confirmed
        } else {
            Completeness::Unchecked
        }
    }

    /// Whether a call that spends this bucket spends the other too.
    pub fn is_spent_with(&self, other: &BucketId) -> bool {
        let is_named = other.bucket == self.id.bucket || self.terms.spent_with.contains(&other.bucket);
        is_named && (other.owner.is_empty() || other.owner == self.id.owner)
    }

    fn lacks_calls(&self) -> bool {
        self.has(|hidden| hidden.lacks_calls)
            || self.captured_share().is_some_and(|share| share < MOSTLY_CAPTURED)
            || (self.terms.is_timed && self.overlaps().show_missing_calls())
    }

    /// Calls without a duration are out of order, which leaves the same traces.
    fn may_lack_calls(&self) -> bool {
        self.has(|hidden| hidden.is_in_doubt) || self.overlaps().show_missing_calls()
    }

    /// Only tokens are left to the captures to give.
    fn lacks_costs(&self) -> bool {
        let is_unpriced = self.sum(|summary| summary.priced.into()) < MOSTLY * self.sum(|summary| summary.total);
        self.terms.unit.counts_tokens() && (is_unpriced || self.has(|hidden| hidden.lacks_costs))
    }

    fn overlaps(&self) -> Overlaps {
        let mut all = Overlaps::default();
        self.summaries.iter().for_each(|(summary, _)| all.merge(summary.overlaps));
        all
    }

    fn has(&self, finding: fn(&Hidden) -> bool) -> bool {
        self.summaries.iter().any(|(summary, _)| finding(&summary.hidden))
    }

    fn sum(&self, units: fn(&Summary) -> f64) -> f64 {
        self.summaries.iter().map(|(summary, _)| units(summary)).sum()
    }
}
