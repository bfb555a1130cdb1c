//! HAR files, as browsers and debugging proxies save them. They are read an entry at a time.

use super::cursor::Cursor;
use super::fields;
use super::json::Json;
use super::record::{Decoded, Object};
use crate::model::{Capture, Usage};

/// The objects that are still open when `entries` closes.
pub const ENTRIES_DEPTH: usize = 2;

/// If `text` starts a HAR file, the offset just inside its `entries` array.
#[inline]
pub fn entries_offset(text: &str) -> Option<usize> {
    if !text.get(1..)?.trim_ascii_start().starts_with("\"log\"") {
        return None;
    }
    let mut cursor = Cursor::new(text);
    for wanted in ["log", "entries"] {
        let mut key = cursor.first_key().ok()??;
        while key != wanted {
            cursor.value().ok()?;
            key = cursor.next_key().ok()??;
        }
    }
    (cursor.peek().ok()? == jiter::Peek::Array).then(|| cursor.offset() + 1)
}

pub fn is_entry(object: &Object<'_>) -> bool {
    object.get("request").is_object() && object.get("response").is_object()
}

pub fn capture<'a>(entry: &Object<'a>) -> Decoded<'a> {
    let [url, post_data] = entry.get("request").pick(["url", "postData"]);
    let [status, headers, content] = entry.get("response").pick(["status", "headers", "content"]);
    // Status 0 is a request that was blocked or cancelled, and a cached answer repeats old numbers.
    if status.number() == Some(0.0) || !entry.get("_fromCache").is_absent() {
        return Ok(None);
    }
    let status = fields::optional(status, "response.status", "an HTTP status", fields::status)?;
    let started = fields::optional(entry.get("startedDateTime"), "startedDateTime", "RFC 3339", fields::instant)?;
    let [send, wait, receive] = entry.get("timings").pick(["send", "wait", "receive"]).map(Json::amount);
    let until_headers = entry.get("time").amount().map(|total| (total - receive.unwrap_or(0.0)).max(0.0));
    let mut capture = Capture {
        url: url.text(),
        status,
        time: started.map(|started| started + until_headers.unwrap_or(0.0) / 1e3),
        duration_ms: wait.map(|wait| wait + send.unwrap_or(0.0)).or(until_headers),
        model: post_data.get("text").text().and_then(|body| model_in(&body)).map(Into::into),
        ..Capture::default()
    };
    headers.items(|pair| _ = fields::push_pair(&mut capture.headers, pair));
    match content.get("text").text() {
        Some(body) if status >= Some(400) => capture.error_code = fields::error_code(&body).map(Into::into),
        Some(body) if capture.model.is_some() => capture.usage = usage_in(&body).unwrap_or_default(),
        _ => {}
    }
    Ok(Some(capture))
}

/// Other APIs have a `model` too, which is their users' data and names no quota.
fn model_in(request_body: &str) -> Option<String> {
    let [model, prompts @ ..] = Json::first_in(request_body).ok()?.pick(["model", "messages", "input", "prompt"]);
    prompts.iter().any(|prompt| !prompt.is_absent()).then(|| model.text())?.map(Into::into)
}

fn usage_in(response_body: &str) -> Option<Usage> {
    let usage = Json::first_in(response_body).ok()?.get("usage");
    let names = ["total_tokens", "input_tokens", "prompt_tokens", "output_tokens", "completion_tokens"];
    let [tokens, input, prompt, output, completion] = usage.pick(names).map(Json::amount);
    // Anthropic gives these apart, and its limit on input counts them.
    let input = input.map(|input| input + usage.get("cache_creation_input_tokens").amount().unwrap_or(0.0));
    Some(Usage { tokens, input_tokens: input.or(prompt), output_tokens: output.or(completion), ..Usage::default() })
}
