//! `throttle_probability`, and the warning that follows from it.

use crate::world::Headers::{Ietf, OpenAi};
use crate::world::Kind::{FixedWindow, SlidingLog, TokenBucket};
use crate::world::{Phase, Rows, START, World, steady};

fn mean_chance(rows: &Rows, after: f64) -> f64 {
    let chances = rows.0.iter().filter(|row| row.time > START + after).filter_map(|row| row.throttle_probability);
    let (sum, count) =
        chances.filter(|&chance| chance < 1.0).fold((0.0, 0.0), |(sum, n), chance| (sum + chance, n + 1.0));
    sum / count
}

#[test]
fn the_chance_rises_with_the_load() {
    for kind in [FixedWindow, SlidingLog] {
        let world = World::new(kind, Ietf, 100.0, 60.0).random(1);
        let [low, middle, high] =
            [0.3, 0.8, 0.95].map(|load| mean_chance(&world.run(&[steady(1800.0, load)]).rows(), 120.0));
        assert!(low < 0.01 && 2.0 * low < middle && middle < high && high > 0.25, "{kind:?} {low} {middle} {high}");
    }
}

#[test]
fn bursts_raise_the_chance_at_the_same_load() {
    let (world, mut rng) = (World::new(SlidingLog, Ietf, 200.0, 60.0).random(2), fastrand::Rng::with_seed(2));
    let mut burst = || {
        let seconds = -3.0 * (1.0 - rng.f64()).ln();
        [steady(seconds, 3.0), steady(-12.0 * (1.0 - rng.f64()).ln(), 0.1)]
    };
    let bursts: Vec<Phase> = (0..120).flat_map(|_| burst()).collect();
    let bursty = mean_chance(&world.run(&bursts).rows(), 120.0);
    let even = mean_chance(&world.run(&[steady(1800.0, 0.68)]).rows(), 120.0);
    assert!(even < 0.05 && bursty > 0.1, "{even} {bursty}");
}

#[test]
fn the_chance_is_within_ten_points_or_a_factor_of_two_at_other_horizons_and_windows() {
    for (horizon, window, limit) in [(15.0, 60.0, 100.0), (60.0, 60.0, 100.0), (300.0, 60.0, 100.0), (60.0, 10.0, 20.0)]
    {
        let (mut said, mut came, mut seconds) = (0.0, 0.0, 0.0);
        for (kind, seed) in [FixedWindow, SlidingLog].into_iter().zip(3..) {
            let load = if window < horizon { 0.72 } else { 0.85 };
            let run = World::new(kind, Ietf, limit, window).random(seed).run(&[steady(120.0 * window, load)]);
            for row in Rows::replay_with(&format!("forecast: {{horizon: {horizon}s}}"), &run.captures).0 {
                let Some(chance) = row.throttle_probability.filter(|&chance| chance < 1.0) else { continue };
                let is_refused =
                    |from: f64| run.refusals.iter().any(|at| (from..from + horizon).contains(&(START + at)));
                if !is_refused(row.time - horizon) {
                    (said, came, seconds) = (said + chance, came + f64::from(is_refused(row.time)), seconds + 1.0);
                }
            }
        }
        let (said, came): (f64, f64) = (said / seconds, came / seconds);
        let is_near = (said - came).abs() < 0.1 || (0.5..2.0).contains(&(said / came));
        assert!(came > 0.01 && is_near, "horizon {horizon}, window {window}: {said} {came}");
    }
}

#[test]
fn a_steady_drain_is_all_but_sure_in_good_time() {
    for world in [World::new(TokenBucket, OpenAi, 120.0, 60.0), World::new(FixedWindow, Ietf, 1200.0, 600.0)] {
        let run = world.run(&[steady(400.0, 2.0)]);
        let rows = run.rows();
        let row = rows.at(run.refusals[0] - 25.0);
        assert!(row.throttle_probability > Some(0.5), "{row:?}");
        assert_eq!(rows.at(run.refusals[0] + 1.0).throttle_probability, Some(1.0));
    }
}

#[test]
fn a_client_that_sits_at_a_tiny_limit_is_not_under_warning() {
    for kind in [TokenBucket, FixedWindow, SlidingLog] {
        for limit in [1.0, 5.0] {
            let world = World::new(kind, Ietf, limit, 60.0);
            let like_a_clock = world.run(&[steady(3600.0, 0.999)]);
            let waiting_its_turn = World { reserve: 1.0 / limit, ..world }.run(&[steady(3600.0, 60.0)]);
            for (run, how) in [(like_a_clock, "like a clock"), (waiting_its_turn, "waiting its turn")] {
                assert!(run.refusals.is_empty());
                let warned = run.rows().warned();
                assert!(warned.iter().all(|&at| at < 420.0), "{kind:?} {limit} {how}: {warned:?}");
            }
        }
    }
}

#[test]
fn a_paced_client_that_takes_its_whole_limit_is_not_under_warning() {
    for (kind, window) in [(TokenBucket, 60.0), (FixedWindow, 60.0), (SlidingLog, 60.0), (FixedWindow, 600.0)] {
        let world = World { reserve: 1.01 / 300.0, ..World::new(kind, Ietf, 300.0, window).random(4) };
        let run = world.run(&[steady(15.0 * window, 3.0)]);
        assert!(run.refusals.is_empty());
        let warned = run.rows().warned();
        assert!(warned.iter().all(|&at| at < 3.0 * window), "{kind:?} {window}: {warned:?}");
    }
}
