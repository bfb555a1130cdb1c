//! The parts of a body that may be about a limit. A completion is never one of them.

use regex::bytes::Regex;
use serde_json::{Value, json};

use crate::dialect::json::{at, objects_under, parse};
use crate::dialect::pattern::patterns;

/// Only this much of an error is read.
const MAX_ERROR_BYTES: usize = 8192;
/// A larger success is searched only for its cost and its last events, since refusals are short.
const MAX_DOCUMENT_BYTES: usize = 128 * 1024;
/// An error about credentials may quote them.
const CREDENTIAL_STATUSES: [u16; 2] = [401, 407];
/// Where a success, or an event of a stream, holds an error.
const ERROR_PATHS: [&str; 4] = ["error", "errors", "error_message", "response.error"];
/// An error ends a stream, but an end marker may follow it.
const LAST_EVENTS: usize = 3;
pub const COST_MARKER: &str = "throttleStatus";

patterns! {
    /// Saves parsing the successes that can hold neither an error nor a cost.
    SUCCESS_HINT: Regex = format!(r#""error(?:s|_message)?"\s*:\s*[\[{{"]|"type"\s*:\s*"error"|:exception-type|{COST_MARKER}"#);
    /// A header of an AWS event stream. The control bytes cannot come from JSON.
    STREAM_EXCEPTION: Regex = r":exception-type\x07\x00[\x01-\x40]([A-Za-z]+Exception)";
}

#[derive(Default)]
pub struct Parts {
    pub error: Option<String>,
    /// Shopify's `extensions.cost`.
    pub cost: Option<String>,
}

impl Parts {
    pub fn of(status: Option<u16>, body: &[u8]) -> Self {
        match status {
            Some(status) if CREDENTIAL_STATUSES.contains(&status) => Self::default(),
            Some(..400) => Self::of_success(body),
            None if may_be_success(body) => Self::of_success(body),
            _ => Self { error: Some(start_of(body)), cost: None },
        }
    }

    fn of_success(body: &[u8]) -> Self {
        if !SUCCESS_HINT.is_match(body) {
            return Self::default();
        }
        let exception = STREAM_EXCEPTION.captures(body).map(|found| format!("type: {}", start_of(&found[1])));
        let error = exception.or_else(|| documents(body).iter().find_map(error_in));
        let cost = objects_under(body, "extensions").next().and_then(|mut extensions| {
            extensions.get_mut("cost").map(Value::take).filter(|cost| cost.get(COST_MARKER).is_some())
        });
        // A sender passes the cost on as masked text.
        let sent_cost = || Some(documents(body).first()?.get("extensions")?.as_str()?.to_owned());
        Self { error, cost: cost.map(|cost| cost.to_string()).or_else(sent_cost) }
    }
}

/// Without a status, an error's message cannot be told from a completion except by its shape.
fn may_be_success(body: &[u8]) -> bool {
    let is_flat_error = |document: &Value| {
        ["message", "Message", "code", "errorCode", "detail", "__type"]
            .iter()
            .any(|key| document.get(key).is_some_and(Value::is_string))
            || document.get("Error").is_some()
    };
    let is_structured = ["{\"", "[{", "data:", "event:"].iter().any(|start| body.starts_with(start.as_bytes()));
    documents(body).first().map_or(is_structured && body.len() > MAX_ERROR_BYTES, |document| !is_flat_error(document))
}

/// The body as JSON, or else the last events of a stream, last first.
fn documents(body: &[u8]) -> Vec<Value> {
    match (body.len() <= MAX_DOCUMENT_BYTES).then(|| parse(body)).flatten() {
        Some(Value::Array(mut items)) => items.pop().into_iter().collect(),
        Some(document) => vec![document],
        None => {
            let events = body.rsplit(|byte| *byte == b'\n').filter_map(|line| parse(line.strip_prefix(b"data:")?));
            events.take(LAST_EVENTS).collect()
        }
    }
}

fn error_in(document: &Value) -> Option<String> {
    let is_set = |value: &&Value| match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        _ => false,
    };
    let whole = Some(document).filter(|document| document["type"] == "error");
    let error = whole.or_else(|| ERROR_PATHS.iter().find_map(|path| at(document, path).filter(is_set)))?;
    Some(start_of(error.to_string().as_bytes()))
}

fn start_of(text: &[u8]) -> String {
    // Text that was copied from a web page has no-break spaces.
    String::from_utf8_lossy(&text[..text.len().min(MAX_ERROR_BYTES)]).replace('\u{a0}', " ")
}

pub fn rules() -> Value {
    json!({
        "max_bytes": MAX_ERROR_BYTES,
        "never_statuses": CREDENTIAL_STATUSES,
        "success_hint": SUCCESS_HINT.as_str(),
        "error_paths": ERROR_PATHS,
        "stream_exception": STREAM_EXCEPTION.as_str(),
        "cost_marker": COST_MARKER,
    })
}
