//! Makes waits visible, as metrics and log lines.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus::{Gauge, GaugeVec, Histogram, HistogramVec, IntCounter, IntCounterVec};
use strum::{EnumCount, IntoStaticStr, VariantArray};

use crate::agent::{Agent, NO_LABELS};
use crate::metrics::catalog;
use crate::model::{Label, OVERFLOW, Steady};
use crate::pacing::Grant;

/// Callers choose the provider's name, and these series never expire.
const MAX_PROVIDERS: usize = 200;
const WAIT_BOUNDS: [f64; 14] = [0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0];
/// Between two info lines about one provider.
const LOG_INTERVAL: f64 = 10.0;

/// The `result` label.
#[derive(Clone, Copy, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Granted,
    NoRoom,
    TooLarge,
    /// Handed back or told to go ahead, because the agent is stopping or full.
    Unpaced,
    /// The caller left.
    Abandoned,
}

pub struct AcquireMetrics {
    acquires: IntCounterVec,
    queue: GaugeVec,
    waits: HistogramVec,
    expired: IntCounter,
    providers: Mutex<HashMap<Label, Arc<ProviderMetrics>>>,
}

/// One provider's series.
pub struct ProviderMetrics {
    endings: [IntCounter; Ending::COUNT],
    queue: Gauge,
    waits: Histogram,
    /// When the last info line was written, and how many waits have gone unmentioned since.
    logged: Mutex<(Steady, u64)>,
}

/// Counts a call in the queue's depth. If it is dropped before [`Self::leave`], the caller has left.
pub struct InQueue<'a> {
    metrics: &'a ProviderMetrics,
    is_abandoned: bool,
}

impl AcquireMetrics {
    pub fn new(agent: &Agent) -> Self {
        Self {
            acquires: agent.instruments.counter(catalog::ACQUIRES),
            queue: agent.instruments.gauge(catalog::ACQUIRE_QUEUE),
            waits: agent.instruments.histogram(catalog::ACQUIRE_WAIT, &WAIT_BOUNDS),
            expired: agent.instruments.counter(catalog::RESERVATIONS_EXPIRED).with_label_values(NO_LABELS),
            providers: Mutex::default(),
        }
    }

    pub fn of_provider(&self, provider: &Label) -> Arc<ProviderMetrics> {
        let mut providers = self.providers.lock();
        let has_room = providers.len() < MAX_PROVIDERS || providers.contains_key(provider);
        let name = if has_room { provider.clone() } else { OVERFLOW };
        let metrics = providers.entry(name).or_insert_with_key(|name| {
            let ending =
                |index: usize| self.acquires.with_label_values(&[name.as_str(), Ending::VARIANTS[index].into()]);
            Arc::new(ProviderMetrics {
                endings: std::array::from_fn(ending),
                queue: self.queue.with_label_values(&[name.as_str()]),
                waits: self.waits.with_label_values(&[name.as_str()]),
                logged: Mutex::new((Steady::LONG_AGO, 0)),
            })
        });
        metrics.clone()
    }

    pub fn count_expired(&self, total: u64) {
        self.expired.inc_by(total.saturating_sub(self.expired.get()));
    }
}

impl ProviderMetrics {
    pub fn count(&self, ending: Ending) {
        self.endings[ending as usize].inc();
    }

    pub fn enter(&self) -> InQueue<'_> {
        self.queue.inc();
        InQueue { metrics: self, is_abandoned: true }
    }

    pub fn granted(&self, grant: &Grant, agent: &Agent) {
        self.count(Ending::Granted);
        self.waits.observe(grant.waited);
        let (target, client) = (&grant.target, grant.caller.client.as_str());
        let (provider, account, model) = (target.provider.as_str(), target.account.as_str(), target.model.as_str());
        if tracing::enabled!(tracing::Level::DEBUG) {
            let uses = agent.engine.lock().bucket_uses(grant, agent.now());
            let uses: Vec<String> = uses.iter().map(ToString::to_string).collect();
            let uses = if uses.is_empty() { "no limit is known".to_owned() } else { uses.join(", ") };
            tracing::debug!(provider, account, model, client, "granted after {:.3}s: {uses}", grant.waited);
        }
        if let Some(obstacle) = &grant.obstacle
            && let Some(other_waits) = self.may_log(agent.now().steady)
        {
            let waited = grant.waited;
            tracing::info!(provider, account, model, client, other_waits, "a call waited {waited:.3}s for {obstacle}");
        }
    }

    /// If it is time for an info line, how many waits were left out before it.
    fn may_log(&self, now: Steady) -> Option<u64> {
        let (last, unmentioned) = &mut *self.logged.lock();
        if now < *last + LOG_INTERVAL {
            *unmentioned += 1;
            return None;
        }
        *last = now;
        Some(std::mem::take(unmentioned))
    }
}

impl InQueue<'_> {
    pub fn leave(mut self) {
        self.is_abandoned = false;
    }
}

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        self.metrics.queue.dec();
        if self.is_abandoned {
            self.metrics.count(Ending::Abandoned);
        }
    }
}
