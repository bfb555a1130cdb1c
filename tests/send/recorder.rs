//! Stands between `send` and an agent, or in for one, and keeps each batch that was taken.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::server;
use crate::support::{self, eventually};

#[derive(Default)]
pub struct State {
    /// Batches go on to this agent, and are kept only if it takes them.
    pub agent: Option<String>,
    /// The next batches get a 503, and are not taken.
    pub busy_answers: usize,
    /// The next batches are taken, and get a 502 all the same.
    pub lost_answers: usize,
    pub batches: BTreeMap<String, String>,
    /// Ids that came with two different bodies.
    pub reused_ids: Vec<String>,
}

pub struct Recorder {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Recorder {
    pub fn start(state: State) -> Self {
        let state = Arc::new(Mutex::new(state));
        let (shared, http) = (state.clone(), support::http());
        let router = Router::new().fallback(async move |headers: HeaderMap, body: String| {
            let id = headers["ratewatch-batch"].to_str().unwrap().to_owned();
            tokio::task::spawn_blocking(move || take(&shared, &http, id, body)).await.unwrap()
        });
        Self { url: server::serve(router, None), state }
    }

    /// The numbers at the ends of the captures' URLs, sorted.
    pub fn numbers(&self) -> Vec<u32> {
        let state = self.state.lock();
        assert_eq!(state.reused_ids, [""; 0]);
        let number = |line: &str| {
            line.parse::<Value>().unwrap()["url"].as_str().unwrap().rsplit('/').next().unwrap().parse().unwrap()
        };
        let mut numbers: Vec<u32> = state.batches.values().flat_map(|batch| batch.lines().map(number)).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Waits for these lines, each exactly once.
    #[track_caller]
    pub fn expect(&self, numbers: impl IntoIterator<Item = u32>) {
        let expected: Vec<_> = numbers.into_iter().collect();
        let found = eventually("the lines", || Some(self.numbers()).filter(|found| found.len() >= expected.len()));
        let first_wrong = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((found.len(), first_wrong), (expected.len(), None));
    }
}

fn take(
    state: &Mutex<State>,
    http: &reqwest::blocking::Client,
    id: String,
    body: String,
) -> Result<String, StatusCode> {
    let use_one = |count: &mut usize| std::mem::replace(count, count.saturating_sub(1)) > 0;
    if use_one(&mut state.lock().busy_answers) {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let agent = state.lock().agent.clone();
    let receipt = match agent {
        Some(agent) => {
            let request = http.post(format!("{agent}/v1/captures")).header("ratewatch-batch", &id).body(body.clone());
            let answer = request.send().and_then(|answer| answer.error_for_status()?.text());
            answer.map_err(|error| error.status().unwrap_or(StatusCode::BAD_GATEWAY))?
        }
        None => json!({"accepted": body.lines().count(), "rejected": 0, "errors": []}).to_string(),
    };
    let mut state = state.lock();
    if state.batches.insert(id.clone(), body.clone()).is_some_and(|earlier| earlier != body) {
        state.reused_ids.push(id);
    }
    if use_one(&mut state.lost_answers) { Err(StatusCode::BAD_GATEWAY) } else { Ok(receipt) }
}
