//! What a request's body says of the call: its model, and how many tokens it may use.

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dialect::json::{at, parse};
use crate::dialect::pattern::patterns;
use crate::model::Usage;

/// A request with none of these is no call to a model.
const MODEL_CALL_FIELDS: [&str; 3] = ["model", "messages", "contents"];
/// The top-level members of a request that count as its prompt.
pub const PROMPT_FIELDS: [&str; 9] =
    ["messages", "input", "prompt", "contents", "system", "instructions", "tools", "systemInstruction", "toolConfig"];
const MAX_TOKENS_PATHS: [&str; 5] = [
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "generationConfig.maxOutputTokens",
    "inferenceConfig.maxTokens",
];
/// Endpoints that take a prompt and spend no tokens.
pub const FREE_PATH_ENDINGS: [&str; 4] = ["/count_tokens", "/count-tokens", ":countTokens", "/responses/input_tokens"];
/// A POST to such a path that names a model makes the hooks watch a host that they do not know.
const MODEL_PATHS: &str = "(?:/completions|/embeddings|/messages|/responses\
    |/models/[^/]+(?::|%3A)[A-Za-z]*(?:[Gg]enerateContent|[Ee]mbedContents?|[Rr]awPredict)\
    |/model/.+/(?:converse|invoke)[a-z-]*)$";
const BYTES_PER_TOKEN: f64 = 4.0;
const TOKENS_PER_ATTACHMENT: f64 = 1000.0;

patterns! {
    MODEL_NAME: Regex = "^[A-Za-z0-9_.:/@+-]{1,200}$";
    ATTACHMENT: Regex = "^(?:data:[A-Za-z0-9_/.+-]+;base64,|[A-Za-z0-9+/]{1000})";
}

/// The top-level `model` of a JSON request.
pub fn model(request: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Request {
        model: String,
    }
    let request = request.strip_prefix("\u{feff}".as_bytes()).unwrap_or(request).trim_ascii_start();
    let Request { model } = request.starts_with(b"{").then(|| serde_json::from_slice(request).ok())??;
    MODEL_NAME.is_match(&model).then_some(model)
}

/// A rough `input_tokens`, and `max_tokens` if the request sets it. Empty if this is no call to a model.
pub fn estimate(request: &[u8]) -> Usage {
    let is_model_call = |request: &Value| MODEL_CALL_FIELDS.iter().any(|field| request.get(field).is_some());
    let Some(request) = parse(request).filter(is_model_call) else { return Usage::default() };
    let count = |path: &str| at(&request, path)?.as_u64().map(|count| count as f64);
    let prompt: f64 = PROMPT_FIELDS.iter().filter_map(|field| request.get(field)).map(tokens_in).sum();
    Usage {
        input_tokens: Some(prompt.ceil() + 0.0),
        max_tokens: MAX_TOKENS_PATHS.into_iter().find_map(count).map(|most| most * count("n").unwrap_or(1.0)),
        ..Usage::default()
    }
}

fn tokens_in(value: &Value) -> f64 {
    match value {
        Value::String(text) if ATTACHMENT.is_match(text) => TOKENS_PER_ATTACHMENT,
        Value::String(text) => text.len() as f64 / BYTES_PER_TOKEN,
        Value::Array(items) => items.iter().map(tokens_in).sum(),
        Value::Object(members) => members.values().map(tokens_in).sum(),
        // Input that is already tokenized.
        Value::Number(number) if number.is_u64() => 1.0,
        _ => 0.0,
    }
}

pub fn rules() -> Value {
    json!({
        "model_name": MODEL_NAME.as_str(),
        "model_call_fields": MODEL_CALL_FIELDS,
        "prompt_fields": PROMPT_FIELDS,
        "max_tokens": MAX_TOKENS_PATHS,
        "free_paths": format!("(?:{})$", FREE_PATH_ENDINGS.join("|")),
        "model_paths": MODEL_PATHS,
        "attachment": ATTACHMENT.as_str(),
        "bytes_per_token": BYTES_PER_TOKEN,
        "tokens_per_attachment": TOKENS_PER_ATTACHMENT,
    })
}
