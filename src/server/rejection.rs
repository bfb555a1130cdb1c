//! The answer to a request that the agent will not serve.

use axum::Json;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use prost::Message;
use serde_json::json;
use tonic::Code;

/// Every reason that the server itself gives.
pub const REASONS: [&str; 11] = [
    "bad_request",
    "bad_encoding",
    "body_too_large",
    "bodies_in_flight",
    "slow_client",
    "too_many_connections",
    "too_many_readers",
    "tls_handshake",
    "unauthorized",
    "cross_origin",
    "unknown_host",
];

/// As a response it is `{"error": message}`. The server counts it by reason, and rewrites it for OTLP and gRPC callers.
#[derive(Clone, Debug)]
pub struct RejectedRequest {
    pub status: StatusCode,
    /// A value of the `reason` label of `ratewatch_requests_refused_total`.
    pub reason: &'static str,
    /// Names the cause, and never quotes the request.
    pub message: String,
}

impl RejectedRequest {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    /// A 503 with Retry-After.
    pub fn busy(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason, message)
    }
}

impl IntoResponse for RejectedRequest {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({ "error": self.message }))).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
            }
            StatusCode::UNAUTHORIZED => {
                headers.append(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"ratewatch\""));
                headers.append(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"ratewatch\""));
            }
            _ => {}
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// The form of error that a caller can read.
#[derive(Clone, Copy)]
pub enum Caller {
    Plain,
    Grpc,
    OtlpProtobuf,
    OtlpJson,
}

/// `google.rpc.Status`.
#[derive(Message, serde::Serialize)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

impl Caller {
    pub fn of<B>(request: &Request<B>) -> Self {
        let content_type = request.headers().get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let is = |kind: &str| {
            content_type.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind.as_bytes()))
        };
        match request.uri().path() {
            _ if is("application/grpc") => Self::Grpc,
            "/v1/traces" if is("application/x-protobuf") => Self::OtlpProtobuf,
            "/v1/traces" => Self::OtlpJson,
            _ => Self::Plain,
        }
    }

    /// Puts the response that was made from `rejection` in this caller's form.
    pub fn rewrite(self, rejection: RejectedRequest, response: Response) -> Response {
        let code = match rejection.status {
            StatusCode::UNAUTHORIZED => Code::Unauthenticated,
            StatusCode::FORBIDDEN => Code::PermissionDenied,
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Code::Unimplemented,
            StatusCode::REQUEST_TIMEOUT => Code::DeadlineExceeded,
            StatusCode::PAYLOAD_TOO_LARGE => Code::ResourceExhausted,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::InvalidArgument,
        };
        let status = RpcStatus { code: code.into(), message: rejection.message };
        let (content_type, body) = match self {
            Self::Plain => return response,
            Self::Grpc => return tonic::Status::new(code, status.message).into_http(),
            Self::OtlpProtobuf => ("application/x-protobuf", status.encode_to_vec()),
            Self::OtlpJson => ("application/json", json!(status).to_string().into_bytes()),
        };
        let (mut parts, _) = response.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        Response::from_parts(parts, body.into())
    }
}
