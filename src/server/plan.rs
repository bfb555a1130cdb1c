//! `GET /v1/plan`.

use std::sync::Arc;

use axum::Router;

use crate::agent::Agent;
use crate::store::HistoryStore;

pub fn routes(_: &Arc<Agent>, _: &HistoryStore) -> Router {
    Router::new()
}
