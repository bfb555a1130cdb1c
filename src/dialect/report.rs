//! A finished draft to a report: its reset, its window, and what the provider's row adds.

use super::clock::Clock;
use super::draft::Draft;
use super::meaning::UNNAMED;
use super::providers::{ANY, BareReset, Provider, Routes};
use super::values::Moment;
use crate::model::text::starts_with;
use crate::model::window::{DAY, HOUR, MINUTE};
use crate::model::{Label, LimiterKind, Observation, Report, Reset, Unit};

/// The windows that token buckets have in practice.
const USUAL_WINDOWS: [f64; 3] = [MINUTE, HOUR, DAY];
/// OpenAI cuts its resets to whole milliseconds.
const RESET_STEP: f64 = 1e-3;
/// The factor by which a known token bucket's arithmetic may be out. The usual windows are 24 times apart or more.
const SLACK: f64 = 1.5;
/// A sliding window or a debt can put a reset past the window, but not this many windows away.
const OVERRUN_MARGIN: f64 = 10.0;

pub fn report(draft: &Draft, row: &Provider, call: &Observation, resource: &Label, clock: &Clock) -> Report {
    let is_configured = draft.quota.spelling.is_empty();
    let is_providers =
        starts_with(draft.quota.spelling.as_bytes(), row.spelling.as_bytes()) && !draft.quota.is_gateways;
    let row = if is_configured || is_providers { row } else { &ANY };
    let reset = draft.reset.and_then(|moment| clock.reset(with_unit(moment, draft, row)));
    let is_per_endpoint =
        matches!(row.routes, Routes::Endpoints(_)) && !call.route.is_empty() && *draft.bucket() == UNNAMED;
    // A plan's share, or a quota that names its window, is not one of the provider's token buckets.
    let is_share = draft.limit == Some(1.0) && draft.unit == Unit::Other;
    let is_other_kind = is_share
        || draft.limiter == Some(LimiterKind::Concurrency)
        || (row.limiter == Some(LimiterKind::TokenBucket) && draft.quota.window.is_some() && !is_configured);
    let documented =
        || row.documented_window(draft.bucket()).filter(|window| !is_other_kind && reset_fits(*window, reset));
    Report {
        bucket: if is_per_endpoint { &call.route } else { draft.bucket() }.clone(),
        owner: owner(draft, row, call, resource).cloned().unwrap_or_default(),
        unit: draft.unit,
        limit: draft.limit,
        remaining: draft.remaining,
        used: draft.used.filter(|_| draft.limit.is_none()),
        rounding: if draft.unit.counts_tokens() { row.token_rounding } else { 0.0 },
        reset,
        window: draft.window.or_else(|| derived_window(draft, row)).or_else(documented),
        limiter: draft.limiter.or(row.limiter.filter(|_| !is_other_kind)),
        is_prepaid: row.is_prepaid,
        is_advisory: draft.quota.is_advisory
            || row.advisory_buckets.iter().any(|start| draft.bucket().starts_with(start)),
        is_from_refusal: false,
    }
}

fn owner<'a>(draft: &'a Draft, row: &Provider, call: &'a Observation, resource: &'a Label) -> Option<&'a Label> {
    match row.routes {
        _ if draft.owner.is_some() => draft.owner.as_ref(),
        // No header says which of a gateway's keys made the call, so the client stands in for it.
        _ if draft.quota.is_gateways => draft.quota.stem.contains("key_").then_some(&call.client),
        _ if draft.quota.is_owned => Some(&call.project),
        Routes::Resources { .. } => Some(resource),
        Routes::Objects(_) => (draft.quota.stem == "ad_account").then_some(resource),
        _ => None,
    }
}

/// Anthropic's `tokens` shows a workspace's own limit when that is tighter than the organization's.
pub fn assign_workspace(reports: &mut [Report], workspace: &Label) {
    let limit = |name| reports.iter().find(|report| report.bucket == name)?.limit;
    let (Some(input), Some(output)) = (limit("input_tokens"), limit("output_tokens")) else { return };
    let is_own = |limit: f64| limit < input + output && limit != input && limit != output;
    for report in reports.iter_mut().filter(|report| report.bucket == "tokens" && report.limit.is_some_and(is_own)) {
        report.owner = workspace.clone();
    }
}

/// Gives a bare number the provider's unit.
fn with_unit(moment: Moment, draft: &Draft, row: &Provider) -> Moment {
    let Moment::Bare(number) = moment else { return moment };
    let is_empty = draft.remaining == Some(0.0);
    let only_milliseconds_fit =
        |window: f64, margin: f64| number > longest_reset(window) * margin && number / 1e3 <= longest_reset(window);
    let is_in_milliseconds = match row.bare_reset {
        BareReset::Epoch if number == 0.0 => return Moment::Never,
        BareReset::SecondsOrMilliseconds => {
            let window = draft.window.or(draft.limit.and(draft.remaining).map(|_| MINUTE));
            let margin = if is_empty { OVERRUN_MARGIN } else { 1.0 };
            window
                .is_some_and(|window| only_milliseconds_fit(window, margin) || refills_in(draft, number / 1e3, window))
        }
        // A ban may outlast the window by any amount.
        _ => !is_empty && draft.window.is_some_and(|window| only_milliseconds_fit(window, OVERRUN_MARGIN)),
    };
    if is_in_milliseconds { Moment::After(number / 1e3) } else { moment }
}

/// A token bucket's reset is the time that its deficit takes to refill, so deficit and reset give the window.
fn derived_window(draft: &Draft, row: &Provider) -> Option<f64> {
    let Moment::After(reset) = draft.reset? else { return None };
    let fits = |window: &f64| match draft.limiter.or(row.limiter) {
        Some(LimiterKind::TokenBucket) => refills_in(draft, reset, *window),
        Some(_) => false,
        None => proves_token_bucket(draft, reset, *window),
    };
    let mut fitting = USUAL_WINDOWS.into_iter().filter(fits);
    fitting.next().filter(|_| fitting.next().is_none())
}

/// A fixed window's count and reset often fit some token bucket by chance. They do not when one unit is gone and the
/// reset is exactly the fraction of seconds that it takes to refill.
fn proves_token_bucket(draft: &Draft, reset: f64, window: f64) -> bool {
    let Some((limit, remaining)) = draft.limit.zip(draft.remaining) else { return false };
    limit - remaining == 1.0 && reset.fract() != 0.0 && (reset - window / limit).abs() < RESET_STEP
}

/// Whether a token bucket with this window would be full after `reset`.
fn refills_in(draft: &Draft, reset: f64, window: f64) -> bool {
    let Some((limit, remaining)) = draft.limit.zip(draft.remaining) else { return false };
    // What remains is rounded down, and the call itself took at least one.
    let most = limit - remaining;
    let least = (most - 1.0).max(1.0);
    most >= 1.0 && least * window <= (reset + RESET_STEP) * limit * SLACK && reset * limit <= most * window * SLACK
}

/// A reset beyond a documented window shows that this quota has another.
fn reset_fits(window: f64, reset: Option<Reset>) -> bool {
    reset.is_none_or(|reset| reset.after <= longest_reset(window))
}

/// Clocks and rounding let a reset run a little past its window.
fn longest_reset(window: f64) -> f64 {
    window * 1.05 + 5.0
}
