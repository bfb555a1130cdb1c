//! How long a refused call was asked to wait, where Retry-After is missing or in the wrong unit.

use super::address::Address;
use super::clock::Clock;
use super::outcome::is_empty;
use super::parsed::ParsedHeaders;
use super::providers::Provider;
use crate::model::{Observation, Outcome};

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
    let may_be_milliseconds = !parsed.is_shared()
        && row.millisecond_wait_paths.iter().any(|part| address.path.is_empty() || address.path.contains(part));
    let is_in_milliseconds = wait >= MILLISECOND_FACTOR
        && (in_body.is_some_and(|seconds| (wait / 1e3 - seconds).abs() < 1e-3)
            || call.reports.iter().any(|report| {
                report.reset.is_some_and(|reset| {
                    let is_reset = is_empty(report) && (wait / 1e3 - reset.after).abs() <= 1.0 && wait >= 1e3;
                    is_reset || (may_be_milliseconds && wait > MILLISECOND_FACTOR * reset.after)
                })
            }));
    Some(if is_in_milliseconds { wait / 1e3 } else { wait })
}
