//! The endpoints for senders that speak their own protocol: OpenTelemetry and LiteLLM.

mod clip;
mod join;
mod litellm;
mod otlp;
mod streamed;
mod traces;

use std::sync::Arc;

use axum::Router;

use crate::agent::Agent;

pub fn routes(agent: &Arc<Agent>) -> Router {
    litellm::routes(agent).merge(otlp::routes(agent))
}
