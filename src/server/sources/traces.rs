//! From a request's spans, through the join, to the engine.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use parking_lot::Mutex;
use prometheus::{Gauge, IntCounter};
use tokio::sync::Notify;

use super::join::{Event, Failure, Join, ModelCall, Response};
use crate::agent::{Agent, Batch, NO_LABELS, Source};
use crate::dialect::{Dialects, sending};
use crate::input::Rejection;
use crate::input::otlp::{self, Span};
use crate::metrics::catalog;
use crate::model::{Capture, Header, Label, Observation, Outcome, Steady};
use crate::server::rejection::RejectedRequest;

/// Spans are joined this many at a time, which bounds a request's memory. It is a Collector's default batch.
const SPANS_PER_JOIN: usize = 8192;
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// How the paths of calls to models end.
const MODEL_PATHS: [&str; 14] = [
    "completions",
    "responses",
    "messages",
    "embeddings",
    "embed",
    "rerank",
    "chat",
    "generations",
    "generateContent",
    "GenerateContent",
    "converse",
    "converse-stream",
    "invoke",
    "invoke-with-response-stream",
];

#[derive(Clone, Copy)]
pub enum Encoding {
    Protobuf,
    Json,
}

pub struct Traces {
    pub agent: Arc<Agent>,
    source: Source,
    join: Mutex<Join>,
    is_holding: Notify,
    held: Gauge,
    timed_out: IntCounter,
    had_no_room: IntCounter,
    duplicates: IntCounter,
}

impl Traces {
    pub fn start(agent: &Arc<Agent>) -> Arc<Self> {
        let unjoined = agent.instruments.counter(catalog::SPANS_UNJOINED);
        let traces = Arc::new(Self {
            agent: agent.clone(),
            source: agent.source("otlp"),
            join: Mutex::default(),
            is_holding: Notify::new(),
            held: agent.instruments.gauge(catalog::SPANS_HELD).with_label_values(NO_LABELS),
            timed_out: unjoined.with_label_values(&["timeout"]),
            had_no_room: unjoined.with_label_values(&["no_room"]),
            duplicates: agent.instruments.counter(catalog::SPANS_DUPLICATE).with_label_values(NO_LABELS),
        });
        agent.feeders.spawn(traces.clone().sweep());
        traces
    }

    /// The spans before the place where a body breaks are kept. A sender does not retry a 400, so none counts twice.
    pub fn ingest(&self, encoding: Encoding, body: &[u8]) -> Result<ExportTraceServiceResponse, RejectedRequest> {
        let mut batch = self.agent.batch(&self.source);
        let (dialects, mut events) = (self.agent.dialects.load(), Vec::new());
        let mut partial_success = None;
        let each = |span: Result<Span<'_>, Rejection>| match span {
            Ok(span) => {
                events.push(event(&batch, &dialects, &span));
                if events.len() == SPANS_PER_JOIN {
                    self.with_join(&mut batch, |join, now| join.add(&mut events, now));
                }
            }
            Err(Rejection { record, reason, cause }) => {
                self.agent.count_dropped(reason, 1);
                let first = || ExportTracePartialSuccess {
                    rejected_spans: 0,
                    error_message: format!("span {record}: {cause}"),
                };
                partial_success.get_or_insert_with(first).rejected_spans += 1;
            }
        };
        let result = match encoding {
            Encoding::Protobuf => otlp::protobuf(body, each),
            Encoding::Json => otlp::json(body, each),
        };
        self.with_join(&mut batch, |join, now| join.add(&mut events, now));
        result.map_err(|error| RejectedRequest::bad_request(error.to_string()))?;
        Ok(ExportTraceServiceResponse { partial_success })
    }

    /// Changes the join, then applies whatever it let go of.
    fn with_join(&self, batch: &mut Batch<'_>, change: impl FnOnce(&mut Join, Steady)) {
        let mut join = self.join.lock();
        change(&mut join, self.agent.now().steady);
        if self.agent.stopping.is_cancelled() {
            join.expire(Steady::NEVER);
        }
        let output = join.take_output();
        self.held.set(join.held() as f64);
        if join.held() > 0 {
            self.is_holding.notify_one();
        }
        drop(join);
        self.timed_out.inc_by(output.timed_out);
        self.had_no_room.inc_by(output.had_no_room);
        self.duplicates.inc_by(output.duplicates);
        let dialects = self.agent.dialects.load();
        for response in output.responses {
            let mut call = with_error_message(batch, response);
            dialects.price(&mut call);
            batch.apply(call);
        }
    }

    async fn sweep(self: Arc<Self>) {
        while !self.agent.stopping.is_cancelled() {
            let due = async {
                self.is_holding.notified().await;
                tokio::time::sleep(SWEEP_INTERVAL).await;
            };
            self.agent.stopping.run_until_cancelled(due).await;
            self.with_join(&mut self.agent.batch(&self.source), Join::expire);
        }
    }
}

fn event(batch: &Batch<'_>, dialects: &Dialects, span: &Span<'_>) -> Event {
    let capture = &span.capture;
    let response = span.is_response.then(|| {
        let call = Box::new(batch.normalize(capture));
        let path = capture.url.as_deref().and_then(|url| url.split(['?', '#']).next()).unwrap_or_default();
        let failure = || Box::new(Failure { capture: without_secrets(dialects, capture), is_last_attempt: true });
        Response {
            is_to_model: is_to_model(path, &call),
            may_be_unlinked: capture.model.is_none() && path.ends_with("/responses"),
            is_reported: span.is_from_our_proxy,
            failure: (capture.status >= Some(400)).then(failure),
            call,
        }
    });
    let model_call = capture.model.as_deref().map(|model| {
        let client = Label::identity(capture.client.as_deref().unwrap_or_default());
        let error = capture.body.as_deref().map(str::to_owned);
        Box::new(ModelCall { model: Label::name(model), client, usage: capture.usage, error })
    });
    Event { id: span.id, parent: span.parent, started: span.started, ended: span.ended, response, model_call }
}

fn without_secrets(dialects: &Dialects, capture: &Capture<'_>) -> Capture<'static> {
    let safe_header = |header: &Header<'_>| {
        let value = dialects.safe_header(&header.name, &header.value)?.into_owned().into();
        Some(Header { name: header.name.to_string().into(), value })
    };
    Capture {
        headers: capture.headers.iter().filter_map(safe_header).collect(),
        url: capture.url.as_deref().map(|url| sending::safe_url(url).into()),
        error_code: capture.error_code.as_deref().map(|code| code.to_owned().into()),
        status: capture.status,
        time: capture.time,
        duration_ms: capture.duration_ms,
        retry_count: capture.retry_count,
        ..Capture::default()
    }
}

/// Reads a failed call again, if its parent brought the error's message.
fn with_error_message(batch: &Batch<'_>, Response { call, failure, .. }: Response) -> Observation {
    let Some(failure) = failure.filter(|failure| failure.capture.body.is_some()) else { return *call };
    let model = Some(call.scope.model.to_string().into());
    let explained = batch.normalize(&Capture { model, usage: call.usage, ..failure.capture });
    let is_about_call =
        failure.is_last_attempt || (call.outcome.is_refusal() && explained.outcome == Outcome::QuotaExhausted);
    if is_about_call { Observation { client: call.client, ..explained } } else { *call }
}

/// Only such a response is worth holding back for its parent.
fn is_to_model(path: &str, call: &Observation) -> bool {
    call.reports.iter().any(|report| report.unit.counts_tokens())
        || MODEL_PATHS.iter().any(|end| path.ends_with(end))
        || matches!(call.scope.provider.as_str(), "openai" | "anthropic")
}
