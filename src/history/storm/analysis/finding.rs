//! Explains one group of refusals.

use super::demand::Demand;
use super::group::Group;
use super::prices::Estimate;
use super::{cause, hidden, retries, spending, unknowns};
use crate::history::rollup::{QUIET, Second};
use crate::history::storm::evidence::StormEvidence;
use crate::history::storm::summary::{Cause, Gap, GapReason, Kind, Storm};
use crate::model::{Reason, number};

/// A warning that ended this shortly before the first refusal still counts.
const WARNING_GRACE: Second = 15;

/// With every client, and without its conclusion and advice.
pub(super) fn explain(evidence: &StormEvidence, group: &Group<'_>, downtime: &[Gap], is_ongoing: bool) -> Storm {
    let gaps = unknowns::gaps(group, downtime);
    let has_restart =
        gaps.iter().any(|gap| gap.reason == GapReason::AgentDown && (group.first..group.last).contains(&gap.end));
    let breakdown = spending::break_down(group);
    let demand = Demand::new(group, &breakdown, Estimate::Likeliest);
    let mut clients = breakdown.clients();
    let retries = retries::attach(group, has_restart || breakdown.spending.coverage.is_some(), &mut clients);
    clients.sort_by(|a, b| b.spent.total_cmp(&a.spent).then(b.refused.cmp(&a.refused)));
    let (cause, culprit) = cause::find(group, &breakdown, demand.as_ref(), &gaps, &mut clients);

    let mut quota = group.quota.as_ref().map(|quota| quota.describe(group.onset));
    if let Some((quota, demand)) = quota.as_mut().zip(Demand::new(group, &breakdown, Estimate::Highest)) {
        demand.add_needed_limits(quota, culprit.as_ref());
        quota.culprit_takes_any_limit = cause == Cause::GreedyClient
            && culprit.as_ref().is_some_and(|client| cause::takes_any_limit(group, client));
    }
    let is_too_large = group.reason == Some(Reason::TooLarge);
    let largest = group.members.iter().map(|member| member.refusals.track.total().largest).fold(0.0, f32::max);
    let is_throttle = matches!(group.kind, Kind::RateLimit | Kind::LoweredLimit);
    let refused_if = |is_so: bool| if is_so { group.refused } else { 0 };
    let mut finding = Storm {
        provider: evidence.provider.clone(),
        account: evidence.account.clone(),
        model: group.model.clone(),
        start: number::to_millis(group.first),
        end: number::to_millis(group.last),
        model_start: evidence
            .models
            .values()
            .any(|other| other.burst.first < group.evidence.burst.first)
            .then(|| number::to_millis(group.first)),
        ongoing: is_ongoing && group.last + QUIET >= evidence.end,
        kind: group.kind,
        cause,
        reason: group.reason,
        culprit,
        refused: group.refused,
        throttled: refused_if(is_throttle),
        quota_exhausted: refused_if(group.kind == Kind::SpendCap),
        overloaded: refused_if(group.kind == Kind::Overload),
        first_bucket: group.quota.as_ref().map(|quota| quota.label()),
        hidden_limit: (is_throttle && quota.is_none() && !is_too_large).then(|| hidden::describe(group)),
        largest_call: (is_too_large && largest > 0.0).then(|| largest.into()),
        quota,
        spending: breakdown.spending.clone(),
        clients,
        retries,
        warned_at: warned_at(group),
        backlog: group.evidence.burst.is_backlog,
        gaps,
        ..Storm::default()
    };
    finding.unknowns = unknowns::list(&finding, group, &breakdown, has_restart);
    finding
}

fn warned_at(group: &Group<'_>) -> Option<f64> {
    let warning =
        group.evidence.activity.warnings.within(group.onset.saturating_sub(WARNING_GRACE), group.onset).first()?;
    // A refusal can itself set the warning off, so one that began in the same second does not count.
    (warning.first < group.onset).then_some(warning.first.into())
}
