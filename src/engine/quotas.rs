//! Tells apart quotas that share a name (tokens, endpoints or models that the captures do not name) from a change of
//! limit. The first keeps the name; the others are `NAME_alt2`, `NAME_alt3` and so on.

use super::bucket::{Bucket, RESET_TOLERANCE, SILENCE};
use super::budget::{self, Allowance};
use crate::model::BucketKey;
use crate::model::{Label, LimiterKind, Observation, Report};

/// Datadog and Discord name a bucket per route.
pub const MAX_BUCKETS: usize = 256;
const MAX_NAMESAKES: usize = 8;

/// The index of the bucket that a report is about, made if need be. `None` if there is no room.
pub(super) fn locate(
    buckets: &mut Vec<Bucket>,
    report: &Report,
    call: &Observation,
    allowance: &mut Allowance<'_>,
) -> Option<usize> {
    let mut best = None;
    for (index, bucket) in buckets.iter().enumerate() {
        if !is_namesake(bucket, &report.bucket, &report.owner) {
            continue;
        }
        let fit = fit(bucket, report, call);
        if fit >= Fit::Possible && best.is_none_or(|(_, best_fit)| fit > best_fit) {
            best = Some((index, fit));
        }
    }
    match best {
        Some((index, _)) => {
            if buckets[index].is_superseded {
                revive(buckets, index, call);
            }
            Some(index)
        }
        None => add(buckets, report, call, allowance),
    }
}

/// Responses that were in flight when a limit changed look like alternation. If the old limit stops for good soon after
/// the new one began, the new one takes the name back.
pub(super) fn settle(buckets: &mut [Bucket]) {
    let has_name = |bucket: &Bucket| bucket.is_visible() && bucket.key.bucket == bucket.name;
    for new in 0..buckets.len() {
        if !buckets[new].may_be_new_limit || buckets[new].is_superseded || has_name(&buckets[new]) {
            continue;
        }
        let (began, last_seen) = (buckets[new].first_admitted, buckets[new].last_seen);
        let has_stopped = |old: &Bucket| old.last_seen < began + SILENCE && old.last_seen + SILENCE < last_seen;
        let old = namesakes(buckets, &buckets[new].name, &buckets[new].key.owner)
            .find(|&old| has_name(&buckets[old]) && has_stopped(&buckets[old]));
        if let Some(old) = old {
            buckets[old].is_superseded = true;
            buckets[new].key.bucket = buckets[new].name.clone();
        }
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Fit {
    /// Its window is open at the same time as the bucket's.
    OtherQuota,
    OtherLimit,
    Possible,
    SameWindow,
}

fn fit(bucket: &Bucket, report: &Report, call: &Observation) -> Fit {
    let mut fit = if bucket.is_superseded || report.limit.is_some() { Fit::Possible } else { Fit::SameWindow };
    if let (Some(reset), Some(kept)) = (report.reset, bucket.report.reset)
        && reset.is_instant
    {
        let apart = (reset.at - kept.at).abs();
        let are_both_open = reset.at.min(kept.at) > call.time.max(bucket.reported) + RESET_TOLERANCE;
        match report.limiter.or(bucket.report.limiter) {
            Some(LimiterKind::FixedWindow) if apart <= RESET_TOLERANCE => fit = Fit::SameWindow,
            Some(LimiterKind::FixedWindow) if are_both_open => return Fit::OtherQuota,
            // No limiter goes back to a reset that it has left.
            None if are_both_open && apart > SILENCE / 2.0 && bucket.displaced_reset == Some(reset.at) => {
                return Fit::OtherQuota;
            }
            _ => {}
        }
    }
    match (report.limit, bucket.report.limit) {
        (Some(limit), Some(kept)) if limit != kept => Fit::OtherLimit,
        _ => fit,
    }
}

#[inline(always)]
fn is_namesake(bucket: &Bucket, name: &Label, owner: &Label) -> bool {
    bucket.name == *name && bucket.key.owner == *owner && bucket.meter.is_none()
}

fn namesakes(buckets: &[Bucket], name: &Label, owner: &Label) -> impl Iterator<Item = usize> {
    (0..buckets.len()).filter(move |&index| is_namesake(&buckets[index], name, owner))
}

#[cold]
fn add(buckets: &mut Vec<Bucket>, report: &Report, call: &Observation, allowance: &mut Allowance<'_>) -> Option<usize> {
    let (superseded, visible): (Vec<usize>, Vec<usize>) =
        namesakes(buckets, &report.bucket, &report.owner).partition(|&index| buckets[index].is_superseded);
    let is_new_limit = matches!(visible[..], [only] if fit(&buckets[only], report, call) == Fit::OtherLimit);
    let stalest =
        |among: &[usize]| among.iter().copied().min_by(|&a, &b| buckets[a].last_seen.total_cmp(&buckets[b].last_seen));
    let reused = if superseded.len() + visible.len() < MAX_NAMESAKES {
        None
    } else {
        stalest(&superseded).or(stalest(&visible))
    };
    if reused.is_none() && !allowance.take(budget::BUCKET, buckets.len(), MAX_BUCKETS) {
        return None;
    }

    let label = match reused {
        _ if is_new_limit => buckets[visible[0]].key.bucket.clone(),
        Some(index) if !buckets[index].is_superseded => buckets[index].key.bucket.clone(),
        _ => free_label(buckets, &report.bucket, &report.owner),
    };
    let mut bucket = Bucket::new(BucketKey { bucket: label, owner: report.owner.clone() }, report, call.admitted());
    if let [only] = visible[..]
        && buckets[only].report.limiter.is_none()
        && fit(&buckets[only], report, call) == Fit::OtherQuota
    {
        // Their resets stand still, and the forecast has so far been fed both.
        buckets[only].forecaster = Default::default();
        (buckets[only].report.limiter, bucket.report.limiter) =
            (Some(LimiterKind::FixedWindow), Some(LimiterKind::FixedWindow));
    }
    if is_new_limit {
        let current = &mut buckets[visible[0]];
        let is_late = call.admitted() < current.admitted;
        (bucket.may_be_new_limit, bucket.is_superseded, current.is_superseded) = (!is_late, is_late, !is_late);
    }
    if let Some(index) = reused {
        buckets[index] = bucket;
        return Some(index);
    }
    buckets.reserve_exact(1);
    buckets.push(bucket);
    Some(buckets.len() - 1)
}

/// An old limit that is reported again after the new one is a quota of its own. The elder of the two has the label.
fn revive(buckets: &mut [Bucket], index: usize, call: &Observation) {
    let holder = buckets.iter().position(|other| other.is_visible() && other.key == buckets[index].key);
    if let Some(holder) = holder {
        if call.admitted() < buckets[holder].first_admitted {
            return;
        }
        let younger = if buckets[holder].first_admitted >= buckets[index].first_admitted { holder } else { index };
        buckets[younger].key.bucket = free_label(buckets, &buckets[index].name, &buckets[index].key.owner);
    }
    buckets[index].is_superseded = false;
}

fn free_label(buckets: &[Bucket], name: &Label, owner: &Label) -> Label {
    let is_taken = |label: &Label| {
        namesakes(buckets, name, owner)
            .any(|index| !buckets[index].is_superseded && buckets[index].key.bucket == *label)
    };
    let alternatives = (2..).map(|number| Label::new(&format!("{name}_alt{number}")));
    std::iter::once(name.clone()).chain(alternatives).find(|label| !is_taken(label)).unwrap_or_default()
}
