//! How long a refused call was asked to wait, where Retry-After is missing or in the wrong unit.

use super::address::Address;
use super::clock::Clock;
use super::outcome::is_empty;
use super::parsed::ParsedHeaders;
use super::providers::Provider;
use crate::model::{Observation, Outcome, Report};

/// A wait that is this many times its bucket's reset is in milliseconds, where the provider has ever sent those.
const MILLISECOND_FACTOR: f64 = 100.0;

/// For a refusal whose `retry_after` is so far only what the headers gave.
pub fn wait(
    call: &Observation,
    in_body: Option<f64>,
    parsed: &ParsedHeaders<'_>,
    row: &Provider,
    address: &Address<'_>,
    clock: &Clock,
) -> Option<f64> {
    let lone_resets = || {
        let resets = parsed.drafts.all.iter().filter(|draft| row.lone_reset_is_wait && draft.is_lone_reset());
        resets.filter_map(|draft| Some(clock.reset(draft.reset?)?.after)).reduce(f64::max)
    };
    let wait = call.retry_after.or_else(|| lone_resets().filter(|_| call.outcome == Outcome::Throttled)).or(in_body)?;
    let may_be_milliseconds =
        row.millisecond_wait_paths.iter().any(|part| address.path.is_empty() || address.path.contains(part));
    let contradicts = |report: &Report| {
        let Some(reset) = report.reset.map(|reset| reset.after) else { return false };
        let is_reset_in_milliseconds = is_empty(report) && wait >= 1e3 && (wait / 1e3 - reset).abs() <= 1.0;
        is_reset_in_milliseconds || (may_be_milliseconds && wait > MILLISECOND_FACTOR * reset.max(1.0))
    };
    // The wait for a shared limit has nothing to do with the caller's buckets.
    let is_in_milliseconds = match in_body {
        Some(seconds) if seconds > 0.0 && (wait / 1e3 - seconds).abs() < 1e-3 => true,
        _ => !parsed.is_shared() && call.reports.iter().any(contradicts),
    };
    Some(if is_in_milliseconds { wait / 1e3 } else { wait })
}
