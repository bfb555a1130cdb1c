//! Connections to an upstream: TLS, `HTTPS_PROXY`, and the choice of protocol.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use hyper::Uri;
use hyper::http::uri::Scheme;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::request::RequestBody;
use super::route::Route;
use crate::outbound;

/// For the name, the tunnel and TLS together. A call itself has no time limit: its caller sets one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the minute after which most load balancers close an idle connection.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// Keeps a NAT from forgetting a connection while a model thinks.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
pub const MAX_HEAD_BYTES: usize = 64 * 1024;

pub type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
pub type Connect<Io> = BoxCloneSyncService<Uri, Io, BoxError>;
pub type Client = legacy::Client<Connect<Stream>, RequestBody>;

pub enum SendError {
    /// The request was not sent.
    Unreachable(BoxError),
    Failed(BoxError),
}

impl From<legacy::Error> for SendError {
    fn from(error: legacy::Error) -> Self {
        if error.is_connect() { Self::Unreachable(error.into()) } else { Self::Failed(error.into()) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Protocol {
    Http1,
    /// HTTP/2 if the upstream offers it in the TLS handshake.
    Negotiated,
    Http2,
}

pub struct Connector {
    tcp: Connect<TokioIo<TcpStream>>,
    tls: ClientConfig,
}

impl Connector {
    pub fn new(route: &Route) -> anyhow::Result<Self> {
        let mut direct = HttpConnector::new();
        direct.enforce_http(false);
        direct.set_nodelay(true);
        direct.set_keepalive(Some(TCP_KEEPALIVE));
        let mut tcp = Connect::new(direct.clone().map_err(BoxError::from));
        let tls =
            ClientConfig::builder_with_provider(outbound::install_crypto()).with_safe_default_protocol_versions()?;
        if route.scheme == Scheme::HTTP {
            return Ok(Self { tcp, tls: tls.with_root_certificates(RootCertStore::empty()).with_no_client_auth() });
        }
        if let Some(proxy) = Matcher::from_env().intercept(&route.origin().parse()?) {
            ensure!(proxy.uri().scheme() == Some(&Scheme::HTTP), "HTTPS_PROXY: expected an http:// URL");
            let tunnel = Tunnel::new(proxy.uri().clone(), direct);
            let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
            tcp = Connect::new(tunnel.map_err(BoxError::from));
        }
        let tls = tls.with_platform_verifier().context("cannot load the trusted certificates (set SSL_CERT_FILE)")?;
        Ok(Self { tcp, tls: tls.with_no_client_auth() })
    }

    pub fn connect(&self, protocol: Protocol) -> Connect<Stream> {
        let mut tls = self.tls.clone();
        if protocol != Protocol::Http1 {
            tls.alpn_protocols.push(b"h2".into());
        }
        tls.alpn_protocols.push(b"http/1.1".into());
        Connect::new(HttpsConnector::from((self.tcp.clone(), Arc::new(tls))).map_future(async |connecting| {
            tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or_else(|_| Err("timed out".into()))
        }))
    }

    /// For HTTP/2 and WebSockets. It sends a request again only if none of it was written.
    pub fn client(&self, protocol: Protocol) -> Client {
        legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http1_max_buf_size(MAX_HEAD_BYTES)
            .http2_only(protocol == Protocol::Http2)
            .build(self.connect(protocol))
    }
}
