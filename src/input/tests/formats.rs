use serde_json::json;

use super::{only, outline, posted};
use crate::input;
use crate::model::Usage;

#[test]
fn nginx_reports_the_last_upstream_and_when_its_headers_came() {
    let line = json!({
        "msec": "1798761610.000", "status": "200", "upstream_status": "502, 429", "host": "egress", "model": "",
        "proxy_host": "api.openai.com", "request": "POST /v1/responses HTTP/1.1", "request_time": "9.000",
        "upstream_header_time": "-, 0.250", "upstream_response_time": "0.750, 8.250",
        "sent_http_retry_after": "9", "upstream_http_retry_after": "2", "sent_http_x_ratelimit_limit": "5",
        "upstream_http_date": "", "upstream_http_age": "-", "http_ratewatch_client": "checkout", "http_x_api_key": "k",
    });
    let expected = json!({
        "headers": ["retry_after: 2", "x_ratelimit_limit: 5"], "status": 429, "time": 1798761602.0,
        "duration_ms": 250.0, "url": "https://api.openai.com/v1/responses", "client": "checkout",
    });
    assert_eq!(only(line.to_string()), expected);
    let line = json!({"time_local": "01/Jan/2027:01:00:00 +0100", "upstream_status": "-", "status": 200});
    assert_eq!(only(line.to_string()), json!({"headers": [], "status": 200, "time": 1798761600.0}));
}

#[test]
fn nginx_reports_every_attempt_that_was_answered() {
    let line = json!({
        "msec": "1798761610.000", "status": "200", "upstream_status": "429, 504 : 503, 200", "model": "m",
        "upstream_header_time": "0.500, - : 0.250, 1.000", "upstream_response_time": "0.500, 3.000 : 0.250, 2.000",
        "proxy_host": "x.test", "headers": {"x-ratelimit-remaining": "7"},
    });
    let attempt = |status: u16, time: f64, duration_ms: f64, headers: &[&str]| {
        json!({
            "status": status, "time": time, "duration_ms": duration_ms, "headers": headers, "url": "https://x.test",
            "model": "m",
        })
    };
    let expected = [
        attempt(429, 1798761604.75, 500.0, &[]),
        attempt(503, 1798761608.0, 250.0, &[]),
        attempt(200, 1798761609.0, 1000.0, &["x-ratelimit-remaining: 7"]),
    ];
    assert_eq!(posted(line.to_string()), expected);
    assert_eq!(posted(json!({"message": line.to_string()}).to_string()), expected);
    assert_eq!(outline(r#"{"upstream_status":"429, -","status":499}"#), "429");
    assert_eq!(outline(json!({"upstream_status": "429, ".repeat(100) + "200"}).to_string()), "invalid_field");
    let after_retry = posted(r#"{"upstream_status":"429, 200"} {"headers":1}"#);
    assert!(after_retry[2]["error"].as_str().unwrap().starts_with("record 2:"), "{after_retry:?}");
}

#[test]
fn traefik_durations_are_nanoseconds() {
    let expected = json!({"headers": [], "status": 200, "time": 1798761602.0, "duration_ms": 2000.0});
    for line in [
        r#"{"Duration":2000000000,"StartUTC":"2027-01-01T00:00:00Z","DownstreamStatus":200}"#,
        r#"{"startlocal":"2027-01-01T01:00:00+01:00","originstatus":200,"duration":"2000000000"}"#,
        r#"{"OriginDuration":2000000000,"Duration":2500000000,"StartUTC":"2027-01-01T00:00:00Z","OriginStatus":200}"#,
    ] {
        assert_eq!(only(line), expected, "{line}");
    }
}

#[test]
fn envoy_names_its_headers_bare_or_nested() {
    let expected = json!({
        "headers": ["x-ratelimit-remaining: 0"], "status": 429, "time": 1798761600.04, "duration_ms": 40.0,
        "url": "https://api.github.com/user",
    });
    for (name, value) in [
        ("x-ratelimit-remaining", json!("0")),
        ("resp_x-ratelimit-remaining", json!(0)),
        ("response_headers", json!({"x-ratelimit-remaining": "0", "retry-after": null})),
        ("headers", json!({"x-ratelimit-remaining": "0", "retry-after": "-"})),
    ] {
        let line = json!({
            "start_time": "2027-01-01T00:00:00.000Z", "response_code": 429, "duration": 90, "response_duration": 40,
            "authority": "api.github.com", "upstream_host": "192.0.2.1:443", "path": "/user", name: value,
        });
        assert_eq!(only(line.to_string()), expected, "{name}");
    }
}

#[test]
fn lines_that_describe_no_response_are_passed_over() {
    let lines = r#"{"level":"info","ts":1798761600.1,"msg":"serving initial configuration"}
        {"response_code":0,"authority":"api.github.com"}"#;
    assert_eq!(outline(lines), "");
}

#[test]
fn curl_steps_on_the_way_are_no_responses() {
    let output = "HTTP/1.1 200 Connection established\r\n\r\nHTTP/2 301 \r\nlocation: /b\r\ncontent-length: 90\r\n\r\n\
        HTTP/1.1 100 Continue\r\n\r\nHTTP/2 429 \r\nRetry-After: 2\r\n\r\n\
        {\n  \"error\": {\"message\": \"HTTP/1.1 500 \\r\\n\", \"type\": \"x\", \"code\": \"insufficient_quota\"}\n}\n";
    let body = output[output.find('{').unwrap()..].trim_end();
    let expected = json!({"headers": ["Retry-After: 2"], "status": 429, "body": body});
    assert_eq!(only(output), expected);
    assert_eq!(only(output.replace("\r\n", "\n")), expected);
    assert_eq!(outline(output), "429");
    assert_eq!(only("HTTP/2 429\rretry-after: 2\r\r")["headers"], json!(["retry-after: 2"]));
}

#[test]
fn curl_responses_may_follow_any_body_or_none() {
    let head = "HTTP/2 200\r\ncontent-type: text/plain\r\n\r\n";
    let output = format!(
        "{head}no newline{head}{head}HTTP/1.1 404 in a page\n\n{{\"headers\":{{}}}}HTTP/2 302\r\nlocation: /\r\n\r\n"
    );
    assert_eq!(outline(output), "200 200 200 302");
    assert_eq!(only("  HTTP/2 403\n  a: 1\n  b : 2"), json!({"headers": ["a: 1", "b: 2"], "status": 403}));
}

#[test]
fn curl_header_json_is_a_capture_without_a_status() {
    let output = "{\"date\":[\"x\"],\n\"vary\":[\"a\",\"b\"]\n}";
    assert_eq!(only(output), json!({"headers": ["date: x", "vary: a", "vary: b"]}));
    assert_eq!(outline(r#"{"tags":["a"]}"#), "malformed");
}

#[test]
fn a_har_file_is_read_an_entry_at_a_time() {
    let entry = |status: u16, body: &str| {
        json!({
            "startedDateTime": "2027-01-01T00:00:00.000Z", "time": 900, "timings": {"send": 1, "wait": 299, "receive": 500},
            "request": {"url": "https://x.test/", "postData": {"text": r#"{"model":"m","messages":[]}"#}},
            "response": {"status": status, "headers": [{"name": "a", "value": "1"}], "content": {"text": body}},
        })
    };
    let entries = [
        entry(200, r#"{"usage":{"input_tokens":3,"output_tokens":4}}"#),
        entry(0, ""),
        entry(429, r#"{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}"#),
    ];
    let har =
        json!({"log": {"creator": {"entries": "x"}, "entries": entries, "pages": [{"id": "]"}], "version": "1.2"}});
    assert_eq!(outline(format!("{har:#}\n{har}")), "200 429 200 429");
    let records = posted(har.to_string());
    let expected = json!({
        "headers": ["a: 1"], "status": 200, "url": "https://x.test/", "model": "m", "time": 1798761600.4,
        "duration_ms": 300.0, "body": r#"{"usage":{"input_tokens":3,"output_tokens":4}}"#,
    });
    assert_eq!(records[0], expected);
    assert!(records[1]["body"].as_str().unwrap().contains("enforced_spend_limit_reached"));
}

#[test]
fn the_order_of_a_log_lines_fields_does_not_matter() {
    let fields = [r#""status":"000""#, r#""duration_ms":"5, 7""#, r#""upstream_status":"429""#, r#""headers":{}"#];
    for turn in 0..fields.len() {
        let mut fields = fields;
        fields.rotate_left(turn);
        let expected = json!({"headers": [], "status": 429, "duration_ms": 7.0});
        assert_eq!(posted(format!("{{{}}}", fields.join(","))), [expected]);
    }
}

#[test]
fn sources_that_add_the_cache_to_the_input_say_so() {
    let expected = Usage {
        input_tokens: Some(40_800.0),
        max_tokens: Some(9.0),
        cache_read_tokens: Some(40_000.0),
        cache_write_tokens: Some(790.0),
        input_includes_cache: true,
        ..Usage::default()
    };
    let mut usages = Vec::new();
    let usage = json!({"cache_read_input_tokens": 40_000, "cache_creation_input_tokens": 790});
    let record = json!({"custom_llm_provider": "anthropic", "hidden_params": {}, "prompt_tokens": 40_800,
        "metadata": {"usage_object": usage}, "model_parameters": {"max_tokens": 9}});
    input::decode(record.to_string().as_bytes(), |record| usages.push(record.unwrap().usage));

    let conventions = [
        ("gen_ai.request.max_tokens", "9"),
        ("gen_ai.usage.input_tokens", "40800"),
        ("gen_ai.usage.cache_read.input_tokens", "40000"),
        ("gen_ai.usage.cache_write.input_tokens", "790"),
    ];
    let open_inference = [
        ("llm.invocation_parameters", r#"{"model": "m", "max_output_tokens": 9}"#),
        ("llm.token_count.prompt", "40800"),
        ("llm.token_count.prompt_details.cache_read", "40000"),
        ("llm.token_count.prompt_details.cache_write", "790"),
    ];
    for attributes in [conventions, open_inference] {
        let attributes = attributes.map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
        let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": attributes}]}]}]});
        input::otlp::json(request.to_string().as_bytes(), |span| usages.push(span.unwrap().capture.usage)).unwrap();
    }
    assert_eq!(usages, [expected; 3]);
}

#[test]
fn a_response_that_a_proxy_wrote_itself_is_not_the_providers() {
    for line in [
        r#"{"status":"429","upstream_status":""}"#,
        r#"{"status":"502","upstream_status":"502","upstream_header_time":"-"}"#,
        r#"{"DownstreamStatus":429,"OriginStatus":0}"#,
        r#"{"response_code":503,"response_code_details":"no_healthy_upstream"}"#,
        r#"{"response_code":503,"response_flags":"URX,UF"}"#,
        r#"{"level":"error","ts":1.5,"msg":"dial tcp: refused","status":502,"err_id":"a"}"#,
    ] {
        assert_eq!(outline(line), "", "{line}");
    }
    assert_eq!(outline(r#"{"status":"502","upstream_status":"502","upstream_header_time":"0.1"}"#), "502");
    assert_eq!(
        outline(r#"{"response_code":503,"response_code_details":"via_upstream","response_flags":"URX"}"#),
        "503"
    );
}

#[test]
fn a_response_that_our_proxy_marked_is_not_counted_again() {
    for (name, value) in [("Ratewatch-Counted", "1"), ("ratewatch-error", "upstream unreachable")] {
        let field = format!("upstream_http_{}", name.to_lowercase().replace('-', "_"));
        for record in [
            json!({"msec": "1.5", "status": 429, "headers": {name: value}}),
            json!({"status": 429, field: value}),
            json!({"response_code": 429, name: value}),
            json!({"status": 429, "resp_headers": {name: [value]}}),
            json!({"request": {}, "response": {"status": 429, "headers": [{"name": name, "value": value}]}}),
            json!({"hidden_params": {"additional_headers": {format!("llm_provider-{name}"): value}}, "api_base": "a"}),
        ] {
            assert_eq!(outline(record.to_string()), "", "{record}");
            assert_ne!(outline(record.to_string().replace("atewatch", "other")), "", "{record}");
        }
    }
}

#[test]
fn a_log_with_statuses_and_no_headers_keeps_its_time_and_target() {
    let line = r#"{"timestamp":"2027-01-01T00:00:00Z","host":"x.test","path":"/a","status":"error","http_status":429}"#;
    assert_eq!(only(line), json!({"headers": [], "status": 429, "url": "https://x.test/a", "time": 1798761600.0}));
}

#[test]
fn fluent_bits_date_is_a_time_and_not_a_header() {
    let line = r#"{"date":1798761600.5,"response_code":200,"date":"Fri, 01 Jan 2027 00:00:00 GMT"}"#;
    let expected = json!({"headers": ["date: Fri, 01 Jan 2027 00:00:00 GMT"], "status": 200, "time": 1798761600.5});
    assert_eq!(only(line), expected);
}

#[test]
fn a_logged_error_has_its_body_under_another_name() {
    let record = only(r#"{"statusCode":429,"headers":{},"error":{"code":"a"},"message":"b"}"#);
    assert_eq!(record["body"], r#"{"code":"a"} b"#);
    assert!(only(r#"{"status":"429","upstream_status":"429","body":"the request's"}"#)["body"].is_null());
}
