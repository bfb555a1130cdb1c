//! One request, from the caller to its upstream and back.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderValue};
use hyper::http::uri::Scheme;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::call::Call;
use super::connect::{Client, Connector, Protocol, SendError};
use super::failure::{ERROR_HEADER, Failure, OccasionalWarning};
use super::headers::{self, COUNTED_HEADER, Caller};
use super::link::Link;
use super::pool::Pool;
use super::reply::ReplyBody;
use super::request::RequestBody;
use super::route::Route;
use crate::sender::{Encoder, Remote};

pub struct Proxy {
    /// The longest prefix first.
    upstreams: Vec<Upstream>,
    caller: Caller,
    /// Connections and WebSockets, which a shutdown waits for.
    pub(super) open: TaskTracker,
    deliveries: Mutex<Vec<JoinHandle<()>>>,
}

struct Upstream {
    route: Route,
    connector: Connector,
    pool: Arc<Pool>,
    link: Arc<Link>,
    failures: OccasionalWarning,
}

/// The upstream connections of one HTTP/2 caller. Shared with other callers, its streams would queue behind theirs at
/// the upstream's limit for one connection.
#[derive(Default)]
pub(super) struct OwnClients(Mutex<HashMap<(usize, Protocol), Arc<Client>>>);

impl Proxy {
    /// Call it inside a runtime. `agent` gives the way to the agent for an upstream's host.
    pub fn new(
        mut routes: Vec<Route>,
        caller: Caller,
        paces: bool,
        encoder: Encoder,
        agent: impl Fn(&str) -> Remote,
    ) -> anyhow::Result<Self> {
        routes.sort_by(|one, other| other.prefix.cmp(&one.prefix));
        let is_distinct = routes.windows(2).all(|pair| pair[0].prefix != pair[1].prefix);
        ensure!(
            is_distinct,
            "--upstream: two have the same prefix; give each its own, as in /openai=https://api.openai.com"
        );
        let (encoder, mut upstreams, mut deliveries) = (Arc::new(encoder), Vec::new(), Vec::new());
        for route in routes {
            let connector = Connector::new(&route)?;
            let (link, delivery) = Link::start(agent(route.authority.as_str()), encoder.clone(), paces);
            let pool = Pool::new(connector.connect(Protocol::Http1));
            upstreams.push(Upstream { route, connector, pool, link, failures: OccasionalWarning::default() });
            deliveries.push(delivery);
        }
        Ok(Self { upstreams, caller, open: TaskTracker::new(), deliveries: Mutex::new(deliveries) })
    }

    /// Delivers the last captures.
    pub async fn flush(&self) {
        self.upstreams.iter().for_each(|upstream| upstream.link.close());
        let deliveries = std::mem::take(&mut *self.deliveries.lock());
        for delivery in deliveries {
            let _ = delivery.await;
        }
    }

    /// Dropping the future, as hyper does when the caller leaves, closes the upstream's connection or stream.
    pub(super) async fn forward(
        &self,
        mut request: Request<Incoming>,
        own_clients: &OwnClients,
    ) -> Result<Response<ReplyBody>, Failure> {
        let is_http2 = request.version() == Version::HTTP_2;
        if request.method() == Method::CONNECT || (!is_http2 && request.uri().authority().is_some()) {
            let message = "this is not a forward proxy: give its address as the base URL, and not in HTTP_PROXY";
            return Err(Failure::new(StatusCode::BAD_REQUEST, "not_a_forward_proxy", message));
        }
        let mut targets = self.upstreams.iter().enumerate();
        let found =
            targets.find_map(|(index, upstream)| Some((index, upstream, upstream.route.target(request.uri())?)));
        let (index, upstream, target) = found.ok_or_else(|| self.no_route())?;
        let websocket = headers::asks_for_websocket(request.headers()).then(|| hyper::upgrade::on(&mut request));

        let (mut head, body) = request.into_parts();
        let caller = self.caller.take_from(&mut head.headers)?;
        headers::prepare_request(&mut head.headers, websocket.is_some());
        let client = if is_http2 {
            head.headers.remove(HOST);
            headers::join_cookies(&mut head.headers);
            let is_plain = upstream.route.scheme == Scheme::HTTP;
            let is_plain_grpc = is_plain && headers::content_type_has(&head.headers, "application/grpc");
            Some(own_clients.get(index, upstream, if is_plain_grpc { Protocol::Http2 } else { Protocol::Negotiated }))
        } else {
            head.headers.insert(HOST, upstream.route.host_header.clone());
            websocket.is_some().then(|| own_clients.get(index, upstream, Protocol::Http1))
        };
        (head.uri, head.version) = (target, Version::HTTP_11);

        let mut body = RequestBody::new(body, &head.headers);
        let mut call =
            Call::new(upstream.link.clone(), caller, (&head.method, &head.uri, &head.headers), body.reader.clone());
        if upstream.link.paces() {
            // Boxed, so that a call that is not paced does not carry the room for it.
            let estimate = Box::pin(body.hold()).await;
            Box::pin(call.pace(estimate.map_err(|_| Failure::bad_request("the request's body was cut short"))?)).await;
        }
        let request = Request::from_parts(head, body);
        let sent = match client {
            Some(client) => client.request(request).await.map(|response| (response, None)).map_err(SendError::from),
            None => upstream.pool.send(request).await.map(|(response, lease)| (response, Some(lease))),
        };
        let (mut response, lease) = sent.map_err(|error| upstream.failure(error))?;

        let websocket = websocket.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
        headers::prepare_response(response.headers_mut(), websocket.is_some());
        if let Some(caller) = websocket {
            self.open.spawn(join(caller, hyper::upgrade::on(&mut response)));
        }
        let (mut head, body) = response.into_parts();
        // Another of these proxies, further on, has counted the call or failed it.
        let is_ours = !head.headers.contains_key(COUNTED_HEADER) && !head.headers.contains_key(ERROR_HEADER);
        let body = ReplyBody::new(&head, body, lease, is_ours.then_some(call));
        if is_ours {
            head.headers.insert(COUNTED_HEADER, HeaderValue::from_static("1"));
        }
        head.version = Version::HTTP_11;
        Ok(Response::from_parts(head, body))
    }

    fn no_route(&self) -> Failure {
        let prefixes: Vec<_> =
            self.upstreams.iter().rev().map(|upstream| format!("{}/", upstream.route.prefix)).collect();
        let message = format!("no upstream takes this path; it must start with {}", prefixes.join(" or "));
        Failure::new(StatusCode::NOT_FOUND, "no_route", message)
    }
}

impl Upstream {
    fn failure(&self, error: SendError) -> Failure {
        let (code, what, error) = match error {
            SendError::Unreachable(error) => ("upstream_unreachable", "cannot connect to", error),
            SendError::Failed(error) => ("upstream_failed", "no response from", error),
        };
        let message = format!("{what} {}: {}", self.route.origin(), anyhow::Error::from_boxed(error).root_cause());
        self.failures.warn(&message);
        Failure::new(StatusCode::BAD_GATEWAY, code, message)
    }
}

impl OwnClients {
    fn get(&self, index: usize, upstream: &Upstream, protocol: Protocol) -> Arc<Client> {
        let mut clients = self.0.lock();
        clients.entry((index, protocol)).or_insert_with(|| upstream.connector.client(protocol).into()).clone()
    }
}

/// Passes a WebSocket's bytes both ways, unread.
async fn join(caller: OnUpgrade, upstream: OnUpgrade) {
    if let (Ok(caller), Ok(upstream)) = tokio::join!(caller, upstream) {
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(upstream)).await;
    }
}
