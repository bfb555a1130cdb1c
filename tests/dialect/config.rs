use ratewatch::config;
use ratewatch::dialect::Dialects;
use ratewatch::model::{Capture, LimiterKind, Outcome, Unit};

use crate::{NOW, capture};

fn dialects(yaml: &str) -> Dialects {
    Dialects::new(&config::parse(yaml).unwrap().providers)
}

#[test]
fn hosts_give_a_provider_and_an_account() {
    let dialects = dialects(
        "providers:
          hosts:
            - {host: 'gw.internal', path: /claude/, provider: Anthropic, account: prod}
            - {host: 'localhost:8001', provider: vllm}
            - {host: '*.Internal', provider: openai}
            - {host: api.github.com, account: ci}",
    );
    for (url, provider, account) in [
        ("https://gw.internal/claude/v1/messages", "anthropic", "prod"),
        ("https://gw.internal:8443/claude", "anthropic", "prod"),
        ("https://gw.internal/claudette", "openai", "org-1"),
        ("http://localhost:8001/v1", "vllm", "org-1"),
        ("http://localhost:8002/v1", "localhost", "org-1"),
        ("https://api.github.com/user", "github", "ci"),
    ] {
        let scope = dialects.scope(&capture(url, 200, &[("openai-organization", "org-1")]));
        assert_eq!((&*scope.provider, &*scope.account), (provider, account), "{url}");
    }
    let named = Capture {
        provider: Some("mine".into()),
        account: Some("me".into()),
        ..capture("gw.internal/claude", 200, &[])
    };
    let scope = dialects.scope(&named);
    assert_eq!((&*scope.provider, &*scope.account), ("mine", "me"));
}

#[test]
fn a_mapped_host_gets_its_providers_rules() {
    let dialects = dialects("providers: {hosts: [{host: gw.internal, provider: groq}]}");
    let call = dialects.normalize(&capture("gw.internal", 200, &[("x-ratelimit-remaining-requests", "9")]), NOW);
    assert_eq!(call.reports[0].window, Some(86400.0));
}

#[test]
fn models_of_a_pool_share_its_name() {
    let dialects = dialects("providers: {pools: [{name: opus-4, provider: anthropic, models: ['claude-opus-4*']}]}");
    for (provider, model, expected) in [
        ("anthropic", "claude-opus-4-1", "opus-4"),
        ("anthropic", "Claude-Opus-4", "opus-4"),
        ("anthropic", "claude-haiku-4-5", "claude-haiku-4-5"),
        ("vertex", "claude-opus-4-1", "claude-opus-4-1"),
    ] {
        let planned = Capture { provider: Some(provider.into()), model: Some(model.into()), ..Capture::default() };
        assert_eq!(dialects.scope(&planned).model, expected);
    }
}

const ACME: &str = "providers:
  hosts: [{host: api.acme.test, provider: acme}]
  dialects:
    - provider: acme
      account_header: X-Tenant
      retry_after_header: X-Back-Off
      throttle_statuses: [409, 503]
      buckets:
        - {limit_header: X-Calls-Cap, remaining_header: X-Calls-Left, reset_header: X-Calls-Refill,
           reset_format: milliseconds, window: 10s, limiter: fixed_window}
        - {name: words, used_header: X-Words, limit: '6000', unit: tokens}";

#[test]
fn a_custom_dialect_reads_its_own_headers() {
    let headers = [
        ("x-calls-cap", "50"),
        ("X-CALLS-LEFT", "0"),
        ("x_calls_refill", "2500"),
        ("x-words", "1000"),
        ("x-tenant", "t-1"),
        ("x-back-off", "3"),
    ];
    let dialects = dialects(ACME);
    assert!(headers.iter().all(|(name, _)| dialects.is_relevant(name)));
    for status in [409, 503] {
        let call = dialects.normalize(&capture("https://api.acme.test/", status, &headers), NOW);
        assert_eq!((call.outcome, call.retry_after, call.ran_out), (Outcome::Throttled, Some(3.0), Some(0)));
        assert_eq!(call.scope.account, "t-1");
        let [calls, words] = &call.reports[..] else { panic!("{call:?}") };
        assert_eq!((&*calls.bucket, calls.limit, calls.window), ("requests", Some(50.0), Some(10.0)));
        assert_eq!((calls.reset.unwrap().after, calls.limiter), (2.5, Some(LimiterKind::FixedWindow)));
        assert_eq!((&*words.bucket, words.remaining, words.unit), ("words", Some(5000.0), Unit::Tokens));
    }
    let elsewhere = dialects.normalize(&capture("https://api.other.test/", 409, &headers), NOW);
    assert_eq!((elsewhere.outcome, elsewhere.reports.len()), (Outcome::Error, 0));
}

#[test]
fn a_custom_bucket_joins_the_common_headers() {
    let dialects = dialects(
        "providers: {dialects: [{provider: api.acme.test, buckets:
          [{remaining_header: x-ratelimit-remaining, reset_header: x-ratelimit-reset, reset_format: milliseconds}]}]}",
    );
    let headers = [("x-ratelimit-limit", "50"), ("x-ratelimit-remaining", "20"), ("x-ratelimit-reset", "900")];
    let call = dialects.normalize(&capture("https://api.acme.test/", 200, &headers), NOW);
    let [report] = &call.reports[..] else { panic!("{call:?}") };
    assert_eq!((report.limit, report.remaining, report.reset.unwrap().after), (Some(50.0), Some(20.0), 0.9));
}

#[test]
fn bad_config_names_its_key() {
    let bucket = |fields: &str| format!("dialects: [{{provider: a, buckets: [{{{fields}}}]}}]");
    for (section, message) in [
        ("hosts: [{host: 'https://a.test', provider: a}]".to_owned(), "hosts[0].host: expected a host with no scheme"),
        ("hosts: [{host: a.test}]".to_owned(), "hosts[0]: expected a provider, an account or both"),
        ("pools: [{name: a, models: []}]".to_owned(), "pools[0].models: expected at least one model"),
        ("dialects: [{provider: a}, {provider: A}]".to_owned(), "dialects[1].provider: expected one dialect per"),
        ("dialects: [{provider: a, throttle_statuses: [200]}]".to_owned(), "expected statuses from 400 to 599"),
        ("dialects: [{provider: a, account_header: X-Api-Key}]".to_owned(), "expected a header that carries no cred"),
        (bucket("limit_header: a"), "buckets[0]: expected remaining_header or used_header"),
        (bucket("used_header: a, limit_header: A"), "expected a header that has no other use"),
        (bucket("used_header: 'a: b'"), "used_header: expected a header name"),
        (bucket("used_header: a, limit: 0"), "limit: expected a number above 0"),
        (bucket("used_header: a, window: 0s"), "window: expected a duration above 0"),
        (bucket("used_header: a, reset_format: ticks"), "buckets[0].reset_format"),
    ] {
        let error = format!("{:#}", config::parse(&format!("providers: {{{section}}}")).unwrap_err());
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn check_config_names_a_provider_that_is_a_near_miss() {
    let check = |yaml: &str| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ratewatch.yaml");
        std::fs::write(&path, yaml).unwrap();
        let output = crate::support::run(crate::support::ratewatch().arg("check-config").arg(path), "");
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    for (yaml, code, expected) in [
        (
            "limits: [{provider: gemnii, rpm: 5}]",
            1,
            "limits[0].provider: no provider is called `gemnii`. Did you mean `gemini`?",
        ),
        ("limits: [{provider: api.openai.com, rpm: 5}]", 1, "Did you mean `openai`?"),
        ("providers: {prices: [{provider: bedrok, output: 5}]}", 1, "Did you mean `bedrock`?"),
        (
            "providers: {hosts: [{host: a.example, provider: billing}]}\nlimits: [{provider: biling, rpm: 5}]",
            1,
            "`billing`?",
        ),
        ("providers: {hosts: [{host: a.example, provider: antropic}]}", 0, "Did you mean `anthropic`?"),
        ("providers: {dialects: [{provider: beta}]}\nlimits: [{provider: beta, rpm: 5}]", 0, "built-in rules"),
        ("providers: {prices: [{provider: bedrock, output: -1}]}", 2, "providers.prices[0].output"),
    ] {
        let (actual, complaint) = check(yaml);
        assert!(actual == code && complaint.contains(expected), "{yaml}: {actual} {complaint}");
    }
    let own = "limits: [{provider: Gemini, rpm: 5}, {provider: cloudflare, rpm: 5}, {provider: 'gem*', rpd: 5}]";
    assert_eq!(check(own), (0, String::new()));
}
