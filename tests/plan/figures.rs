//! What happened, and what would happen, beside the provider's ledger.

use serde_json::{Value, json};

use crate::provider::{Call, Kind, Ledger, START, demand_at, peak, play, together, total, traffic, without_tokens};
use crate::support::Agent;
use crate::{assert_near, number, plan, tokens};

const KINDS: [Kind; 3] = [Kind::TokenBucket, Kind::FixedWindow, Kind::SlidingLog];
const LIMIT: f64 = 200_000.0;
const SECONDS: f64 = 1_800.0;

/// A steady service at 45% of the limit, and a job that takes it past the limit for four minutes.
fn web_and_job() -> Vec<Call> {
    let job = traffic("job", 600.0, SECONDS, |at| if (900.0..1_140.0).contains(&at) { 5.0 } else { 0.0 });
    together([traffic("web", 1_000.0, SECONDS, |_| 1.5), job])
}

fn scaled(calls: &[Call], factor: impl Fn(&Call) -> f64) -> Vec<Call> {
    calls.iter().map(|call| Call { tokens: call.tokens * factor(call), ..*call }).collect()
}

#[test]
fn demand_and_what_ifs_match_the_ledger_with_tokens_and_without() {
    let calls = web_and_job();
    let mut levels: Vec<_> = (0..SECONDS as u32).map(|second| demand_at(&calls, second.into())).collect();
    levels.sort_by(f64::total_cmp);
    let (peak, p95) = (peak(&calls), levels[levels.len() * 95 / 100]);
    for kind in KINDS {
        let captures = play(&calls, kind, 2_000.0, LIMIT);
        assert!(captures.iter().any(|capture| capture["status"] == 429));
        for (captures, tolerance) in [(captures.clone(), 0.05), (without_tokens(captures), 0.1)] {
            let bucket = tokens(&captures, "--scale 2");
            println!("{kind:?}");
            assert_near(&bucket["peak"], peak, tolerance * peak);
            if bucket["lower_bound"] == true {
                assert!(matches!(kind, Kind::TokenBucket) && captures[0]["tokens"].is_null());
                continue;
            }
            assert_near(&bucket["p95"], p95, tolerance * p95);
            let over = levels.iter().filter(|&&level| level > LIMIT).count() as f64;
            assert_near(&bucket["seconds_over_limit"], over, 0.1 * over);
            let doubled = scaled(&calls, |_| 2.0);
            assert_near(&bucket["refused_share"], Ledger::new(kind, LIMIT).refused_share(&doubled), 0.025);
            let needed = number(&bucket["needed_limit"]);
            assert_eq!(Ledger::new(kind, needed).refused_share(&doubled), 0.0);
            assert!(needed < 2.0 * 1.3 * peak);
        }
    }
}

#[test]
fn a_sliding_log_keeps_its_window_and_its_shares_among_clients_of_very_different_sizes() {
    let job = traffic("job", 6_000.0, SECONDS, |at| if (600.0..1_000.0).contains(&at) { 1.0 } else { 0.2 });
    let calls = together([traffic("chat", 200.0, SECONDS, |at| 4.0 + 3.0 * (at / 100.0).sin()), job]);
    let captures = play(&calls, Kind::SlidingLog, 2_000.0, 1e6);
    assert_near(&tokens(&captures, "")["peak"], peak(&calls), 0.02 * peak(&calls));

    let job = traffic("job", 3_000.0, SECONDS, |_| 1.0);
    let calls = together([traffic("chat", 300.0, SECONDS, |_| 1.0), job.clone()]);
    let bucket = tokens(&without_tokens(play(&calls, Kind::SlidingLog, 2_000.0, 1e6)), "");
    assert_eq!((number(&bucket["window"]), &bucket["clients"][0]["client"]), (60.0, &json!("job")));
    assert_near(&bucket["clients"][0]["share"], total(&job) / total(&calls), 0.08);
}

#[test]
fn a_window_that_later_captures_speak_against_is_not_planned_with() {
    let calls = traffic("web", 1.0, 2.0 * SECONDS, |at| 2.0 + 1.5 * (at / 40.0).sin());
    let window_after = |later_window: f64| {
        let capture = |call: &Call| {
            let window = if call.at < SECONDS { 60.0 } else { later_window };
            let used = calls.iter().filter(|other| (0.0..window).contains(&(call.at - other.at))).count();
            let headers = json!({"x-ratelimit-limit": 1_000, "x-ratelimit-remaining": 1_000 - used});
            json!({"provider": "api.example", "time": START + call.at, "status": 200, "headers": headers})
        };
        plan(&calls.iter().map(capture).collect::<Vec<_>>(), "")["buckets"][0]["window"].as_f64()
    };
    assert_eq!(window_after(60.0), Some(60.0));
    // No window that can be learned is 200 s long.
    assert_eq!(window_after(200.0), None);
}

#[test]
fn short_fixed_windows_hold_no_more_than_the_calls_when_all_are_captured() {
    let calls = traffic("web", 1.0, SECONDS, |_| 1.0);
    let (mut ends, mut used) = (0.0, 0);
    let capture = |call: &Call| {
        (ends, used) = if call.at < ends { (ends, used + 1) } else { (call.at + 10.0, 1) };
        let state = format!("\"default\";r={};t={}", 50 - used, (ends - call.at).ceil());
        let headers = json!({"ratelimit-policy": "\"default\";q=50;w=10", "ratelimit": state});
        json!({"provider": "api.example", "time": START + call.at, "status": 200, "headers": headers})
    };
    let bucket = plan(&calls.iter().map(capture).collect::<Vec<_>>(), "")["buckets"][0].take();
    let within = |end: &Call| calls.iter().filter(|call| (0.0..10.0).contains(&(end.at - call.at))).count();
    assert_near(&bucket["peak"], calls.iter().map(within).max().unwrap() as f64, 1.0);
    assert_eq!(bucket["captured_share"], Value::Null);
}

#[test]
fn a_sample_of_the_calls_gives_all_of_the_demand_and_says_how_much_it_covers() {
    let calls = web_and_job();
    for kind in [Kind::FixedWindow, Kind::SlidingLog] {
        let sample: Vec<_> = play(&calls, kind, 2_000.0, LIMIT).into_iter().step_by(3).collect();
        let bucket = tokens(&sample, "");
        println!("{kind:?}");
        assert_near(&bucket["peak"], peak(&calls), 0.1 * peak(&calls));
        assert_near(&bucket["captured_share"], 1.0 / 3.0, 0.1);
        assert_eq!(Ledger::new(kind, number(&bucket["needed_limit"])).refused_share(&calls), 0.0);
    }
}

#[test]
fn what_was_spent_between_sparse_captures_counts_only_as_far_as_it_lies_in_the_window() {
    let calls: Vec<_> =
        (0..3_600).map(|half| Call { at: f64::from(half) / 2.0, client: "web", tokens: 10.0 }).collect();
    let sample: Vec<_> = play(&calls, Kind::FixedWindow, 2_000.0, LIMIT).into_iter().step_by(34).collect();
    assert_near(&tokens(&sample, "")["peak"], 1_200.0, 60.0);
}

#[test]
fn bunches_of_calls_that_were_all_captured_are_counted_exactly() {
    let (mut random, mut at) = (fastrand::Rng::with_seed(1), 0.0);
    let call = |_| {
        at += if random.f64() < 0.3 { 2.5 * random.f64().powi(2) } else { 0.02 * random.f64() };
        Call { at, client: "web", tokens: 1.0 }
    };
    let calls: Vec<_> = (0..15_000).map(call).collect();
    let mut captures = play(&calls, Kind::TokenBucket, 500.0, LIMIT);
    for (capture, call) in captures.iter_mut().zip(&calls) {
        let latency = 0.3 + 10.0 * random.f64().powi(3);
        (capture["time"], capture["duration_ms"]) = (json!(START + call.at + latency), json!(1e3 * latency));
    }
    let bucket = plan(&captures, "--bucket requests")["buckets"][0].take();
    assert_near(&bucket["peak"], peak(&calls), 0.02 * peak(&calls));
}

#[test]
fn a_busiest_minute_just_over_the_limit_shows_though_nothing_was_refused() {
    let burst = (0..102).map(|call| Call { at: 600.0 + f64::from(call) / 2.0, client: "web", tokens: 1_000.0 });
    let calls = together([burst.collect(), traffic("web", 1_000.0, 500.0, |_| 0.3)]);
    let bucket = tokens(&play(&calls, Kind::TokenBucket, 500.0, 100_000.0), "");
    assert_eq!(
        json!([bucket["peak"], bucket["refused_share"], bucket["peak_at"]]),
        json!([102_000, 0, START as u64 + 650])
    );
    assert!(bucket["findings"][0].as_str().unwrap().contains("102% of the limit"));
}

#[test]
fn the_agent_gives_the_plan_that_the_file_does_in_any_order() {
    let mut captures = play(&web_and_job(), Kind::TokenBucket, 2_000.0, LIMIT);
    let agent = Agent::start();
    captures.chunks(1_000).for_each(|chunk| agent.send(&json!(chunk)));
    let from_agent = agent.json("/v1/plan?since=0&scale=1.5&backfill=100000&tokens=500");
    fastrand::Rng::with_seed(1).shuffle(&mut captures);
    let from_file = plan(&captures, "--scale 1.5 --backfill 100000 --tokens 500");
    for index in 0..2 {
        let (ours, theirs) = (&from_agent["buckets"][index], &from_file["buckets"][index]);
        assert_eq!(ours["bucket"], ["tokens", "requests"][index]);
        for field in ["peak", "p95", "refused_share", "needed_limit", "backfill_seconds"] {
            assert_near(&ours[field], number(&theirs[field]), 0.01 * number(&theirs[field]));
        }
    }
}

#[test]
fn one_clients_demand_is_scaled_alone() {
    let calls = web_and_job();
    let captures = play(&calls, Kind::SlidingLog, 2_000.0, 2.0 * LIMIT);
    for (client, factor) in [("web", 3.0), ("job", 3.0), ("job", 0.5)] {
        let bucket = tokens(&captures, &format!("--scale {factor} --client {client}"));
        let grown = scaled(&calls, |call| if call.client == client { factor } else { 1.0 });
        assert_near(&bucket["refused_share"], Ledger::new(Kind::SlidingLog, 2.0 * LIMIT).refused_share(&grown), 0.01);
        assert_near(&bucket["needed_limit"], 1.04 * peak(&grown), 0.04 * peak(&grown));
    }
    assert!(
        plan(&captures, "--scale 2 --client nobody")["caveats"][0].as_str().unwrap().contains("No client named nobody")
    );
}

#[test]
fn a_call_counts_once_however_often_it_is_retried_and_a_bare_refusal_counts_too() {
    let calls: Vec<_> = (0..40).map(|call| Call { at: f64::from(call), client: "web", tokens: 100.0 }).collect();
    let served = play(&calls, Kind::TokenBucket, 500.0, 100_000.0);
    let refusal = |at: f64, retry_count: u32| {
        json!({"provider": "openai", "client": "web", "status": 429, "time": START + at, "retry_count": retry_count,
            "headers": {"retry-after": "1"}})
    };
    let retried = |capture: &Value| {
        let mut capture = capture.clone();
        capture["retry_count"] = 2.into();
        let at = number(&capture["time"]) - START;
        [refusal(at - 0.6, 0), refusal(at - 0.3, 1), capture]
    };
    let given_up = (0..5).map(|call| refusal(45.0 + f64::from(call), 0));
    let captures: Vec<_> =
        served[..30].iter().cloned().chain(served[30..].iter().flat_map(retried)).chain(given_up).collect();
    let peaks = |bucket: &str| plan(&captures, &format!("--bucket {bucket}"))["buckets"][0]["peak"].take();
    assert_eq!((peaks("requests"), peaks("tokens")), (json!(45), json!(4_500)));
}

#[test]
fn a_backfill_takes_as_long_as_its_tightest_bucket_needs() {
    let calls = traffic("web", 1_000.0, SECONDS, |at| if at < 600.0 { 2.0 } else { 0.5 });
    let captures = play(&calls, Kind::TokenBucket, 500.0, LIMIT);
    let spare = |limit: f64, used: f64| limit / 60.0 - used / SECONDS;
    for (each, bucket, calls_per_second) in
        [(1_500, "tokens", spare(LIMIT, total(&calls)) / 1_500.0), (10, "requests", spare(500.0, calls.len() as f64))]
    {
        for planned in plan(&captures, &format!("--backfill 2,000,000 --tokens {each}"))["buckets"].as_array().unwrap()
        {
            assert_near(&planned["backfill_seconds"], 2e6 / calls_per_second, 0.01 * 2e6 / calls_per_second);
            assert_eq!(planned["backfill_bound_by"], bucket);
        }
    }
    let too_large = tokens(&captures, "--backfill 10 --tokens 300000");
    assert!(too_large["backfill_seconds"].is_null() && too_large["findings"].to_string().contains("cannot run"));
}

#[test]
fn a_daily_limit_is_planned_by_the_day_and_holds_a_long_backfill_back() {
    let agent = Agent::launch().config("limits:\n  - provider: gemini\n    rpm: 60\n    rpd: 1000\n").start();
    let call = |index: u32| json!({"provider": "gemini", "status": 200, "time": START + 216.0 * f64::from(index), "headers": {}});
    agent.send(&(0..1_600).map(call).collect());
    let daily = |flags: &str| agent.json(&format!("/v1/plan?since=0&{flags}"))["buckets"][0].take();
    let bucket = daily("scale=4");
    assert_eq!(bucket["window"], 86_400);
    assert_near(&bucket["peak"], 400.0, 4.0);
    assert_near(&bucket["refused_share"], 600.0 / 1_600.0, 0.02);
    assert_near(&daily("backfill=300")["backfill_seconds"], 300.0, 15.0);
    assert_near(&daily("backfill=60300")["backfill_seconds"], 100.0 * 86_400.0, 86_400.0);
}

#[test]
fn a_period_can_begin_and_end_within_an_hour() {
    let calls = web_and_job();
    let captures = play(&calls, Kind::TokenBucket, 2_000.0, 2.0 * LIMIT);
    let before = &calls[..calls.partition_point(|call| call.at < 900.0)];
    assert_near(&tokens(&captures, &format!("--until {}", START + 900.0))["peak"], peak(before), 0.03 * peak(before));
    assert!(number(&tokens(&captures, &format!("--since {}", START + 1_300.0))["peak"]) < 0.6 * peak(&calls));
}
