//! OTLP's two transports. The server puts a [`RejectedRequest`] in the form that each expects.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use serde_json::json;

use super::traces::{Encoding, Traces};
use crate::agent::Agent;
use crate::server::body::Payload;
use crate::server::rejection::RejectedRequest;

const GRPC_METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
/// A flag for compression, then a length.
const GRPC_PREFIX_BYTES: usize = 5;
const PROTOBUF: &str = "application/x-protobuf";

pub fn routes(agent: &Arc<Agent>) -> Router {
    // An exporter uses OTEL_EXPORTER_OTLP_TRACES_ENDPOINT as it is, so one without a path posts to the root.
    Router::new()
        .route("/v1/traces", post(http))
        .route("/", post(http))
        .route(GRPC_METHOD, post(grpc))
        .with_state(Traces::start(agent))
}

async fn http(State(traces): State<Arc<Traces>>, request: Request) -> Result<Response, RejectedRequest> {
    let encoding = match first_word(request.headers(), header::CONTENT_TYPE).as_str() {
        PROTOBUF | "application/protobuf" => Some(Encoding::Protobuf),
        "application/json" => Some(Encoding::Json),
        _ => None,
    };
    let payload = Payload::read(&traces.agent, request).await?;
    let encoding = encoding.ok_or_else(|| {
        let message = format!("Content-Type: expected {PROTOBUF} or application/json");
        RejectedRequest::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "bad_encoding", message)
    })?;
    let answer = payload.decode(|body| traces.ingest(encoding, body))?;
    Ok(match (encoding, &answer.partial_success) {
        (Encoding::Protobuf, _) => ([(header::CONTENT_TYPE, PROTOBUF)], answer.encode_to_vec()).into_response(),
        (Encoding::Json, None) => Json(json!({})).into_response(),
        (Encoding::Json, Some(partial)) => Json(json!({
            "partialSuccess": {"rejectedSpans": partial.rejected_spans.to_string(), "errorMessage": partial.error_message}
        }))
        .into_response(),
    })
}

/// The framing is done here, and not by tonic, so that a message is held to the same limits as any other body.
async fn grpc(State(traces): State<Arc<Traces>>, request: Request) -> Result<Response, RejectedRequest> {
    let compression = first_word(request.headers(), HeaderName::from_static("grpc-encoding"));
    let payload = Payload::read(&traces.agent, request).await?;
    let is_compressed = match payload.split_first_chunk::<GRPC_PREFIX_BYTES>() {
        Some((&[flag, ref length @ ..], message)) if u32::from_be_bytes(*length) as usize == message.len() => flag != 0,
        _ => return Err(RejectedRequest::bad_request("expected one whole gRPC message")),
    };
    let answer = match (is_compressed, compression.as_str()) {
        (false, _) => payload.decode(|body| traces.ingest(Encoding::Protobuf, &body[GRPC_PREFIX_BYTES..]))?,
        (true, "gzip") => payload.gunzip(GRPC_PREFIX_BYTES)?.decode(|body| traces.ingest(Encoding::Protobuf, body))?,
        (true, _) => {
            traces.agent.count_rejected("bad_encoding", 1);
            let status = tonic::Status::unimplemented("the only grpc-encoding that is read is gzip");
            return Ok(([("grpc-accept-encoding", "gzip")], status.into_http::<Body>()).into_response());
        }
    };
    Ok(grpc_response(&answer))
}

fn grpc_response(answer: &ExportTraceServiceResponse) -> Response {
    let message = answer.encode_to_vec();
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let trailers = HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"))]);
    let body = Full::new(Bytes::from(framed)).with_trailers(ready(Some(Ok::<_, Infallible>(trailers))));
    ([("content-type", "application/grpc"), ("grpc-accept-encoding", "gzip")], Body::new(body)).into_response()
}

/// A header's value in lower case, without its parameters.
fn first_word(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
