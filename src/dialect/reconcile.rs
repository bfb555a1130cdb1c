//! Leaves one draft per quota, each with a name of its own.

use super::draft::{Draft, DraftState, Drafts, DropReason, Policy};
use super::meaning::UNNAMED;
use super::providers::Provider;
use super::values::{LONGEST_WAIT, Moment};
use crate::model::text::is_same;
use crate::model::{Label, LimiterKind, window};

/// Anything smaller is no real limit, and would make ratios overflow.
const SMALLEST_LIMIT: f64 = 1e-6;

/// `owner` is the resource that the call's path names, if any.
pub fn reconcile(drafts: &mut Drafts, row: &Provider, owner: &Label) {
    if !drafts.policies.is_empty() {
        apply_policies(drafts);
    }
    let all = &mut drafts.all[..];
    if !row.list_windows.is_empty() && all.iter().any(|draft| draft.position > 0) {
        for draft in all.iter_mut() {
            draft.window =
                draft.window.or(Some(row.list_windows[usize::from(draft.position) % row.list_windows.len()]));
        }
    }
    all.iter_mut().for_each(|draft| complete(draft, row));
    let may_repeat = |draft: &Draft| draft.position > 0 || !is_same(&draft.quota.spelling, &all[0].quota.spelling);
    let may_repeat = all.len() > 1 && (all.iter().any(may_repeat) || all.iter().any(|draft| draft.name.is_some()));
    if may_repeat {
        keep_one_owner(all, owner);
        merge(all);
    }
    for draft in all.iter_mut().filter(|draft| draft.is_kept()) {
        // More than the limit cannot be left, unless the count was rounded up to it.
        if let Some((remaining, limit)) =
            draft.remaining.zip(draft.limit).filter(|(remaining, limit)| remaining > limit)
        {
            let rounding = if draft.unit.counts_tokens() { row.token_rounding } else { 0.0 };
            draft.remaining = (remaining - limit <= rounding).then_some(limit);
        }
        if !draft.has_count() {
            draft.state = DraftState::Dropped(DropReason::NoCount);
        } else if let Some(refill) = draft.refill {
            let time_to_fill = draft.limit.zip(draft.window).map(|(limit, interval)| limit / refill * interval);
            draft.window = time_to_fill.filter(|seconds| (1e-3..=LONGEST_WAIT).contains(seconds));
            draft.limiter = Some(LimiterKind::TokenBucket);
        }
    }
    if may_repeat {
        tell_apart(all);
    }
}

/// A policy with no state is left out while others have one: servers report only the limit that is closest.
fn apply_policies(drafts: &mut Drafts) {
    let policies = std::mem::take(&mut drafts.policies);
    if !drafts.all.iter().any(Draft::has_count) {
        for policy in &policies {
            let Some(draft) = drafts.add(&policy.quota) else { break };
            if let Some(name) = &policy.name {
                draft.rename(name.clone());
            }
            adopt(draft, policy);
        }
    } else {
        for draft in &mut drafts.all {
            if let Some(policy) = policy_of(draft, &policies) {
                adopt(draft, policy);
            }
        }
    }
    drafts.policies = policies;
}

pub fn policy_of<'a>(draft: &Draft, policies: &'a [Policy]) -> Option<&'a Policy> {
    let is_alone = policies.len() == 1;
    if draft.is_item {
        return policies.iter().find(|policy| policy.name == draft.name || (is_alone && policy.name.is_none()));
    }
    let reset = if let Some(Moment::After(reset) | Moment::Bare(reset)) = draft.reset { reset } else { 0.0 };
    let fits = |policy: &&Policy| {
        policy.quota.bucket == draft.quota.bucket && draft.limit.map_or(is_alone, |limit| policy.limit == Some(limit))
    };
    // Of two policies with the same limit, the shortest that the reset fits in.
    let rank = |policy: &&Policy| policy.window.map(|window| (window < reset, window as u64));
    policies.iter().filter(fits).min_by_key(rank)
}

fn adopt(draft: &mut Draft, policy: &Policy) {
    // Atlassian's burst policy gives the refill, and only `x-ratelimit-limit` gives the size.
    if policy.name.as_ref().is_some_and(|name| name.ends_with("_burst_based")) {
        draft.refill = policy.limit.filter(|refill| *refill > 0.0);
    } else {
        draft.limit = draft.limit.or(policy.limit);
    }
    draft.window = draft.window.or(policy.window);
    draft.limiter = draft.limiter.or(policy.limiter);
    draft.unit = policy.unit.unwrap_or(draft.unit);
}

/// Drops the values that stand for unknown, and works out the third of limit, used and remaining.
fn complete(draft: &mut Draft, row: &Provider) {
    if draft.limit == Some(0.0) {
        draft.state = DraftState::Dropped(DropReason::ZeroLimit);
    }
    let limit = draft.limit.or(draft.quota.limit).filter(|limit| *limit >= SMALLEST_LIMIT);
    let is_unknown = |remaining: f64| limit.is_none() || (remaining == -1.0 && row.minus_one_is_unknown);
    let remaining = draft.remaining.filter(|remaining| *remaining >= 0.0 || !is_unknown(*remaining));
    draft.remaining = remaining.or_else(|| Some(denoise(limit? - draft.used?))).map(|remaining| remaining.max(0.0));
    draft.limit = limit.or_else(|| Some(denoise(remaining? + draft.used?)).filter(|limit| *limit >= SMALLEST_LIMIT));
}

/// Meta may list several objects' quotas in one response. The call spent those of the object in its path, so the
/// others are left to their own calls. If the path names none of them, the lowest of each name is kept when merging.
fn keep_one_owner(all: &mut [Draft], owner: &Label) {
    if all.iter().any(|draft| draft.owner.as_ref() == Some(owner)) {
        for draft in all.iter_mut().filter(|draft| draft.owner.as_ref().is_some_and(|other| other != owner)) {
            draft.state = DraftState::Dropped(DropReason::OtherOwner);
        }
    }
}

/// 1 - 0.07 is 0.93.
fn denoise(number: f64) -> f64 {
    if number.abs() < 1e6 { (number * 1e9).round() / 1e9 + 0.0 } else { number }
}

fn merge(all: &mut [Draft]) {
    // The draft that says most about its name keeps it, so the result does not depend on the order of the headers.
    let rank = |draft: &Draft| (draft.name.is_some(), draft.quota.window.is_some(), draft.has_count());
    for later in 1..all.len() {
        for earlier in 0..later {
            if all[earlier].is_kept() && all[later].is_kept() && is_same_quota(&all[earlier], &all[later]) {
                let (kept, other) =
                    if rank(&all[later]) > rank(&all[earlier]) { (later, earlier) } else { (earlier, later) };
                all[other].state = DraftState::Merged(kept as u8);
                let other = all[other].clone();
                absorb(&mut all[kept], &other);
            }
        }
    }
}

fn is_same_quota(a: &Draft, b: &Draft) -> bool {
    let agree = |a: Option<f64>, b: Option<f64>| a.zip(b).is_none_or(|(a, b)| a == b);
    if a.quota.is_advisory != b.quota.is_advisory || !agree(a.limit, b.limit) || !agree(a.window, b.window) {
        return false;
    }
    if a.quota.key == b.quota.key && (a.is_item == b.is_item) {
        // A header that was repeated, unless its values named different quotas.
        return a.name == b.name || a.name.is_none() || b.name.is_none();
    }
    if a.bucket() == b.bucket() {
        return agree(a.remaining, b.remaining);
    }
    // Kong and others repeat their closest quota under plain names.
    let repeats = |plain: &Draft, full: &Draft| {
        let is_plain = plain.name.is_none() && plain.quota.window.is_none() && plain.quota.stem == full.quota.stem;
        is_plain && (full.is_item || plain.quota.spelling != full.quota.spelling)
    };
    a.remaining.is_some() && a.remaining == b.remaining && (repeats(a, b) || repeats(b, a))
}

fn absorb(kept: &mut Draft, other: &Draft) {
    if other.remaining.is_some_and(|theirs| kept.remaining.is_none_or(|ours| theirs < ours)) {
        (kept.remaining, kept.reset) = (other.remaining, other.reset.or(kept.reset));
        kept.owner.clone_from(&other.owner);
    }
    // A duration needs no clock.
    if kept.reset.is_none() || matches!((kept.reset, other.reset), (Some(Moment::At(_)), Some(Moment::Bare(_)))) {
        kept.reset = other.reset;
    }
    kept.limit = kept.limit.or(other.limit);
    kept.window = kept.window.or(other.window);
    kept.refill = kept.refill.or(other.refill);
    kept.limiter = kept.limiter.or(other.limiter);
}

/// Namesakes take their windows as a suffix. Failing that, all but one take their prefix or a number.
fn tell_apart(all: &mut [Draft]) {
    let are_namesakes = |a: &Draft, b: &Draft| a.is_kept() && b.is_kept() && a.bucket() == b.bucket();
    if !(1..all.len()).any(|later| all[..later].iter().any(|earlier| are_namesakes(earlier, &all[later]))) {
        return;
    }
    let before = all.to_vec();
    for draft in all.iter_mut() {
        let differs = before.iter().any(|other| are_namesakes(draft, other) && other.window != draft.window);
        if let Some(window) = draft.window.filter(|_| differs && !draft.quota.spelling.is_empty()) {
            draft.name = Some(Label::new(&format!("{}_{}", draft.bucket(), window::name(window))));
        }
    }

    let mut order: Vec<usize> = (0..all.len()).filter(|&index| all[index].is_kept()).collect();
    order.sort_by_key(|&index| (&before[index].quota.vendor, &before[index].quota.spelling));
    let mut taken: Vec<Label> = Vec::new();
    for index in order {
        let (bucket, vendor) = (all[index].bucket().clone(), &before[index].quota.vendor);
        let prefixed =
            (!vendor.is_empty()).then(|| if bucket == UNNAMED { vendor.clone() } else { format!("{vendor}_{bucket}") });
        let others = prefixed.into_iter().chain((2..).map(|number| format!("{bucket}_{number}")));
        let is_free = |name: &Label| !taken.contains(name) && all.iter().all(|draft| draft.bucket() != name);
        if taken.contains(&bucket) {
            all[index].name = others.map(|name| Label::new(&name)).find(is_free);
        }
        taken.push(all[index].bucket().clone());
    }
}
