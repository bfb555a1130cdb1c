use std::io::Write;

use serde_json::{Value, json};

use crate::{assert_no_canary, start_agent};

/// What LiteLLM 1.108's proxy posted for calls to a mock, with the providers' hosts put in and tracebacks taken out.
const POSTED: &str = include_str!("fixtures/litellm.json");

#[test]
fn successes_and_failures_count_under_the_providers_own_names() {
    let agent = start_agent();
    let receipt: Value = agent.post("/v1/litellm", POSTED).json().unwrap();
    // The eighth is a call that LiteLLM refused by itself.
    assert_eq!(receipt, json!({"accepted": 7, "rejected": 0, "errors": []}));

    let scrape = agent.scrape();
    let openai = [("provider", "openai"), ("account", "org-test"), ("model", "gpt-4o")];
    let anthropic = [("provider", "anthropic"), ("account", "org-a"), ("model", "claude-sonnet-4-5")];
    for (scope, successes, limit, tokens) in [(openai, 3.0, 500.0, 63.0), (anthropic, 2.0, 50.0, 14.0)] {
        let with = |more| [&scope[..], &[more]].concat();
        assert_eq!(scrape.value("ratelimit_responses_total", &with(("outcome", "ok"))), Some(successes));
        assert_eq!(scrape.value("ratelimit_throttled_total", &with(("bucket", "requests"))), Some(1.0));
        assert_eq!(scrape.value("ratelimit_tokens_total", &scope), Some(tokens));
        assert_eq!(scrape.sum("ratelimit_retry_after_seconds_sum", &scope), 1.0);
        let limits = limits_of(scope[0].1);
        assert!(limits.contains(&limit) && !limits.contains(&1000.0), "{limits:?}");
    }
    assert_no_canary(agent);
}

/// The fixture is too old to give live gauges.
fn limits_of(provider: &str) -> Vec<f64> {
    let lines = crate::normalize(POSTED).into_iter().filter(|line| line["provider"] == provider);
    lines.map(|line| line["buckets"][0]["limit"].as_f64().unwrap_or_default()).collect()
}

#[test]
fn only_the_providers_refusals_count() {
    let failure = |message: &str, category: &str| {
        let error = json!({"error_code": "429", "error_message": message, "error_rate_limit_category": category});
        json!({"status": "failure", "custom_llm_provider": "openai", "error_information": error})
    };
    let records = json!([
        failure("You exceeded your current quota, please check your plan and billing details.", "vendor_rate_limit"),
        failure("Rate limit exceeded for api_key", "litellm_rate_limit"),
        {"status": "success", "custom_llm_provider": "openai", "cache_hit": true, "hidden_params": {}},
    ]);
    let outcomes: Vec<_> = crate::normalize(records.to_string()).iter().map(|line| line["outcome"].clone()).collect();
    assert_eq!(outcomes, ["quota_exhausted"]);
}

fn success(deployment: &str, headers: Value, prompt: &str) -> Value {
    json!({
        "status": "success", "api_base": "https://api.anthropic.com/v1/messages", "model": "claude-sonnet-4-5",
        "model_id": deployment, "messages": [{"role": "user", "content": prompt}], "total_tokens": 10,
        "hidden_params": {"additional_headers": headers},
    })
}

#[test]
fn a_batch_far_above_the_limit_on_bodies_is_counted_whole() {
    let agent = start_agent();
    let [usual, huge] = [400_000, 9 << 20].map(|size| success("a", json!({}), &"CANARY ".repeat(size / 7)).to_string());
    let body = format!("[{huge},{}]", vec![usual; 160].join(","));
    let receipt: Value = agent.post("/v1/litellm", body).json().unwrap();
    assert_eq!(receipt, json!({"accepted": 161, "rejected": 0, "errors": []}));
    assert_eq!(agent.scrape().sum("ratelimit_tokens_total", &[]), 1610.0);
    assert_no_canary(agent);
}

#[test]
fn a_body_that_breaks_keeps_its_whole_records_and_names_the_cause() {
    let agent = start_agent();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    write!(gzip, "[{0},{0}]", success("a", json!({}), "hi")).unwrap();
    let body = gzip.finish().unwrap();
    let post = |body: &[u8]| {
        let request = agent.http.post(format!("{}/v1/litellm", agent.url)).header("content-encoding", "gzip");
        request.body(body.to_vec()).send().unwrap()
    };
    assert_eq!(post(&body).status(), 200);
    let answer = post(&body[..body.len() - 30]);
    assert_eq!(answer.status(), 400);
    assert!(answer.text().unwrap().contains("not valid gzip"));
    assert_eq!(agent.scrape().sum("ratelimit_responses_total", &[]), 3.0);
}

#[test]
fn a_record_with_no_account_header_counts_under_its_deployments_account() {
    let agent = start_agent();
    let named =
        |deployment, account| success(deployment, json!({"llm_provider-anthropic-organization-id": account}), "");
    let streamed = || success("a", json!({}), "");
    agent.post("/v1/litellm", json!([named("a", "org-a"), named("b", "org-b"), streamed(), streamed()]).to_string());
    let scrape = agent.scrape();
    let counts = ["org-a", "org-b"].map(|account| scrape.sum("ratelimit_responses_total", &[("account", account)]));
    assert_eq!(counts, [3.0, 1.0]);
}
