//! Which of two readings the provider made later. Responses finish out of order, so their arrival says little.

use super::kinds;
use super::model::Model;
use super::reading::Reading;

/// No call is this slow. Trusting the times past it also keeps a bad reset from freezing a quota.
const SLOWEST_CALL: f64 = 60.0;

/// Two answers, which differ only where the evidence leaves the order open.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// For gauges.
    pub is_likely_later: bool,
    /// For whatever must not count on capacity that may not be there: in doubt, the reading that found less is later.
    pub is_safely_later: bool,
}

pub fn order(model: &Model, new: &Reading, kept: &Reading) -> Order {
    let gap = new.at - kept.at;
    let proven = (gap.abs() > SLOWEST_CALL).then_some(gap > 0.0);
    let kind = kinds::rules(model.kind);
    if let Some(is_later) = proven.or_else(|| kind.is_later(model, new, kept)).or_else(|| is_later_by_date(new, kept)) {
        return Order { is_likely_later: is_later, is_safely_later: is_later };
    }
    let (new_admission, kept_admission) = (new.admission(model.window), kept.admission(model.window));
    let overlap = new_admission.0 < kept_admission.1 && kept_admission.0 < new_admission.1;
    let refill = kind.safe_refill(model);
    // Remaining is rounded down, and with no durations that is all that there is to go by.
    let rounding = if new.is_timed { 0.0 } else { refill.min(1.0) };
    let found_less = new.remaining <= kept.remaining + refill * (new_admission.1 - kept_admission.1) + rounding;
    Order { is_likely_later: gap >= 0.0, is_safely_later: if overlap { found_less } else { gap >= 0.0 } }
}

/// A call was admitted before the end of the second in its `Date`, and at most its duration before the start.
fn is_later_by_date(new: &Reading, kept: &Reading) -> Option<bool> {
    let later_by = new.date? - kept.date?;
    let dated_later = if later_by > 0.0 { new } else { kept };
    // A later `Date` on a call of unknown duration may only mean that the call was slow.
    let is_telling = later_by < 0.0 || new.is_timed || new.at < kept.at;
    let is_apart = (dated_later.received - dated_later.at + 1.0..SLOWEST_CALL).contains(&later_by.abs());
    (is_telling && is_apart).then_some(later_by > 0.0)
}
