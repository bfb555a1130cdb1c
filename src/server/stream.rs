//! Answers that may be large. They are made off the request threads, a few at a time, and sent as they are made.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use super::RejectedRequest;
use crate::agent::Agent;

/// Each holds a snapshot. Two Prometheus replicas and two people fit; others wait their turn.
static READERS: Semaphore = Semaphore::const_new(4);

/// `produce` hands over the answer chunk by chunk. If the client stalls, the rest is dropped and the answer is aborted.
pub async fn body(
    agent: &Arc<Agent>,
    produce: impl FnOnce(&Agent, &mut dyn FnMut(Bytes)) + Send + 'static,
) -> Result<Body, RejectedRequest> {
    let timeout = agent.settings().capacity.client_timeout;
    let Ok(Ok(turn)) = tokio::time::timeout(timeout, READERS.acquire()).await else {
        return Err(RejectedRequest::busy(
            "too_many_readers",
            "too many large answers are being sent at once; try again",
        ));
    };
    // `None` marks a whole answer, so that one cut short is never taken for it.
    let (sender, mut receiver) = mpsc::channel::<Option<Bytes>>(2);
    let agent = agent.clone();
    tokio::task::spawn_blocking(move || {
        let mut is_open = true;
        let mut send =
            |chunk| is_open = is_open && Handle::current().block_on(sender.send_timeout(chunk, timeout)).is_ok();
        produce(&agent, &mut |chunk| send(Some(chunk)));
        send(None);
        drop(turn);
    });
    let chunks = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|chunk| chunk.ok_or(io::Error::from(io::ErrorKind::TimedOut)).transpose())
    });
    Ok(Body::from_stream(chunks))
}
