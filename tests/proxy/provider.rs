//! A mock of OpenAI's and Anthropic's APIs, which keeps a ledger of what it served.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::server;

pub const OUTPUT_TOKENS: u32 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    pub served: u32,
    pub refused: u32,
    pub tokens: u32,
}

pub struct State {
    /// By the request's `user`, else its model.
    pub ledger: BTreeMap<String, Entry>,
    /// Refuses the first attempt of every call that an SDK would retry.
    pub refuses_first_attempts: bool,
    /// A token bucket: its size, the seconds in which it refills, and what was left when.
    pub limit: f64,
    pub window: f64,
    left: (f64, Instant),
}

pub struct Provider {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

pub fn start() -> Provider {
    let left = (f64::MAX, Instant::now());
    let state = State { ledger: BTreeMap::new(), refuses_first_attempts: false, limit: 1e7, window: 60.0, left };
    let state = Arc::new(Mutex::new(state));
    let shared = state.clone();
    let router = Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
        assert!(headers.keys().all(|name| !name.as_str().starts_with("ratewatch-")), "{headers:?}");
        shared.lock().answer(uri.path().ends_with("/messages"), &headers, &body.parse().unwrap_or_default())
    });
    Provider { url: server::serve(router, None), state }
}

impl Provider {
    pub fn entry(&self, key: &str) -> Entry {
        self.state.lock().ledger.get(key).copied().unwrap_or_default()
    }
}

impl State {
    fn answer(&mut self, is_anthropic: bool, headers: &HeaderMap, request: &Value) -> Response {
        let input = request["messages"][0]["content"].as_str().map_or(0, |text| text.len() as u32 / 4);
        let (cost, rate, now) = (f64::from(input + OUTPUT_TOKENS), self.limit / self.window, Instant::now());
        let left = self.limit.min(self.left.0 + (now - self.left.1).as_secs_f64() * rate);
        let is_first = headers.get("x-stainless-retry-count").is_some_and(|count| count == "0");
        let is_refused = left < cost || (is_first && self.refuses_first_attempts);
        self.left = (if is_refused { left } else { left - cost }, now);
        let key = request["user"].as_str().or(request["model"].as_str()).unwrap_or_default();
        let entry = self.ledger.entry(key.to_owned()).or_default();
        let account = if is_anthropic { "anthropic-organization-id" } else { "openai-organization" };
        let headers = [
            (account, "org-test".to_owned()),
            ("set-cookie", "session=CANARY".to_owned()),
            ("x-ratelimit-limit-requests", "100000".to_owned()),
            ("x-ratelimit-remaining-requests", "99999".to_owned()),
            ("x-ratelimit-reset-requests", "1ms".to_owned()),
            ("x-ratelimit-limit-tokens", self.limit.to_string()),
            ("x-ratelimit-remaining-tokens", self.left.0.floor().to_string()),
            ("x-ratelimit-reset-tokens", format!("{:.3}s", (self.limit - self.left.0) / rate)),
        ];
        let respond = |status, content_type: &str, more: Option<(&'static str, String)>, body: String| {
            (status, [("content-type", content_type)], AppendHeaders(headers.into_iter().chain(more)), body)
                .into_response()
        };
        if is_refused {
            entry.refused += 1;
            let wait = ("retry-after-ms", ((cost - left) / rate * 1e3).max(1.0).ceil().to_string());
            let body = json!({"error": {"type": "tokens", "code": "rate_limit_exceeded", "message": "CANARY"}});
            return respond(StatusCode::TOO_MANY_REQUESTS, "application/json", Some(wait), body.to_string());
        }
        (entry.served, entry.tokens) = (entry.served + 1, entry.tokens + input + OUTPUT_TOKENS);
        let (whole, events) = if is_anthropic { message(input) } else { completion(input) };
        match request["stream"] == true {
            true => respond(StatusCode::OK, "text/event-stream; charset=utf-8", None, events),
            false => respond(StatusCode::OK, "application/json", None, whole.to_string()),
        }
    }
}

/// A reply as one document, and as a stream that is far longer than what the proxy keeps of it.
pub fn completion(input: u32) -> (Value, String) {
    let usage =
        json!({"prompt_tokens": input, "completion_tokens": OUTPUT_TOKENS, "total_tokens": input + OUTPUT_TOKENS});
    let chunk = json!({"choices": [{"index": 0, "delta": {"content": "CANARY \"usage\":{\"total_tokens\":1}"}}], "usage": null});
    let events = format!("data: {chunk}\n\n").repeat(300)
        + &format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [], "usage": usage}));
    (json!({"choices": [{"index": 0, "message": {"role": "assistant", "content": "CANARY"}}], "usage": usage}), events)
}

pub fn message(input: u32) -> (Value, String) {
    let event = |data: Value| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap());
    let message = |content: Value, output: u32| json!({"type": "message", "role": "assistant", "content": content, "usage": {"input_tokens": input, "output_tokens": output}});
    let events = [
        event(json!({"type": "message_start", "message": message(json!([]), 1)})),
        event(json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}})),
        event(json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "CANARY"}}))
            .repeat(300),
        event(json!({"type": "content_block_stop", "index": 0})),
        event(
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        ),
        event(json!({"type": "message_stop"})),
    ];
    (message(json!([{"type": "text", "text": "CANARY"}]), OUTPUT_TOKENS), events.concat())
}
