//! Accepts connections, and serves each in HTTP/1.1 or HTTP/2.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Either;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::connect::MAX_HEAD_BYTES;
use super::failure::OccasionalWarning;
use super::forward::{OwnClients, Proxy};
use super::read_limit::ReadLimit;

/// What most servers allow, so that a caller opens a second connection before its upstream connection is full.
const MAX_STREAMS: u32 = 100;

/// Serves until `stopping`, and then until every call in flight has ended.
pub async fn serve(proxy: Arc<Proxy>, listener: TcpListener, stopping: CancellationToken) {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None).auto_date_header(false);
    builder
        .http2()
        .auto_date_header(false)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES as u32);
    let (builder, cannot_accept) = (Arc::new(builder), OccasionalWarning::default());
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                // A token of its own, because polling the shared one would contend with every other connection.
                proxy.open.spawn(serve_connection(proxy.clone(), builder.clone(), stream, stopping.child_token()));
            }
            Err(error) => {
                cannot_accept.warn(format_args!("cannot accept a connection: {error}"));
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
    drop(listener);
    proxy.open.close();
    proxy.open.wait().await;
}

async fn serve_connection(
    proxy: Arc<Proxy>,
    builder: Arc<Builder<TokioExecutor>>,
    stream: TcpStream,
    stopping: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let shared = Arc::new((proxy, OwnClients::default()));
    let service = service_fn(|request| {
        let shared = shared.clone();
        // Boxed, so that its room is free again while the response streams.
        Box::pin(async move {
            let (proxy, own_clients) = &*shared;
            Ok::<_, Infallible>(match proxy.forward(request, own_clients).await {
                Ok(response) => response.map(Either::Left),
                Err(failure) => failure.into_response().map(Either::Right),
            })
        })
    });
    let mut connection = pin!(builder.serve_connection_with_upgrades(TokioIo::new(ReadLimit::new(stream)), service));
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
