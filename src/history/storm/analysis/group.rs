//! Sorts a storm's refusals by the limit that made them. Each group is then explained on its own.

use super::ran_out::{self, RanOut};
use crate::history::rollup::{Caller, QUIET, QuotaTrack, Refusals, Second, second};
use crate::history::storm::evidence::{ModelEvidence, SPEND_CAP_LEAD_UP, StormEvidence};
use crate::history::storm::summary::Kind;
use crate::model::{Label, LimiterKind, Outcome, Reason};

/// How far back spending counts when nothing was seen to drain, unless the window is longer.
const DEFAULT_LEAD_UP: f64 = 60.0;
/// Of one model's limits, the first to run out leads the report if it refused this share of what the worst did.
const NOTABLE_SHARE: f64 = 0.1;

/// The refusals by one quota of one model, or else all those of one kind that no quota explains.
pub(super) struct Group<'a> {
    pub kind: Kind,
    pub reason: Option<Reason>,
    pub quota: Option<RanOut<'a>>,
    /// The model that was refused most, and its evidence.
    pub model: &'a Label,
    pub evidence: &'a ModelEvidence,
    /// The evidence of every model whose calls count towards this limit.
    pub models: Vec<(&'a Label, &'a ModelEvidence)>,
    pub members: Vec<Member<'a>>,
    pub refused: u64,
    /// The first refusal and the last, and their seconds.
    pub first: f64,
    pub last: f64,
    pub onset: Second,
    pub end: Second,
    /// Where the spending that led to the refusals began.
    pub since: Second,
}

/// One caller's refusals with one key.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub model: &'a Label,
    pub evidence: &'a ModelEvidence,
    pub caller: &'a Caller,
    pub refusals: &'a Refusals,
    pub refused: u64,
}

/// What the members of a group share.
#[derive(PartialEq)]
struct Limit<'a> {
    outcome: Outcome,
    reason: Option<Reason>,
    quota: Option<(&'a Label, u32)>,
}

/// The group that leads the report comes first, and then the largest.
pub(super) fn groups(storm: &StormEvidence) -> Vec<Group<'_>> {
    let mut sorted: Vec<(Limit<'_>, Option<&QuotaTrack>, Vec<Member<'_>>)> = Vec::new();
    for (model, evidence) in &storm.models {
        for caller in &evidence.activity.callers {
            for refusals in &caller.refusals {
                let quota = ran_out::find(evidence, caller, refusals);
                let is_plain = |reason: &Reason| matches!(reason, Reason::Exhausted | Reason::Unexplained);
                let reason = refusals.key.reason.filter(|reason| !is_plain(reason));
                let limit =
                    Limit { outcome: refusals.key.outcome, reason, quota: quota.map(|quota| (model, quota.id)) };
                let member = Member { model, evidence, caller, refusals, refused: refusals.track.total().calls.into() };
                match sorted.iter_mut().find(|(known, ..)| *known == limit) {
                    Some((.., members)) => members.push(member),
                    None => sorted.push((limit, quota, vec![member])),
                }
            }
        }
    }
    let mut groups: Vec<_> =
        sorted.into_iter().map(|(limit, quota, members)| Group::new(storm, &limit, quota, members)).collect();
    groups.sort_by(|a, b| b.refused.cmp(&a.refused).then(a.first.total_cmp(&b.first)));
    if let Some(worst) = groups.first().filter(|worst| worst.quota.is_some()) {
        let may_lead = |group: &Group<'_>| {
            group.quota.is_some()
                && group.model == worst.model
                && group.refused as f64 >= NOTABLE_SHARE * worst.refused as f64
        };
        let earliest = (0..groups.len()).filter(|&index| may_lead(&groups[index]));
        let leader = earliest.min_by(|&a, &b| groups[a].first.total_cmp(&groups[b].first)).unwrap_or(0);
        groups[..=leader].rotate_right(1);
    }
    groups
}

impl<'a> Group<'a> {
    fn new(
        storm: &'a StormEvidence,
        limit: &Limit<'a>,
        quota: Option<&'a QuotaTrack>,
        members: Vec<Member<'a>>,
    ) -> Self {
        let spans = members.iter().map(Member::span);
        let (first, last) = spans.fold((f64::MAX, 0.0_f64), |all, span| (all.0.min(span.0), all.1.max(span.1)));
        let (onset, end) = (second(first), second(last.max(first)));
        // Members are in order of model.
        let by_model = || members.chunk_by(|a, b| a.model == b.model);
        let rank = |members: &&[Member<'_>]| {
            let is_named = *members[0].model != crate::model::OVERFLOW;
            (is_named, members.iter().map(|member| member.refused).sum::<u64>())
        };
        let Member { model, evidence, .. } = by_model().rev().max_by_key(rank).expect("a group has a member")[0];
        let quota = quota.map(|track| RanOut::new(evidence, track, onset));
        let kind = match limit.outcome {
            Outcome::QuotaExhausted => Kind::SpendCap,
            Outcome::Overloaded => Kind::Overload,
            _ if quota.as_ref().is_some_and(|quota| quota.lowered_from.is_some()) => Kind::LoweredLimit,
            _ => Kind::RateLimit,
        };
        let models: Vec<_> = match kind {
            Kind::SpendCap => storm.models.iter().map(|(model, evidence)| (model, &**evidence)).collect(),
            _ => by_model().map(|members| (members[0].model, members[0].evidence)).collect(),
        };
        let counts_in_flight =
            quota.as_ref().is_some_and(|quota| quota.track.limiter == Some(LimiterKind::Concurrency));
        let reason = if counts_in_flight { Some(Reason::Concurrency) } else { limit.reason };

        let drained = quota.as_ref().filter(|_| reason.is_none()).and_then(|quota| quota.drain_start(onset));
        let window = quota.as_ref().and_then(RanOut::window).unwrap_or(0.0);
        let lead_up = if kind == Kind::SpendCap { SPEND_CAP_LEAD_UP } else { window.max(DEFAULT_LEAD_UP) };
        let extents = models.iter().filter_map(|(_, evidence)| evidence.activity.extent());
        let first_capture = extents.map(|(first, _)| first).min().unwrap_or(0);
        let since = drained.unwrap_or(onset.saturating_sub(second(lead_up))).max(first_capture).min(onset);
        let refused = members.iter().map(|member| member.refused).sum();
        Self { kind, reason, quota, model, evidence, models, members, refused, first, last, onset, end, since }
    }

    /// Retries are gathered until the storm's quiet is over, so that the last ones count.
    pub fn aftermath(&self) -> Second {
        second(self.last + QUIET)
    }

    /// Its quota ran out through spending, and would have had room with less.
    pub fn emptied_quota(&self) -> Option<&RanOut<'a>> {
        self.quota.as_ref().filter(|_| self.reason.is_none())
    }

    pub fn callers(&self) -> impl Iterator<Item = &'a Caller> {
        self.models.iter().flat_map(|(_, evidence)| &evidence.activity.callers)
    }

    /// Those whose calls count towards its limit, if they are not free.
    pub fn limited_callers(&self) -> impl Iterator<Item = &'a Caller> {
        self.callers().filter(|caller| self.quota.as_ref().is_none_or(|quota| quota.applies_to(self.evidence, caller)))
    }

    pub fn paying_callers(&self) -> impl Iterator<Item = &'a Caller> {
        self.limited_callers().filter(|caller| !caller.is_free())
    }
}

impl Member<'_> {
    /// Its first refusal and its last. The burst has exact times, but of all callers together.
    fn span(&self) -> (f64, f64) {
        let (track, burst) = (&self.refusals.track, &self.evidence.burst);
        let source = burst.sources.iter().find(|source| source.key == self.refusals.key);
        let (first, last) = source.map_or((burst.first, burst.last), |source| (source.first, source.last));
        (first.max(track.first_second().into()), last.min(f64::from(track.last_second()) + 0.999))
    }
}
