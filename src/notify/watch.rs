//! Looks at the agent's buckets and storms once a second, and queues the messages that are due.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::IntCounterVec;

use super::incidents::Incidents;
use super::message::Message;
use super::webhook::{Queue, RESULTS, Webhook};
use crate::agent::{Agent, wall_time};
use crate::history::storm::{Query, Storm};
use crate::metrics::catalog;
use crate::store::HistoryStore;

const EVERY: Duration = Duration::from_secs(1);
/// Each look is followed by a pause this many times as long, so that a very large agent spends little on it.
const PAUSE_FACTOR: u32 = 4;
/// Each is analysed at every look. With more at once, the newest are followed.
const MAX_STORMS: usize = 200;

pub struct Notifier {
    agent: Arc<Agent>,
    store: HistoryStore,
    started: Instant,
    incidents: Mutex<Incidents>,
    queues: Mutex<Vec<Queue>>,
    results: IntCounterVec,
}

impl Notifier {
    /// It is idle until it has webhooks. Call it inside a runtime.
    pub fn start(agent: &Arc<Agent>, store: &HistoryStore) -> Arc<Self> {
        let notifier = Arc::new(Self {
            agent: agent.clone(),
            store: store.clone(),
            started: Instant::now(),
            incidents: Mutex::default(),
            queues: Mutex::default(),
            results: agent.instruments.counter(catalog::NOTIFICATIONS),
        });
        // Apart, so that a slow disk under the storms delays no warning.
        tokio::spawn(notifier.clone().repeat(Self::look_at_buckets));
        tokio::spawn(notifier.clone().repeat(Self::look_at_storms));
        notifier
    }

    pub fn set_webhooks(&self, webhooks: Vec<Webhook>) {
        if !webhooks.is_empty() {
            // From 0, so that `increase()` sees the first.
            RESULTS.iter().for_each(|result| self.results.with_label_values(&[result]).inc_by(0));
        }
        *self.queues.lock() = webhooks.into_iter().map(|webhook| Queue::start(webhook, self.results.clone())).collect();
    }

    async fn repeat(self: Arc<Self>, look: fn(&Self) -> Vec<Message>) {
        let mut pause = EVERY;
        while self.agent.stopping.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
            if self.queues.lock().is_empty() {
                continue;
            }
            let (notifier, began) = (self.clone(), Instant::now());
            let messages = tokio::task::spawn_blocking(move || look(&notifier)).await.unwrap_or_default();
            pause = EVERY.max(began.elapsed() * PAUSE_FACTOR);
            for queue in self.queues.lock().iter() {
                messages.iter().for_each(|message| queue.push(message));
            }
        }
    }

    fn look_at_buckets(&self) -> Vec<Message> {
        let rows = self.agent.predicted_rows();
        self.incidents.lock().see_buckets(&rows, self.started.elapsed().as_secs_f64())
    }

    /// If the history is busy, the next look tries again.
    fn look_at_storms(&self) -> Vec<Message> {
        let Ok(storms) = self.changed_storms() else { return Vec::new() };
        self.incidents.lock().see_storms(storms, self.started.elapsed().as_secs_f64())
    }

    /// Those that have just ended, then those that are ongoing.
    fn changed_storms(&self) -> anyhow::Result<Vec<Storm>> {
        let query = Query { ongoing_only: true, since: wall_time().0, limit: MAX_STORMS, ..Query::default() };
        let ongoing = self.store.storms(&query)?.storms;
        let missing = self.incidents.lock().missing_storms(&ongoing);
        let look_up = |last_seen: Storm| {
            let found = self.store.storm(&last_seen.id)?;
            anyhow::Ok(found.map_or(Storm { ongoing: false, ..last_seen }, |storm| Storm { timeline: None, ..storm }))
        };
        missing.into_iter().map(look_up).chain(ongoing.into_iter().map(Ok)).collect()
    }
}
