//! Why a call was throttled, and by which bucket. A bucket is blamed only on evidence.

use super::body::{BodyFacts, Cause, NamedLimit};
use super::draft::{DraftState, DropReason};
use super::named_limit;
use super::outcome::is_empty;
use super::parsed::ParsedHeaders;
use super::providers::Provider;
use crate::model::{LimiterKind, Observation, Reason, Report, Unit};
use crate::settings::providers::Price;

/// With no other evidence, a bucket this low is taken to have been too small for a call of unknown size.
const NEARLY_EMPTY: f64 = 0.1;
/// A wait that merely fits the reset of a fuller bucket is no evidence against it.
const HALF: f64 = 0.5;
/// Retry-After is rounded up to whole seconds, and a reset may be rounded down.
const WAIT_ROUNDING: f64 = 2.0;

/// Sets `reason`, `ran_out` and `requested`, and adds the buckets that only the body names.
pub fn blame(call: &mut Observation, body: &BodyFacts, parsed: &ParsedHeaders<'_>, row: &Provider, price: Price) {
    let has_zero_limit =
        || parsed.drafts.all.iter().any(|draft| draft.state == DraftState::Dropped(DropReason::ZeroLimit));
    let (reason, ran_out) = match body.cause {
        Some(Cause::Throttle(Some(reason))) => (reason, None),
        _ if parsed.is_global() => (Reason::Secondary, None),
        _ if parsed.is_shared() => (Reason::Unexplained, None),
        _ if row.zero_limit_is_concurrency && has_zero_limit() => (Reason::Concurrency, None),
        _ => by_body(call, body, row).unwrap_or_else(|| by_headers(call, row, price)),
    };
    call.requested = call.requested.or_else(|| body.cost.as_ref()?.requested);
    (call.reason, call.ran_out) = (Some(reason), ran_out);
}

fn by_body(call: &mut Observation, body: &BodyFacts, row: &Provider) -> Option<(Reason, Option<usize>)> {
    let is_short = |cost: &&NamedLimit| cost.requested > cost.remaining;
    let mut worst: Option<(bool, f64, Option<usize>)> = None;
    for named in body.limits.iter().chain(body.cost.as_ref().filter(is_short)) {
        let index = named_limit::find_or_add(call, named, row);
        let size =
            named.requested.or_else(|| tokens_asked(call, &call.reports[index?]).filter(|_| named.limit.is_some()));
        let is_too_large = named.limit.is_some_and(|limit| limit == 0.0 || size > Some(limit));
        if let Some(report) = index.map(|index| &mut call.reports[index]).filter(|report| report.is_from_refusal) {
            // A call that can never fit says nothing of what is left.
            report.remaining = report.remaining.filter(|_| !is_too_large);
        }
        // Of several, the one that keeps the caller waiting longest.
        if (is_too_large || index.is_some())
            && worst.is_none_or(|(was, window, _)| (is_too_large, named.window) > (was, window))
        {
            (worst, call.requested) = (Some((is_too_large, named.window, index)), named.requested);
        }
    }
    worst.map(
        |(is_too_large, _, index)| if is_too_large { (Reason::TooLarge, None) } else { (Reason::Exhausted, index) },
    )
}

fn by_headers(call: &Observation, row: &Provider, price: Price) -> (Reason, Option<usize>) {
    let enforced = || call.reports.iter().enumerate().filter(|(_, report)| !report.is_advisory);
    // A sender's estimate of a prompt counts tokens that the provider will find in its cache, and not charge.
    let may_be_cached = price.cache_read < 1.0 && call.usage.cache_read_tokens.is_none();
    let is_too_large = |report: &Report| {
        report.limit.is_some_and(|limit| tokens_asked(call, report) > Some(limit))
            && !(may_be_cached && report.headroom().is_some_and(|headroom| headroom < HALF))
    };
    if enforced().any(|(_, report)| is_too_large(report)) {
        return (Reason::TooLarge, None);
    }

    let cost = |report: &Report| report.unit.cost(&call.charge).filter(|cost| *cost > 0.0);
    let is_short = |report: &Report| {
        is_empty(report)
            || report.remaining.zip(cost(report)).is_some_and(|(left, cost)| cost > left - report.rounding / 2.0)
    };
    let is_suspect = |report: &Report| cost(report).is_none() && may_be_short(report, call.retry_after);
    // A sum is short only because one of its parts is.
    let is_part = |report: &Report| !(row.sums_tokens && report.bucket == "tokens" && report.owner.is_empty());
    let worst = |is_candidate: &dyn Fn(&Report) -> bool, badness: &dyn Fn(&Report) -> f64| {
        let candidates = enforced().filter(|(_, report)| is_candidate(report));
        candidates.max_by(|(_, a), (_, b)| is_part(a).cmp(&is_part(b)).then(badness(a).total_cmp(&badness(b))))
    };
    let is_secondary = row.has_secondary_limits && call.status >= Some(400) && !call.reports.is_empty();
    let ran_out = worst(&is_short, &|report| wait_for(report, cost(report).unwrap_or(1.0)))
        .or_else(|| worst(&is_suspect, &|report| -report.headroom().unwrap_or(1.0)).filter(|_| !is_secondary));
    match ran_out {
        Some((_, report)) if report.limiter == Some(LimiterKind::Concurrency) => (Reason::Concurrency, None),
        Some((index, _)) => (Reason::Exhausted, Some(index)),
        None if is_secondary => (Reason::Secondary, None),
        None => (Reason::Unexplained, None),
    }
}

fn tokens_asked(call: &Observation, report: &Report) -> Option<f64> {
    report.unit.cost(&call.charge).filter(|_| report.unit.counts_tokens())
}

/// Of several buckets that are short, the one that keeps the caller waiting longest is to blame.
fn wait_for(report: &Report, cost: f64) -> f64 {
    match (report.limiter, report.limit, report.window) {
        (Some(LimiterKind::TokenBucket), Some(limit), Some(window)) => {
            (cost - report.remaining.unwrap_or(0.0)) * window / limit
        }
        _ => report.reset.map(|reset| reset.after).or(report.window).unwrap_or(0.0),
    }
}

/// Whether a call of unknown size may have been larger than what was left. A bucket that is full again before the wait
/// ends cannot be the reason for that wait.
fn may_be_short(report: &Report, retry_after: Option<f64>) -> bool {
    let has_sized_calls = report.unit != Unit::Requests && report.limiter != Some(LimiterKind::Concurrency);
    let Some(headroom) = report.headroom().filter(|_| has_sized_calls) else { return false };
    let most = if report.unit.counts_tokens() { HALF } else { NEARLY_EMPTY };
    match retry_after.zip(report.reset) {
        Some((wait, reset)) => headroom < most && wait <= reset.after + WAIT_ROUNDING,
        None => headroom <= NEARLY_EMPTY,
    }
}
