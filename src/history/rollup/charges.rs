//! What one call adds to the tallies.

use super::tallies::{Amounts, Refused};
use crate::model::{Call, Outcome, Phase, Reason, Report, Unit, Usage};
use crate::quota::Quota;

const LOW: f64 = 0.3;

pub(super) fn is_too_large(call: &Call<'_>, bucket: &Quota) -> bool {
    let exceeds = bucket.unit.cost(&call.charge).zip(bucket.limit).is_some_and(|(cost, limit)| cost > limit);
    exceeds && call.outcome == Outcome::Throttled && !bucket.is_advisory
}

/// `unit` is that of the quota that refused it.
pub(super) fn refused(call: &Call<'_>, unit: Unit, is_retry: bool) -> Refused {
    // A sender may give the usage of a refused call as 0, which says nothing of its size.
    let mut asked = Some(call.charge).filter(|charge| charge.total() > Some(0.0)).unwrap_or_default();
    match unit {
        Unit::Tokens => asked.tokens = call.requested.or(asked.tokens),
        Unit::InputTokens => asked.input_tokens = call.requested.or(asked.input_tokens),
        Unit::OutputTokens => asked.output_tokens = call.requested.or(asked.output_tokens),
        Unit::Requests | Unit::Other => {}
    }
    // A stream that fails midway was counted as served when it began.
    let first_attempts =
        if is_retry || call.phase == Phase::Usage { Amounts::default() } else { amounts(call, &asked) };
    Refused {
        calls: 1,
        numbered: call.retry_count.is_some().into(),
        largest: amount(unit.cost(&asked).unwrap_or(0.0)),
        first_attempts,
        left: amount(tokens_left(call).filter(|_| first_attempts.calls > first_attempts.metered).unwrap_or(0.0)),
    }
}

/// In the bucket that ran out. If none is known to have, a large call may still have been too much for a low one.
fn tokens_left(call: &Call<'_>) -> Option<f64> {
    let is_low = |report: &&Report| report.unit == Unit::Tokens && report.headroom().is_some_and(|left| left < LOW);
    let suspect = || call.reports.iter().find(is_low).filter(|_| call.reason == Some(Reason::Unexplained));
    call.ran_out.map_or_else(suspect, |index| call.reports.get(index))?.remaining
}

#[inline]
pub(super) fn amounts(call: &Call<'_>, charge: &Usage) -> Amounts {
    let (tokens, is_call) = (charge.total(), call.phase != Phase::Usage);
    Amounts {
        calls: is_call.into(),
        metered: tokens.is_some().into(),
        tokens: amount(tokens.unwrap_or(0.0)),
        input_tokens: amount(charge.input_tokens.unwrap_or(0.0)),
        output_tokens: amount(charge.output_tokens.unwrap_or(0.0)),
        seconds: amount(call.duration.filter(|_| is_call).unwrap_or(0.0)),
    }
}

/// Bounded, so that no sum of absurd amounts stops being a number.
#[inline]
pub(super) fn amount(value: f64) -> f32 {
    if value > 0.0 { value.min(1e18) as f32 } else { 0.0 }
}
