//! Accepts connections, up to a limit, and serves each until its client leaves or stalls or the agent stops.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::http::{Request, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use super::service::Server;
use super::watchdog::{Activity, Verdict, Watched};

/// Connections past the limit that are kept just long enough to be told so. Any more are closed unanswered.
const COURTESY_CONNECTIONS: usize = 64;
/// For history, exports, probes and reloads.
const SPARE_FILES: usize = 64;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_STREAMS: u32 = 256;

/// The most connections that the process has files for, after asking for all that it may have.
pub fn raise_file_limit() -> usize {
    let hard = getrlimit(Resource::Nofile).maximum;
    // If this is refused, the limit that is read back is still the true one.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: hard, maximum: hard });
    let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
    files.saturating_sub(COURTESY_CONNECTIONS + SPARE_FILES).max(1)
}

pub async fn accept(server: Arc<Server>, listener: TcpListener) {
    while let Some(accepted) = server.agent.stopping.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::debug!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            }
        };
        let (open, limit) = (server.connections.load(Relaxed), server.max_connections());
        if open < limit + COURTESY_CONNECTIONS {
            server.connections.fetch_add(1, Relaxed);
            let connection = Connection { server: server.clone(), activity: Arc::default(), is_excess: open >= limit };
            server.agent.feeders.spawn(connection.run(stream));
        } else {
            server.agent.count_rejected("too_many_connections", 1);
        }
    }
}

struct Connection {
    server: Arc<Server>,
    activity: Arc<Activity>,
    is_excess: bool,
}

impl Connection {
    async fn run(self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let stream = Watched { stream, activity: self.activity.clone() };
        let Some(tls) = self.server.gate.load().tls.clone() else { return self.serve(stream).await };
        // Boxed, so that a plain connection does not carry the room for a TLS one.
        Box::pin(async {
            let handshake = tokio::time::timeout(self.timeout(), tls.accept(stream));
            match self.server.agent.stopping.run_until_cancelled(handshake).await {
                Some(Ok(Ok(stream))) => self.serve(stream).await,
                Some(Ok(Err(_))) => self.server.agent.count_rejected("tls_handshake", 1),
                Some(Err(_)) => self.server.agent.count_rejected("slow_client", 1),
                None => {}
            }
        })
        .await;
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let service = service_fn(|request: Request<Incoming>| {
            let in_flight = self.activity.begin(request.version() == Version::HTTP_2);
            let answer = self.server.answer(request, self.is_excess);
            async move {
                let response = answer.await;
                drop(in_flight);
                Ok::<_, Infallible>(response)
            }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().header_read_timeout(None).writev(false).max_buf_size(MAX_HEAD_BYTES * 4);
        builder.http2().max_concurrent_streams(MAX_STREAMS).max_header_list_size(MAX_HEAD_BYTES as u32);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        let Server { agent, connections, .. } = &*self.server;
        let is_crowded = || self.is_excess || connections.load(Relaxed) >= self.server.max_connections() * 9 / 10;
        // A token of its own, because polling the shared one would contend with every other connection.
        let stopping = agent.stopping.child_token();
        tokio::select! {
            biased;
            ended = connection.as_mut() => {
                if ended.is_err_and(|error| error.downcast_ref().is_some_and(hyper::Error::is_parse)) {
                    agent.count_rejected("bad_request", 1);
                }
                return;
            }
            verdict = self.activity.verdict(self.timeout(), is_crowded) => {
                if let Verdict::Stalled = verdict {
                    return agent.count_rejected("slow_client", 1);
                }
            }
            () = stopping.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        let _ = tokio::time::timeout(self.timeout(), connection).await;
    }

    fn timeout(&self) -> Duration {
        let timeout = self.server.agent.settings().capacity.client_timeout;
        if self.is_excess { timeout.min(Duration::from_secs(1)) } else { timeout }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.server.connections.fetch_sub(1, Relaxed);
    }
}
