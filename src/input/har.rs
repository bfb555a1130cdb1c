//! HAR files, as browsers and debugging proxies save them. They are read an entry at a time.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cursor::Cursor;
use super::fields;
use super::flaw::Decoded;
use super::json::Json;
use super::object::Object;
use crate::model::{Capture, Text};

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
    let [status, headers, content, transferred] =
        entry.get("response").pick(["status", "headers", "content", "_transferSize"]);
    // Browsers write 0 or -1 for a request that got no answer.
    let has_failed = status.number().is_some_and(|status| status <= 0.0);
    // A cached answer repeats old numbers. A real one always takes some bytes, if only for its headers.
    let is_cached = !entry.get("_fromCache").is_absent() || transferred.number() == Some(0.0);
    if has_failed || is_cached {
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
        body: body_of(content),
        ..Capture::default()
    };
    headers.items(|pair| _ = fields::push_pair(&mut capture.headers, pair));
    if let Some(request) = post_data.get("text").text()
        && let Ok(request) = Json::first_in(&request)
        && let Some(model) = model_in(request)
    {
        (capture.model, capture.usage.max_tokens) = (Some(model.into()), fields::max_tokens(request));
    }
    Ok((!fields::is_from_our_proxy(&capture.headers)).then_some(capture))
}

fn body_of(content: Json<'_>) -> Option<Text<'_>> {
    let [text, encoding] = content.pick(["text", "encoding"]).map(Json::text);
    if encoding.is_some_and(|name| name == "base64") {
        return String::from_utf8(BASE64_STANDARD.decode(&*text?).ok()?).ok().map(Into::into);
    }
    text
}

/// Other APIs have a `model` too, which is their users' data and names no quota.
fn model_in(request: Json<'_>) -> Option<String> {
    let [model, prompts @ ..] = request.pick(["model", "messages", "input", "prompt"]);
    prompts.iter().any(|prompt| !prompt.is_absent()).then(|| model.text())?.map(Into::into)
}
