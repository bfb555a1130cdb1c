//! A provider that nobody has described.

use ratewatch::engine::Row;
use ratewatch::model::LimiterKind;

use crate::world::{Headers, Kind, World, steady};

#[test]
fn the_limiter_and_its_window_are_learned_and_never_misreported() {
    let cases = [
        (Kind::FixedWindow, Headers::Epoch, LimiterKind::FixedWindow, 30.0),
        (Kind::FixedWindow, Headers::Ietf, LimiterKind::FixedWindow, 120.0),
        (Kind::FixedWindow, Headers::Bare, LimiterKind::FixedWindow, 60.0),
        (Kind::TokenBucket, Headers::Epoch, LimiterKind::TokenBucket, 120.0),
        (Kind::TokenBucket, Headers::Ietf, LimiterKind::TokenBucket, 60.0),
        (Kind::SlidingLog, Headers::Epoch, LimiterKind::SlidingLog, 60.0),
        (Kind::SlidingLog, Headers::Ietf, LimiterKind::SlidingLog, 45.0),
        (Kind::SlidingLog, Headers::Bare, LimiterKind::SlidingLog, 300.0),
    ];
    for (seed, (kind, headers, limiter, window)) in (1..).zip(cases) {
        let world =
            World { sample: 2, is_timed: seed % 2 == 1, ..World::new(kind, headers, 400.0, window).random(seed) };
        let rows = world.run(&[steady(2.5 * window, 0.4), steady(0.4 * window, 1.8), steady(2.5 * window, 0.3)]).rows();
        let last = rows.0.last().unwrap();
        assert_eq!((last.limiter, last.window), (Some(limiter), Some(window)), "{world:?}");
        let wrong = rows.0.iter().find(|row| {
            row.limiter.is_some_and(|told| told != limiter) || row.window.is_some_and(|told| told != window)
        });
        assert_eq!(wrong, None, "{world:?}");
    }
}

#[test]
fn a_sparse_sample_of_a_sliding_log_is_seldom_given_the_wrong_window() {
    let (mut right, mut wrong) = (0, 0);
    for (seed, window) in (0..36).zip([30.0, 60.0, 120.0].into_iter().cycle()) {
        let world = World::new(Kind::SlidingLog, Headers::Bare, 200.0, window).random(seed);
        let mut run = world.run(&[steady(900.0, 0.03), steady(500.0, 0.5), steady(600.0, 0.1)]);
        let mut rng = fastrand::Rng::with_seed(100 + seed);
        run.captures.retain(|_| rng.f64() < 0.3);
        let shown: Vec<f64> = run.rows().0.iter().filter_map(|row| row.window).collect();
        right += shown.iter().filter(|&&shown| shown == window).count();
        wrong += shown.iter().filter(|&&shown| shown != window).count();
    }
    assert!(right > 11_000 && 500 * wrong < right, "{right} seconds right, {wrong} wrong");
}

/// The last row of each of many sparse samples of a provider that sends no reset.
fn last_rows_of_sparse_samples(world: impl Fn(u64) -> World, load: f64, share: f64) -> Vec<Row> {
    let last_row = |seed| {
        let mut run = world(seed).random(seed).run(&[steady(900.0, load)]);
        let mut rng = fastrand::Rng::with_seed(100 + seed);
        run.captures.retain(|_| rng.f64() < share);
        run.rows_every(10.0).0.pop().unwrap()
    };
    (0..30).map(last_row).collect()
}

#[test]
fn restarts_that_a_sparse_sample_misses_do_not_lengthen_a_fixed_window() {
    let world = |seed| World::new(Kind::FixedWindow, Headers::Bare, 20.0 + 4.0 * seed as f64, 10.0);
    let rows = last_rows_of_sparse_samples(world, 0.6, 0.2);
    let windows: Vec<f64> = rows.iter().filter_map(|row| row.window).collect();
    assert!(windows.len() >= 5 && windows.iter().all(|&window| window == 10.0), "{windows:?}");
}

#[test]
fn a_token_bucket_that_holds_less_than_its_calls_cost_is_no_sliding_log() {
    let world = |seed| World::new(Kind::TokenBucket, Headers::Bare, 30.0 + seed as f64, 60.0);
    let rows = last_rows_of_sparse_samples(world, 0.6, 1.0);
    assert_eq!(rows.iter().find(|row| row.limiter == Some(LimiterKind::SlidingLog)), None);
}
