use std::collections::BTreeSet;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ratewatch::dialect::{Dialects, sending};
use ratewatch::model::{Capture, Observation, Outcome, Reason};

use crate::{NOW, capture};

static DIALECTS: LazyLock<Dialects> = LazyLock::new(Dialects::default);

type Headers = Vec<(String, String)>;

/// The URL and the headers of each fixture.
static SAMPLES: LazyLock<Vec<(String, Headers)>> = LazyLock::new(|| {
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let sample = |case: &serde_json::Value| {
        let headers = case["capture"]["headers"].as_object()?.iter().map(|(name, value)| (name.clone(), text(value)));
        Some((text(&case["capture"]["url"]), headers.collect()))
    };
    crate::cases::cases().iter().filter_map(sample).collect()
});

/// The URL, the status and the body of each fixture that has all three.
static BODIES: LazyLock<Vec<(String, u16, String)>> = LazyLock::new(|| {
    let sample = |case: &serde_json::Value| {
        let capture = &case["capture"];
        let body = crate::cases::text(capture.get("body")?);
        Some((capture["url"].as_str()?.to_owned(), capture["status"].as_u64()? as u16, body))
    };
    crate::cases::cases().iter().filter_map(sample).collect()
});
static NUMBERS: LazyLock<regex::Regex> = LazyLock::new(|| regex::Regex::new("[0-9]+").unwrap());

const EXTREMES: &str = "-?(0|1|60|NaN|inf|1e308|1e-320|1e19|1798761660|9{9,25}|[0-9]{1,4}(\\.[0-9]{1,3})?)";

fn value() -> impl Strategy<Value = String> {
    let pattern = |pattern: &str| proptest::string::string_regex(&pattern.replace('#', EXTREMES)).unwrap();
    prop_oneof![
        pattern("#"),
        pattern("(#(ns|µs|ms|s|m|h|d|:|/|, ?|;w=)){1,4}(#)?"),
        pattern("((\"[a-c]\"|[a-c]|#)(;(r|t|a|w|q|qu|pk|limit|remaining|reset)=#){0,3},?){1,3}"),
        pattern("\\{\"call_count\":#,\"estimated_time_to_regain_access\":#\\}"),
        pattern("[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9](:[0-6][0-9])?(Z|[+-][0-2][0-9]:00| UTC)"),
        pattern("(?s).{0,24}"),
    ]
}

fn name() -> impl Strategy<Value = String> {
    let known: BTreeSet<_> = SAMPLES.iter().flat_map(|(_, headers)| headers).map(|(name, _)| name.clone()).collect();
    prop_oneof![
        4 => select(Vec::from_iter(known)),
        2 => "(x-)?(app-|acme-)?rate-?limit(-(limit|remaining|reset|used|after|ms|window|count|day|0|5h|name|policy)){0,4}",
        1 => "(?s).{0,6}(ratelimit)?.{0,6}",
    ]
}

fn assert_possible(call: &Observation) -> Result<(), TestCaseError> {
    let is_amount = |number: Option<f64>| number.is_none_or(|number| number.is_finite() && number.is_sign_positive());
    prop_assert!(
        is_amount(call.retry_after)
            && is_amount(call.requested)
            && is_amount(call.duration)
            && is_amount(call.date.map(|date| date.0)),
        "{call:?}"
    );
    prop_assert!(call.clock_skew.is_none_or(f64::is_finite));
    prop_assert!(call.ran_out.is_none_or(|index| index < call.reports.len()));
    for report in &call.reports {
        let reset = [report.reset.map(|reset| reset.after), report.reset.map(|reset| reset.at.0.abs())];
        let numbers = [report.limit, report.remaining, report.used, report.window, report.headroom()];
        prop_assert!(numbers.into_iter().chain(reset).all(is_amount), "{report:?}");
        prop_assert!(report.limit.is_none() || report.remaining <= report.limit, "{report:?}");
        prop_assert!(report.limit != Some(0.0) && report.window != Some(0.0) && !report.bucket.is_empty());
    }
    prop_assert_eq!(call.reason.is_some(), call.outcome == Outcome::Throttled);
    prop_assert_eq!(call.ran_out.is_some(), call.reason == Some(Reason::Exhausted));
    let names: BTreeSet<_> = call.reports.iter().map(|report| &report.bucket).collect();
    prop_assert_eq!(names.len(), call.reports.len(), "{:?}", call.reports);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_header_can_panic_or_give_an_impossible_number(
        (url, mut headers) in select(SAMPLES.clone()),
        changes in prop::collection::vec((any::<prop::sample::Index>(), value()), 0..3),
        added in prop::collection::vec((name(), value()), 0..5),
        status in select(vec![200, 403, 429, 503]),
    ) {
        headers.extend(added);
        for (index, value) in changes.into_iter().take(headers.len()) {
            index.get_mut(&mut headers).1 = value;
        }
        let headers: Vec<_> = headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let (call, _) = DIALECTS.explain(&capture(&url, status, &headers), NOW);
        assert_possible(&call)?;
    }

    #[test]
    fn no_body_can_panic_give_an_impossible_number_or_read_otherwise_once_sent(
        (url, status, body) in select(BODIES.clone()),
        changes in prop::collection::vec((any::<prop::sample::Index>(), EXTREMES), 0..3),
        cut in any::<prop::sample::Index>(),
        is_cut in prop::bool::weighted(0.1),
    ) {
        let mut body = body;
        for (index, number) in changes {
            let numbers: Vec<_> = NUMBERS.find_iter(&body).map(|found| found.range()).collect();
            if !numbers.is_empty() {
                body.replace_range(index.get(&numbers).clone(), &number);
            }
        }
        if is_cut {
            body.truncate(body.floor_char_boundary(cut.index(body.len())));
        }
        let read = |body: Option<String>| DIALECTS.normalize(&Capture { body: body.map(Into::into), ..capture(&url, status, &[]) }, NOW);
        let sent = sending::safe_body(Some(status), body.as_bytes());
        let call = read(Some(body));
        assert_possible(&call)?;
        // What is left of a body that was cut may have no word about limits, and then is not sent.
        prop_assume!(!is_cut || sent.is_some());
        let masked = read(sent);
        prop_assert_eq!((call.outcome, call.reason, call.retry_after), (masked.outcome, masked.reason, masked.retry_after));
        let amounts = |call: &Observation| call.reports.iter().map(|report| (report.limit, report.remaining)).collect::<Vec<_>>();
        prop_assert_eq!(amounts(&call), amounts(&masked));
    }

    #[test]
    fn no_url_can_panic_or_leak(url in "(?s)(https?://)?(ann:CANARY@)?[a-zA-Zé.:\\[\\]]{0,9}(/[^?]{0,9})?([?#]CANARY)?") {
        let scope = DIALECTS.scope(&capture(&url, 200, &[]));
        prop_assert!(!scope.provider.is_empty());
        prop_assert!(!format!("{scope:?}").to_uppercase().contains("CANARY"), "{scope:?}");
    }

    #[test]
    fn a_token_bucket_never_shows_the_wrong_window(
        limit in 3u32..50_000,
        share in 0.0..1.0_f64,
        window in select(vec![60.0_f64, 86400.0]),
    ) {
        let deficit = 1.0 + share * f64::from(limit - 1);
        let reset = format!("{}ms", (deficit * window / f64::from(limit) * 1e3).floor());
        let (remaining, limit) = ((f64::from(limit) - deficit).floor().to_string(), limit.to_string());
        let headers = [
            ("x-ratelimit-limit-requests", &*limit),
            ("x-ratelimit-remaining-requests", &*remaining),
            ("x-ratelimit-reset-requests", &*reset),
        ];
        let call = DIALECTS.normalize(&capture("api.openai.com", 200, &headers), NOW);
        prop_assert_eq!(call.reports[0].window, Some(window));
    }
}
