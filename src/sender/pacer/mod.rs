//! The caller's side of `/v1/acquire`. The agent says how long a call waits, or the call's lane while the agent is away.

mod lane;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::watch;

pub use self::lane::Lane;
use super::remote::Remote;

/// A longer wait is asked for again, so that no load balancer takes it for a stalled request.
const LONGEST_ASK: f64 = 50.0;
/// A long queue and a hung agent are equally silent, so after this long a silence the agent must pass a health check.
const SILENCE: f64 = 0.5;
const ANSWER_TIMEOUT: f64 = 1.0;
/// How often an agent that is away is checked, and a call that waits without it looks up.
const POLL: f64 = 0.2;
const SHORTEST_PAUSE: f64 = 0.05;
/// Between two calls that ask again when the agent is back.
const RETURN_GAP: f64 = 0.003;

pub struct Ask {
    /// The fields of an acquire, except for those about waiting.
    pub call: Value,
    pub max_wait: Duration,
    /// Whether to stop as soon as it is known that there will be no room in time.
    pub gives_up_early: bool,
}

/// The agent's JSON, where it answered.
pub enum Answer {
    Granted(Value),
    NoRoom(Value),
    TooLarge(Value),
    /// The agent rejected the question, as it does for a bad field or a wrong token.
    Rejected(StatusCode, String),
    /// The agent is away, for this reason, and the call has waited as long as its lane requires.
    Unpaced(String),
}

pub struct Pacer {
    remote: Remote,
    started: Instant,
    /// Why the agent is away, if it is.
    away: watch::Sender<Option<String>>,
    last_heard: Mutex<f64>,
    waiting: AtomicUsize,
}

/// A call's place in its lane, which it gives up when dropped.
struct Waiter<'a> {
    pacer: &'a Pacer,
    lane: &'a Mutex<Lane>,
    ticket: u64,
    arrived: f64,
    deadline: f64,
    gives_up_early: bool,
    /// A stopping agent tells each of its waiters how long it should still wait.
    not_before: f64,
}

impl Pacer {
    /// Call it inside a runtime.
    pub fn start(remote: Remote) -> Arc<Self> {
        let (away, waiting) = (watch::Sender::new(None), AtomicUsize::new(0));
        let pacer = Arc::new(Self { remote, started: Instant::now(), away, last_heard: Mutex::new(0.0), waiting });
        tokio::spawn(Self::check_health(Arc::downgrade(&pacer)));
        pacer
    }

    /// Never takes much longer than `max_wait`. Dropping it frees the call's place in the agent's queue.
    pub async fn acquire(&self, lane: &Mutex<Lane>, Ask { mut call, max_wait, gives_up_early }: Ask) -> Answer {
        let arrived = self.now();
        let (ticket, deadline) = (lane.lock().join(arrived), arrived + max_wait.as_secs_f64());
        self.waiting.fetch_add(1, Relaxed);
        let mut waiter = Waiter { pacer: self, lane, ticket, arrived, deadline, gives_up_early, not_before: 0.0 };
        loop {
            let is_away = self.away.borrow().is_some();
            if let Some(answer) = if is_away { waiter.wait_alone().await } else { waiter.ask(&mut call).await } {
                return answer;
            }
        }
    }

    /// The provider has told one of the lane's calls to wait.
    pub fn refused(&self, lane: &Mutex<Lane>, retry_after: f64) {
        lane.lock().refused(self.now() + retry_after);
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn set_away(&self, cause: String) {
        self.away.send_replace(Some(cause));
    }

    async fn check_health(pacer: Weak<Self>) {
        loop {
            sleep(POLL).await;
            let Some(pacer) = pacer.upgrade() else { return };
            let is_silent = pacer.waiting.load(Relaxed) > 0 && pacer.now() - *pacer.last_heard.lock() >= SILENCE;
            if is_silent || pacer.away.borrow().is_some() {
                let check =
                    pacer.remote.request(Method::GET, "/readyz").timeout(Duration::from_secs_f64(ANSWER_TIMEOUT));
                if check.send().await.is_ok_and(|answer| !answer.status().is_server_error()) {
                    *pacer.last_heard.lock() = pacer.now();
                    pacer.away.send_if_modified(|away| away.take().is_some());
                } else if pacer.away.borrow().is_none() {
                    pacer.set_away("the agent does not answer".to_owned());
                }
            }
        }
    }
}

impl Waiter<'_> {
    /// Asks the agent once. `None` if the call has to wait on.
    async fn ask(&mut self, call: &mut Value) -> Option<Answer> {
        let (pacer, asked) = (self.pacer, self.pacer.now());
        let ends = self.deadline.clamp(asked, asked + LONGEST_ASK);
        call["max_wait_ms"] = ((ends - asked) * 1e3).ceil().into();
        call["waited_ms"] = ((asked - self.arrived) * 1e3).floor().into();
        call["hold"] = (!self.gives_up_early).into();
        let timeout = Duration::from_secs_f64(ends - asked + ANSWER_TIMEOUT);
        let request = pacer.remote.request(Method::POST, "/v1/acquire").timeout(timeout).json(call);
        let mut away = pacer.away.subscribe();
        let sent = tokio::select! {
            sent = pacer.remote.send(request) => sent,
            // A stopping agent is about to answer each of its waiters.
            () = async { drop(away.wait_for(Option::is_some).await); sleep(POLL).await } => return None,
        };
        let response = sent.map_err(|error| pacer.set_away(error.to_string())).ok()?;
        let status = response.status();
        if !matches!(status.as_u16(), 200 | 422 | 429 | 500..) {
            return Some(Answer::Rejected(status, Remote::refusal(response).await));
        }
        let answer: Value = response.json().await.unwrap_or_default();
        let number = |name| answer[name].as_f64().filter(|number| *number >= 0.0);
        let (now, retry_after) = (pacer.now(), number("retry_after").unwrap_or(0.0));
        if status.is_server_error() || !answer.is_object() {
            self.not_before = now + retry_after;
            pacer.set_away(format!("the agent answered {status}"));
            return None;
        }
        *pacer.last_heard.lock() = now;
        match status {
            StatusCode::OK => {
                self.lane.lock().granted(self.ticket, number("fallback_interval_ms").map(|gap| gap / 1e3), now);
                Some(Answer::Granted(answer))
            }
            StatusCode::UNPROCESSABLE_ENTITY => Some(Answer::TooLarge(answer)),
            _ if self.is_out_of_time(retry_after) => Some(Answer::NoRoom(answer)),
            _ if self.gives_up_early => {
                // There is room before the deadline, though not within one ask, so the call queues for it.
                self.gives_up_early = false;
                None
            }
            _ => {
                // A call that was held for the whole ask goes on at once, and so keeps its place.
                sleep(retry_after.max(SHORTEST_PAUSE).min(ends - now)).await;
                None
            }
        }
    }

    /// Waits for the call's turn in its lane. `None` if the agent is back first.
    async fn wait_alone(&mut self) -> Option<Answer> {
        loop {
            let (now, cause) = (self.pacer.now(), self.pacer.away.borrow().clone());
            let last_heard = *self.pacer.last_heard.lock();
            let Some(cause) = cause else {
                // The agent orders those that are queued. Until they are, the first in line gets a head start.
                let place = self.lane.lock().place(self.ticket);
                sleep((place * RETURN_GAP).min(ANSWER_TIMEOUT).min(self.deadline - now)).await;
                return None;
            };
            let told = Some(self.not_before - now).filter(|wait| *wait > 0.0);
            let wait = told.or_else(|| self.lane.lock().take_turn(self.ticket, last_heard, now));
            match wait.filter(|wait| !self.is_out_of_time(*wait)) {
                Some(wait) => sleep(wait.min(POLL).min(self.deadline - now)).await,
                None => return Some(Answer::Unpaced(cause)),
            }
        }
    }

    fn is_out_of_time(&self, expected_wait: f64) -> bool {
        self.pacer.now() + if self.gives_up_early { expected_wait } else { 0.0 } >= self.deadline - 0.001
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.lane.lock().leave(self.ticket);
        self.pacer.waiting.fetch_sub(1, Relaxed);
    }
}

async fn sleep(seconds: f64) {
    if seconds > 0.0 {
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
    }
}
