//! Cases with one right answer.

use serde_json::json;

use crate::world::Headers::{Bare, Epoch, Ietf, OpenAi};
use crate::world::Kind::{FixedWindow, SlidingLog, TokenBucket};
use crate::world::{Rows, START, World, assert_near, steady};

fn every_limiter() -> [World; 6] {
    let pairs = [
        (TokenBucket, OpenAi),
        (TokenBucket, Bare),
        (TokenBucket, Epoch),
        (FixedWindow, Epoch),
        (FixedWindow, Ietf),
        (SlidingLog, Bare),
    ];
    pairs.map(|(kind, headers)| World::new(kind, headers, 600.0, 60.0))
}

#[test]
fn a_steady_drain_has_its_eta_after_a_few_reports_of_a_sample() {
    for world in every_limiter() {
        let run = World { sample: 25, ..world }.run(&[steady(45.0, 2.5)]);
        let (rows, storm) = (run.rows(), run.refusals[0]);
        for at in [6.0, 12.0, 18.0] {
            assert!(rows.at(at).throttle_predicted, "{world:?} at {at}");
            assert_near(rows.at(at).throttle_eta, storm - at, 0.1, (world, at));
        }
    }
}

#[test]
fn a_slow_drain_has_an_eta_long_before_it_is_a_warning() {
    let run = World { sample: 12, ..World::new(TokenBucket, OpenAi, 600.0, 60.0) }.run(&[steady(310.0, 1.2)]);
    let (rows, storm) = (run.rows(), run.refusals[0]);
    for at in [5.0, 60.0, 200.0, 280.0] {
        assert_near(rows.at(at).throttle_eta, storm - at, 0.05, at);
    }
    assert_near(rows.at(60.0).utilization, 1.2, 0.03, "utilization");
    let warned = rows.warned();
    assert_near(Some(storm - warned[0]), 60.0, 0.1, "the lead");
    assert!(warned.windows(2).all(|pair| pair[1] - pair[0] == 1.0), "it flapped: {warned:?}");
}

#[test]
fn the_horizon_is_configurable() {
    let run = World { sample: 12, ..World::new(TokenBucket, OpenAi, 600.0, 60.0) }.run(&[steady(310.0, 1.2)]);
    for horizon in [10.0, 200.0] {
        let rows = Rows::replay_with(&format!("forecast: {{horizon: {horizon}s}}"), &run.captures);
        assert_near(Some(run.refusals[0] - rows.warned()[0]), horizon, 0.2, horizon);
    }
}

#[test]
fn load_that_fits_is_never_a_warning() {
    for world in every_limiter().into_iter().filter(|world| world.kind != SlidingLog) {
        let rows = world.run(&[steady(200.0, 0.93)]).rows();
        assert_eq!(rows.warned(), [0.0; 0], "{world:?}");
        assert_eq!(rows.at(178.0).throttle_eta, None, "{world:?}");
    }
}

#[test]
fn a_fixed_window_that_will_run_out_next_time_is_warned_of_in_this_one() {
    let run = World::new(FixedWindow, Ietf, 600.0, 60.0).run(&[steady(100.0, 0.2), steady(60.0, 2.0)]);
    assert!(run.refusals[0] > 145.0);
    let rows = run.rows();
    assert!(rows.at(119.0).throttle_predicted);
    assert_near(rows.at(119.0).throttle_eta, run.refusals[0] - 119.0, 0.1, "across the reset");
}

#[test]
fn a_daily_quota_that_runs_out_at_three_has_an_eta_in_the_morning() {
    let hours = |count: f64| count * 3600.0;
    let world = World { sample: 5, ..World::new(FixedWindow, Ietf, 10_000.0, hours(24.0)) };
    // A quiet night, then a tenth of the quota is gone by 8:00, and the rest by 15:00.
    let phases = [steady(hours(8.0), 0.3), steady(hours(3.0), 0.9 * 24.0 / 7.0)];
    for (world, share) in [(world, 0.03), (world.random(1), 0.15)] {
        let rows = world.run(&phases).rows_every(600.0);
        assert_eq!(rows.at(hours(7.0)).throttle_eta, None);
        for hour in [9.0, 10.0, 10.5] {
            assert_near(rows.at(hours(hour)).throttle_eta, hours(15.0 - hour), share, hour);
        }
        assert_eq!(rows.warned(), [0.0; 0]);
    }
}

#[test]
fn windows_of_a_second_are_forecast() {
    for (kind, headers) in [(FixedWindow, Ietf), (FixedWindow, Epoch), (SlidingLog, Ietf)] {
        let run = World::new(kind, headers, 50.0, 1.0).run(&[steady(40.0, 0.5), (100.0, 0.5, 1.1)]);
        let rows = run.rows();
        assert_near(rows.at(35.0).utilization, 0.5, 0.1, (kind, headers));
        assert_near(rows.at(35.0).shadow_used, 25.0, 0.15, (kind, headers));
        assert!(!rows.at(35.0).throttle_predicted, "{kind:?} {headers:?} {:?}", rows.warned());
        assert!(rows.at(run.refusals[0] - 3.0).throttle_predicted, "{kind:?} {:?}", rows.warned());
    }
}

#[test]
fn a_limit_of_one_is_no_threat_to_calls_that_are_far_apart() {
    for kind in [FixedWindow, SlidingLog] {
        let rows = World::new(kind, Ietf, 1.0, 1.0).run(&[steady(300.0, 0.097)]).rows();
        assert!(rows.warned().iter().all(|&at| at < 45.0), "{kind:?} {:?}", rows.warned());
    }
}

#[test]
fn the_shadow_window_counts_calls_that_were_never_captured() {
    let busy =
        [(FixedWindow, Ietf, 0.7), (FixedWindow, Epoch, 0.7), (SlidingLog, Ietf, 0.7), (TokenBucket, OpenAi, 1.15)];
    for (kind, headers, load) in busy {
        for is_timed in [true, false] {
            let world = World { sample: 5, is_timed, ..World::new(kind, headers, 1200.0, 60.0).random(2) };
            let run = world.run(&[steady(230.0, load)]);
            let rows = run.rows();
            for at in [150.0, 185.0, 220.0] {
                assert_near(rows.at(at).shadow_used, run.spent_between(at - 60.0, at), 0.07, (world, at));
                assert_near(rows.at(at).utilization, load, 0.15, (world, at));
            }
        }
    }
}

#[test]
fn a_token_bucket_that_stays_full_is_measured_by_its_calls() {
    let world = World::new(TokenBucket, OpenAi, 600.0, 60.0);
    let rows = world.run(&[steady(100.0, 0.4)]).rows();
    assert_near(rows.at(90.0).shadow_used, 0.4 * world.limit, 0.02, "in order");

    // Slow calls hide each other's readings, but say what they used.
    let mut run = World { latency: 3.0, ..world.random(3) }.run(&[steady(200.0, 0.4)]);
    for capture in &mut run.captures {
        let admitted = capture["time"].as_f64().unwrap() - capture["duration_ms"].as_f64().unwrap() / 1e3 - START;
        let nearest = run.spending.iter().min_by(|a, b| (a.0 - admitted).abs().total_cmp(&(b.0 - admitted).abs()));
        capture["tokens"] = json!(nearest.unwrap().1);
    }
    assert_near(run.rows().at(190.0).shadow_used, run.spent_between(127.0, 187.0), 0.1, "out of order");
}

#[test]
fn slow_calls_that_give_no_tokens_are_measured_by_their_own_reports() {
    for (seed, load) in [(1, 0.15), (2, 0.4), (3, 0.7)] {
        let world = World { latency: 2.0, ..World::new(TokenBucket, OpenAi, 600.0, 60.0).random(seed) };
        let run = world.run(&[steady(200.0, load)]);
        assert_near(run.rows().at(190.0).shadow_used, run.spent_between(128.0, 188.0), 0.1, load);
    }
}

#[test]
fn slow_calls_that_left_together_count_once() {
    let world = World { latency: 2.0, ..World::new(TokenBucket, OpenAi, 600.0, 60.0).random(4) };
    let run = world.run(&[steady(0.01, 150.0), steady(19.99, 1e-9)].repeat(10));
    assert_near(run.rows().at(175.0).shadow_used, run.spent_between(115.0, 175.0), 0.05, "bunches");
}

#[test]
fn openais_charge_counts_whether_a_call_reports_less_or_more() {
    // It takes 500 tokens for each call, on admission.
    for reported in [50, 5_000] {
        let mut run = World::new(TokenBucket, OpenAi, 600.0, 60.0).run(&[steady(200.0, 0.05)]);
        for capture in &mut run.captures {
            (capture["provider"], capture["tokens"]) = (json!("openai"), json!(reported));
        }
        let rows = run.rows();
        assert_near(rows.at(190.0).shadow_used, run.spent_between(130.0, 190.0), 0.07, reported);
        assert_near(rows.at(190.0).utilization, 0.05, 0.07, reported);
    }
}

#[test]
fn calls_that_each_cost_several_requests_are_not_taken_for_other_consumers() {
    let mut run = World::new(TokenBucket, OpenAi, 600.0, 60.0).run(&[steady(200.0, 0.05)]);
    for capture in &mut run.captures {
        capture["headers"] = json!({"x-ratelimit-limit-requests": 3_000, "x-ratelimit-remaining-requests": 2_995,
            "x-ratelimit-reset-requests": "100ms"});
    }
    assert_near(run.rows().at(190.0).shadow_used, 30.0 * 5.0, 0.07, "shadow_used");
}

#[test]
fn a_call_after_a_quiet_spell_counts_whole_for_one_window() {
    // One call every ten minutes.
    let run = World::new(TokenBucket, OpenAi, 2.0, 60.0).run(&[steady(1_900.0, 0.05)]);
    let rows = run.rows();
    for (at, used) in [(1_201.0, 500.0), (1_259.0, 500.0), (1_261.0, 0.0)] {
        assert_eq!(rows.at(at).shadow_used, Some(used), "at {at}");
    }
}

#[test]
fn two_early_calls_close_together_are_no_warning_minutes_later() {
    for seed in 1..=12 {
        let run = World::new(TokenBucket, OpenAi, 16.0, 60.0).random(seed).run(&[steady(900.0, 0.3)]);
        let rows = run.rows();
        let is_nearly_full = |at: &&f64| rows.at(**at).headroom > Some(0.85) && **at > 60.0;
        assert_eq!(rows.warned().iter().filter(is_nearly_full).count(), 0, "seed {seed}: {:?}", rows.warned());
    }
}

#[test]
fn a_sampled_token_bucket_of_requests_is_measured_by_what_each_call_finds() {
    for load in [0.5, 0.8] {
        let run = World { sample: 4, ..World::new(TokenBucket, Ietf, 600.0, 60.0).random(6) }
            .run(&[steady(20.0, 2.0), steady(400.0, load)]);
        assert_near(run.rows().at(410.0).utilization, load, 0.2, load);
    }
}

#[test]
fn a_surge_from_a_consumer_that_sends_no_captures_is_warned_of() {
    for world in every_limiter() {
        let mut run = world.random(7).run(&[steady(200.0, 0.2), steady(80.0, 1.9)]);
        // Ours is one call every two seconds, whatever the others do.
        run.captures.dedup_by_key(|capture| (capture["time"].as_f64().unwrap() / 2.0) as u64);
        let (rows, storm) = (run.rows(), run.refusals[0]);
        assert!(rows.at(storm - 15.0).throttle_predicted, "{world:?} {storm} {:?}", rows.warned());
        assert_near(rows.at(storm - 10.0).throttle_eta, 10.0, 0.6, world);
    }
}

#[test]
fn an_exhausted_window_is_a_warning_until_it_resets() {
    let mut run = World::new(FixedWindow, Ietf, 100.0, 300.0).run(&[steady(40.0, 8.0)]);
    run.seconds = 320.0;
    let rows = run.rows();
    assert_eq!((rows.at(295.0).throttle_eta, rows.at(310.0).throttle_eta), (Some(0.0), None));
}

#[test]
fn one_large_call_or_a_few_at_once_are_no_rate() {
    let tokens = |(second, remaining): (u32, u32)| {
        let headers = json!({"x-ratelimit-limit-tokens": 100_000, "x-ratelimit-remaining-tokens": remaining});
        json!({"provider": "openai", "time": START + f64::from(second), "headers": headers})
    };
    let captures: Vec<_> = (0..).zip([99_900, 99_950, 99_800, 99_900, 70_000, 71_500, 73_000]).map(tokens).collect();
    assert_eq!(Rows::replay(&captures, &[]).warned(), [0.0; 0]);

    let mut run = World::new(FixedWindow, Ietf, 60.0, 3600.0).run(&[steady(0.75, 240.0)]);
    run.seconds = 30.0;
    assert!(run.rows().0.iter().all(|row| !row.throttle_predicted && row.utilization.is_none()));
}

#[test]
fn a_bucket_that_is_being_refused_has_an_eta_of_zero() {
    for world in every_limiter() {
        let run = world.run(&[steady(50.0, 3.0)]);
        let rows = run.rows();
        for at in [run.refusals[0], 49.0] {
            assert_eq!((rows.at(at).throttle_predicted, rows.at(at).throttle_eta), (true, Some(0.0)), "{world:?}");
        }
    }
}

#[test]
fn a_bare_refusal_is_put_down_to_the_empty_bucket_alone() {
    let headers = json!({
        "x-ratelimit-limit-requests": 500, "x-ratelimit-remaining-requests": 480,
        "x-ratelimit-limit-tokens": 30000, "x-ratelimit-remaining-tokens": 100,
    });
    let captures = [
        json!({"provider": "openai", "time": START, "status": 200, "headers": headers}),
        json!({"provider": "openai", "time": START + 1.0, "status": 429, "headers": {"retry-after": 20}}),
        json!({"provider": "other.example", "time": START + 40.0, "headers": {}}),
    ];
    let rows = Rows::replay(&captures, &[]);
    assert!(rows.0.iter().all(|row| !row.throttle_predicted || row.bucket == "tokens"));
    let warned = rows.warned();
    assert!(warned[0] == 1.0 && (21.0..30.0).contains(warned.last().unwrap()), "{warned:?}");
}

#[test]
fn traffic_that_stops_clears_the_warning() {
    for world in every_limiter() {
        let mut run = world.run(&[steady(15.0, 2.5)]);
        run.seconds = 100.0;
        let rows = run.rows();
        assert!(rows.at(14.0).throttle_predicted, "{world:?}");
        assert!(rows.warned().iter().all(|&at| at < 36.0), "{world:?} {:?}", rows.warned());
        assert_eq!((rows.at(40.0).throttle_eta, rows.at(90.0).shadow_used), (None, Some(0.0)), "{world:?}");
        assert!(rows.at(90.0).utilization.is_none_or(|utilization| utilization == 0.0), "{world:?}");
    }
}

#[test]
fn what_is_unknown_is_absent() {
    let rows = World::new(TokenBucket, Bare, 600.0, 60.0).run(&[steady(20.0, 2.0)]).rows();
    let row = rows.at(15.0);
    assert_eq!((row.window, row.limiter, row.utilization), (None, None, None));

    let remaining_only = |second: u32| {
        let headers = json!({"x-ratelimit-remaining-tokens": 9000 - 200 * second});
        json!({"provider": "azure-openai", "time": START + f64::from(second), "headers": headers})
    };
    let rows = Rows::replay(&(0..10).map(remaining_only).collect::<Vec<_>>(), &[]);
    assert_eq!((rows.at(0.0).throttle_eta, rows.at(0.0).shadow_used), (None, None));
    assert_eq!(rows.at(9.0).utilization, None);
    assert_near(rows.at(9.0).throttle_eta, 36.0, 0.02, "with no limit");
}

#[test]
fn a_prefix_of_the_captures_gives_a_prefix_of_the_rows() {
    let run = World::new(SlidingLog, Bare, 200.0, 60.0).random(4).run(&[steady(100.0, 0.4), (100.0, 0.4, 2.0)]);
    let whole = Rows::replay(&run.captures, &[]);
    assert!(!whole.warned().is_empty());
    for cut in [50, 250, run.captures.len() - 30] {
        let part = Rows::replay(&run.captures[..cut], &[]);
        assert_eq!(part.0, whole.0[..part.0.len()]);
    }
}
