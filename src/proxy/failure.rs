//! The proxy's own failures, marked so that nobody takes them for the provider's.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderName};
use hyper::{Response, StatusCode};
use parking_lot::Mutex;

pub const ERROR_HEADER: HeaderName = HeaderName::from_static("ratewatch-error");
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub struct Failure {
    status: StatusCode,
    /// The value of `Ratewatch-Error`.
    code: &'static str,
    /// It never quotes the request.
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    /// The body has the shape that providers' SDKs show to their users.
    pub fn into_response(self) -> Response<Full<Bytes>> {
        let message = format!("ratewatch proxy: {}", self.message);
        let body = serde_json::json!({"error": {"type": "ratewatch_proxy", "code": self.code, "message": message}});
        let response = Response::builder().status(self.status).header(ERROR_HEADER, self.code);
        response.header(CONTENT_TYPE, "application/json").body(format!("{body}\n").into()).expect("the parts are valid")
    }
}

/// Keeps a failure that hits every call from filling the log.
#[derive(Default)]
pub struct OccasionalWarning {
    last: Mutex<Option<Instant>>,
}

impl OccasionalWarning {
    pub fn warn(&self, message: impl std::fmt::Display) {
        let mut last = self.last.lock();
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{message}");
        }
    }
}
