//! The senders' rules: the hooks' copies are fresh, and Rust passes the cases that the hooks pass.

use std::fs;
use std::path::{Path, PathBuf};

use ratewatch::dialect::{Dialects, sending};
use ratewatch::model::Usage;
use serde_json::{Value, json};

fn in_clients(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("clients").join(path)
}

fn cases(section: &str) -> Vec<Value> {
    let mut all: Value = serde_json::from_slice(&fs::read(in_clients("tests/cases.json")).unwrap()).unwrap();
    let cases: Vec<Value> = serde_json::from_value(all[section].take()).unwrap();
    assert!(!cases.is_empty(), "{section}");
    cases
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The fields of a capture that a hook would send.
fn fields(usage: Usage) -> Value {
    let amounts = [
        ("tokens", usage.tokens),
        ("input_tokens", usage.input_tokens),
        ("output_tokens", usage.output_tokens),
        ("max_tokens", usage.max_tokens),
        ("cache_read_tokens", usage.cache_read_tokens),
        ("cache_write_tokens", usage.cache_write_tokens),
    ];
    let amounts = amounts.into_iter().filter_map(|(name, amount)| Some((name, json!(amount? as u64))));
    amounts.chain(usage.input_includes_cache.then_some(("input_includes_cache", json!(true)))).collect()
}

#[test]
fn sender_rules_in_the_hooks_are_fresh() {
    for copy in ["python/src/ratewatch/rules.json", "node/src/rules.json"].map(in_clients) {
        if std::env::var_os("UPDATE_RULES").is_some() {
            fs::write(&copy, sending::rules_json()).unwrap();
        }
        let is_fresh = fs::read_to_string(&copy).is_ok_and(|rules| rules == sending::rules_json());
        assert!(is_fresh, "{} is stale. Run: UPDATE_RULES=1 cargo test --test dialect sender_rules", copy.display());
    }
}

#[test]
fn urls_lose_their_secrets() {
    for case in cases("endpoint") {
        assert_eq!(sending::safe_url(text(&case[0])), case[1]);
    }
    assert_eq!(sending::safe_url("user:CANARY@example.com/a?key=CANARY"), "example.com/a");
}

#[test]
fn only_headers_about_limits_are_sent() {
    let dialects = Dialects::default();
    for (section, is_sent) in [("kept_headers", true), ("dropped_headers", false)] {
        for name in cases(section) {
            assert_eq!(dialects.safe_header(&text(&name).to_uppercase(), "text").is_some(), is_sent, "{name}");
        }
    }
    // The other cases are about the hooks' own concerns: decoding bytes, and the request's key.
    for case in cases("header_values").iter().filter(|case| text(&case[1]).is_ascii() && !case[2].is_null()) {
        assert_eq!(json!(dialects.safe_header(text(&case[0]), text(&case[1]))), case[2]);
    }
}

#[test]
fn requests_give_their_model_and_estimate() {
    for case in cases("model") {
        assert_eq!(json!(sending::model(text(&case[0]).as_bytes())), case[1], "{case}");
    }
    for case in cases("estimate") {
        assert_eq!(fields(sending::estimate(text(&case[0]).as_bytes())), case[1], "{case}");
    }
}

#[test]
fn responses_give_their_usage() {
    for case in cases("usage") {
        assert_eq!(fields(sending::usage(text(&case[0]).as_bytes())), case[1], "{case}");
    }
}

#[test]
fn usage_is_found_at_both_ends_of_a_long_stream() {
    let mut ends = sending::BodyEnds::default();
    ends.push(
        b"event: message_start\ndata: {\"message\": {\"usage\": {\"input_tokens\": 5, \"output_tokens\": 1}}}\n\n",
    );
    for _ in 0..10_000 {
        ends.push(b"event: content_block_delta\ndata: {\"delta\": {\"text\": \"word\"}}\n\n");
    }
    ends.push(b"data: {\"type\": \"message_delta\", \"usage\": {\"output_tokens\": 7}}\n\n");
    assert!(ends.as_bytes().len() < 120_000);
    assert_eq!(fields(sending::usage(ends.as_bytes())), json!({"input_tokens": 5, "output_tokens": 7}));
}

#[test]
fn bodies_are_masked_or_withheld() {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\\', "");
    for case in cases("body") {
        let sent = sending::safe_body(case[0].as_u64().map(|status| status as u16), text(&case[1]).as_bytes());
        assert_eq!(sent.is_none(), case[2].is_null(), "{case}: {sent:?}");
        let sent = bare(&sent.unwrap_or_default());
        for (list, is_sent) in [("keeps", true), ("drops", false)] {
            for part in case[2][list].as_array().into_iter().flatten() {
                assert_eq!(sent.contains(&bare(text(part))), is_sent, "{part} in {sent}");
            }
        }
    }
}
