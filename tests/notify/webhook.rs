//! A webhook that keeps what it is sent.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::eventually;

pub const SECRET: &str = "T000/B000/hunter2";

pub struct Webhook {
    pub url: String,
    /// The text of each post, accepted or not.
    posts: Arc<Mutex<Vec<String>>>,
    _server: Runtime,
}

impl Webhook {
    /// It answers the first posts with these statuses, and the rest with 200.
    pub fn answering(statuses: &[u16]) -> Self {
        let posts = Arc::new(Mutex::new(Vec::new()));
        let (received, statuses) = (posts.clone(), Arc::new(Mutex::new(VecDeque::from(statuses.to_vec()))));
        let receive = async move |Json(body): Json<Value>| {
            assert_eq!(body.as_object().unwrap().len(), 1);
            received.lock().push(body["text"].as_str().unwrap().to_owned());
            (StatusCode::from_u16(statuses.lock().pop_front().unwrap_or(200)).unwrap(), SECRET)
        };
        let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/{SECRET}", listener.local_addr().unwrap());
        let routes = Router::new().route(&format!("/{SECRET}"), axum::routing::post(receive));
        server.spawn(axum::serve(listener, routes).into_future());
        Self { url, posts, _server: server }
    }

    pub fn config(&self) -> String {
        format!("notify: [{{url: '{}'}}]", self.url)
    }

    pub fn posts(&self) -> Vec<String> {
        self.posts.lock().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, start: &str) -> String {
        eventually(start, || self.posts().into_iter().find(|text| text.starts_with(start)))
    }
}
