//! `GET /metrics` and `GET /v1/buckets`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;

use super::{RejectedRequest, stream};
use crate::agent::Agent;
use crate::engine::Row;
use crate::export::exposition::{self, Exposition};

const ROWS_PER_CHUNK: usize = 256;

pub fn routes(agent: &Arc<Agent>) -> Router {
    Router::new().route("/metrics", get(metrics)).route("/v1/buckets", get(buckets)).with_state(agent.clone())
}

async fn metrics(State(agent): State<Arc<Agent>>) -> Result<impl IntoResponse, RejectedRequest> {
    let body = stream::body(&agent, |agent, send| {
        let mut exposition = Exposition::new(|chunk| send(chunk.into()));
        agent.export(&mut exposition);
        exposition.finish();
    });
    Ok(([(header::CONTENT_TYPE, exposition::CONTENT_TYPE)], body.await?))
}

async fn buckets(State(agent): State<Arc<Agent>>) -> Result<impl IntoResponse, RejectedRequest> {
    let body = stream::body(&agent, |agent, send| {
        let mut rows = agent.rows();
        rows.sort_unstable_by(Row::worst_first);
        let mut chunk = b"{\"buckets\":[".to_vec();
        for (index, row) in rows.iter().enumerate() {
            chunk.extend((index > 0).then_some(b','));
            jiter::serde::write_to_vec(&mut chunk, row).expect("a row is plain data");
            if (index + 1) % ROWS_PER_CHUNK == 0 {
                send(std::mem::take(&mut chunk).into());
            }
        }
        chunk.extend(b"]}\n");
        send(chunk.into());
    });
    Ok(([(header::CONTENT_TYPE, "application/json")], body.await?))
}
