//! A span as the join sees it, with nothing secret left in it.

use crate::input::otlp::SpanId;
use crate::model::{Capture, Label, Observation, Usage};

/// Most spans have neither a response nor a model.
pub struct Event {
    pub id: Option<SpanId>,
    pub parent: Option<SpanId>,
    /// Epoch nanoseconds.
    pub started: u64,
    pub ended: u64,
    pub response: Option<Response>,
    pub model_call: Option<Box<ModelCall>>,
}

#[derive(Default)]
pub struct Response {
    pub call: Box<Observation>,
    pub is_to_model: bool,
    /// Its model's span may be beside it in the trace, and not above it.
    pub may_be_unlinked: bool,
    /// `ratewatch proxy` has reported it. It is joined all the same, so that its parent is not counted in its place.
    pub is_reported: bool,
    pub failure: Option<Box<Failure>>,
}

/// What it takes to read a failed call again, once its parent has brought the error's message.
pub struct Failure {
    /// Only what a sender may send.
    pub capture: Capture<'static>,
    /// The message is about the last attempt. Of an earlier one, it can only say that the account is out of credit.
    pub is_last_attempt: bool,
}

pub struct ModelCall {
    pub model: Label,
    pub client: Label,
    pub usage: Usage,
    /// The message of a refusal.
    pub error: Option<String>,
}
