//! Each line of a fixture is a capture and what `normalize` must print for it. The expected values are model-labelled.
//! `expect` lists only what is checked; null means absent, and `buckets` is the complete set.

use ratewatch::dialect::{Dialects, sending};
use serde_json::Value;

use crate::normalize;

const FIXTURES: [&str; 7] = [
    include_str!("fixtures/bodies.jsonl"),
    include_str!("fixtures/quotas.jsonl"),
    include_str!("fixtures/refusals.jsonl"),
    include_str!("fixtures/providers.jsonl"),
    include_str!("fixtures/forms.jsonl"),
    include_str!("fixtures/scopes.jsonl"),
    include_str!("fixtures/outcomes.jsonl"),
];

pub fn cases() -> Vec<Value> {
    FIXTURES.iter().flat_map(|fixture| fixture.lines()).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A string's content, or the JSON of anything else.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn agrees(expected: &Value, actual: &Value) -> bool {
    expected.as_object().unwrap().iter().all(|(key, expected)| match (expected, actual.get(key)) {
        (Value::Null, actual) => actual.is_none(),
        (Value::Number(expected), Some(Value::Number(actual))) => {
            (expected.as_f64().unwrap() - actual.as_f64().unwrap()).abs() < 1e-5
        }
        (Value::Array(expected), Some(Value::Array(actual))) if key == "buckets" => {
            expected.len() == actual.len() && expected.iter().all(|one| actual.iter().any(|other| agrees(one, other)))
        }
        (Value::Array(expected), Some(Value::Array(actual))) => {
            expected.len() == actual.len() && expected.iter().all(|one| actual.contains(one))
        }
        (expected, actual) => Some(expected) == actual,
    })
}

fn assert_all_agree(cases: &[Value], flags: &[&str]) {
    let lines = normalize(flags, cases.iter().map(|case| &case["capture"]));
    assert_eq!(lines.len(), cases.len());
    let wrong = cases.iter().zip(&lines).filter(|(case, line)| !agrees(&case["expect"], line));
    let wrong: Vec<_> =
        wrong.map(|(case, line)| format!("{}\n  want {}\n  got {line}", case["name"], case["expect"])).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_case_is_read_as_expected() {
    assert_all_agree(&cases(), &[]);
}

#[test]
fn explaining_changes_no_result() {
    assert_all_agree(&cases(), &["--raw", "--explain"]);
}

#[test]
fn order_case_and_padding_of_headers_change_no_result() {
    let mut cases = cases();
    for case in &mut cases {
        let Some(headers) = case["capture"]["headers"].as_object() else { continue };
        let padded = |value: &Value| value.as_str().map_or(value.clone(), |text| format!(" {text}\r").into());
        let pairs = headers.iter().rev().map(|(name, value)| serde_json::json!([name.to_uppercase(), padded(value)]));
        case["capture"]["headers"] = pairs.collect();
    }
    assert_all_agree(&cases, &[]);
}

#[test]
fn what_a_sender_passes_on_gives_the_same_result_and_holds_no_canary() {
    let dialects = Dialects::default();
    let mut cases = cases();
    // A sender reads the usage in a body itself.
    cases.retain(|case| case["capture"]["body"].get("usage").is_none());
    // A sender always knows its URL, so the text of a body need not name the provider.
    cases.retain(|case| case["capture"]["url"].is_string() || case["capture"]["body"].is_null());
    for case in &mut cases {
        // Headers that are not understood are counted only if they are sent.
        case["expect"].as_object_mut().unwrap().remove("unread_headers");
        let capture = &mut case["capture"];
        if let Some(headers) = capture["headers"].as_object_mut() {
            headers.retain(|name, value| dialects.safe_header(name, &text(value)).is_some());
        }
        if let Some(body) = capture.get("body").map(text) {
            let sent = sending::safe_body(capture["status"].as_u64().map(|status| status as u16), body.as_bytes());
            assert!(sent.as_ref().is_none_or(|sent| !sent.contains("CANARY") && !sent.contains("4321")), "{sent:?}");
            capture["body"] = sent.into();
        }
    }
    assert_all_agree(&cases, &[]);
}

#[test]
fn no_flag_prints_a_canary_from_a_body() {
    let cases = cases();
    let captures: Vec<_> =
        cases.iter().map(|case| &case["capture"]).filter(|capture| !capture["body"].is_null()).collect();
    assert!(captures.iter().filter(|capture| capture.to_string().contains("CANARY")).count() > 10);
    for line in normalize(&["--raw", "--explain"], captures) {
        assert!(!line.to_string().to_uppercase().contains("CANARY"), "{line}");
    }
}

#[test]
fn credentials_are_not_relevant() {
    let dialects = Dialects::default();
    for name in [
        "Authorization",
        "Set-Cookie",
        "x-api-key",
        "anthropic-api-key",
        "X-RateLimit-Key",
        "x-github-sso",
        "content-type",
    ] {
        assert!(!dialects.is_relevant(name), "{name}");
    }
}

#[test]
fn the_manual_lists_every_provider() {
    let manual = include_str!("../../docs/providers.md");
    for name in Dialects::provider_names() {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
