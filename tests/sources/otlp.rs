use std::io::Write;

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use reqwest::blocking::Response;
use serde_json::{Value, json};
use tonic::codec::CompressionEncoding;

use crate::support::{self, Agent};
use crate::{provider, scrape_after};

fn span(id: u64, parent: Option<u64>, kind: u8, attributes: Value) -> Value {
    fn any(value: &Value) -> Value {
        match value {
            Value::Array(items) => json!({"arrayValue": {"values": items.iter().map(any).collect::<Vec<_>>()}}),
            Value::Number(number) => json!({"intValue": number.to_string()}),
            _ => json!({"stringValue": value}),
        }
    }
    let attributes =
        attributes.as_object().unwrap().iter().map(|(key, value)| json!({"key": key, "value": any(value)}));
    let ended = (support::now() * 1e9) as u64;
    json!({
        "traceId": "5b8efff798038103d269b633813fc60c", "spanId": format!("{id:016x}"), "kind": kind,
        "parentSpanId": parent.map_or(String::new(), |parent| format!("{parent:016x}")),
        "startTimeUnixNano": (ended - 1_000_000).to_string(), "endTimeUnixNano": ended.to_string(),
        "attributes": attributes.collect::<Vec<_>>(),
    })
}

fn call(id: u64, parent: Option<u64>, status: u16) -> Value {
    let date = httpdate::fmt_http_date(std::time::SystemTime::now());
    let attributes = json!({
        "http.response.status_code": status, "server.address": "api.openai.com",
        "http.response.header.date": date.split(',').collect::<Vec<_>>(),
        "http.response.header.x_ratelimit_remaining_tokens": ["7"],
    });
    span(id, parent, 3, attributes)
}

fn request(spans: &[Value]) -> Value {
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "checkout"}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

fn message(spans: &[Value]) -> ExportTraceServiceRequest {
    serde_json::from_value(request(spans)).unwrap()
}

fn post(agent: &Agent, content_type: &str, body: Vec<u8>) -> Response {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&body).unwrap();
    let request = agent.http.post(format!("{}/v1/traces", agent.url)).header("content-type", content_type);
    request.header("content-encoding", "gzip").body(gzip.finish().unwrap()).send().unwrap()
}

fn export(agent: &Agent, request: ExportTraceServiceRequest) -> Result<ExportTraceServiceResponse, tonic::Code> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let client = TraceServiceClient::connect(agent.url.clone()).await.unwrap();
        let answer = client.send_compressed(CompressionEncoding::Gzip).export(request).await;
        answer.map(tonic::Response::into_inner).map_err(|status| status.code())
    })
}

#[test]
fn a_bad_span_is_a_partial_success_on_every_transport() {
    let agent = Agent::start();
    let server = span(3, None, 2, json!({"http.status_code": 429, "http.response.header.retry_after": ["1"]}));
    let other = span(4, None, 3, json!({"db.system": "redis"}));
    let spans = |id| [call(id, None, 429), call(2, None, 7), server.clone(), other.clone()];
    let error = "span 2: http.response.status_code: expected an HTTP status, such as 429";

    let answer: Value =
        post(&agent, "application/json; charset=utf-8", request(&spans(5)).to_string().into()).json().unwrap();
    assert_eq!(answer, json!({"partialSuccess": {"rejectedSpans": "1", "errorMessage": error}}));
    assert!(agent.scrape().value("ratelimit_clock_skew_seconds", &[]).is_some(), "the split date was rejoined");
    let answer = post(&agent, "application/x-protobuf", message(&spans(6)).encode_to_vec());
    assert_eq!(answer.headers()["content-type"], "application/x-protobuf");
    let over_http = ExportTraceServiceResponse::decode(answer.bytes().unwrap()).unwrap();
    for answer in [over_http, export(&agent, message(&spans(7))).unwrap()] {
        let partial = answer.partial_success.unwrap();
        assert_eq!((partial.rejected_spans, partial.error_message.as_str()), (1, error));
    }

    let scrape = scrape_after(&agent, 3);
    assert_eq!(scrape.sum("ratelimit_throttled_total", &[("provider", "openai"), ("client", "checkout")]), 3.0);
    assert_eq!(scrape.value("ratelimit_remaining", &[("bucket", "tokens")]), Some(7.0));
}

#[test]
fn a_retried_export_counts_once() {
    let agent = Agent::start();
    let parent = span(1, None, 3, json!({"gen_ai.request.model": "o1", "gen_ai.usage.input_tokens": 5}));
    let spans = [call(3, Some(1), 429), call(2, Some(1), 200), parent];
    agent.post("/v1/traces", request(&spans).to_string());
    assert_eq!(export(&agent, message(&spans)), Ok(ExportTraceServiceResponse::default()));
    let scrape = agent.scrape();
    assert_eq!(scrape.sum("ratelimit_responses_total", &[]), 2.0);
    assert_eq!(scrape.value("ratelimit_tokens_total", &[]), Some(5.0));
    assert_eq!(scrape.value("ratewatch_spans_duplicate_total", &[]), Some(2.0));
}

#[test]
fn whole_requests_get_the_specifications_answers() {
    let agent = Agent::launch().config("capacity: {max_body: 64KiB}").start();
    assert_eq!(post(&agent, "application/json", b"{}".into()).text().unwrap(), "{}");
    assert_eq!(export(&agent, message(&[])), Ok(ExportTraceServiceResponse::default()));
    for (content_type, body, status) in [
        ("application/x-protobuf", "", 200),
        ("application/x-protobuf", "CANARY is no protobuf", 400),
        ("application/json", "{\"resourceSpans\": \"CANARY\"}", 400),
        ("application/json", "{\"CANARY", 400),
        ("text/plain", "{}", 415),
        ("application/json", &" ".repeat(100_000), 413),
    ] {
        let answer = post(&agent, content_type, body.into());
        assert_eq!(answer.status(), status, "{content_type}");
        assert!(!answer.text().unwrap().contains("CANARY"));
    }
    let large = span(1, None, 1, json!({"prompt": "x".repeat(100_000)}));
    assert_eq!(export(&agent, message(&[large])), Err(tonic::Code::ResourceExhausted));
}

#[test]
fn a_span_whose_parent_never_comes_is_counted_without_a_model() {
    let agent = Agent::start();
    agent.post("/v1/traces", request(&[call(2, Some(1), 429), call(4, Some(3), 200)]).to_string());
    let parent = span(3, None, 3, json!({"gen_ai.request.model": "o1", "gen_ai.usage.input_tokens": 5}));
    export(&agent, message(&[parent])).unwrap();
    let scrape = scrape_after(&agent, 2);
    assert_eq!(scrape.value("ratelimit_tokens_total", &[("model", "o1")]), Some(5.0));
    assert_eq!(scrape.sum("ratelimit_throttled_total", &[("model", "")]), 1.0);
    assert_eq!(scrape.value("ratewatch_spans_unjoined_total", &[("reason", "timeout")]), Some(1.0));
    assert_eq!(scrape.value("ratewatch_spans_held", &[]), Some(0.0));
}

#[test]
fn held_spans_reach_the_last_export() {
    let (sender, exports) = std::sync::mpsc::channel();
    let collector = provider::serve(axum::Router::new().fallback(async move |body: bytes::Bytes| {
        sender.send(String::from_utf8_lossy(&body).into_owned()).unwrap();
    }));
    let mut agent = Agent::launch().env("OTEL_EXPORTER_OTLP_ENDPOINT", collector).start();
    agent.post("/v1/traces", request(&[call(2, Some(1), 429)]).to_string());
    assert!(agent.stop().success());
    assert!(exports.try_iter().any(|export| export.contains("checkout")));
}
