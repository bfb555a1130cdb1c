//! The page at `/`, and `GET /v1/status`, which the page and `ratewatch status` both show.

mod assets;
mod listing;
mod notices;
mod overview;
mod search;
mod sources;
mod state;

pub use overview::Overview;
pub use state::{Entry, State};

use std::sync::Arc;

use axum::Router;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::header;
use axum::routing::get;

use self::search::Search;
use super::{RejectedRequest, stream};
use crate::agent::Agent;
use crate::store::HistoryStore;

pub fn routes(agent: &Arc<Agent>, store: &HistoryStore) -> Router {
    let (agent, store) = (agent.clone(), store.clone());
    let status = move |search: Result<Query<Search>, QueryRejection>| async move {
        let Query(search) = search.map_err(|_| RejectedRequest::bad_request(Search::USAGE))?;
        search.validate().map_err(RejectedRequest::bad_request)?;
        let body = stream::body(&agent, move |agent, send| {
            let overview = Overview::take(agent, &store, &search);
            send(serde_json::to_vec(&overview).expect("an overview is plain data").into());
        });
        Ok::<_, RejectedRequest>((
            [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")],
            body.await?,
        ))
    };
    assets::routes().route("/v1/status", get(status))
}
