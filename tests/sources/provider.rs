//! Servers for the programs under test to call.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};

use axum::http::StatusCode;
use axum::{Json, Router};
use serde_json::json;

/// Serves on loopback for the rest of the test run, and gives a URL such as `http://127.0.0.1:40123`.
pub fn serve(router: Router) -> String {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            sender.send(format!("http://{}", listener.local_addr().unwrap())).unwrap();
            axum::serve(listener, router).await.unwrap();
        });
    });
    receiver.recv().unwrap()
}

/// An OpenAI that refuses its first call.
pub fn start() -> String {
    serve(routes())
}

pub fn routes() -> Router {
    let calls = Arc::new(AtomicU32::new(0));
    Router::new().fallback(async move |_body: String| {
        let is_refused = calls.fetch_add(1, Ordering::Relaxed) == 0;
        let headers = [
            ("openai-organization", "org-test"),
            ("set-cookie", "session=CANARY-COOKIE"),
            ("x-ratelimit-limit-requests", "500"),
            ("x-ratelimit-remaining-requests", if is_refused { "0" } else { "1" }),
            ("x-ratelimit-reset-requests", if is_refused { "1m0s" } else { "59.88s" }),
            ("x-ratelimit-limit-tokens", "30000"),
            ("x-ratelimit-remaining-tokens", "29979"),
            ("x-ratelimit-reset-tokens", "42ms"),
        ];
        let (status, body) = if is_refused {
            (StatusCode::TOO_MANY_REQUESTS, json!({"error": {"code": "rate_limit_exceeded", "message": "CANARY"}}))
        } else {
            (StatusCode::OK, json!({"choices": ["CANARY"], "usage": {"prompt_tokens": 9, "completion_tokens": 12}}))
        };
        (status, headers, is_refused.then_some([("retry-after", "2")]), Json(body))
    })
}
