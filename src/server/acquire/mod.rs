//! `POST /v1/acquire`: waits for capacity and reserves it.

mod metrics;
pub mod request;
mod waiting;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;

use self::metrics::Ending;
use self::waiting::{Reply, Waiters};
use super::body::Payload;
use super::rejection::RejectedRequest;
use crate::agent::Agent;
use crate::dialect::Dialects;
use crate::model::number;
use crate::pacing::{Answer, Ask, Grant};

const FULL: &str = "pacing_full";
const STOPPING: &str = "stopping";

#[derive(Serialize)]
struct Granted<'a> {
    provider: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    account: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    model: &'a str,
    waited_ms: u64,
    reservation: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fallback_interval_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub fn routes(agent: &Arc<Agent>) -> Router {
    [FULL, STOPPING].iter().for_each(|reason| agent.count_rejected(reason, 0));
    let waiters = Waiters::start(agent);
    Router::new().route("/v1/acquire", post(move |request: Request| async move { acquire(&waiters, request).await }))
}

async fn acquire(waiters: &Waiters, request: Request) -> Result<Response, RejectedRequest> {
    let ask = read(&waiters.agent, request).await?;
    let (provider, client) = (ask.choices[0].target.provider.clone(), ask.client.clone());
    let metrics = waiters.metrics.of_provider(&provider);
    let answer = match waiters.ask(ask) {
        Reply::Now(answer) => Ok(answer),
        Reply::Later(queued) => {
            let waiting = metrics.enter();
            let answer = queued.answer().await;
            waiting.leave();
            Ok(answer)
        }
        Reply::Full(key) => Err(RejectedRequest::busy(FULL, format!("there is no room to pace this call ({key})"))),
    };
    Ok(match answer.inspect_err(|_| metrics.count(Ending::Unpaced))? {
        Answer::Granted(grant) => {
            metrics.granted(&grant, &waiters.agent);
            granted(&grant, &waiters.agent.dialects.load())
        }
        Answer::NoRoom { retry_after, obstacle } => {
            metrics.count(Ending::NoRoom);
            let retry_after = (retry_after * 1e3).ceil().max(1.0) / 1e3;
            let error = format!("no room within max_wait_ms: it would have to wait {retry_after}s for {obstacle}");
            tracing::debug!(provider = provider.as_str(), client = client.as_str(), "{error}");
            come_back(StatusCode::TOO_MANY_REQUESTS, &error, retry_after)
        }
        Answer::HandedBack { retry_after } => {
            metrics.count(Ending::Unpaced);
            waiters.agent.count_rejected(STOPPING, 1);
            let error = "the agent is stopping; ask again, or go ahead after retry_after";
            come_back(StatusCode::SERVICE_UNAVAILABLE, error, number::to_millis(retry_after))
        }
        Answer::TooLarge { bucket, most } => {
            metrics.count(Ending::TooLarge);
            let most = number::to_millis(most);
            let error = format!("it can never fit: a call of its priority may take at most {most} of bucket {bucket}");
            (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({ "error": error }))).into_response()
        }
    })
}

fn come_back(status: StatusCode, error: &str, retry_after: f64) -> Response {
    let whole_seconds = [(header::RETRY_AFTER, (retry_after.ceil() as u64).to_string())];
    (status, whole_seconds, Json(json!({ "error": error, "retry_after": retry_after }))).into_response()
}

/// The body is let go before the wait begins.
async fn read(agent: &Agent, request: Request) -> Result<Ask, RejectedRequest> {
    let payload = Payload::read(agent, request).await?;
    if payload.len() > request::MAX_BYTES {
        let message = format!("the body is larger than {} KiB", request::MAX_BYTES / 1024);
        return Err(RejectedRequest::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message));
    }
    request::read(&payload, &agent.dialects.load()).map_err(RejectedRequest::bad_request)
}

fn granted(
    Grant { target, reservation, waited, fallback_interval, has_limits, .. }: &Grant,
    dialects: &Dialects,
) -> Response {
    let (provider, account, model) = (&target.provider, &target.account, &target.model);
    let waited_ms = (waited * 1e3).round() as u64;
    let meant = if *has_limits { None } else { dialects.near_miss(provider) };
    let warning = meant.map(|meant| format!("no limit is known for the provider {provider}; did you mean {meant}?"));
    let fallback_interval_ms = fallback_interval.map(|interval| (interval * 1e3).ceil() as u64);
    Json(Granted {
        provider,
        account,
        model,
        waited_ms,
        reservation: reservation.to_string(),
        fallback_interval_ms,
        warning,
    })
    .into_response()
}
