//! HTTP/1.1 connections to an upstream, each driven by the task of the call that is using it.
//!
//! hyper's own pool gives every connection a task, which hands a body over one piece at a time. That costs a task
//! switch and a write for each event of a stream, even when several arrive together.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use futures_util::task::AtomicWaker;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tower::ServiceExt;

use super::connect::{Connect, IDLE_TIMEOUT, SendError, Stream};
use super::read_limit::ReadLimit;
use super::request::RequestBody;

pub struct Pool {
    connect: Connect<Stream>,
    /// The one that was used last is last.
    #[expect(clippy::vec_box, reason = "a connection is large, and moves with every call")]
    idle: Mutex<Vec<Box<Connection>>>,
}

struct Connection {
    sender: http1::SendRequest<RequestBody>,
    /// `None` once it has closed.
    driver: Option<http1::Connection<TokioIo<ReadLimit<TokioIo<Stream>>>, RequestBody>>,
    relay: Arc<Relay>,
    waker: Waker,
    idle_since: Instant,
}

/// A connection in use. It goes back to the pool if its call ended cleanly, and is closed if not.
pub struct Lease {
    connection: Option<Box<Connection>>,
    pool: Arc<Pool>,
}

impl Pool {
    /// Call it inside a runtime.
    pub fn new(connect: Connect<Stream>) -> Arc<Self> {
        let pool = Arc::new(Self { connect, idle: Mutex::default() });
        tokio::spawn(Self::close_idle(Arc::downgrade(&pool)));
        pool
    }

    /// The response's body arrives only while it is polled through the lease.
    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<RequestBody>,
    ) -> Result<(Response<Incoming>, Lease), SendError> {
        let path = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        let target = std::mem::replace(request.uri_mut(), path);
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => Box::pin(self.open(target)).await.map_err(SendError::Unreachable)?,
        };
        let mut response = pin!(connection.sender.send_request(request));
        let response = poll_fn(|context| connection.drive(context, |inner| response.as_mut().poll(inner))).await;
        let response = response.map_err(|error| SendError::Failed(error.into()))?;
        Ok((response, Lease { connection: Some(connection), pool: self.clone() }))
    }

    fn take_idle(&self) -> Option<Box<Connection>> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop()).find_map(|mut connection| connection.is_usable().then_some(connection))
    }

    async fn open(&self, target: Uri) -> Result<Box<Connection>, tower::BoxError> {
        let stream = TokioIo::new(self.connect.clone().oneshot(target).await?);
        let (sender, driver) = http1::handshake(TokioIo::new(ReadLimit::new(stream))).await?;
        let relay = Arc::new(Relay { is_woken: true.into(), is_polling: false.into(), task: AtomicWaker::new() });
        let waker = relay.clone().into();
        Ok(Box::new(Connection { sender, driver: Some(driver), relay, waker, idle_since: Instant::now() }))
    }

    async fn close_idle(pool: Weak<Self>) {
        while let Some(()) = pool.upgrade().map(|pool| pool.idle.lock().retain_mut(|connection| connection.is_usable()))
        {
            tokio::time::sleep(IDLE_TIMEOUT / 10).await;
        }
    }
}

impl Connection {
    /// Polls `inner`, which waits on this connection, and lets the connection work for as long as it has work.
    fn drive<T>(&mut self, context: &Context<'_>, mut inner: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        let mut own = Context::from_waker(&self.waker);
        self.relay.task.register(context.waker());
        loop {
            self.relay.is_polling.store(true, SeqCst);
            if self.relay.is_woken.swap(false, SeqCst) {
                // Its error reaches the response or the body.
                self.driver.take_if(|driver| Pin::new(driver).poll(&mut own).is_ready());
            }
            let polled = inner(&mut own);
            self.relay.is_polling.store(false, SeqCst);
            if polled.is_ready() || !self.relay.is_woken.load(SeqCst) {
                return polled;
            }
            if !tokio::task::coop::has_budget_remaining() {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
    }

    /// Also takes note of an upstream that has closed its end meanwhile.
    fn is_usable(&mut self) -> bool {
        let _ = self.drive(&Context::from_waker(Waker::noop()), |_| Poll::<()>::Pending);
        self.driver.is_some() && self.sender.is_ready() && self.idle_since.elapsed() < IDLE_TIMEOUT
    }
}

impl Lease {
    pub fn drive<T>(&mut self, context: &Context<'_>, inner: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.connection.as_mut().expect("it is taken only on drop").drive(context, inner)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        connection.idle_since = Instant::now();
        if connection.is_usable() {
            self.pool.idle.lock().push(connection);
        }
    }
}

/// Wakes the call's task, unless that is polling the connection already and will look again by itself.
struct Relay {
    is_woken: AtomicBool,
    is_polling: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        if !self.is_polling.load(SeqCst) {
            self.task.wake();
        }
    }
}
