use std::borrow::Cow;

use serde_json::json;

use super::{only, outline};
use crate::input::{self, MAX_HEADERS};

#[test]
fn every_field_is_read_however_it_is_spelled() {
    let expected = json!({
        "headers": ["a: 1"], "status": 429, "url": "https://x.test/", "provider": "p", "account": "é", "model": "m",
        "client": "c", "time": 1798761600.5, "duration_ms": 12.0, "tokens": 7.0, "error_code": "e", "retry_count": 1,
        "reservation": "r", "phase": "usage",
    });
    let clean = r#"{"headers":{"a":"1"},"status":429,"url":"https://x.test/","provider":"p","account":"é","model":"m",
        "client":"c","time":1798761600.5,"duration_ms":12,"input_tokens":3,"output_tokens":4,"error_code":"e",
        "retry_count":1,"reservation":"r","phase":"usage","host":"ignored","unknown":[{"x":1e999}]}"#;
    let typed = r#"{"Headers":{"a":1},"STATUS":" 429 Too Many Requests","URL":"https:\/\/x.test\/","Provider":"p",
        "account":"\u00e9","\u006dodel":"m","client":"c","time":"2027-01-01 01:00:00.5+01:00","durationMs":"12",
        "tokens":"7","errorCode":"e","retry-count":"1","reservation":"r","phase":"Usage"}"#;
    assert_eq!(only(clean), expected);
    assert_eq!(only(typed), expected);
}

#[test]
fn headers_come_in_three_shapes() {
    for headers in [
        json!({"a": ["1", 2], "b": 2.5, "c": null, "d": "", "e": "-"}),
        json!([["a", "1"], ["a", 2], ["b", "2.5"], ["c", null]]),
        json!([{"name": "a", "value": ["1", "2"]}, {"Value": 2.5, "Name": "b"}]),
    ] {
        assert_eq!(only(json!({"headers": headers}).to_string()), json!({"headers": ["a: 1", "a: 2", "b: 2.5"]}));
    }
}

#[test]
fn empty_negative_and_infinite_values_are_absent() {
    let capture = r#"{"headers":{},"status":null,"url":"","model":" ","time":"0001-01-01T00:00:00Z","duration_ms":-3,
        "tokens":1e999,"input_tokens":"NaN","output_tokens":-1,"retry_count":"","phase":null}"#;
    assert_eq!(only(capture), json!({"headers": []}));
}

#[test]
fn the_unit_of_a_time_is_known_by_its_size() {
    for time in ["1798761600.25", "1798761600250", "\"1798761600250000\"", "1798761600250000000"] {
        assert_eq!(only(format!(r#"{{"headers":{{}},"time":{time}}}"#))["time"], 1798761600.25, "{time}");
    }
    assert_eq!(only(r#"{"headers":{},"time":0}"#)["time"], 0.0);
}

#[test]
fn an_error_names_the_field_and_never_its_value() {
    for (field, value) in [
        ("status", json!("CANARY")),
        ("status", json!(42)),
        ("time", json!("CANARY")),
        ("time", json!(-5)),
        ("time", json!(1e300)),
        ("tokens", json!("CANARY")),
        ("model", json!({"CANARY": 1})),
        ("phase", json!("CANARY")),
        ("headers", json!("CANARY")),
        ("headers", json!(["CANARY"])),
        ("headers", json!(null)),
        ("account", json!("CANARY".repeat(50))),
    ] {
        let mut capture = json!({"headers": {}});
        capture[field] = value;
        let error = only(capture.to_string())["error"].as_str().unwrap().to_owned();
        assert!(error.starts_with(&format!("record 1: {field}: ")) && !error.contains("CANARY"), "{error}");
    }
}

#[test]
fn headers_and_labels_have_limits() {
    let with_headers = |count| json!({"status": 200, "headers": vec![["a", "1"]; count]}).to_string();
    assert_eq!(outline(with_headers(MAX_HEADERS) + &with_headers(MAX_HEADERS + 1)), "200 too_many_headers");
    let with_model = |length| json!({"status": 200, "headers": {}, "model": "m".repeat(length)}).to_string();
    assert_eq!(outline(with_model(256) + &with_model(257)), "200 label_too_long");
}

#[test]
fn plain_text_is_borrowed() {
    let mut texts = Vec::new();
    input::decode(br#"{"url":"https://x.test/","headers":{"a":1,"b":["2"]}}"#, |record| {
        let capture = record.ok().unwrap();
        let headers = capture.headers.iter().flat_map(|header| [&header.name, &header.value]);
        texts.extend(headers.chain(&capture.url).map(|text| matches!(text, Cow::Borrowed(_))));
    });
    assert_eq!(texts, [true; 5]);
}

#[test]
fn half_an_emoji_in_a_prompt_costs_nothing() {
    for prompt in [r#""cut \ud83d""#, r#"[{"content": "\ud83d and \ude00"}]"#] {
        let body = format!(r#"{{"messages": {prompt}, "status": 429, "headers": {{"retry-after": "\u0037"}}}}"#);
        let mut read = Vec::new();
        crate::input::decode(body.repeat(2).as_bytes(), |record| {
            read.push(record.map(|capture| (capture.status, capture.headers[0].value.to_string())).unwrap());
        });
        assert_eq!(read, [(Some(429), "7".to_owned()), (Some(429), "7".to_owned())]);
    }
}

#[test]
fn a_status_has_several_names_and_needs_no_headers() {
    for name in ["status", "status_code", "statusCode", "http_status"] {
        assert_eq!(only(json!({name: 429}).to_string()), json!({"headers": [], "status": 429}), "{name}");
    }
    assert_eq!(only(r#"{"status":"error","status_code":429,"headers":{}}"#)["status"], 429);
}

#[test]
fn a_body_is_json_or_text() {
    assert_eq!(only(r#"{"status":429,"body":{"error": [1]}}"#)["body"], r#"{"error": [1]}"#);
    assert_eq!(only(r#"{"status":429,"body":"slow\ndown"}"#)["body"], "slow\ndown");
}

#[test]
fn the_amounts_that_price_a_call_are_read() {
    let record = r#"{"status":200,"max_tokens":9,"cacheReadTokens":"8","cache_write_tokens":7,"priority":"LOW"}"#;
    let expected = json!({
        "headers": [], "status": 200, "max_tokens": 9.0, "cache_read_tokens": 8.0, "cache_write_tokens": 7.0,
        "priority": "low",
    });
    assert_eq!(only(record), expected);
}
