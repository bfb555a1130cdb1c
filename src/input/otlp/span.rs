//! From a span's attributes to a capture.

use super::attribute::{Attribute, HEADER_PREFIX};
use crate::input::fields;
use crate::input::flaw::{Flaw, MAX_HEADERS, Rejection};
use crate::input::json::Json;
use crate::model::{Capture, Header, Text, Wall, number};

/// Spans of these operations sum the usage of many calls.
const ORCHESTRATIONS: [&str; 7] =
    ["invoke_agent", "invoke_workflow", "execute_tool", "AGENT", "CHAIN", "TOOL", "RETRIEVER"];

/// Unique across traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpanId {
    pub trace: u128,
    pub span: u64,
}

pub struct Span<'a> {
    pub id: Option<SpanId>,
    /// Absent where the work began: at the root of a trace, or at a server or a consumer.
    pub parent: Option<SpanId>,
    /// Epoch nanoseconds.
    pub started: u64,
    pub ended: u64,
    /// Whether `capture` is an HTTP client's response. If not, it has no more than a model, its usage and an error.
    pub is_response: bool,
    /// `ratewatch proxy` has reported this response, or wrote it itself.
    pub is_from_our_proxy: bool,
    pub capture: Capture<'a>,
}

/// `SpanKind`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Other,
    Client,
    /// A server or a consumer: its response is the service's own, and not a provider's.
    Entry,
}

impl Kind {
    pub fn from_number(number: u64) -> Self {
        match number {
            3 => Self::Client,
            2 | 5 => Self::Entry,
            _ => Self::Other,
        }
    }
}

/// Ids of 0 are absent.
#[derive(Default)]
pub struct Draft<'a> {
    pub trace_id: u128,
    pub span_id: u64,
    pub parent_id: u64,
    pub kind: Kind,
    pub started: u64,
    pub ended: u64,
    pub status_message: Option<Text<'a>>,
    capture: Capture<'a>,
    status: Option<Text<'a>>,
    host: Option<Text<'a>>,
    path: Option<Text<'a>>,
    any_model: Option<Text<'a>>,
    is_orchestration: bool,
}

impl<'a> Draft<'a> {
    /// `value` gives the attribute as text, and is called only for those that are read.
    #[inline]
    pub fn attribute(&mut self, key: &'a str, value: impl FnOnce() -> Option<Text<'a>>) {
        let (capture, value) = (&mut self.capture, || value().filter(|text| !text.is_empty() && text != "[REDACTED]"));
        if let Some(name) = key.strip_prefix(HEADER_PREFIX) {
            if let Some(value) = value().filter(|_| capture.headers.len() <= MAX_HEADERS) {
                capture.headers.push(Header { name: name.into(), value });
            }
            return;
        }
        let Ok(attribute) = key.parse() else { return };
        let Some(value) = value() else { return };
        let (amount, usage) = (|| number::amount(&value), &mut capture.usage);
        match attribute {
            Attribute::Status => self.status = Some(value),
            Attribute::Url => capture.url = Some(value),
            Attribute::Host => self.host = Some(value),
            Attribute::Path => self.path = Some(value),
            Attribute::ErrorType => capture.error_code = Some(value).filter(|code| fields::is_error_code(code)),
            Attribute::RetryCount => capture.retry_count = amount().map(|count| count as u32),
            Attribute::Model => capture.model = Some(value),
            Attribute::AnyModel => self.any_model = Some(value),
            Attribute::Parameters => {
                let parameters = Json::first_in(&value).unwrap_or(Json::NULL);
                let model = || parameters.get("model").text().map(|model| model.into_owned().into());
                capture.model = capture.model.take().or_else(model);
                usage.max_tokens = usage.max_tokens.or_else(|| fields::max_tokens(parameters));
            }
            Attribute::MaxTokens => usage.max_tokens = amount(),
            Attribute::InputTokens => usage.input_tokens = amount(),
            Attribute::OutputTokens => usage.output_tokens = amount(),
            Attribute::TotalTokens => usage.tokens = amount(),
            Attribute::CacheReadTokens => usage.cache_read_tokens = amount(),
            Attribute::CacheWriteTokens => usage.cache_write_tokens = amount(),
            Attribute::Operation => self.is_orchestration |= ORCHESTRATIONS.contains(&&*value),
        }
    }

    pub fn finish(self, service: Option<&'a str>) -> Result<Span<'a>, Flaw> {
        let id = |span| (span != 0).then_some(SpanId { trace: self.trace_id, span });
        let (id, parent) = (id(self.span_id), id(self.parent_id).filter(|_| self.kind != Kind::Entry));
        let mut capture = if self.kind == Kind::Entry { Capture::default() } else { self.capture };
        capture.model = capture.model.or(self.any_model.filter(|_| self.kind != Kind::Entry));
        capture.body = self.status_message.filter(|message| !message.is_empty());
        // The conventions add the cache to the input. Input that is smaller than the cache comes from an older SDK.
        let cached = [capture.usage.cache_read_tokens, capture.usage.cache_write_tokens].into_iter().flatten();
        capture.usage.input_includes_cache = Some(cached.sum()) <= capture.usage.input_tokens;
        if self.is_orchestration {
            (capture.model, capture.usage) = Default::default();
        }
        // Browsers report status 0 for a request that got no answer.
        let status = self.status.filter(|status| status != "0");
        let is_outbound = self.kind == Kind::Client || capture.model.is_some();
        let is_response = !capture.headers.is_empty() || (is_outbound && status.is_some());
        if is_response {
            let unreadable = || Flaw::field("http.response.status_code", "an HTTP status, such as 429");
            capture.status = status.map(|status| fields::status_in(&status).ok_or_else(unreadable)).transpose()?;
            let from_parts = |host: Text<'_>| fields::url(&host, self.path.as_deref().unwrap_or_default());
            capture.url = capture.url.or_else(|| self.host.map(from_parts));
            capture.time = (self.ended > 0).then(|| Wall(self.ended as f64 / 1e9));
            let took = self.ended.checked_sub(self.started).filter(|_| self.started > 0);
            capture.duration_ms = took.map(|nanos| nanos as f64 / 1e6);
        }
        if is_response || capture.model.is_some() {
            capture.client = service.filter(|name| !name.starts_with("unknown_service")).map(Into::into);
            Flaw::check(&capture)?;
        }
        let is_from_our_proxy = fields::is_from_our_proxy(&capture.headers);
        Ok(Span { id, parent, started: self.started, ended: self.ended, is_response, is_from_our_proxy, capture })
    }
}

/// Puts an array's next item on the others. Some SDKs split a header's value at its commas, even inside a date.
pub fn rejoin<'a>(joined: &mut Option<Text<'a>>, item: Option<Text<'a>>) {
    match (joined.as_mut(), item) {
        (Some(joined), Some(item)) => joined.to_mut().extend([", ", item.trim_start()]),
        (None, item) => *joined = item,
        (_, None) => {}
    }
}

/// An id's bytes as a number.
pub fn id_from_bytes(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |id: u128, byte| id.rotate_left(8) ^ u128::from(*byte))
}

/// The request as a whole cannot be read. It never quotes the input.
#[derive(Debug, thiserror::Error)]
#[error("the body is not an OTLP ExportTraceServiceRequest: {0}")]
pub struct Unreadable(pub(super) String);

/// Numbers the spans of a request, for their errors.
pub fn numbered(mut each: impl FnMut(Result<Span<'_>, Rejection>)) -> impl FnMut(Result<Span<'_>, Flaw>) {
    let mut count = 0;
    move |span| {
        count += 1;
        each(span.map_err(|flaw| flaw.in_record(count)));
    }
}
