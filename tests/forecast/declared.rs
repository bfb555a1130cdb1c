//! Limits from the config, for providers that send no headers.

use ratewatch::config;
use ratewatch::model::{LimiterKind, ScopeId};
use serde_json::{Value, json};

use crate::world::{Rows, START, assert_near};

fn call(second: f64, more: Value) -> Value {
    let mut capture = json!({"provider": "gemini", "model": "gemini-2.5-pro", "status": 200, "headers": {}});
    capture["time"] = json!(START + second);
    capture.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    capture
}

fn only(rows: &Rows, bucket: &str) -> Rows {
    Rows(rows.0.iter().filter(|row| row.bucket == bucket).cloned().collect())
}

fn declared(yaml: &str, provider: &str, model: &str) -> Vec<(String, f64, f64)> {
    let scope = ScopeId { provider: provider.into(), model: model.into(), ..ScopeId::default() };
    let buckets = config::parse(yaml).unwrap().limits.buckets_for(&scope);
    buckets.into_iter().map(|declared| (declared.bucket.to_string(), declared.limit, declared.window)).collect()
}

#[test]
fn calls_are_counted_and_forecast_against_a_declared_limit() {
    let captures: Vec<_> = (1..=20).map(|second| call(second.into(), json!({"tokens": 2500}))).collect();
    let rows = Rows::replay_with("limits: [{provider: gemini, rpm: 150, tpm: 100000}]", &captures);
    let (requests, tokens) = (only(&rows, "requests"), only(&rows, "tokens"));
    let (requests, tokens) = (requests.at(20.0), tokens.at(20.0));
    assert_eq!((requests.remaining, requests.declared, requests.throttle_predicted), (Some(130.0), true, false));
    assert_eq!((tokens.remaining, tokens.shadow_used, tokens.throttle_predicted), (Some(50e3), Some(50e3), true));
    assert_near(tokens.throttle_eta, 20.0, 0.05, "tokens");
    assert_near(tokens.utilization, 1.5, 0.02, "tokens");
    assert_near(requests.utilization, 0.4, 0.02, "requests");
}

#[test]
fn each_limiter_gives_capacity_back_in_its_own_way() {
    let captures = [10.0, 10.0, 10.0, 40.0, 65.0, 75.0].map(|second| call(second, json!({})));
    let cases = [
        ("", LimiterKind::SlidingLog, [2.0, 1.0, 3.0]),
        (", limiter: token_bucket", LimiterKind::TokenBucket, [5.0, 5.0, 5.0]),
        (", limiter: fixed_window", LimiterKind::FixedWindow, [2.0, 5.0, 4.0]),
        (", limiter: fixed_window, offset: 30s", LimiterKind::FixedWindow, [5.0, 4.0, 3.0]),
    ];
    for (more, limiter, expected) in cases {
        let rows = Rows::replay_with(&format!("limits: [{{provider: gemini, rpm: 6{more}}}]"), &captures);
        assert_eq!([40.0, 65.0, 75.0].map(|at| rows.at(at).remaining.unwrap()), expected, "{more}");
        assert_eq!(rows.at(75.0).limiter, Some(limiter));
    }
}

#[test]
fn a_stream_counts_once_and_a_refusal_not_at_all() {
    let captures = [
        call(0.0, json!({"phase": "headers"})),
        call(1.0, json!({"phase": "usage", "input_tokens": 100, "output_tokens": 0})),
        call(2.0, json!({"status": 429, "tokens": 500})),
    ];
    let rows = Rows::replay_with("limits: [{provider: gemini, rpm: 10, tpm: 1000}]", &captures);
    assert_eq!(only(&rows, "tokens").at(0.0).remaining, None, "no call has said what it used");
    assert_eq!(only(&rows, "tokens").at(2.0).remaining, Some(900.0));
    assert_eq!(only(&rows, "requests").at(2.0).remaining, Some(9.0));
}

#[test]
fn headers_win_over_the_config() {
    let headers = json!({"x-ratelimit-limit-requests": 5000, "x-ratelimit-remaining-requests": 4000});
    let openai = |second, headers| call(second, json!({"provider": "openai", "model": "gpt-4o", "headers": headers}));
    let rows =
        Rows::replay_with("limits: [{provider: openai, tier: 1}]", &[openai(0.0, json!({})), openai(1.0, headers)]);
    let rows = only(&rows, "requests");
    assert_eq!((rows.at(0.0).limit, rows.at(0.0).declared), (Some(500.0), true));
    assert_eq!((rows.at(1.0).limit, rows.at(1.0).declared), (Some(5000.0), false));
}

#[test]
fn the_first_row_that_sets_a_bucket_wins() {
    let yaml = r#"
limits:
  - {provider: Gemini, model: "*-PRO", rpm: "150"}
  - {provider: gemini, rpm: 1_000, tpm: 1e6, rpd: 10000}
  - {provider: chat.example, requests: 20, window: 15m, rps: 1}
  - {provider: openai, tier: Tier 2, rpm: 100}
"#;
    let row = |bucket: &str, limit, window| (bucket.to_owned(), limit, window);
    let (day, tokens) = (row("requests_day", 1e4, 86400.0), row("tokens", 1e6, 60.0));
    assert_eq!(declared(yaml, "gemini", "gemini-2.5-pro"), [row("requests", 150.0, 60.0), day.clone(), tokens.clone()]);
    assert_eq!(declared(yaml, "gemini", ""), [row("requests", 1000.0, 60.0), day, tokens]);
    assert_eq!(
        declared(yaml, "chat.example", "#ops"),
        [row("requests_second", 1.0, 1.0), row("requests_15m", 20.0, 900.0)]
    );
    assert_eq!(
        declared(yaml, "openai", "gpt-4o-2024-08-06"),
        [row("requests", 100.0, 60.0), row("tokens", 450e3, 60.0)]
    );
    assert_eq!(declared(yaml, "openai", "gpt-4o-mini"), [row("requests", 100.0, 60.0)]);
    assert_eq!(declared(yaml, "anthropic", ""), []);
}

#[test]
fn a_bad_limit_names_its_key() {
    let cases = [
        ("limits: [{rpm: 1}]", "provider"),
        ("limits: [{provider: a}]", "limits[0]: expected a limit"),
        ("limits: [{provider: a, rpm: 0}]", "limits[0].rpm: expected a number from 1"),
        ("limits: [{provider: a, rpm: many}]", "limits[0].rpm: expected a number"),
        ("limits: [{provider: a, rpm: 5, window: 10s}]", "limits[0].window: expected requests, tokens"),
        ("limits: [{provider: a, requests: 5, window: 0s}]", "limits[0].window: expected 100ms to 31d"),
        ("limits: [{provider: a, rpm: 5, requests: 6}]", "limits[0].requests: expected either it or rpm"),
        ("limits: [{provider: a, rpm: 5, offset: 8h}]", "limits[0].offset: expected limiter: fixed_window"),
        ("limits: [{provider: openai, tier: 6}]", "limits[0].tier: expected an OpenAI tier"),
        ("limits: [{provider: openai, model: gpt-5, tier: 1}]", "limits[0].model: expected gpt-4o or o1"),
        ("limits: [{provider: a, rpm: 5}, {provider: a, model: b, rpm: 9}]", "limits[1]: expected to come before"),
        ("forecast: {horizon: 0s}", "forecast.horizon: expected a duration from 1s to 1d"),
    ];
    for (yaml, expected) in cases {
        let error = config::parse(yaml).unwrap_err().to_string();
        assert!(error.contains(expected), "{yaml}: {error}");
    }
}
