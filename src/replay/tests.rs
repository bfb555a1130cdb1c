use std::convert::Infallible;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::Engine;
use crate::engine::tests::{T, call};

/// The time and the remaining of each row.
fn replay(every: f64, calls: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut rows = Vec::new();
    let mut collect = |engine: &mut Engine, now| {
        rows.extend(engine.rows(engine.slots(), now).map(|row| (row.time - T, row.remaining.unwrap())));
        Ok::<_, Infallible>(())
    };
    let mut replay = Replay::new(Arc::default(), every);
    for &(at, remaining) in calls {
        replay.feed(&mut call(at, 100.0, remaining, None), &mut collect).unwrap();
    }
    replay.finish(&mut collect).unwrap();
    rows
}

#[test]
fn ticks_fall_on_multiples_and_include_a_capture_at_that_instant() {
    assert_eq!(
        replay(5.0, &[(3.2, 9.0), (10.0, 8.0), (14.0, 7.0), (15.0, 6.0)]),
        [(5.0, 9.0), (10.0, 8.0), (15.0, 6.0)]
    );
    assert_eq!(replay(0.25, &[(0.1, 9.0), (0.6, 8.0)]), [(0.25, 9.0), (0.5, 9.0)]);
}

#[test]
fn a_lone_capture_still_gives_a_row() {
    assert_eq!(replay(60.0, &[(0.5, 9.0)]), [(60.0, 9.0)]);
}

#[test]
fn time_with_nothing_live_is_skipped() {
    assert_eq!(replay(600.0, &[(0.0, 9.0), (6e8, 8.0)]), [(0.0, 9.0), (600.0, 9.0), (6e8, 8.0)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 32, ..ProptestConfig::default() })]

    #[test]
    fn a_prefix_of_the_captures_gives_a_prefix_of_the_rows(gaps in prop::collection::vec(0.6..3.0, 4..40), cut in 3..40usize) {
        let times = gaps.iter().scan(0.0, |at, gap| { *at += gap; Some(*at) });
        let calls: Vec<_> = times.zip((0..).map(f64::from)).collect();
        let part = replay(1.0, &calls[..cut.min(calls.len())]);
        prop_assert!(!part.is_empty() && replay(1.0, &calls).starts_with(&part));
    }
}
