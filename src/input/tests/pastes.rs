use serde_json::{Value, json};

use super::{only, outline, piped, posted};
use crate::input::fields::names_a_limit;

fn summary(record: &Value) -> String {
    if let Some(reason) = record["reason"].as_str() {
        return reason.to_owned();
    }
    let headers = record["headers"].as_array().unwrap().iter().filter_map(|header| header.as_str()?.split_once(": "));
    let limits = headers.filter(|(name, _)| names_a_limit(name)).map(|(name, value)| format!(" {name}={value}"));
    let status = record["status"].as_u64().map_or("-".to_owned(), |status| status.to_string());
    format!("{status} {}{}", record["url"].as_str().unwrap_or("-"), limits.collect::<String>())
}

#[test]
fn each_kind_of_paste_gives_its_responses_however_it_was_saved() {
    let mut wrong = Vec::new();
    for case in include_str!("pastes.txt").split("\n=== ").skip(1) {
        let (name, rest) = case.split_once('\n').unwrap();
        let text = &rest[..rest.find("\n--> ").unwrap()];
        let marked = |mark| rest.lines().filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>();
        let coloured = text.replace("429", "\x1b[31m429\x1b[0m");
        let saved = [format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n")), format!("```\n{coloured}\n```")];
        for records in [posted(text), piped(text, 5), posted(&saved[0]), posted(&saved[1])] {
            let body = records.last().and_then(|record| record["body"].as_str()).unwrap_or_default();
            let is_right = records.iter().map(summary).eq(marked("--> "))
                && marked("~~> ").iter().all(|words| body.contains(words))
                && !records.iter().any(|record| record["body"].to_string().contains("CANARY"));
            if !is_right {
                wrong.push(format!("{name}: {}", json!(records)));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn records_are_read_behind_any_prefix() {
    let record = r#"{"url":"https://x.test/","status":429,"tokens":7,"headers":{}}"#;
    for (prefix, has_time) in [
        ("2027-01-01T00:00:00.000000000Z ", true),
        ("2027-01-01T00:00:00Z stdout F ", true),
        ("web-1  | 2027-01-01T00:00:00Z ", true),
        ("[pod/web-1/app] ", false),
        ("<190>Jan  1 00:00:00 host nginx[7]: ", false),
        ("logs/access.log:12:", false),
    ] {
        let line = format!("{prefix}{record}\n");
        assert_eq!(only(&line)["tokens"], 7.0, "{prefix}");
        assert_eq!(only(&line)["time"] == 1798761600.0, has_time, "{prefix}");
        assert_eq!(only(json!({"log": line}).to_string()), only(&line));
        // Among records, a message about a refusal is not one more refusal.
        let log = format!("{prefix}starting\n{line}{prefix}Error code: 429\n{line}");
        assert_eq!(outline(log), "malformed 429 malformed 429", "{prefix}");
    }
    let after_a_cut_line = format!("\":200,\"headers\":{{\"x-ratelimit-remaining\":\"5\"}}}}\n{record}\n{record}");
    assert_eq!(outline(after_a_cut_line), "malformed 429 429");
}

#[test]
fn a_long_debug_log_loses_no_response_between_windows() {
    let response = |left| format!("{}\n< HTTP/2 200\n< x-ratelimit-remaining: {left}\n", " ".repeat(3000));
    let records = posted((0..400).map(response).collect::<String>());
    assert!(records.iter().map(summary).eq((0..400).map(|left| format!("200 - x-ratelimit-remaining={left}"))));
}

#[test]
fn a_csv_export_is_read_as_a_log() {
    let expected =
        json!({"headers": ["x-ratelimit-remaining: 0"], "status": 429, "url": "https://x.test", "time": 1798761600.0});
    let line = r#""{""status"":429,""url"":""https://x.test"",""headers"":{""x-ratelimit-remaining"":0}}""#;
    for csv in [
        "time,host,status,x-ratelimit-remaining\n2027-01-01T00:00:00Z,x.test,429,0",
        "\u{feff}\"Time\";Host;Status Code;x-ratelimit-remaining\r\n\r\n1798761600; x.test ;\"429\";0\r\n;;;\r\n",
        "Date\t@http.host\t@http.status_code\t@http.response.x-ratelimit-remaining\n2027-01-01T00:00:00Z\tx.test\t429\t0\n",
        "timestamp,host,status,response_headers\n2027-01-01 00:00:00 UTC,x.test,429,\"{\n\"\"x-ratelimit-remaining\"\":0}\"\n",
        &format!("@timestamp,@message\n2027-01-01 00:00:00.000,{line}\n"),
    ] {
        assert_eq!(only(csv), expected, "{csv}");
        assert_eq!(outline(csv), "429");
    }
    let untidy =
        "sep=,\rMy export\r\rtime,host,status,X RateLimit Remaining\rs,,,calls\r1798761600,x.test,429,0\rTotal,,429,0";
    assert_eq!(posted(untidy).iter().map(summary).collect::<Vec<_>>(), ["429 https://x.test X-RateLimit-Remaining=0"]);
    assert_eq!(outline("status;x-ratelimit-limit\n200;5.000\n200;5000"), "malformed 200");
    assert_eq!(outline("status,host\n200,a\n429\nstatus,host\nok,a1\n429,a\n"), "200 malformed invalid_field 429");
}

#[test]
fn a_plain_access_log_gets_one_message_that_names_the_way_out() {
    let line = "192.0.2.1 - - [01/Jan/2027:00:00:00 +0000] \"POST /v1/x HTTP/1.1\" 429 17 \"-\" \"curl/8\"\n";
    let error = only(line.repeat(20_000))["error"].to_string();
    assert!(error.contains("log_format ratewatch") && error.contains("nginx.conf"), "{error}");
}
