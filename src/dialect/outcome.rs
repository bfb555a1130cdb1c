//! What became of a call.

use super::body::{BodyFacts, Cause};
use super::providers::Provider;
use crate::model::{Observation, Outcome, Report, Unit};

/// `throttle_statuses` are those of the config.
pub fn outcome(call: &Observation, body: &BodyFacts, row: &Provider, throttle_statuses: &[u16]) -> Outcome {
    let shows_limit =
        || call.retry_after.is_some() || call.reports.iter().any(|report| !report.is_advisory && is_empty(report));
    match (body.cause, call.status) {
        (Some(Cause::Throttle(_)), _) => Outcome::Throttled,
        (Some(Cause::Billing), _) if !row.billing_statuses.is_empty() => Outcome::QuotaExhausted,
        (Some(Cause::Overload), _) => Outcome::Overloaded,
        (_, None) if body.is_error || (body.has_text && call.reports.is_empty()) => Outcome::Error,
        (_, None | Some(..400)) => Outcome::Ok,
        (_, Some(status)) if throttle_statuses.contains(&status) => Outcome::Throttled,
        (_, Some(503 | 529)) => Outcome::Overloaded,
        (Some(Cause::NoLimit), _) => Outcome::Error,
        (_, Some(status)) => match status {
            429 => Outcome::Throttled,
            418 if call.retry_after.is_some() => Outcome::Throttled,
            _ if row.throttle_statuses.contains(&status) => Outcome::Throttled,
            _ if row.doubtful_statuses.contains(&status) && shows_limit() => Outcome::Throttled,
            _ if row.billing_statuses.contains(&status) => Outcome::QuotaExhausted,
            _ if row.overload_statuses.contains(&status) => Outcome::Overloaded,
            _ => Outcome::Error,
        },
    }
}

pub fn is_empty(report: &Report) -> bool {
    report.remaining.is_some_and(|left| left == 0.0 || (left < 1.0 && report.unit == Unit::Requests))
}
