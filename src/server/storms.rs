//! `GET /v1/storms`, `GET /v1/storms/{id}` and `GET /v1/headroom`.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query as Parameters, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::Semaphore;

use super::RejectedRequest;
use crate::agent::Agent;
use crate::history::storm::{BucketName, Kind, Listing, Order, Query, Storm, markdown, parse_instant};
use crate::model::{Label, words};
use crate::store::HistoryStore;

/// Readers take turns at the history, so more would only hold threads and memory.
const WORKING_READERS: usize = 2;
const WAITING_READERS: usize = 256;
const MAX_TIMELINES: usize = 20;
const DEFAULT_POINTS: usize = 120;
const MAX_POINTS: usize = 2_000;
const DEFAULT_CHART_SECONDS: f64 = 600.0;
const KINDS: [(&str, Option<Kind>); 5] = [
    ("any", None),
    ("rate_limit", Some(Kind::RateLimit)),
    ("spend_cap", Some(Kind::SpendCap)),
    ("overload", Some(Kind::Overload)),
    ("lowered_limit", Some(Kind::LoweredLimit)),
];

pub(super) struct Readers {
    agent: Arc<Agent>,
    store: HistoryStore,
    waiting: Semaphore,
    working: Arc<Semaphore>,
}

pub(super) type Asked = Result<Parameters<Vec<(String, String)>>, QueryRejection>;

pub fn routes(agent: &Arc<Agent>, store: &HistoryStore) -> Router {
    Router::new()
        .route("/v1/storms", get(storms))
        .route("/v1/storms/{id}", get(storm))
        .route("/v1/headroom", get(headroom))
        .with_state(Readers::new(agent, store))
}

async fn storms(State(readers): State<Arc<Readers>>, asked: Asked) -> Result<Response, RejectedRequest> {
    let (asked, all) = (readers.question(asked)?, Query::default());
    let query = Query {
        since: asked.instant("since")?.unwrap_or(all.since),
        until: asked.instant("until")?.unwrap_or(all.until),
        provider: asked.text("provider").map(str::to_owned),
        account: asked.text("account").map(|account| Label::identity(account).to_string()),
        order: asked.choice("order", [("newest", Order::Newest), ("largest", Order::Largest)])?,
        kind: asked.choice("kind", KINDS)?,
        after: (asked.text("after").map(str::parse).transpose())
            .map_err(|()| RejectedRequest::bad_request("after: expected the `next` of an earlier answer"))?,
        limit: asked.number("limit", Query::MAX_LIMIT)?.unwrap_or(all.limit),
        timelines: asked.number("timelines", MAX_TIMELINES)?.unwrap_or(0),
        ..all
    };
    if query.since > query.until {
        return Err(RejectedRequest::bad_request("since: expected a time before until"));
    }
    readers.answer(move |store| Ok(Json(page(store, query)?).into_response())).await
}

fn page(store: &HistoryStore, query: Query) -> anyhow::Result<Listing> {
    let mut listing = store.storms(&Query { limit: query.limit + 1, ..query.clone() })?;
    if listing.storms.len() > query.limit {
        listing.storms.truncate(query.limit);
        listing.next = listing.storms.last().map(|storm| query.order.position_of(storm).to_string());
    }
    Ok(listing)
}

/// A storm that has joined an earlier one is found by the time and the account that its id holds.
fn find(store: &HistoryStore, id: &str) -> anyhow::Result<Option<Storm>> {
    if let Some(storm) = store.storm(id)? {
        return Ok(Some(storm));
    }
    let Some((start, account)) = id.rsplit_once('-') else { return Ok(None) };
    let Some(since) = words::parse_compact_instant(start) else { return Ok(None) };
    let listing = store.storms(&Query { since, until: since + 1.0, ..Query::default() })?;
    let joined = listing.storms.iter().find(|storm| storm.id.rsplit_once('-').is_some_and(|(_, own)| own == account));
    joined.map_or(Ok(None), |storm| store.storm(&storm.id))
}

async fn storm(
    State(readers): State<Arc<Readers>>,
    id: Result<Path<String>, PathRejection>,
    asked: Asked,
) -> Result<Response, RejectedRequest> {
    let is_markdown = readers.question(asked)?.choice("format", [("json", false), ("markdown", true)])?;
    let id = id.map(|Path(id)| id).unwrap_or_default();
    let respond = move |store: &HistoryStore| {
        Ok(match find(store, &id)? {
            None => RejectedRequest::new(StatusCode::NOT_FOUND, "bad_request", "no such storm; it may have expired")
                .into_response(),
            Some(storm) if is_markdown => {
                ([(header::CONTENT_TYPE, "text/markdown; charset=utf-8")], markdown::storm(&storm)).into_response()
            }
            Some(storm) => Json(storm).into_response(),
        })
    };
    readers.answer(respond).await
}

async fn headroom(State(readers): State<Arc<Readers>>, asked: Asked) -> Result<Response, RejectedRequest> {
    let asked = readers.question(asked)?;
    let [provider, model, bucket] =
        ["provider", "model", "bucket"].map(|name| Label::new(asked.text(name).unwrap_or_default()));
    let account = Label::identity(asked.text("account").unwrap_or_default());
    if provider.is_empty() || bucket.is_empty() {
        return Err(RejectedRequest::bad_request("expected provider and bucket, as in a row of /v1/buckets"));
    }
    let until = asked.instant("until")?.unwrap_or(asked.now);
    let since = asked.instant("since")?.unwrap_or(until - DEFAULT_CHART_SECONDS);
    let points = asked.number("points", MAX_POINTS)?.unwrap_or(DEFAULT_POINTS);
    let names = [BucketName { provider, account, model, bucket }];
    readers.answer(move |store| Ok(Json(store.headroom(&names, since, until, points)?.pop()).into_response())).await
}

impl Readers {
    pub fn new(agent: &Arc<Agent>, store: &HistoryStore) -> Arc<Self> {
        let (waiting, working) = (Semaphore::new(WAITING_READERS), Arc::new(Semaphore::new(WORKING_READERS)));
        Arc::new(Self { agent: agent.clone(), store: store.clone(), waiting, working })
    }

    pub fn question(&self, asked: Asked) -> Result<Question, RejectedRequest> {
        let Parameters(pairs) = asked.map_err(|_| RejectedRequest::bad_request("the query string cannot be read"))?;
        Ok(Question { pairs, now: self.agent.now().wall.0 })
    }

    pub async fn answer(
        &self,
        respond: impl FnOnce(&HistoryStore) -> anyhow::Result<Response> + Send + 'static,
    ) -> Result<Response, RejectedRequest> {
        let busy = |message: String| RejectedRequest::busy("too_many_readers", message);
        let _place =
            self.waiting.try_acquire().map_err(|_| busy("too many readers of the history; try again".to_owned()))?;
        let (turn, store) = (self.working.clone().acquire_owned().await, self.store.clone());
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            respond(&store)
        });
        work.await.map_err(anyhow::Error::from).flatten().map_err(|error| busy(error.to_string()))
    }
}

/// A query string. An empty value is one that was left out, as a form sends it.
pub(super) struct Question {
    pairs: Vec<(String, String)>,
    now: f64,
}

impl Question {
    pub fn text(&self, name: &str) -> Option<&str> {
        let (_, value) = self.pairs.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    pub fn instant(&self, name: &str) -> Result<Option<f64>, RejectedRequest> {
        let parsed = self.text(name).map(|text| parse_instant(text, self.now)).transpose();
        parsed.map_err(|expected| RejectedRequest::bad_request(format!("{name}: {expected}")))
    }

    pub fn number(&self, name: &str, max: usize) -> Result<Option<usize>, RejectedRequest> {
        let rejection = || RejectedRequest::bad_request(format!("{name}: expected a whole number up to {max}"));
        self.text(name).map(|text| text.parse().ok().filter(|&number| number <= max).ok_or_else(rejection)).transpose()
    }

    /// The first is the default.
    pub fn choice<T: Copy, const N: usize>(&self, name: &str, choices: [(&str, T); N]) -> Result<T, RejectedRequest> {
        let text = self.text(name).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, value)| *value);
        chosen.ok_or_else(|| {
            RejectedRequest::bad_request(format!("{name}: expected {}", choices.map(|(word, _)| word).join(" or ")))
        })
    }
}
