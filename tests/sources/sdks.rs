//! OpenTelemetry's real SDKs and instrumentations, set up as the manual says.

use std::process::Command;

use axum::http::StatusCode;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{Agent, tool};
use crate::{assert_no_canary, assert_throttle_and_retry, provider, repository, scrape_after, start_agent};

const HEADER_PATTERNS: &str = ".*limit.*,retry-after.*,date,age,openai-.*,anthropic-.*,ratewatch-.*,x-amzn-errortype";

fn run(command: &mut Command, agent: &Agent, settings: &[(&str, &str)]) {
    command.env_clear().envs(settings.iter().copied()).envs([
        ("OTEL_SERVICE_NAME", "checkout"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &agent.url),
        ("OTEL_METRICS_EXPORTER", "none"),
        ("OTEL_LOGS_EXPORTER", "none"),
        ("OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_CLIENT_REQUEST", ".*"),
        ("OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_CLIENT_RESPONSE", HEADER_PATTERNS),
    ]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn run_python_sdk(settings: &[(&str, &str)]) {
    let agent = start_agent();
    let mut command = Command::new(tool("sources/bin/python"));
    command.arg(tool("sources/bin/opentelemetry-instrument"));
    command.arg(tool("sources/bin/python")).arg(repository("tests/sources/programs/traced_app.py"));
    run(command.arg(provider::start()), &agent, settings);
    let scrape = assert_throttle_and_retry(&agent, &[("model", "gpt-4o"), ("client", "checkout")]);
    assert_eq!(scrape.value("ratelimit_tokens_total", &[]), Some(21.0));
    assert!(scrape.value("ratelimit_clock_skew_seconds", &[]).is_some(), "the Date header was read");
    assert_no_canary(agent);
}

#[test]
fn python_over_grpc() {
    run_python_sdk(&[]);
    run_python_sdk(&[("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"), ("OTEL_SEMCONV_STABILITY_OPT_IN", "http")]);
}

#[test]
fn python_over_http() {
    run_python_sdk(&[("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"), ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")]);
}

/// The endpoint for traces has no path here, which makes Node post to the root.
#[test]
fn node_with_fetch_and_http() {
    let (agent, modules) = (start_agent(), tool("sources-node/node_modules"));
    let mut command = Command::new(tool("node"));
    command.arg("--require").arg(repository("deploy/sources/otel.cjs"));
    command.arg(repository("tests/sources/programs/app.cjs")).arg(provider::start());
    let settings = [("NODE_PATH", modules.to_str().unwrap()), ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &agent.url)];
    run(&mut command, &agent, &settings);
    assert_throttle_and_retry(&agent, &[("client", "checkout")]);
    assert_no_canary(agent);
}

fn run_openai_sdk(instrumentation: &str) {
    let openai = provider::serve(Router::new().fallback(async |Json(request): Json<Value>| {
        let message = "You exceeded your current quota, please check your plan and billing details.";
        let (status, body) = match request["model"].as_str().unwrap() {
            "unpaid" => (429, json!({"error": {"message": message, "code": "insufficient_quota"}})),
            "o3" => {
                let usage = json!({"input_tokens": 100, "output_tokens": 7, "total_tokens": 107,
                    "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}});
                (200, json!({"id": "r", "status": "completed", "model": "o3-dated", "output": [], "usage": usage}))
            }
            _ => {
                let usage = json!({"prompt_tokens": 9, "completion_tokens": 12, "total_tokens": 21});
                (200, json!({"id": "c", "model": "gpt-4o-dated", "choices": [], "usage": usage}))
            }
        };
        let headers = [("openai-organization", "org-test"), ("retry-after-ms", "1")];
        (StatusCode::from_u16(status).unwrap(), headers, Json(body))
    }));
    let agent = start_agent();
    let mut command = Command::new(tool("sources-genai/bin/python"));
    run(command.arg(repository("tests/sources/programs/genai_app.py")).args([&openai, instrumentation]), &agent, &[]);
    let scrape = scrape_after(&agent, 4);
    assert_eq!(scrape.value("ratelimit_tokens_total", &[("model", "gpt-4o")]), Some(21.0), "{}", scrape.text);
    assert_eq!(scrape.value("ratelimit_tokens_total", &[("model", "o3")]), Some(107.0));
    let unpaid = [("model", "unpaid"), ("outcome", "quota_exhausted")];
    assert_eq!(scrape.value("ratelimit_responses_total", &unpaid), Some(2.0), "both attempts");
    assert_no_canary(agent);
}

#[test]
fn openinference() {
    run_openai_sdk("openinference.instrumentation.openai");
}

#[test]
fn openllmetry() {
    run_openai_sdk("opentelemetry.instrumentation.openai");
}
