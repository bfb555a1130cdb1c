use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::dialect::Dialects;
use crate::model::Wall;
use crate::probe::Api;
use crate::settings::probes::Provider;

/// 2027-01-01T00:00:00Z.
const NOW: f64 = 1_798_761_600.0;

fn reply(headers: &[(&str, &str)]) -> Reply {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Reply { status: 200, headers, time: Wall(NOW), duration: 0.2 }
}

fn anthropic(reset: &str) -> Reply {
    let names = Api::of(Provider::Anthropic).required();
    let headers: Vec<_> =
        names.iter().map(|name| (&**name, if name.ends_with("reset") { reset } else { "50" })).collect();
    reply(&headers)
}

fn healthy() -> Reply {
    anthropic("2027-01-01T00:00:30Z")
}

fn conclude(provider: Option<Provider>, direct: Reply, gateway: Reply) -> Conclusion {
    let dialects = Dialects::new(&Default::default());
    let attempt = |(path, reply)| Attempt { path, method: "GET".into(), url: Label::default(), reply: Ok(reply) };
    Evidence {
        reader: Reader::new(&dialects, provider, "https://api.example/"),
        is_free_request: false,
        spared_gateway: false,
        attempts: [(Path::Direct, direct), (Path::Gateway, gateway)].map(attempt).into(),
    }
    .conclude()
}

fn verdict(direct: Reply, gateway: Reply) -> Verdict {
    conclude(Some(Provider::Anthropic), direct, gateway).verdict
}

#[test]
fn a_reset_is_past_only_beyond_the_duration_and_five_seconds() {
    for (reset, duration, expected) in [
        ("2026-12-31T23:59:55Z", 0.0, Verdict::HeadersIntact),
        ("2026-12-31T23:59:54Z", 0.2, Verdict::ResetInThePast),
        ("2026-12-31T23:59:48Z", 7.0, Verdict::HeadersIntact),
        ("2026-12-31T23:59:47Z", 7.0, Verdict::ResetInThePast),
        ("2026-12-01T00:00:00Z", 0.2, Verdict::ResetInThePast),
    ] {
        assert_eq!(verdict(healthy(), Reply { duration, ..anthropic(reset) }), expected, "{reset} {duration}");
    }
}

#[test]
fn skew_counts_beyond_five_seconds_and_a_slow_call_is_not_skew() {
    for (date, duration, expected) in [
        ("Fri, 01 Jan 2027 00:00:05 GMT", 0.2, Verdict::HeadersIntact),
        ("Fri, 01 Jan 2027 00:00:06 GMT", 0.2, Verdict::ClockSkew),
        ("Thu, 31 Dec 2026 23:59:53 GMT", 0.2, Verdict::ClockSkew),
        ("Thu, 31 Dec 2026 23:59:40 GMT", 20.0, Verdict::HeadersIntact),
    ] {
        let direct = Reply { duration, ..healthy().with("date", Some(date)) };
        assert_eq!(verdict(direct, healthy()), expected, "{date}");
    }
}

#[test]
fn limits_are_compared_as_numbers() {
    for (limit, expected) in [
        ("50.0", Verdict::HeadersIntact),
        ("50, 50", Verdict::HeadersIntact),
        ("50, 10", Verdict::HeadersRewritten),
        ("many", Verdict::HeadersRewritten),
        ("", Verdict::HeadersStripped),
    ] {
        let gateway = healthy().with("anthropic-ratelimit-tokens-limit", Some(limit));
        assert_eq!(verdict(healthy(), gateway), expected, "{limit}");
    }
}

#[test]
fn a_value_that_can_no_longer_be_read_is_rewritten() {
    let names = Api::of(Provider::OpenAi).required();
    let headers: Vec<_> =
        names.iter().map(|name| (&**name, if name.contains("reset") { "120ms" } else { "50" })).collect();
    for (name, value, expected) in [
        ("x-ratelimit-reset-tokens", "redacted", Verdict::HeadersRewritten),
        ("x-ratelimit-remaining-requests", "n/a", Verdict::HeadersRewritten),
        ("x-ratelimit-reset-tokens", "6m0s", Verdict::HeadersIntact),
        ("x-ratelimit-reset-tokens", "0s", Verdict::HeadersIntact),
        ("x-ratelimit-remaining-requests", "0", Verdict::HeadersIntact),
    ] {
        let conclusion = conclude(Some(Provider::OpenAi), reply(&headers), reply(&headers).with(name, Some(value)));
        assert_eq!(conclusion.verdict, expected, "{name}: {value}");
        assert!(conclusion.headers.iter().all(|header| header.name == name || header.state == State::Intact));
    }
    assert_eq!(verdict(healthy(), anthropic("redacted")), Verdict::HeadersRewritten);
}

#[test]
fn an_optional_header_counts_only_where_one_path_has_it() {
    let with = |name| healthy().with(name, Some("5"));
    assert_eq!(verdict(with("anthropic-priority-input-tokens-limit"), healthy()), Verdict::HeadersStripped);
    assert_eq!(verdict(healthy(), with("anthropic-priority-input-tokens-limit")), Verdict::HeadersRewritten);
    assert_eq!(verdict(with("retry-after"), healthy()), Verdict::HeadersStripped);
    assert_eq!(verdict(healthy(), with("retry-after")), Verdict::HeadersIntact);
    assert_eq!(verdict(healthy(), with("x-ratelimit-limit-minute")), Verdict::HeadersIntact);
}

#[test]
fn other_apis_are_compared_by_their_limits_alone() {
    let shopify = |value| reply(&[("x-shopify-shop-api-call-limit", value)]);
    let draft = |value| reply(&[("ratelimit", value)]);
    let docker = |limit, remaining| reply(&[("ratelimit-limit", limit), ("ratelimit-remaining", remaining)]);
    let reddit = |used, remaining| reply(&[("x-ratelimit-used", used), ("x-ratelimit-remaining", remaining)]);
    for (index, (direct, gateway, expected)) in [
        (shopify("1/40"), shopify("2/40"), Verdict::HeadersIntact),
        (shopify("1/40"), shopify("1/80"), Verdict::HeadersRewritten),
        (shopify("1/40"), reply(&[]), Verdict::HeadersStripped),
        (reply(&[]), shopify("1/40"), Verdict::HeadersRewritten),
        (draft("limit=9, remaining=5, reset=3"), draft("limit=9, remaining=4, reset=2"), Verdict::HeadersIntact),
        (draft("limit=9, remaining=5, reset=3"), draft("limit=8, remaining=5, reset=3"), Verdict::HeadersRewritten),
        (docker("100;w=21600", "76;w=21600"), docker("100;w=21600", "75;w=21600"), Verdict::HeadersIntact),
        (docker("100;w=21600", "76;w=21600"), docker("200;w=21600", "76;w=21600"), Verdict::HeadersRewritten),
        (reddit("1", "599.0"), reddit("2", "598.0"), Verdict::HeadersIntact),
        (reply(&[]), reply(&[]), Verdict::HeadersAbsent),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(conclude(None, direct, gateway).verdict, expected, "case {index}");
    }
}

#[test]
fn every_finding_is_listed_and_the_first_is_the_verdict() {
    let direct = healthy().with("anthropic-ratelimit-tokens-remaining", None);
    let gateway = anthropic("2026-12-31T23:00:00Z")
        .with("anthropic-ratelimit-tokens-remaining", None)
        .with("anthropic-ratelimit-requests-remaining", None)
        .with("anthropic-ratelimit-requests-limit", Some("7"))
        .with("date", Some("Thu, 31 Dec 2026 23:00:00 GMT"));
    let conclusion = conclude(Some(Provider::Anthropic), direct, gateway);
    assert_eq!(conclusion.verdict, Verdict::HeadersAbsent);
    assert_eq!(conclusion.findings.iter().map(|finding| finding.verdict).collect::<Vec<_>>(), Verdict::VARIANTS[..5]);
    assert!(conclusion.findings.iter().all(|finding| finding.allow.contains(&"retry-after".into())));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn the_repair_names_exactly_what_was_lost(
        lost in prop::sample::subsequence(Api::of(Provider::Anthropic).required(), 1..=12),
    ) {
        let gateway = lost.iter().fold(healthy(), |reply, name| reply.with(name, None));
        let conclusion = conclude(Some(Provider::Anthropic), healthy(), gateway);
        prop_assert_eq!(conclusion.verdict, Verdict::HeadersStripped);
        let expected: Vec<_> = lost.iter().map(String::as_str).chain(["retry-after", "retry-after-ms"]).collect();
        prop_assert_eq!(&conclusion.findings[0].allow, &expected);
    }

    #[test]
    fn no_text_from_a_gateway_is_passed_on(text in "(?s).{0,20}") {
        let gateway = healthy().with("anthropic-ratelimit-tokens-limit", Some(&format!("{text}\u{1b}[2JCANARY")));
        let json = serde_json::to_string(&conclude(Some(Provider::Anthropic), healthy(), gateway)).unwrap();
        prop_assert!(!json.contains("CANARY") && !json.contains("u001b"), "{}", json);
    }
}
