//! The list of facts about a storm, or about one of its findings.

use std::fmt::{self, Write};

use super::phrases::{kinds, lasted, list, name};
use crate::history::storm::summary::{Kind, Quota, Retries, Storm};
use crate::model::words::{self, count, duration, instant, instant_near, percent, plural};

const BUCKETS_NAMED: usize = 10;
/// A second limit is named if it is under this share of the first.
const NOTABLY_LESS: f64 = 0.9;

pub(super) fn write_facts(out: &mut String, storm: &Storm) -> fmt::Result {
    let mut known = facts(storm).into_iter().filter_map(|(title, text)| Some((title, text?)));
    known.try_for_each(|(title, text)| writeln!(out, "- **{title}:** {text}"))
}

fn facts(storm: &Storm) -> [(&'static str, Option<String>); 11] {
    // A storm with several findings leaves the analysis to them, and a finding leaves the waits to its storm.
    let analysed = storm.findings.is_empty().then_some(storm);
    let quota = analysed.and_then(|storm| storm.quota.as_ref());
    let ending = if storm.ongoing { ", and may not be over" } else { "" };
    let when =
        format!("{} to {} UTC ({}){ending}", instant(storm.start), instant_near(storm.end, storm.start), lasted(storm));
    let outcomes = [
        (storm.throttled, "throttled"),
        (storm.quota_exhausted, "over the spend cap"),
        (storm.overloaded, "overloaded"),
    ];
    let refusals =
        outcomes.iter().filter(|(calls, _)| *calls > 0).map(|(calls, word)| format!("{} {word}", count(*calls as f64)));
    let waits = storm.waits.map_or("no refusal said how long to wait".to_owned(), |waits| {
        let (min, max, refusals) = (duration(waits.min), duration(waits.max), plural(waits.count, "refusal"));
        if min == max {
            format!("{min}, on {refusals}")
        } else {
            format!("{min} to {max}, {} on average, on {refusals}", duration(waits.mean))
        }
    });
    [
        ("When", Some(when)),
        ("Kind", Some(kinds(storm))),
        ("Refusals", list(refusals)),
        (
            if storm.reason.is_some() { "Limit" } else { "Ran out first" },
            quota.and_then(|quota| first_bucket(storm, quota)),
        ),
        ("All that refused", other_buckets(storm)),
        ("Headroom before", quota.and_then(headroom_before)),
        ("Forecast", analysed.and_then(forecast)),
        ("Waits asked for", Some(waits).filter(|_| !storm.id.is_empty())),
        ("Retries", analysed.and_then(|storm| retries(&storm.retries))),
        ("Limit that would have been enough", quota.and_then(needed_limit)),
        (
            "Enough without the culprit",
            quota.and_then(|quota| Some(words::limit(quota.needed_by_others?, quota.window))),
        ),
    ]
}

fn first_bucket(storm: &Storm, quota: &Quota) -> Option<String> {
    let limit = quota.limit.map(|limit| format!("limit {}", words::limit(limit, quota.window)));
    let lowered = (quota.lowered_from.zip(quota.lowered_at))
        .map(|(from, at)| format!("lowered from {} at {}", count(from), instant_near(at, storm.start)));
    let inferred = quota.inferred.then(|| "inferred: no refusal named it, but it was empty".to_owned());
    list([Some(name(storm.first_bucket.as_ref()?)), limit, lowered, inferred].into_iter().flatten())
}

fn other_buckets(storm: &Storm) -> Option<String> {
    let buckets = storm.buckets.iter().take(BUCKETS_NAMED).map(|refusing| {
        let model = if refusing.model.is_empty() { String::new() } else { format!(" of {}", name(&refusing.model)) };
        let bucket = if refusing.bucket.is_empty() { "an unnamed limit".to_owned() } else { name(&refusing.bucket) };
        format!(
            "{bucket}{model} ({} from {})",
            count(refusing.refused as f64),
            instant_near(refusing.start, storm.start)
        )
    });
    let more = storm.buckets.len().checked_sub(BUCKETS_NAMED + 1).map(|_| "and more".to_owned());
    list(buckets.chain(more)).filter(|_| storm.buckets.len() > 1)
}

fn headroom_before(quota: &Quota) -> Option<String> {
    list(quota.headroom_before.iter().map(|at| format!("{} at -{}", percent(at.headroom), duration(at.seconds.into()))))
}

fn forecast(storm: &Storm) -> Option<String> {
    match storm.warned_at {
        Some(at) => {
            let verb = if storm.backlog { "would have warned" } else { "warned" };
            let lead = duration((storm.model_start.unwrap_or(storm.start) - at).round());
            let of_model = storm.model_start.map(|_| " of this model's first refusal").unwrap_or_default();
            Some(format!("{verb} at {}, {lead} ahead{of_model}", instant_near(at, storm.start)))
        }
        None if matches!(storm.kind, Kind::SpendCap | Kind::Overload) || storm.reason.is_some() => None,
        None => Some(if storm.backlog { "would not have warned" } else { "gave no warning" }.to_owned()),
    }
}

fn retries(retries: &Retries) -> Option<String> {
    if retries.count == Some(0) {
        return Some("none".to_owned());
    }
    let parts = [
        retries.count.map(|retries| format!("{} in all", count(retries as f64))),
        retries.amplification.map(|factor| format!("amplification {factor:.1}× (attempts per call)")),
        retries.early.map(|early| format!("{} sent before Retry-After had passed", count(early as f64))),
        (retries.call_rate_growth.filter(|_| retries.count.is_none()))
            .map(|factor| format!("calls came {factor:.1}× as fast as just before")),
        (retries.sent_during_wait.filter(|_| retries.count.is_none()))
            .map(|calls| format!("{} sent before their client's Retry-After had passed", plural(calls, "call"))),
    ];
    list(parts.into_iter().flatten())
}

fn needed_limit(quota: &Quota) -> Option<String> {
    let Some(needed) = quota.needed_limit else {
        return quota.needed_at_least.map(|least| format!("more than {}", words::limit(least, quota.window)));
    };
    let least = quota.needed_at_least.filter(|&least| least < NOTABLY_LESS * needed);
    let remarks = [
        Some(format!("{} ({:.1}× the limit)", words::limit(needed, quota.window), needed / quota.limit?)),
        quota.needed_limit_is_estimated.then(|| "with the size of refused calls estimated".to_owned()),
        quota.needed_limit_counts_retries.then(|| "or less if refused calls were retries".to_owned()),
        quota
            .culprit_takes_any_limit
            .then(|| "but only for the calls that were sent: the culprit would have sent more".to_owned()),
    ];
    let least =
        least.map(|least| format!(". {} would just have carried this storm, but not a longer one", count(least)));
    Some(list(remarks.into_iter().flatten())? + &least.unwrap_or_default())
}
