//! From a case's evidence to what is said of the storm.

mod bins;
mod costs;
mod demand;
mod quota;
mod retries;
mod spending;
mod timeline;
mod unknowns;

pub(super) use bins::round_step;

use self::quota::FirstQuota;
use self::spending::{Breakdown, Stated};
use super::conclusion::conclusion;
use super::evidence::{ModelEvidence, StormEvidence};
use super::summary::{Cause, ClientPart, Gap, Kind, RefusingBucket, Storm, Waits};
use crate::history::rollup::{Burst, QUIET, Second, second};
use crate::model::OVERFLOW;
use crate::model::{Label, Outcome, Unit, number};

/// A warning that ended this shortly before the first refusal still counts.
const WARNING_GRACE: Second = 15;
const MAX_BUCKETS: usize = 64;
const MAX_CLIENTS: usize = 100;

/// What every part of the analysis starts from.
struct Scene<'a> {
    case: &'a StormEvidence,
    /// The model whose limits are analysed, and its evidence.
    model: &'a Label,
    part: &'a ModelEvidence,
    /// Every model's refusals together.
    refusals: Burst,
    kind: Kind,
    quota: Option<FirstQuota<'a>>,
    /// That model's first refusal, and the storm's last.
    onset: Second,
    end: Second,
    /// Where the spending that led to the storm began.
    since: Second,
}

impl StormEvidence {
    /// Leaves the timeline out.
    pub fn analyse(&self, downtime: &[Gap], now: f64) -> Storm {
        let scene = Scene::of(self);
        let breakdown = spending::break_down(&scene);
        let mut clients = breakdown.clients();
        let retries = retries::attach(&scene, &mut clients);
        clients.sort_by(|a, b| b.spent.total_cmp(&a.spent).then(b.refused.cmp(&a.refused)));
        let (cause, culprit) = blame(&scene, &breakdown, &clients);
        let ([throttled, quota_exhausted, overloaded], waits) = (counts(&scene.refusals), scene.refusals.waits);
        let mut storm = Storm {
            id: self.id.clone(),
            provider: self.provider.clone(),
            account: self.account.clone(),
            model: scene.model.clone(),
            start: number::to_millis(self.start),
            end: number::to_millis(self.end),
            model_start: Some(scene.part.burst.first).filter(|&first| first > self.start).map(number::to_millis),
            ongoing: now <= self.reach,
            conclusion: String::new(),
            kind: scene.kind,
            cause,
            culprit,
            refused: scene.refusals.refused(),
            throttled,
            quota_exhausted,
            overloaded,
            first_bucket: scene.quota.as_ref().map(FirstQuota::label),
            quota: scene
                .quota
                .as_ref()
                .map(|quota| demand::add_needed_limit(quota.describe(scene.onset), &scene, &breakdown)),
            buckets: refusing_buckets(self),
            spending: breakdown.spending.clone(),
            clients: ClientPart::most_notable(&clients, MAX_CLIENTS).cloned().collect(),
            retries,
            waits: (waits.count > 0).then(|| {
                let [min, mean, max] = [waits.min, waits.sum / waits.count as f64, waits.max].map(number::to_millis);
                Waits { count: waits.count, min, mean, max }
            }),
            warned_at: scene.warned_at(),
            backlog: scene.part.burst.is_backlog,
            gaps: unknowns::gaps(&scene, downtime),
            unknowns: Vec::new(),
            timeline: None,
        };
        storm.unknowns = unknowns::list(&storm, &scene, &breakdown);
        storm.conclusion = conclusion(&storm, str::to_owned);
        storm
    }
}

impl<'a> Scene<'a> {
    fn of(case: &'a StormEvidence) -> Self {
        let mut bursts = case.models.values().map(|part| &part.burst);
        let mut refusals = bursts.next().expect("a case has a part").clone();
        bursts.for_each(|other| refusals.add(other));
        let [throttled, quota_exhausted, overloaded] = counts(&refusals);
        let (kind, of_kind): (Kind, fn(&Burst) -> u64) = if quota_exhausted >= throttled.max(overloaded) {
            (Kind::SpendCap, |burst| burst.count(Outcome::QuotaExhausted))
        } else if overloaded > throttled {
            (Kind::Overload, |burst| burst.count(Outcome::Overloaded))
        } else {
            (Kind::RateLimit, |burst| burst.count(Outcome::Throttled))
        };

        // The most refused, so that stray refusals of another model do not become the story.
        let (model, part) = (case.models.iter().filter(|(model, _)| **model != OVERFLOW || case.models.len() == 1))
            .min_by(|(_, a), (_, b)| {
                of_kind(&b.burst).cmp(&of_kind(&a.burst)).then(a.burst.first.total_cmp(&b.burst.first))
            })
            .expect("a case has a part");
        let quota = if kind == Kind::RateLimit { FirstQuota::find(part) } else { None };
        let was_lowered = quota.as_ref().is_some_and(|quota| quota.lowered_from.is_some());
        let kind = if was_lowered { Kind::LoweredLimit } else { kind };
        let onset = second(part.burst.first);
        let mut scene = Self { case, model, part, refusals, kind, quota, onset, end: second(case.end), since: onset };
        scene.since = spending::since(&scene);
        scene
    }

    /// RetryStats is gathered until the storm's quiet is over, so that its last retries count.
    fn aftermath(&self) -> Second {
        second(self.case.end + QUIET)
    }

    fn warned_at(&self) -> Option<f64> {
        let warning =
            self.part.activity.warnings.within(self.onset.saturating_sub(WARNING_GRACE), self.onset).first()?;
        // A refusal can itself set the warning off, so one that began in the same second does not count.
        (warning.first < self.onset).then_some(warning.first.into())
    }
}

fn counts(burst: &Burst) -> [u64; 3] {
    [Outcome::Throttled, Outcome::QuotaExhausted, Outcome::Overloaded].map(|outcome| burst.count(outcome))
}

fn blame(scene: &Scene<'_>, breakdown: &Breakdown, clients: &[ClientPart]) -> (Cause, Option<Label>) {
    if matches!(scene.kind, Kind::Overload | Kind::LoweredLimit) {
        return (Cause::Provider, None);
    }
    // A cap counts money over a billing period, and the captures show neither.
    if scene.kind == Kind::SpendCap {
        return (Cause::Unknown, None);
    }
    if breakdown.spending.unseen_share.is_some_and(|share| share > 0.5) {
        return (Cause::UnseenConsumer, None);
    }
    let is_named = |part: &&ClientPart| !part.client.is_empty() && part.client != OVERFLOW;
    let dominant = clients.first().filter(|part| part.share > 0.5);
    let looping = clients.iter().filter(is_named).filter(|part| retries::is_loop(part)).max_by_key(|part| part.refused);
    let saw_little = breakdown.spending.total <= breakdown.unwatched.map_or(0.0, |(_, gone)| gone);
    let may_be_tokens = || scene.part.activity.quotas.iter().any(|quota| quota.unit.counts_tokens());
    let is_other_unit = match &scene.quota {
        Some(quota) => quota.track.unit != breakdown.spending.unit,
        None => breakdown.spending.unit == Unit::Requests && may_be_tokens(),
    };
    match (dominant, looping) {
        _ if saw_little => (Cause::Unknown, None),
        // A victim that retries makes the storm worse, but did not cause it.
        (_, Some(looping)) if dominant.is_none_or(|part| part.client == looping.client) => {
            (Cause::RetryLoop, Some(looping.client.clone()))
        }
        // Calls say little about who spent a bucket of tokens.
        _ if is_other_unit || breakdown.stated == Stated::Disproved => (Cause::Unknown, None),
        (Some(part), _) if is_named(&part) => (Cause::GreedyClient, Some(part.client.clone())),
        (Some(_), _) => (Cause::Unknown, None),
        (None, _) => (Cause::SharedDemand, None),
    }
}

fn refusing_buckets(case: &StormEvidence) -> Vec<RefusingBucket> {
    let mut buckets: Vec<RefusingBucket> = Vec::new();
    for (model, part) in &case.models {
        let own = buckets.len();
        for source in &part.burst.sources {
            let quota = part.activity.quotas.iter().find(|quota| Some(quota.id) == source.key.quota);
            let bucket = quota.map(|quota| quota.key.bucket.clone()).unwrap_or_default();
            let start = number::to_millis(source.first);
            match buckets[own..].iter_mut().find(|known| known.bucket == bucket) {
                Some(known) => (known.start, known.refused) = (known.start.min(start), known.refused + source.refused),
                None => buckets.push(RefusingBucket { model: model.clone(), bucket, start, refused: source.refused }),
            }
        }
    }
    buckets.sort_by(|a, b| a.start.total_cmp(&b.start));
    buckets.truncate(MAX_BUCKETS);
    buckets
}
