//! HTTP and gRPC, on one port.

mod access;
pub mod acquire;
mod body;
mod captures;
mod connections;
pub mod page;
mod plan;
mod readers;
mod refusal;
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
use axum::body::Body;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::body::Incoming;
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tower::Service;

use self::access::Policy;
use self::body::Payload;
pub use self::connections::raise_file_limit;
use self::refusal::{Caller, Refusal};
use crate::agent::Agent;
use crate::settings::Settings;
use crate::store::HistoryStore;

/// Room for a fleet that reconnects at once.
const BACKLOG: u32 = 4096;

/// What stands between a client and the routes. It is loaded whole, so that a bad reload changes none of it.
pub struct Gate {
    policy: Policy,
    tls: Option<TlsAcceptor>,
    /// Of the certificate's files, when they were last tried.
    stamp: Option<tls::Stamp>,
}

impl Gate {
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let stamp = settings.tls.as_ref().map(tls::stamp);
        let tls = settings.tls.as_ref().map(tls::acceptor).transpose()?;
        Ok(Self { policy: Policy::load(&settings.access, settings.listen)?, tls, stamp })
    }
}

pub struct Server {
    agent: Arc<Agent>,
    router: Router,
    gate: ArcSwap<Gate>,
    connections: AtomicUsize,
    spare_files: usize,
}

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
        refusal::REASONS.iter().for_each(|reason| agent.count_refused(reason, 0));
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

    pub fn set_gate(&self, gate: Gate) {
        self.gate.store(Arc::new(gate));
    }

    /// Takes up a certificate that has been renewed in place. In a container, nothing is there to send SIGHUP.
    pub fn renew_certificate(&self) {
        let (settings, gate) = (self.agent.settings(), self.gate.load());
        let Some(files) = &settings.tls else { return };
        let stamp = Some(tls::stamp(files));
        if stamp == gate.stamp {
            return;
        }
        let renewed = tls::acceptor(files)
            .inspect(|_| tracing::info!("serving the renewed certificate"))
            .inspect_err(|error| tracing::warn!("the old certificate stays in force: {error:#}"));
        self.set_gate(Gate { tls: renewed.ok().or(gate.tls.clone()), stamp, policy: gate.policy.clone() });
    }

    fn max_connections(&self) -> usize {
        self.agent.settings().capacity.max_connections.min(self.spare_files)
    }

    fn answer(self: &Arc<Self>, request: Request<Incoming>, is_excess: bool) -> impl Future<Output = Response> + use<> {
        let (server, caller, request) = (self.clone(), Caller::of(&request), request.map(Body::new));
        let admitted = if is_excess {
            Err(Refusal::busy("too_many_connections", "too many connections (capacity.max_connections); try again"))
        } else {
            self.gate.load().policy.check(&request)
        };
        let routed = match admitted {
            Ok(()) => Ok(self.router.clone().call(request)),
            Err(refusal) => {
                body::discard(request);
                Err(refusal)
            }
        };
        async move {
            let mut response = match routed {
                Ok(routed) => routed.await.into_response(),
                Err(refusal) => refusal.into_response(),
            };
            let Some(refusal) = response.extensions_mut().remove::<Refusal>() else { return response };
            server.agent.count_refused(refusal.reason, 1);
            tracing::debug!(reason = refusal.reason, "refused a request: {}", refusal.message);
            if is_excess {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            caller.rewrite(refusal, response)
        }
    }
}

fn routes(agent: &Arc<Agent>, store: &HistoryStore) -> Router {
    let stopping = agent.stopping.clone();
    let readiness = async move || {
        if stopping.is_cancelled() { (StatusCode::SERVICE_UNAVAILABLE, "stopping\n") } else { (StatusCode::OK, "ok\n") }
    };
    let refuse = |status, message: &'static str| async move || Refusal::new(status, "bad_request", message);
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
        .fallback(refuse(StatusCode::NOT_FOUND, "no such endpoint; captures go to POST /v1/captures"))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED, "this endpoint takes another method"))
        // Turns each handler into a route now, rather than on every request.
        .with_state(())
}
