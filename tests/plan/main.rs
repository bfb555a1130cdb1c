//! `ratewatch plan` and `GET /v1/plan`, on the real binary, against simulated providers whose ledgers are the truth.

mod advice;
mod command;
mod dashboard;
mod figures;
mod hidden;
mod provider;
mod refusals;
mod storage;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;

fn ndjson(captures: &[Value]) -> String {
    captures.iter().map(|capture| format!("{capture}\n")).collect()
}

/// What `ratewatch plan -` prints for these captures. Flags are separated by spaces.
fn printed(captures: &[Value], flags: &str) -> String {
    let output =
        support::run(support::ratewatch().args(["plan", "-"]).args(flags.split_whitespace()), ndjson(captures));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn plan(captures: &[Value], flags: &str) -> Value {
    serde_json::from_str(&printed(captures, &format!("--json {flags}"))).unwrap()
}

/// The plan of the bucket of tokens.
fn tokens(captures: &[Value], flags: &str) -> Value {
    plan(captures, &format!("--bucket tokens {flags}"))["buckets"][0].take()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((number(value) - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}
