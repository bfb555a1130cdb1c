//! Where requests wait for the engine's answers.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::metrics::AcquireMetrics;
use crate::agent::Agent;
use crate::model::Steady;
use crate::pacing::{Admission, Answer, Ask, Ticket};

/// New targets and new settings wake nobody, so the timer looks for them this often.
const LONGEST_SLEEP: f64 = 1.0;

pub struct Waiters {
    pub agent: Arc<Agent>,
    pub metrics: AcquireMetrics,
    /// Locked before the engine, so that no answer comes before its ticket is here.
    senders: Mutex<HashMap<Ticket, oneshot::Sender<Answer>>>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every answer is a grant")]
pub enum Reply<'a> {
    Now(Answer),
    Later(QueuedCall<'a>),
    /// Names the config key that was reached.
    Full(&'static str),
}

/// A place in a queue. Dropping it gives up the place, or the grant if that has just come.
pub struct QueuedCall<'a> {
    waiters: &'a Waiters,
    ticket: Ticket,
    receiver: oneshot::Receiver<Answer>,
}

impl Waiters {
    /// Spawns the task that answers queued calls, so it needs a runtime.
    pub fn start(agent: &Arc<Agent>) -> Arc<Self> {
        let waiters =
            Arc::new(Self { agent: agent.clone(), metrics: AcquireMetrics::new(agent), senders: Mutex::default() });
        tokio::spawn(waiters.clone().serve_when_due());
        waiters
    }

    pub fn ask(&self, ask: Ask) -> Reply<'_> {
        let mut senders = self.senders.lock();
        let mut engine = self.agent.engine.lock();
        // Read under the lock, so that grants are in the order of their times.
        match engine.acquire(ask, self.agent.now()) {
            Admission::Answered(answer) => Reply::Now(answer),
            Admission::Full(key) => Reply::Full(key),
            Admission::Queued(ticket) => {
                let (sender, receiver) = oneshot::channel();
                senders.insert(ticket, sender);
                self.agent.captured.notify_one();
                Reply::Later(QueuedCall { waiters: self, ticket, receiver })
            }
        }
    }

    async fn serve_when_due(self: Arc<Self>) {
        while !self.agent.drained.is_cancelled() {
            let was_stopping = self.agent.stopping.is_cancelled();
            let pause = self.serve().map_or(LONGEST_SLEEP, |due| due - self.agent.now().steady);
            let pause = Duration::from_secs_f64(pause.clamp(0.0, LONGEST_SLEEP));
            tokio::select! {
                () = self.agent.captured.notified() => {}
                () = self.agent.stopping.cancelled(), if !was_stopping => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn serve(&self) -> Option<Steady> {
        let mut senders = self.senders.lock();
        let mut engine = self.agent.engine.lock();
        let mut send = |ticket, answer| {
            // A queued call takes its sender away before it lets its receiver go, so this cannot fail.
            if let Some(sender) = senders.remove(&ticket) {
                let _ = sender.send(answer);
            }
        };
        let due = engine.serve_waiters(self.agent.now(), &mut send);
        if self.agent.stopping.is_cancelled() {
            engine.hand_back_waiters(self.agent.now(), send);
        }
        self.metrics.count_expired(engine.pacer.expired_reservations());
        due
    }
}

impl QueuedCall<'_> {
    pub async fn answer(mut self) -> Answer {
        (&mut self.receiver).await.unwrap_or(Answer::HandedBack { retry_after: 0.0 })
    }
}

impl Drop for QueuedCall<'_> {
    fn drop(&mut self) {
        if self.receiver.is_terminated() {
            return;
        }
        let Waiters { agent, senders, .. } = self.waiters;
        let mut senders = senders.lock();
        if senders.remove(&self.ticket).is_some() {
            agent.engine.lock().pacer.abandon(self.ticket, agent.now().steady);
        } else if let Ok(Answer::Granted(grant)) = self.receiver.try_recv() {
            agent.engine.lock().pacer.revoke(grant.reservation, agent.now().steady);
        }
        agent.captured.notify_one();
    }
}
