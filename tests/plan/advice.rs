//! Verdicts: who makes the peaks, when the limit will be reached, and what to ask for.

use serde_json::{Value, json};

use crate::provider::{Call, DAY, Kind, START, days, peak, play, together, total, traffic, without_tokens};
use crate::{assert_near, number, plan, tokens};

/// The job makes few calls, and large ones.
fn web_and_job() -> (Vec<Call>, Vec<Call>) {
    let job = traffic("job", 8_000.0, 3_000.0, |at| if (900.0..1_200.0).contains(&at) { 0.6 } else { 0.0 });
    (traffic("web", 500.0, 3_000.0, |_| 1.5), job)
}

fn client<'a>(bucket: &'a Value, name: &str) -> &'a Value {
    bucket["clients"].as_array().unwrap().iter().find(|client| client["client"] == name).unwrap()
}

#[test]
fn shares_follow_what_clients_spend_and_pacing_the_job_is_advised() {
    let (web, job) = web_and_job();
    let captures = play(&together([web.clone(), job.clone()]), Kind::FixedWindow, 2_000.0, 500_000.0);
    for captures in [captures.clone(), without_tokens(captures)] {
        let bucket = tokens(&captures, "");
        assert_near(&client(&bucket, "job")["share"], total(&job) / (total(&job) + total(&web)), 0.02);
        assert!(number(&client(&bucket, "job")["peak_share"]) > 0.8);
        assert_eq!(bucket["pacing"]["client"], "job");
        let paced = peak(&web).max((total(&web) + total(&job)) / 50.0);
        assert_near(&bucket["pacing"]["needed_limit"], 1.15 * paced, 0.15 * paced);
    }
}

#[test]
fn nobody_is_blamed_for_even_traffic_or_for_a_consumer_that_sends_no_captures() {
    let even = together([traffic("web", 500.0, 900.0, |_| 2.0), traffic("search", 500.0, 900.0, |_| 0.5)]);
    assert_eq!(tokens(&play(&even, Kind::FixedWindow, 2_000.0, 500_000.0), "")["pacing"], Value::Null);

    let (web, job) = web_and_job();
    let calls = together([web, job, traffic("search", 100.0, 3_000.0, |_| 0.2)]);
    let mut captures = play(&calls, Kind::FixedWindow, 2_000.0, 500_000.0);
    captures.retain(|capture| capture["client"] != "job");
    let bucket = tokens(&captures, "");
    assert_near(&bucket["peak"], peak(&calls), 0.05 * peak(&calls));
    assert!(bucket["pacing"].is_null() && number(&bucket["captured_share"]) < 0.7, "{bucket}");
}

#[test]
fn the_day_on_which_growth_reaches_the_limit_lies_within_the_range() {
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut level = |day: f64| {
            let weekend = if day % 7.0 >= 5.0 { 0.5 } else { 1.0 };
            400_000.0 * 1.08_f64.powf(day / 7.0) * weekend * (0.92 + 0.16 * random.f64())
        };
        let bucket = tokens(&days(42, &mut level), "");
        let reached = START + DAY * (42..).map(f64::from).find(|&day| level(day) >= 1e6).unwrap();
        let trend = &bucket["trend"];
        assert_near(&trend["weekly_growth"], 0.08, 0.015);
        let range = number(&trend["reaches_limit_earliest"])..number(&trend["reaches_limit_latest"]);
        assert!(range.contains(&reached) && range.end - range.start < 90.0 * DAY, "{trend} {reached}");
        assert_eq!(bucket["peak_hours"], json!({"from": 14, "to": 15}));
    }
}

#[test]
fn noise_and_a_weekly_rhythm_seldom_pass_for_growth() {
    let account = |seed: u64| {
        let (mut random, mut luck) = (fastrand::Rng::with_seed(seed), 0.0);
        let mut captures = days(15 + seed as u32, |day| {
            luck = 0.5 * luck + 0.4 * (random.f64() - 0.5);
            (300_000.0 + 40_000.0 * (day % 7.0)) * f64::exp(luck)
        });
        captures.iter_mut().for_each(|capture| capture["account"] = seed.to_string().into());
        captures
    };
    let plan = plan(&(0..40).flat_map(account).collect::<Vec<_>>(), "--bucket tokens");
    let steady = plan["buckets"].as_array().unwrap().iter().filter(|bucket| bucket["trend"]["direction"] == "steady");
    assert!(steady.count() >= 37);
}

#[test]
fn a_moment_of_traffic_gives_no_advice() {
    let calls = [0.0, 0.1, 0.2].map(|at| Call { at, client: "web", tokens: 9_900.0 });
    let bucket = tokens(&play(&calls, Kind::TokenBucket, 500.0, 30_000.0), "");
    assert!(bucket["advised_limit"].is_null() && bucket["request"].is_null(), "{bucket}");
    assert!(bucket["findings"].to_string().contains("too early for advice"));
}

#[test]
fn a_short_history_gives_no_date() {
    let bucket = tokens(&days(9, |day| 400_000.0 + 50_000.0 * day), "");
    assert_eq!(bucket["trend"], json!({"direction": "too_little_history", "days": 8}));
    assert!(bucket["findings"].to_string().contains("too little history"));
}

#[test]
fn a_request_is_written_only_for_a_limit_that_is_too_low_and_holds_the_evidence() {
    let captures = days(7, |_| 600_000.0);
    let roomy = plan(&captures, "");
    assert!(roomy["outgrown"] == 0 && roomy["buckets"][0]["request"].is_null(), "{roomy}");

    let bucket = tokens(&captures, "--scale 2");
    assert_near(&bucket["advised_limit"], 1_470_000.0, 30_000.0);
    let request = bucket["request"].as_str().unwrap();
    for part in ["from 1,000,000 to 1,4", "From 2026-01-05 to 2026-01-11", "600,000 tokens per minute (60%", "2 times"]
    {
        assert!(request.contains(part), "{request}");
    }
}
