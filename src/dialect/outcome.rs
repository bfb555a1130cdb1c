//! What became of a call, and which bucket a throttle is charged to.

use super::providers::Provider;
use crate::model::{LimiterKind, Observation, Outcome, Report, Unit};

/// Error codes that mean the same at any provider, in lower case with only their letters.
const CODES: &[(Outcome, &[&str])] = &[
    (
        Outcome::QuotaExhausted,
        &[
            "insufficientquota",
            "enforcedspendlimitreached",
            "billinghardlimitreached",
            "billingnotactive",
            "billingerror",
            "budgetexceeded",
            "creditbalanceexhausted",
            "insufficientbalance",
            "insufficientcredits",
        ],
    ),
    (
        Outcome::Throttled,
        &[
            "ratelimited",
            "ratelimiterror",
            "ratelimitexceeded",
            "userratelimitexceeded",
            "requestlimitexceeded",
            "throttled",
            "throttling",
            "throttlingexception",
            "toomanyrequests",
            "toomanyrequestsexception",
            "provisionedthroughputexceededexception",
        ],
    ),
    (Outcome::Overloaded, &["overloadederror"]),
];

/// With no other evidence, a bucket of tokens this low is taken to have been too small for the request.
const NEARLY_EMPTY: f64 = 0.1;
/// A wait that merely fits the reset of a bucket this full is no evidence against it.
const NEARLY_FULL: f64 = 0.9;
/// Retry-After is rounded up to whole seconds, and a reset may be rounded down.
const WAIT_ROUNDING: f64 = 2.0;

pub fn outcome(call: &Observation, code: Option<&str>, row: &Provider, throttle_statuses: &[u16]) -> Outcome {
    let by_code = || code.and_then(|code| by_code(code, row));
    let status = match call.status {
        Some(..400) => return Outcome::Ok,
        Some(status) => status,
        None => return by_code().unwrap_or(if code.is_some() { Outcome::Error } else { Outcome::Ok }),
    };
    let shows_limit = call.retry_after.is_some() || call.reports.iter().any(is_empty);
    match status {
        503 | 529 if !throttle_statuses.contains(&status) => Outcome::Overloaded,
        _ if let Some(outcome) = by_code() => outcome,
        429 => Outcome::Throttled,
        418 if call.retry_after.is_some() => Outcome::Throttled,
        _ if throttle_statuses.contains(&status) || row.throttle_statuses.contains(&status) => Outcome::Throttled,
        _ if shows_limit && row.doubtful_statuses.contains(&status) => Outcome::Throttled,
        _ if row.billing_statuses.contains(&status) => Outcome::QuotaExhausted,
        _ if row.overload_statuses.contains(&status) => Outcome::Overloaded,
        _ => Outcome::Error,
    }
}

fn by_code(code: &str, row: &Provider) -> Option<Outcome> {
    if row.throttle_codes.contains(&code) {
        return Some(Outcome::Throttled);
    }
    // AWS appends a colon and a URL.
    let code = code.split(':').next()?;
    let letters = || code.bytes().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
    let (outcome, _) = CODES.iter().find(|(_, codes)| codes.iter().any(|known| known.bytes().eq(letters())))?;
    Some(*outcome)
}

/// The bucket that refused a throttled call, if the headers show it.
pub fn ran_out(call: &Observation, row: &Provider) -> Option<usize> {
    let cost = |report: &Report| report.unit.cost(&call.usage).filter(|cost| *cost > 0.0);
    let is_short = |report: &Report| {
        is_empty(report)
            || report.remaining.zip(cost(report)).is_some_and(|(left, cost)| cost > left - report.rounding / 2.0)
    };
    let is_suspect = |report: &Report| cost(report).is_none() && may_be_short(report, call.retry_after);
    // A sum is short only because one of its parts is.
    let is_part = |report: &Report| !(row.sums_tokens && report.bucket == "tokens" && report.owner.is_empty());
    let worst = |is_candidate: &dyn Fn(&Report) -> bool, badness: &dyn Fn(&Report) -> f64| {
        let candidates = call.reports.iter().enumerate().filter(|(_, report)| is_candidate(report));
        let worst =
            candidates.max_by(|(_, a), (_, b)| is_part(a).cmp(&is_part(b)).then(badness(a).total_cmp(&badness(b))));
        worst.map(|(index, _)| index)
    };
    worst(&is_short, &|report| wait_for(report, cost(report).unwrap_or(1.0)))
        .or_else(|| worst(&is_suspect, &|report| -report.headroom().unwrap_or(1.0)))
}

fn is_empty(report: &Report) -> bool {
    report.remaining.is_some_and(|left| left == 0.0 || (left < 1.0 && report.unit == Unit::Requests))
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

/// Whether a request of unknown size may have been larger than what was left. A bucket that is full again before
/// the wait ends cannot be the reason for that wait.
fn may_be_short(report: &Report, retry_after: Option<f64>) -> bool {
    let Some(headroom) = report.headroom().filter(|_| report.unit.counts_tokens()) else { return false };
    match retry_after.zip(report.reset) {
        Some((wait, reset)) => headroom < NEARLY_FULL && wait <= reset.after + WAIT_ROUNDING,
        None => headroom <= NEARLY_EMPTY,
    }
}
