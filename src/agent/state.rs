//! What every task of the agent shares.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};
use prometheus::{GaugeVec, IntCounterVec};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::clock::Clock;
use super::instruments::Instruments;
use crate::dialect::Dialects;
use crate::engine::{Engine, Row, Snapshot};
use crate::metrics::{self, Sink, catalog};
use crate::model::Now;
use crate::settings::Settings;

const SLOTS_PER_LOCK: usize = 128;

pub struct Agent {
    pub engine: Mutex<Engine>,
    pub dialects: ArcSwap<Dialects>,
    pub clock: Clock,
    pub instruments: Instruments,
    /// Notified after captures that came while calls were queued.
    pub captured: Notify,
    /// Cancelled on SIGTERM: take no new work, and answer or apply what is held.
    pub stopping: CancellationToken,
    /// Work that feeds the engine. Shutdown waits for it after `stopping`.
    pub feeders: TaskTracker,
    /// Cancelled once the engine will be fed no more: flush.
    pub drained: CancellationToken,
    /// Work that writes the engine's state out. Shutdown waits for it after `drained`.
    pub writers: TaskTracker,
    settings: watch::Sender<Arc<Settings>>,
    pub(super) captures: IntCounterVec,
    pub(super) last_capture: GaugeVec,
    dropped: IntCounterVec,
    rejected: IntCounterVec,
}

impl Agent {
    pub fn new(settings: Settings) -> Arc<Self> {
        let settings = Arc::new(settings);
        let instruments = Instruments::default();
        instruments.watch_process();
        instruments.gauge(catalog::BUILD).with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        Arc::new(Self {
            engine: Mutex::new(Engine::new(settings.clone())),
            dialects: ArcSwap::from_pointee(Dialects::new(&settings.providers)),
            clock: Clock::start(),
            captured: Notify::new(),
            stopping: CancellationToken::new(),
            feeders: TaskTracker::new(),
            drained: CancellationToken::new(),
            writers: TaskTracker::new(),
            settings: watch::Sender::new(settings),
            captures: instruments.counter(catalog::CAPTURES),
            last_capture: instruments.gauge(catalog::LAST_CAPTURE),
            dropped: instruments.counter(catalog::DROPPED),
            rejected: instruments.counter(catalog::REFUSED),
            instruments,
        })
    }

    pub fn now(&self) -> Now {
        self.clock.now()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// Changes on each reload.
    pub fn watch_settings(&self) -> watch::Receiver<Arc<Settings>> {
        self.settings.subscribe()
    }

    pub fn reconfigure(&self, settings: Settings) {
        let settings = Arc::new(settings);
        self.dialects.store(Arc::new(Dialects::new(&settings.providers)));
        self.engine.lock().reconfigure(settings.clone());
        self.settings.send_replace(settings);
    }

    /// Counts rejected records. Call it with 0 at the start, so that `increase()` sees the first.
    pub fn count_dropped(&self, reason: &'static str, records: u64) {
        self.dropped.with_label_values(&[reason]).inc_by(records);
    }

    /// Counts rejected requests. Call it with 0 at the start, so that `increase()` sees the first.
    pub fn count_rejected(&self, reason: &'static str, requests: u64) {
        self.rejected.with_label_values(&[reason]).inc_by(requests);
    }

    /// The engine's slots, few enough at a time that ingest never waits long for whoever works through them.
    pub fn slot_runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        self.engine.lock().slots().step_by(SLOTS_PER_LOCK).map(|start| start..start + SLOTS_PER_LOCK)
    }

    /// Visits every slot of the engine, and lets ingest have the lock between runs.
    pub fn visit(&self, mut each: impl FnMut(&mut Engine, Range<usize>, Now)) {
        let (now, runs) = (self.now(), self.slot_runs());
        let mut engine = self.engine.lock();
        for slots in runs {
            each(&mut engine, slots, now);
            MutexGuard::bump(&mut engine);
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        self.visit(|engine, slots, now| rows.extend(engine.rows(slots, now)));
        rows
    }

    /// Only those with `throttle_predicted`, at a small part of the cost.
    pub fn predicted_rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        self.visit(|engine, slots, now| rows.extend(engine.predicted_rows(slots, now)));
        rows
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        self.visit(|engine, slots, now| engine.add_to(&mut snapshot, slots, now));
        Snapshot { totals: self.engine.lock().totals(), ..snapshot }
    }

    /// Gives every series to an export.
    pub fn export(&self, sink: &mut impl Sink) {
        metrics::walk_snapshot(&self.snapshot(), sink);
        metrics::walk_registry(&self.instruments.gather(), sink);
    }

    /// Ticks the engine once a second, on a thread of its own so that no request waits behind it.
    pub fn start_ticking(self: &Arc<Self>) {
        let agent = self.clone();
        std::thread::spawn(move || {
            while !agent.drained.is_cancelled() {
                std::thread::sleep(Duration::from_secs_f64(1.0 - agent.now().steady.0.fract()));
                agent.visit(|engine, slots, now| {
                    engine.tick(slots, now);
                });
            }
        });
    }
}
