//! From the records of format 1 to those of format 2.

use serde::de::DeserializeOwned;

use super::v1;
use super::v2::{self, Outcome};

/// What a blob holds, and what such a blob held in format 1.
pub trait Versioned: DeserializeOwned {
    type V1: DeserializeOwned;

    fn upgrade(old: Self::V1) -> Self;
}

impl Versioned for v2::Record {
    type V1 = v1::Record;

    fn upgrade(old: v1::Record) -> Self {
        match old {
            v1::Record::Clock(now) => Self::Clock(now),
            v1::Record::Downtime(start, end) => Self::Downtime(start, end),
            v1::Record::Rollup(scope, old, bursts) => {
                let bursts: Vec<_> = bursts.into_iter().map(burst).collect();
                Self::Rollup(scope, activity(old, &bursts), bursts)
            }
            v1::Record::Recent(scope, old, updated, changed) => {
                Self::Recent(scope, activity(old, &[]), updated, changed)
            }
            v1::Record::Evidence(old) => Self::Evidence(Versioned::upgrade(old)),
            v1::Record::Released(id) => Self::Released(id),
            v1::Record::Buckets(v1::Buckets { scope, held_until, last_received, last_throttled, buckets }) => {
                let (buckets, learned) = (buckets.into_iter().map(bucket).collect(), Vec::new());
                Self::Buckets(v2::Buckets { scope, held_until, last_received, last_throttled, buckets, learned })
            }
        }
    }
}

impl Versioned for v2::Evidence {
    type V1 = v1::Evidence;

    fn upgrade(v1::Evidence { id, provider, account, start, end, open_until, updated, models }: Self::V1) -> Self {
        let models = models.into_iter().map(|old| {
            let burst = burst(old.burst);
            let activity = activity(old.activity, std::slice::from_ref(&burst));
            v2::ModelEvidence { model: old.model, burst, activity, first: old.first, last: old.last }
        });
        Self { id, provider, account, start, end, open_until, updated, models: models.collect() }
    }
}

impl Versioned for v2::Archive {
    type V1 = v1::Archive;

    fn upgrade(v1::Archive(scope, quotas): v1::Archive) -> Self {
        Self(scope, quotas.into_iter().map(quota).collect())
    }
}

fn quota(base: v1::Quota) -> v2::Quota {
    v2::Quota { base, limiter: None, resets_at: None, is_advisory: false }
}

fn bucket(mut base: v1::Bucket) -> v2::Bucket {
    let limiter = base.limiter.take().map(|limiter| match limiter {
        v1::Limiter::TokenBucket => v2::LimiterKind::TokenBucket,
        v1::Limiter::FixedWindow => v2::LimiterKind::FixedWindow,
        v1::Limiter::SlidingLog => v2::LimiterKind::SlidingLog,
    });
    v2::Bucket { base, limiter, is_prepaid: false, is_advisory: false, is_from_refusal: false }
}

/// Format 1 counted refusals by outcome and, apart from that, by quota. Only a throttle names a quota.
fn burst(v1::Burst { first, last, held_until, refusals, waits, sources, is_backlog }: v1::Burst) -> v2::Burst {
    let [mut unnamed, quota_exhausted, overloaded] = refusals;
    let unnamed_first = sources.iter().find(|(quota, ..)| quota.is_none()).map_or(first, |(_, first, _)| *first);
    let mut keyed = Vec::new();
    for (quota, first, refused) in sources.into_iter().filter(|(quota, ..)| quota.is_some()) {
        keyed.push(((Outcome::Throttled, None, quota), [first, last], refused));
        unnamed = unnamed.saturating_sub(refused);
    }
    let rest =
        [(Outcome::Throttled, unnamed), (Outcome::QuotaExhausted, quota_exhausted), (Outcome::Overloaded, overloaded)];
    for (outcome, refused) in rest.into_iter().filter(|(_, refused)| *refused > 0) {
        keyed.push(((outcome, None, None), [unnamed_first, last], refused));
    }
    v2::Burst { first, last, held_until, waits, sources: keyed, is_backlog }
}

/// Format 1 did not say why each client was refused, so the commonest key in `bursts` stands for all.
fn activity(old: v1::Activity, bursts: &[v2::Burst]) -> v2::Activity {
    let commonest = bursts.iter().flat_map(|burst| &burst.sources).max_by_key(|(.., refused)| *refused);
    let key = commonest.map_or((Outcome::Throttled, None, None), |(key, ..)| *key);
    let callers = old.callers.into_iter().map(|old| {
        let refused = map_cells(&old.refusals, |[refused, numbered, retries, ..]| {
            ([refused, numbered], [0.0; 2], ([refused.saturating_sub(retries), 0], [0.0; 4]))
        });
        v2::Caller {
            client: old.client,
            quotas: old.quotas,
            served: map_cells(&old.served, |(calls, [tokens, input, output])| (calls, [tokens, input, output, 0.0])),
            served_retries: Vec::new(),
            throttled: map_cells(&refused, |(_, _, first_attempts)| first_attempts),
            refusals: if refused.is_empty() { Vec::new() } else { vec![(key, refused)] },
            retries: map_cells(&old.refusals, |[_, _, retries, early, during_wait]| [retries, early, 0, during_wait]),
        }
    });
    v2::Activity {
        quotas: old.quotas.into_iter().map(quota).collect(),
        callers: callers.collect(),
        warnings: old.warnings,
    }
}

fn map_cells<T: Copy, U>(track: &v1::Track<T>, map: impl Fn(T) -> U) -> v1::Track<U> {
    track.iter().map(|&(gap, length, tally)| (gap, length, map(tally))).collect()
}
