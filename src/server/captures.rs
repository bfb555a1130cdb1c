//! `POST /v1/captures`, and the answer that every JSON source gives.

mod batch_ids;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde::Serialize;

use self::batch_ids::{BatchIds, Progress};
use super::body::Payload;
use super::rejection::RejectedRequest;
use crate::agent::{Agent, NO_LABELS, Source};
use crate::input;
use crate::metrics::catalog;

/// Enough to show the pattern, without an answer as large as the request.
const MAX_ERRORS: usize = 20;

/// The answer to a request with records in it.
#[derive(Default, Serialize)]
pub struct Receipt {
    pub accepted: u64,
    pub rejected: u64,
    pub errors: Vec<String>,
    /// The counts are those of an earlier request with the same batch id.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    duplicate: bool,
}

pub fn routes(agent: &Arc<Agent>) -> Router {
    input::REJECTION_REASONS.iter().for_each(|reason| agent.count_dropped(reason, 0));
    let duplicates = agent.instruments.counter(catalog::BATCHES_DUPLICATE).with_label_values(NO_LABELS);
    let shared = Arc::new((agent.clone(), agent.source("captures"), BatchIds::new(), duplicates));
    let handler = move |request: Request| async move {
        let (agent, source, batch_ids, duplicates) = &*shared;
        let id = batch_ids.id(request.headers());
        let payload = Payload::read(agent, request).await?;
        // Only a batch that arrived whole uses up its id.
        match id.and_then(|id| batch_ids.begin(id)) {
            None => {
                let receipt = payload.decode(|body| ingest(agent, source, body));
                id.inspect(|id| batch_ids.finish(*id, receipt.accepted, receipt.rejected));
                Ok(receipt)
            }
            Some(Progress::Counted { accepted, rejected }) => {
                duplicates.inc();
                Ok(Receipt { accepted: accepted.into(), rejected: rejected.into(), errors: vec![], duplicate: true })
            }
            Some(Progress::BeingCounted) => {
                Err(RejectedRequest::busy("bodies_in_flight", "a batch with this id is still being read; try again"))
            }
        }
    };
    Router::new().route("/v1/captures", post(handler))
}

fn ingest(agent: &Agent, source: &Source, body: &[u8]) -> Receipt {
    let mut receipt = Receipt::default();
    let mut batch = agent.batch(source);
    input::decode(body, |record| match record {
        Ok(capture) => batch.accept(capture),
        Err(rejection) => receipt.reject(agent, &rejection),
    });
    receipt.accepted = batch.accepted();
    if receipt.accepted + receipt.rejected == 0 && body.trim_ascii().is_empty() {
        receipt.errors.push("the body is empty".to_owned());
    }
    receipt
}

impl Receipt {
    pub fn reject(&mut self, agent: &Agent, rejection: &input::Rejection) {
        agent.count_dropped(rejection.reason, 1);
        self.rejected += 1;
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(rejection.to_string());
        }
    }
}

impl IntoResponse for Receipt {
    fn into_response(self) -> Response {
        let is_good = self.accepted > 0 || (self.rejected == 0 && self.errors.is_empty());
        let status = if is_good { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        let mut answer = jiter::serde::to_vec(&self).expect("a receipt is plain data");
        // The first one that anyone sees is in a terminal.
        answer.push(b'\n');
        (status, [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], answer).into_response()
    }
}
