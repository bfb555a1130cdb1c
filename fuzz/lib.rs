//! What must hold for any input.

use std::sync::LazyLock;

use ratewatch::dialect::Dialects;
use ratewatch::engine::Row;
use ratewatch::model::{Capture, Observation, Wall};

pub const NOW: Wall = Wall(1_798_761_600.0);
pub static DIALECTS: LazyLock<Dialects> = LazyLock::new(Dialects::default);

/// Normalizes a capture, and checks that every number is one that could be true.
pub fn observe(capture: &Capture<'_>) -> Observation {
    let call = DIALECTS.normalize(capture, NOW);
    assert!(call.time.0.is_finite() && call.clock_skew.is_none_or(f64::is_finite), "{call:?}");
    assert!(are_amounts([call.retry_after, call.duration, call.usage.believable().total()]), "{call:?}");
    assert!(call.ran_out.is_none_or(|index| index < call.reports.len()), "{call:?}");
    for (index, report) in call.reports.iter().enumerate() {
        let reset = report.reset.map(|reset| reset.after);
        assert!(are_amounts([report.limit, report.remaining, report.window, reset]), "{call:?}");
        assert!(report.limit != Some(0.0) && report.window != Some(0.0), "{call:?}");
        assert!(call.reports[..index].iter().all(|other| other.bucket != report.bucket), "{call:?}");
    }
    call
}

pub fn check_row(row: &Row) {
    assert!(are_amounts([row.reset_after, row.shadow_used, row.utilization, row.throttle_eta]), "{row:?}");
    assert!([row.headroom, row.headroom_min].iter().flatten().all(|ratio| (0.0..=1.0).contains(ratio)), "{row:?}");
}

fn are_amounts<const N: usize>(values: [Option<f64>; N]) -> bool {
    values.iter().flatten().all(|value| value.is_finite() && *value >= 0.0)
}
