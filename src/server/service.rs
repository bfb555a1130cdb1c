//! Admits each request, routes it, and counts those that are rejected.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arc_swap::ArcSwap;
use axum::Router;
use axum::body::Body;
use axum::http::{HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use tokio_rustls::TlsAcceptor;
use tower::Service;

use super::access::Policy;
use super::rejection::{Caller, RejectedRequest};
use super::{body, tls};
use crate::agent::Agent;
use crate::settings::Settings;

/// What stands between a client and the routes. It is loaded whole, so that a bad reload changes none of it.
pub struct Gate {
    policy: Policy,
    pub(super) tls: Option<TlsAcceptor>,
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
    pub(super) agent: Arc<Agent>,
    pub(super) router: Router,
    pub(super) gate: ArcSwap<Gate>,
    pub(super) connections: AtomicUsize,
    pub(super) spare_files: usize,
}

impl Server {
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

    pub(super) fn max_connections(&self) -> usize {
        self.agent.settings().capacity.max_connections.min(self.spare_files)
    }

    pub(super) fn answer(
        self: &Arc<Self>,
        request: Request<Incoming>,
        is_excess: bool,
    ) -> impl Future<Output = Response> + use<> {
        let (server, caller, request) = (self.clone(), Caller::of(&request), request.map(Body::new));
        let admitted = if is_excess {
            Err(RejectedRequest::busy(
                "too_many_connections",
                "too many connections (capacity.max_connections); try again",
            ))
        } else {
            self.gate.load().policy.check(&request)
        };
        let routed = match admitted {
            Ok(()) => Ok(self.router.clone().call(request)),
            Err(rejection) => {
                body::discard(request);
                Err(rejection)
            }
        };
        async move {
            let mut response = match routed {
                Ok(routed) => routed.await.into_response(),
                Err(rejection) => rejection.into_response(),
            };
            let Some(rejection) = response.extensions_mut().remove::<RejectedRequest>() else { return response };
            server.agent.count_rejected(rejection.reason, 1);
            tracing::debug!(reason = rejection.reason, "rejected a request: {}", rejection.message);
            if is_excess {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            caller.rewrite(rejection, response)
        }
    }
}
