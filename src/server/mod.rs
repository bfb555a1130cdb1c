//! HTTP and gRPC, on one port.

mod access;
pub mod acquire;
mod body;
mod captures;
mod connections;
pub mod page;
mod plan;
mod readers;
mod rejection;
mod service;
mod sources;
mod storms;
mod stream;
mod tls;
mod watchdog;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Context;
use arc_swap::ArcSwap;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::{TcpListener, TcpSocket};

pub use self::connections::raise_file_limit;
use self::rejection::RejectedRequest;
pub use self::service::{Gate, Server};
use crate::agent::Agent;
use crate::store::HistoryStore;

/// Room for a fleet that reconnects at once.
const BACKLOG: u32 = 4096;

/// Call it inside a runtime.
pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address} (choose another address with --listen)"))
}

impl Server {
    pub fn start(agent: &Arc<Agent>, store: &HistoryStore, gate: Gate, listener: TcpListener) -> Arc<Self> {
        rejection::REASONS.iter().for_each(|reason| agent.count_rejected(reason, 0));
        let server = Arc::new(Self {
            agent: agent.clone(),
            router: routes(agent, store),
            gate: ArcSwap::from_pointee(gate),
            connections: AtomicUsize::new(0),
            spare_files: connections::raise_file_limit(),
        });
        agent.feeders.spawn(connections::accept(server.clone(), listener));
        server
    }
}

fn routes(agent: &Arc<Agent>, store: &HistoryStore) -> Router {
    let stopping = agent.stopping.clone();
    let readiness = async move || {
        if stopping.is_cancelled() { (StatusCode::SERVICE_UNAVAILABLE, "stopping\n") } else { (StatusCode::OK, "ok\n") }
    };
    let reject = |status, message: &'static str| async move || RejectedRequest::new(status, "bad_request", message);
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .merge(captures::routes(agent))
        .merge(readers::routes(agent))
        .merge(sources::routes(agent))
        .merge(acquire::routes(agent))
        .merge(storms::routes(agent, store))
        .merge(plan::routes(agent, store))
        .merge(page::routes(agent, store))
        .fallback(reject(StatusCode::NOT_FOUND, "no such endpoint; captures go to POST /v1/captures"))
        .method_not_allowed_fallback(reject(StatusCode::METHOD_NOT_ALLOWED, "this endpoint takes another method"))
        // Turns each handler into a route now, rather than on every request.
        .with_state(())
}
