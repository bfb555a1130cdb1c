//! Tells apart quotas that share a name (projects, tokens, endpoints or models that the headers do not name) from a
//! change of limit. A project's own limit gets the project as its owner. Otherwise the first quota keeps the name, and
//! the others are `NAME_alt2`, `NAME_alt3` and so on.

use super::reading::RESET_TOLERANCE;
use super::tracker::{Quota, SILENCE};
use crate::model::{BucketKey, Call, Label, LimiterKind, Report};

/// In one scope. Datadog and Discord have a quota for each route.
pub const MAX_QUOTAS: usize = 256;
const MAX_NAMESAKES: usize = 8;

/// Where a report belongs.
pub enum Place {
    Known(usize),
    /// A stray full reading of another window, which says nothing worth a series.
    Stray,
    New,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Fit {
    /// Its window is open at the same time as the quota's.
    OtherQuota,
    OtherLimit,
    Possible,
    SameWindow,
}

#[inline]
pub fn find(quotas: &mut [Quota], report: &Report, call: &Call<'_>) -> Place {
    let (mut best, mut is_other_quota) = (None, false);
    for (index, quota) in quotas.iter().enumerate().filter(|(_, quota)| quota.name == report.bucket) {
        let is_projects =
            quota.identity.is_owner_inferred && report.owner.is_empty() && quota.key.owner == call.project;
        if quota.is_declared() || !(is_projects || quota.key.owner == report.owner) {
            continue;
        }
        let fit = fit(quota, report, call);
        is_other_quota |= fit == Fit::OtherQuota;
        if fit >= Fit::Possible && best.is_none_or(|(_, rank)| (is_projects, fit) > rank) {
            best = Some((index, (is_projects, fit)));
        }
    }
    let is_full = || report.limit.zip(report.remaining).is_some_and(|(limit, remaining)| limit - remaining <= 1.0);
    match best {
        Some((index, _)) => {
            if quotas[index].identity.is_superseded {
                revive(quotas, index, call);
            }
            Place::Known(index)
        }
        None if is_other_quota && is_full() => Place::Stray,
        None => Place::New,
    }
}

/// Makes the quota that a report is about. `has_room` is asked unless it takes the place of a stale namesake.
#[cold]
pub fn add(
    quotas: &mut Vec<Quota>,
    id: u32,
    report: &Report,
    call: &Call<'_>,
    has_room: impl FnOnce(usize) -> bool,
) -> Option<usize> {
    let is_owner_inferred = is_projects_own_limit(quotas, report, call);
    let owner = if is_owner_inferred { &call.project } else { &report.owner };
    let (superseded, visible): (Vec<usize>, Vec<usize>) =
        namesakes(quotas, &report.bucket, owner).partition(|&index| quotas[index].identity.is_superseded);
    let only_fit = if let [only] = visible[..] { Some(fit(&quotas[only], report, call)) } else { None };
    let stalest =
        |among: &[usize]| among.iter().copied().min_by(|&a, &b| quotas[a].last_seen.total_cmp(&quotas[b].last_seen));
    let is_crowded = superseded.len() + visible.len() >= MAX_NAMESAKES;
    let reused = stalest(&superseded).or(stalest(&visible)).filter(|_| is_crowded);
    if reused.is_none() && !has_room(quotas.len()) {
        return None;
    }

    let label = match reused {
        _ if only_fit == Some(Fit::OtherLimit) => quotas[visible[0]].key.bucket.clone(),
        Some(index) if !quotas[index].identity.is_superseded => quotas[index].key.bucket.clone(),
        _ => free_label(quotas, &report.bucket, owner),
    };
    let key = BucketKey { bucket: label, owner: owner.clone() };
    let mut quota = Quota::new(id, &report.bucket, key, report.unit, call.sent());
    quota.identity.is_owner_inferred = is_owner_inferred;
    match (only_fit, visible.first().map(|&only| &mut quotas[only])) {
        // Their resets stand still, and the shadow window has so far been fed both.
        (Some(Fit::OtherQuota), Some(other)) if other.stated_kind.is_none() => {
            other.detail = None;
            (other.stated_kind, quota.stated_kind) = (Some(LimiterKind::FixedWindow), Some(LimiterKind::FixedWindow));
        }
        (Some(Fit::OtherLimit), Some(current)) => {
            let is_late = call.sent() < current.newest.sent;
            (quota.identity.may_be_new_limit, quota.identity.is_superseded) = (!is_late, is_late);
            current.identity.is_superseded = !is_late;
        }
        _ => {}
    }
    if let Some(index) = reused {
        quotas[index] = quota;
        return Some(index);
    }
    quotas.reserve_exact(1);
    quotas.push(quota);
    Some(quotas.len() - 1)
}

/// Makes a quota its project's own, and leaves the plain name free for the others. It fails if that name is taken.
pub fn give_to_its_project(quotas: &mut [Quota], index: usize) -> bool {
    let project = quotas[index].project.clone();
    let is_free = !project.is_empty() && namesakes(quotas, &quotas[index].name, &project).next().is_none();
    if is_free {
        let quota = &mut quotas[index];
        quota.key = BucketKey { bucket: quota.name.clone(), owner: project };
        quota.identity.is_owner_inferred = true;
    }
    is_free
}

/// Responses that were in flight when a limit changed look like alternation. If the old limit stops for good soon after
/// the new one began, the new one takes the name back.
pub fn retire_old_limits(quotas: &mut [Quota]) {
    let has_name = |quota: &Quota| quota.is_visible() && quota.key.bucket == quota.name;
    for new in 0..quotas.len() {
        if !quotas[new].identity.may_be_new_limit || quotas[new].identity.is_superseded || has_name(&quotas[new]) {
            continue;
        }
        let (began, last_seen) = (quotas[new].first_sent, quotas[new].last_seen);
        let has_stopped = |old: &Quota| old.last_seen < began + SILENCE && old.last_seen + SILENCE < last_seen;
        let old = namesakes(quotas, &quotas[new].name, &quotas[new].key.owner)
            .find(|&old| has_name(&quotas[old]) && has_stopped(&quotas[old]));
        if let Some(old) = old {
            quotas[old].identity.is_superseded = true;
            quotas[new].key.bucket = quotas[new].name.clone();
        }
    }
}

/// Whether the report may be the quota's next, by its limit, its window and its level.
pub fn is_continued_by(quota: &Quota, report: &Report, call: &Call<'_>) -> bool {
    /// The share of the limit by which the level may have moved, beyond what time explains.
    const LEEWAY: f64 = 0.25;
    let (Some(limit), Some(remaining), Some(kept)) = (report.limit, report.remaining, quota.newest.remaining) else {
        return false;
    };
    let windows = (call.received - quota.newest.received).abs() / quota.window().unwrap_or(SILENCE);
    let is_in_reach = (remaining - kept).abs() <= limit * (LEEWAY + windows) || call.ran_out.is_some();
    quota.name == report.bucket
        && quota.limit == Some(limit)
        && is_in_reach
        && fit(quota, report, call) >= Fit::Possible
}

pub fn namesakes(quotas: &[Quota], name: &Label, owner: &Label) -> impl Iterator<Item = usize> {
    let is_namesake = move |quota: &Quota| quota.name == *name && quota.key.owner == *owner && !quota.is_declared();
    (0..quotas.len()).filter(move |&index| is_namesake(&quotas[index]))
}

#[inline]
fn fit(quota: &Quota, report: &Report, call: &Call<'_>) -> Fit {
    let mut fit = if quota.identity.is_superseded || report.limit.is_some() { Fit::Possible } else { Fit::SameWindow };
    if let (Some(reset), Some(kept)) = (report.reset.filter(|reset| reset.is_instant), quota.newest.reset) {
        let reset = call.instant(reset.at);
        let apart = (reset - kept).abs();
        let are_both_open = reset.min(kept) > call.received.max(quota.newest.received) + RESET_TOLERANCE;
        let is_displaced = || quota.identity.displaced_reset.is_some_and(|displaced| (displaced - reset).abs() < 0.1);
        match report.limiter.or(quota.stated_kind).filter(|_| quota.counter.is_none()) {
            Some(LimiterKind::FixedWindow) if apart <= RESET_TOLERANCE => fit = Fit::SameWindow,
            Some(LimiterKind::FixedWindow) if are_both_open => return Fit::OtherQuota,
            // No limiter goes back to a reset that it has left.
            None if are_both_open && apart > SILENCE / 2.0 && is_displaced() => return Fit::OtherQuota,
            _ => {}
        }
    }
    match (report.limit, quota.limit) {
        (Some(limit), Some(kept)) if limit != kept => Fit::OtherLimit,
        _ => fit,
    }
}

/// Where two projects of one account see different limits, the lower is that project's own.
fn is_projects_own_limit(quotas: &mut [Quota], report: &Report, call: &Call<'_>) -> bool {
    if call.project.is_empty() || !report.owner.is_empty() {
        return false;
    }
    let is_others =
        |quota: &Quota| quota.is_visible() && (quota.identity.has_several_projects || quota.project != call.project);
    let shared = namesakes(quotas, &report.bucket, &report.owner).find(|&index| is_others(&quotas[index]));
    let Some(index) = shared.filter(|&index| !quotas[index].project.is_empty()) else { return false };
    let Some((limit, kept)) = report.limit.zip(quotas[index].limit) else { return false };
    if limit > kept && !quotas[index].identity.has_several_projects {
        give_to_its_project(quotas, index);
    }
    limit < kept
}

/// An old limit that is reported again after the new one is a quota of its own. The elder of the two has the label.
fn revive(quotas: &mut [Quota], index: usize, call: &Call<'_>) {
    let holder = quotas.iter().position(|other| other.is_visible() && other.key == quotas[index].key);
    if let Some(holder) = holder {
        if call.sent() < quotas[holder].first_sent {
            return;
        }
        let younger = if quotas[holder].first_sent >= quotas[index].first_sent { holder } else { index };
        quotas[younger].key.bucket = free_label(quotas, &quotas[index].name, &quotas[index].key.owner);
    }
    quotas[index].identity.is_superseded = false;
}

fn free_label(quotas: &[Quota], name: &Label, owner: &Label) -> Label {
    let is_taken = |label: &Label| {
        namesakes(quotas, name, owner)
            .any(|index| !quotas[index].identity.is_superseded && quotas[index].key.bucket == *label)
    };
    let alternatives = (2..).map(|number| Label::new(&format!("{name}_alt{number}")));
    std::iter::once(name.clone()).chain(alternatives).find(|label| !is_taken(label)).unwrap_or_default()
}
