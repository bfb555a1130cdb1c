//! Token counts from a response's body: JSON, server-sent events or an AWS event stream.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memchr::memmem;
use regex::bytes::Regex;
use serde_json::{Value, json};

use crate::dialect::json::{at, objects_under};
use crate::dialect::pattern::patterns;
use crate::model::{Capture, Phase, Usage};

const HEAD_BYTES: usize = 16 * 1024;
const TAIL_BYTES: usize = 48 * 1024;

/// The keys that hold a usage object. The first that is found with a count wins.
const OBJECTS: [&str; 3] = ["amazon-bedrock-invocationMetrics", "usageMetadata", "usage"];
/// Each field of a capture, and its paths in a usage object. The first that is there wins.
const FIELDS: [(&str, &[&str]); 5] = [
    ("tokens", &["total_tokens", "totalTokens", "totalTokenCount"]),
    ("input_tokens", &["prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount", "inputTokenCount"]),
    (
        "output_tokens",
        &["completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount", "outputTokenCount"],
    ),
    (
        "cache_read_tokens",
        &[
            "cache_read_input_tokens",
            "cacheReadInputTokens",
            "cacheReadInputTokenCount",
            "cachedContentTokenCount",
            "prompt_tokens_details.cached_tokens",
            "input_tokens_details.cached_tokens",
        ],
    ),
    ("cache_write_tokens", &["cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWriteInputTokenCount"]),
];
/// A usage object with one of these keys counts cached tokens as input too.
const CACHE_IS_IN_INPUT: [&str; 3] = ["prompt_tokens", "input_tokens_details", "promptTokenCount"];

static FINDERS: LazyLock<[memmem::Finder<'_>; 3]> = LazyLock::new(|| OBJECTS.map(memmem::Finder::new));

patterns! {
    /// Bedrock's InvokeModel stream wraps each of the model's events in base64.
    WRAPPED_CHUNK: Regex = r#""bytes":"([A-Za-z0-9+/=]+)""#;
}

/// The start and the end of a body, which is where usage and errors are reported.
#[derive(Default)]
pub struct BodyEnds(Vec<u8>);

impl BodyEnds {
    pub fn push(&mut self, chunk: &[u8]) {
        self.0.extend_from_slice(chunk);
        if self.0.len() > HEAD_BYTES + 2 * TAIL_BYTES {
            // No JSON holds a NUL, so nothing parses across the cut.
            self.0[HEAD_BYTES] = 0;
            self.0.drain(HEAD_BYTES + 1..self.0.len() - TAIL_BYTES);
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// The amounts as the provider gave them. `body` may be whole, or the bytes of [`BodyEnds`].
pub fn usage(body: &[u8]) -> Usage {
    if body.starts_with(b"event: message_start") || body.starts_with(b"event:message_start") {
        return anthropic_stream(body);
    }
    let unwrapped = || {
        let chunk = WRAPPED_CHUNK.captures_iter(body).last()?;
        last_usage(&BASE64_STANDARD.decode(&chunk[1]).ok()?)
    };
    last_usage(body).or_else(unwrapped).unwrap_or_default()
}

/// The amounts that a capture gives, or else those in the body of a success.
pub fn usage_of(capture: &Capture<'_>) -> Usage {
    let needs_body = capture.usage.total().is_none() && capture.phase != Phase::Headers;
    match capture.body.as_deref().filter(|_| needs_body && matches!(capture.status, Some(200..300))) {
        Some(body) => Usage { max_tokens: capture.usage.max_tokens, ..usage(body.as_bytes()) },
        None => capture.usage,
    }
}

/// The first event has the input, and a placeholder for the output that only `message_delta` replaces.
fn anthropic_stream(body: &[u8]) -> Usage {
    let (start, end) = body.split_at(memmem::rfind(body, b"\"message_delta\"").unwrap_or(body.len()));
    let first = last_usage(&start[..start.len().min(HEAD_BYTES)]).unwrap_or_default();
    let last = last_usage(end).unwrap_or_default();
    Usage {
        input_tokens: last.input_tokens.or(first.input_tokens),
        cache_read_tokens: last.cache_read_tokens.or(first.cache_read_tokens),
        cache_write_tokens: last.cache_write_tokens.or(first.cache_write_tokens),
        ..last
    }
}

fn last_usage(text: &[u8]) -> Option<Usage> {
    // Searching forwards is far quicker than backwards, so it rules out the keys that are absent.
    let present = OBJECTS.iter().zip(&*FINDERS).filter(|(_, finder)| finder.find(text).is_some());
    let objects = present.flat_map(|(key, _)| objects_under(text, key));
    objects.map(|object| read(&object)).find(|usage| *usage != Usage::default())
}

fn read(object: &Value) -> Usage {
    let [tokens, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] =
        FIELDS.map(|(_, paths)| paths.iter().find_map(|path| Some(at(object, path)?.as_u64()? as f64)));
    let input_includes_cache = cache_read_tokens.or(cache_write_tokens).is_some()
        && CACHE_IS_IN_INPUT.iter().any(|key| object.get(key).is_some());
    let max_tokens = None;
    Usage {
        tokens,
        input_tokens,
        output_tokens,
        max_tokens,
        cache_read_tokens,
        cache_write_tokens,
        input_includes_cache,
    }
}

pub fn rules() -> Value {
    let fields = FIELDS.iter().flat_map(|(field, paths)| paths.iter().map(move |path| [path, field]));
    json!({
        "objects": OBJECTS,
        "fields": fields.collect::<Vec<_>>(),
        "cache_is_in_input": CACHE_IS_IN_INPUT,
        "wrapped_chunk": WRAPPED_CHUNK.as_str(),
        "head_bytes": HEAD_BYTES,
        "tail_bytes": TAIL_BYTES,
    })
}
