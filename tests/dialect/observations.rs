//! What the engine gets and `normalize` does not print.

use ratewatch::dialect::Dialects;
use ratewatch::model::LimiterKind::{Concurrency, FixedWindow, TokenBucket};
use ratewatch::model::{Capture, Observation, Unit};

use crate::{NOW, capture};

fn observe(capture: &Capture<'_>) -> Observation {
    Dialects::default().normalize(capture, NOW)
}

#[test]
fn reports_know_their_unit_rounding_and_limiter() {
    for (host, header, unit, rounding, limiter) in [
        ("api.openai.com", "x-ratelimit-remaining-requests", Unit::Requests, 0.0, Some(TokenBucket)),
        ("api.openai.com", "x-ratelimit-remaining-project-tokens", Unit::Tokens, 0.0, Some(TokenBucket)),
        ("api.openai.com", "x-ratelimit-remaining-input-images", Unit::Other, 0.0, Some(TokenBucket)),
        ("gw.test", "anthropic-ratelimit-requests-remaining", Unit::Requests, 0.0, Some(TokenBucket)),
        ("gw.test", "anthropic-fast-input-tokens-remaining", Unit::InputTokens, 1000.0, Some(TokenBucket)),
        ("gw.test", "anthropic-ratelimit-unified-5h-utilization", Unit::Other, 0.0, None),
        ("api.fireworks.ai", "x-ratelimit-remaining-tokens-generated", Unit::OutputTokens, 0.0, None),
        ("api.mistral.ai", "x-ratelimit-remaining-req-minute", Unit::Requests, 0.0, None),
        ("api.openai.com", "x-ratelimit-remaining-minute", Unit::Requests, 0.0, None),
        ("api.github.com", "x-ratelimit-remaining", Unit::Requests, 0.0, Some(FixedWindow)),
        ("sentry.io", "x-sentry-rate-limit-concurrentremaining", Unit::Other, 0.0, Some(Concurrency)),
    ] {
        let report = &observe(&capture(host, 200, &[(header, "1")])).reports[0];
        assert_eq!((report.unit, report.rounding, report.limiter), (unit, rounding, limiter), "{header}");
    }
    let bytes = [("ratelimit", "up;r=5"), ("ratelimit-policy", "up;q=9;qu=\"content-bytes\"")];
    assert_eq!(observe(&capture("gw.test", 200, &bytes)).reports[0].unit, Unit::Other);
}

#[test]
fn skew_is_what_the_call_cannot_explain() {
    // Each row: the capture's time and duration, `Date`; then the time, the skew and the wait for a reset at 00:01:00.
    for (time, duration_ms, date, expected) in [
        (Some(NOW), None, "00:00:02", (NOW, Some(-2.0), 60.0)),
        (Some(NOW), None, "00:00:42", (NOW, Some(-42.0), 18.0)),
        (Some(NOW + 30.0), Some(31e3), "00:00:00", (NOW + 30.0, Some(0.0), 30.0)),
        (Some(NOW + 30.0), Some(2e3), "00:00:00", (NOW + 30.0, Some(30.0), 60.0)),
        (None, None, "00:00:07", (NOW + 10.0, None, 50.0)),
        (None, None, "00:00:00", (NOW, None, 60.0)),
        (None, None, "00:00:40", (NOW + 10.0, None, 20.0)),
    ] {
        let date = format!("Fri, 01 Jan 2027 {date} GMT");
        let headers = [("date", &*date), ("x-ratelimit-remaining", "1"), ("x-ratelimit-reset", "1798761660")];
        let capture = Capture { time, duration_ms, ..capture("gw.test", 200, &headers) };
        let call = Dialects::default().normalize(&capture, NOW + 10.0);
        let reset = call.reports[0].reset.unwrap();
        assert_eq!((call.time, call.clock_skew, reset.after), expected, "{date}");
        assert!(reset.is_instant && reset.at == call.time + reset.after);
    }
}

#[test]
fn the_date_of_a_cached_response_is_no_clock() {
    let call = observe(&capture("gw.test", 200, &[("date", "Thu, 31 Dec 2026 23:00:00 GMT"), ("age", "3600")]));
    assert_eq!((call.date, call.clock_skew), (None, None));
}

#[test]
fn processing_time_stands_in_for_a_missing_duration() {
    let sent = capture("api.openai.com", 200, &[("openai-processing-ms", "1500")]);
    assert_eq!(observe(&sent).duration, Some(1.5));
    assert_eq!(observe(&Capture { duration_ms: Some(1800.0), ..sent }).duration, Some(1.8));
}

#[test]
fn a_flood_of_names_or_values_is_bounded() {
    let names: Vec<String> = (0..5000).map(|n| format!("x-ratelimit-remaining-q{n}")).collect();
    let headers: Vec<_> = names.iter().map(|name| (name.as_str(), "1")).collect();
    let call = observe(&capture("gw.test", 200, &headers));
    assert_eq!((call.reports.len(), call.unread_headers.len()), (32, 16));

    let list = "1,".repeat(100_000);
    let call = observe(&capture("gw.test", 200, &[("x-ratelimit-limit", &list), ("x-ratelimit-remaining", "4")]));
    assert_eq!((call.reports[0].limit, call.reports[0].remaining), (None, Some(4.0)));
    assert_eq!(call.unread_headers, ["x-ratelimit-limit"]);
}
