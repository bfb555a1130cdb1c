//! A token bucket's refill hides what the captures miss. Then no verdict may rest on demand being no higher.

use serde_json::{Value, json};

use crate::provider::{Call, Kind, Ledger, peak, play, together, traffic, without_tokens};
use crate::{number, plan, printed, tokens};

fn sampled(captures: &[Value], share: f64, seed: u64) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    captures.iter().filter(|_| random.f64() < share).cloned().collect()
}

/// The busiest minute asks for `load` times the limit of tokens, and for a fifth of the limit of requests.
fn played(seed: u32, load: f64) -> (Vec<Call>, Vec<Value>) {
    let rate = |at: f64| f64::from(1 + seed % 3) * if (200.0..400.0).contains(&at) { 1.5 } else { 0.7 };
    let calls = traffic("web", 1_000.0, f64::from(600 + seed), rate);
    let captures = play(&calls, Kind::TokenBucket, (5.0 * 60.0 * rate(300.0)).round(), (peak(&calls) / load).round());
    (calls, captures)
}

#[test]
fn sampled_or_tokenless_captures_give_no_wrong_all_clear_and_no_limit_that_is_too_small() {
    let (mut captures, mut truths) = (Vec::new(), Vec::new());
    for (seed, load) in (0..).zip([0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.1, 1.5]) {
        let (calls, whole) = played(seed, load);
        let sample = |share| sampled(&whole, share, seed.into());
        let senders = [whole.clone(), sample(0.3), without_tokens(whole.clone()), without_tokens(sample(0.3))];
        for (sender, mut sent) in senders.into_iter().enumerate() {
            sent.iter_mut().for_each(|capture| capture["account"] = truths.len().to_string().into());
            captures.extend(sent);
            truths.push((calls.clone(), sender, load));
        }
    }
    let (mut all_clears, mut unchecked) = (0, 0);
    for scale in [1.0, 2.0] {
        let plan = plan(&captures, &format!("--scale {scale} --backfill 100000"));
        assert_eq!(plan["total"], 2 * truths.len());
        for bucket in plan["buckets"].as_array().unwrap() {
            let (calls, sender, load) = &truths[bucket["account"].as_str().unwrap().parse::<usize>().unwrap()];
            let is_tokens = bucket["bucket"] == "tokens";
            let is_whole = *sender == 0;
            // Too few calls of a sample may overlap to show that it is one, and the plan must then say what it rests on.
            if !is_whole && bucket["captured_only"] == true {
                unchecked += 1;
                continue;
            }
            let cost = |call: &Call| Call { tokens: scale * if is_tokens { call.tokens } else { 1.0 }, ..*call };
            let calls: Vec<_> = calls.iter().map(cost).collect();
            let refuses = |limit: &Value| Ledger::new(Kind::TokenBucket, number(limit)).refused_share(&calls) > 0.0;
            let is_bound = bucket["lower_bound"] == true;
            assert!(!(is_bound && is_whole) && (is_bound || is_whole || !is_tokens), "{bucket}");
            if !is_bound {
                assert!(!refuses(&bucket["needed_limit"]), "{bucket}");
                assert!(is_whole || bucket["backfill_seconds"].is_null(), "{bucket}");
                continue;
            }
            assert!(bucket["needed_limit"].is_null() && bucket["backfill_seconds"].is_null(), "{bucket}");
            assert!(number(&bucket["peak"]) * scale <= 1.05 * peak(&calls), "{bucket}");
            assert!(bucket["advised_limit"].as_f64().is_none_or(|ask| ask > number(&bucket["limit"])), "{bucket}");
            assert!(*load < 1.0 || !is_tokens || bucket["advised_limit"].is_number(), "{bucket}");
            assert!(bucket["enough_limit"].is_null() || !refuses(&bucket["enough_limit"]), "{bucket}");
            if bucket["refused_share"] == 0 {
                assert!(!refuses(&bucket["limit"]), "{bucket}");
                all_clears += 1;
            }
        }
    }
    assert!(all_clears >= 20 && unchecked <= 8, "{all_clears} {unchecked}");
}

/// Each call takes 40 ms of refill. The network delays each by up to as much again, which must not pass for missing calls.
#[test]
fn a_sample_of_a_mostly_full_bucket_is_told_from_every_call_however_they_come() {
    let mut random = fastrand::Rng::with_seed(1);
    for (together, is_regular) in [(1, false), (1, true), (4, false)] {
        let (mut calls, mut at) = (Vec::new(), 0.0);
        while at < 900.0 {
            at += f64::from(together) / 6.0 * if is_regular { 1.0 } else { -(1.0 - random.f64()).ln() };
            calls.extend((0..together).map(|_| Call { at: at + 0.04 * random.f64(), client: "web", tokens: 100.0 }));
        }
        calls.sort_by(|a, b| a.at.total_cmp(&b.at));
        let mut whole = play(&calls, Kind::TokenBucket, 1_500.0, 1e7);
        whole.iter_mut().for_each(|capture| capture["duration_ms"] = random.u32(1..40).into());
        let is_bound = |captures: &[Value]| plan(captures, "--bucket requests")["buckets"][0]["lower_bound"] == true;
        assert!(!is_bound(&whole), "{together} {is_regular}");
        // Calls that never meet leave no trace of each other.
        assert!(is_regular || is_bound(&sampled(&whole, 0.6, 1)), "{together}");
    }
}

#[test]
fn calls_that_meet_within_a_millisecond_are_not_taken_for_a_sample() {
    let (mut random, steady) = (fastrand::Rng::with_seed(1), traffic("web", 100.0, 1_800.0, |_| 3.0));
    let twins = steady.iter().step_by(8).map(|call| Call { at: call.at + 0.000_5 * random.f64(), ..*call }).collect();
    let mut captures = play(&together([steady, twins]), Kind::TokenBucket, 100_000.0, 1e9);
    for capture in &mut captures {
        let (sent, milliseconds) = (number(&capture["time"]), 100.0 + 900.0 * random.f64());
        capture["time"] = ((sent * 1e3 + milliseconds).round() / 1e3).into();
        capture["duration_ms"] = milliseconds.round().into();
    }
    assert_eq!(tokens(&captures, "")["lower_bound"], Value::Null);
}

#[test]
fn a_bucket_too_idle_to_show_missing_calls_says_so() {
    let calls = traffic("web", 100.0, 900.0, |_| 0.2);
    let bucket = plan(&play(&calls, Kind::TokenBucket, 10_000.0, 1e7), "")["buckets"][0].take();
    assert!(bucket["captured_only"] == true && bucket["findings"].to_string().contains("of the captured calls"));
}

#[test]
fn every_format_says_what_cannot_be_told_and_what_to_send() {
    let sample = sampled(&played(1, 0.6).1, 0.3, 1);
    let bucket = plan(&sample, "")["buckets"][0].take();
    assert_eq!(json!([bucket["lower_bound"], bucket["refused_share"]]), json!([true, 0]));
    for format in ["", "--markdown"] {
        let text = printed(&sample, &format!("--backfill 1000 {format}"));
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in ["Whether there is room cannot be told.", "≥", "or more", "send every call", "a time that cannot"]
        {
            assert!(text.contains(part), "{part}: {text}");
        }
    }
    let csv = printed(&sample, "--csv");
    let row: std::collections::HashMap<String, String> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!(["lower_bound", "needed_limit", "advised_limit"].map(|name| row[name].as_str()), ["true", "", ""]);
}

#[test]
fn a_backfill_has_no_time_while_the_window_of_a_bucket_that_it_spends_is_unknown() {
    let mut captures = play(&traffic("web", 1_000.0, 900.0, |_| 1.0), Kind::FixedWindow, 500.0, 1e6);
    let backfill = |captures: &[Value]| plan(captures, "--bucket requests --backfill 1000")["buckets"][0].take();
    assert!(backfill(&captures)["backfill_seconds"].is_number());
    for capture in &mut captures {
        capture["headers"]["x-ratelimit-remaining-tokens"] = 900_000.into();
        capture["headers"].as_object_mut().unwrap().remove("x-ratelimit-reset-tokens");
    }
    let bucket = backfill(&captures);
    assert!(bucket["backfill_seconds"].is_null(), "{bucket}");
    assert!(bucket["findings"].to_string().contains("the room in tokens is not known"), "{bucket}");
}

#[test]
fn guessing_what_refused_calls_cost_does_not_lift_a_lower_bound_above_the_truth() {
    for seed in 0..8_u32 {
        let rate = |at: f64| if (200.0..260.0).contains(&at) { 10.0 } else { 1.0 };
        let calls = traffic("web", 1_000.0, f64::from(600 + seed), rate);
        let mut captures = without_tokens(play(&calls, Kind::TokenBucket, 10_000.0, (peak(&calls) / 2.2).round()));
        assert!(captures.iter().any(|capture| capture["status"] == 429));
        let mut random = fastrand::Rng::with_seed(seed.into());
        answer_slowly(&mut captures, || 20.0 * random.f64().powi(2));
        let bucket = tokens(&captures, "");
        let over_truth = number(&bucket["peak"]) / peak(&calls);
        assert!(bucket["lower_bound"] == true && (0.9..=1.0).contains(&over_truth), "{over_truth}: {bucket}");
    }
}

#[test]
fn a_level_that_slow_calls_report_again_is_not_taken_for_more_spending() {
    // A burst every 100 s, whose calls are admitted together and answered over the next 25 s.
    let mut random = fastrand::Rng::with_seed(1);
    let call = |index: u32| Call { at: f64::from(index / 8 * 100), client: "web", tokens: 1_000.0 };
    let calls: Vec<_> = (0..160).map(call).collect();
    let mut captures = without_tokens(play(&calls, Kind::TokenBucket, 10_000.0, 200_000.0));
    answer_slowly(&mut captures, || 25.0 * random.f64());
    let bucket = tokens(&captures, "");
    assert!(bucket["lower_bound"] == true && (4_000.0..=8_000.0).contains(&number(&bucket["peak"])), "{bucket}");
}

/// Served calls are answered after `latency`, and no capture says how long its call took.
fn answer_slowly(captures: &mut [Value], mut latency: impl FnMut() -> f64) {
    for capture in captures {
        let answered = number(&capture["time"]) + if capture["status"] == 429 { 0.0 } else { latency() };
        (capture["time"], capture["duration_ms"]) = (answered.into(), Value::Null);
    }
}
