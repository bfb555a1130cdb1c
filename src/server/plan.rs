//! `GET /v1/plan`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use super::RejectedRequest;
use super::storms::{Asked, Question, Readers};
use crate::agent::{Agent, wall_time};
use crate::history::plan::{Backfill, Plan, Query, parse_amount, parse_scale, render};
use crate::history::rollup::second;
use crate::model::Label;
use crate::store::HistoryStore;

const MAX_LISTED: usize = 1_000_000;
const MAX_CHARTS: usize = 20;

pub fn routes(agent: &Arc<Agent>, store: &HistoryStore) -> Router {
    Router::new().route("/v1/plan", get(plan)).with_state(Readers::new(agent, store))
}

async fn plan(State(readers): State<Arc<Readers>>, asked: Asked) -> Result<Response, RejectedRequest> {
    let asked = readers.question(asked)?;
    let query = query(&asked)?;
    let respond: fn(Plan) -> Response = match asked.text("format").unwrap_or("json").to_ascii_lowercase().as_str() {
        "json" => |plan| Json(plan).into_response(),
        "markdown" => |plan| text("text/markdown; charset=utf-8", render::markdown(&plan)),
        "csv" => |plan| text("text/csv; charset=utf-8", render::csv(&plan)),
        _ => return Err(RejectedRequest::bad_request("format: expected json, markdown or csv")),
    };
    readers.answer(move |store| store.plan(&query).map(respond)).await
}

fn query(asked: &Question) -> Result<Query, RejectedRequest> {
    let number = |name: &str, parse: fn(&str) -> Result<f64, &'static str>| {
        let parsed = asked.text(name).map(parse).transpose();
        parsed.map_err(|expected| RejectedRequest::bad_request(format!("{name}: {expected}")))
    };
    let [provider, account, model, bucket] =
        ["provider", "account", "model", "bucket"].map(|name| asked.text(name).map(str::to_owned));
    let (until, tokens) = (asked.instant("until")?, number("tokens", parse_amount)?);
    let since = asked.instant("since")?.unwrap_or_else(|| Query::default_since(until.unwrap_or(wall_time().0)));
    if until.is_some_and(|until| since > until) {
        return Err(RejectedRequest::bad_request("since: expected a time before until"));
    }
    Ok(Query {
        since: second(since),
        until: second(until.unwrap_or(f64::MAX)),
        provider,
        account,
        model,
        bucket,
        scale: number("scale", parse_scale)?.unwrap_or(1.0),
        client: asked.text("client").map(Label::identity),
        backfill: number("backfill", parse_amount)?.map(|calls| Backfill { calls, tokens }),
        limit: asked.number("limit", MAX_LISTED)?.unwrap_or(MAX_LISTED),
        charts: asked.number("charts", MAX_CHARTS)?.unwrap_or(0),
    })
}

fn text(content_type: &'static str, body: String) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}
