//! History in SQLite. Nothing here is on the ingest path: a thread drains the engine once a second.
//!
//! `service` holds the state, `writer` decides what goes to disk, `disk` deals with faults, `database` has the SQL, and
//! `log` and `format` the blobs. `demand` keeps what plans read. `docs/history.md` describes the file.

mod database;
mod demand;
mod directory;
mod disk;
mod fault;
mod format;
mod log;
mod offline;
mod service;
mod writer;

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Context;
use parking_lot::{Mutex, MutexGuard};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use self::database::Database;
use self::demand::Tables;
pub use self::directory::default_path;
pub use self::offline::OfflinePlanner;
use self::service::HistoryService;
use crate::agent::Agent;
use crate::history::plan::{self, Batch, BucketId, Plan, Records, Samples, Summary, Terms};
use crate::history::rollup::Second;
use crate::history::storm::{BucketName, Headroom, Listing, Query, Storm};

/// Rounds come this long after each whole second, when the engine has ticked.
const ROUND_PHASE: f64 = 0.25;
/// How long a reader waits for a round that a slow disk holds up.
const READER_TIMEOUT: Duration = Duration::from_secs(8);
/// The samples that one plan replays at most, which take under a second.
const REPLAYED_SAMPLES: usize = 4_000_000;

/// A cheap handle on the history. Its methods block.
#[derive(Clone)]
pub struct HistoryStore {
    service: Arc<Mutex<HistoryService>>,
}

impl HistoryStore {
    /// Restores the engine and starts recording. Called inside the runtime, before the agent listens.
    pub fn start(agent: &Arc<Agent>) -> anyhow::Result<Self> {
        // Under `ulimit -f` this signal would end the process. Once it is handled, the write just fails.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        let service = Arc::new(Mutex::new(HistoryService::start(agent)?));

        let (stop, stopped) = mpsc::channel::<()>();
        let drained = agent.drained.clone();
        tokio::spawn(async move {
            drained.cancelled().await;
            drop(stop);
        });
        let (agent, flushing, store) = (agent.clone(), agent.writers.token(), Self { service: service.clone() });
        std::thread::Builder::new().name("history".to_owned()).spawn(move || {
            let until_round = || Duration::from_secs_f64(1.0 - (agent.now().steady.0 - ROUND_PHASE).rem_euclid(1.0));
            while stopped.recv_timeout(until_round()) == Err(RecvTimeoutError::Timeout) {
                service.lock().round();
            }
            service.lock().stop();
            drop(flushing);
        })?;
        Ok(store)
    }

    /// Includes every capture that has been accepted.
    pub fn storms(&self, query: &Query) -> anyhow::Result<Listing> {
        Ok(self.caught_up()?.storms(query))
    }

    /// With its timeline.
    pub fn storm(&self, id: &str) -> anyhow::Result<Option<Storm>> {
        Ok(self.caught_up()?.storm(id))
    }

    /// One for each name. The latest second may be missing.
    pub fn headroom(
        &self,
        names: &[BucketName],
        since: f64,
        until: f64,
        steps: usize,
    ) -> anyhow::Result<Vec<Headroom>> {
        let mut service = self.service()?;
        Ok(names.iter().map(|name| service.headroom(name, since, until, steps)).collect())
    }

    /// Includes every capture that has been accepted.
    pub fn plan(&self, query: &plan::Query) -> anyhow::Result<Plan> {
        let caveats = self.service()?.prepare_plan();
        let mut plan = plan::plan(self, query, REPLAYED_SAMPLES)?;
        plan.caveats.extend(caveats);
        Ok(plan)
    }

    /// Gives the demo a past. From then on demand is kept in a temporary database, and never on the agent's disk.
    pub fn pretend(&self, past: impl Iterator<Item = Batch>) -> anyhow::Result<()> {
        self.service()?.scratch = Some(Database::temporary()?);
        for batch in past {
            let mut service = self.service()?;
            service.add_demand(&batch);
            service.prepare_plan();
        }
        Ok(())
    }

    fn caught_up(&self) -> anyhow::Result<MutexGuard<'_, HistoryService>> {
        let mut service = self.service()?;
        service.catch_up();
        Ok(service)
    }

    fn service(&self) -> anyhow::Result<MutexGuard<'_, HistoryService>> {
        self.service.try_lock_for(READER_TIMEOUT).context("the history is waiting for its disk; try again")
    }
}

/// Each read takes the lock anew, so that a long plan holds up no round.
impl Records for HistoryStore {
    fn buckets(&self) -> anyhow::Result<Vec<(i64, BucketId, Terms)>> {
        self.service()?.read_demand(|database| database.demand().map_or(Ok(Vec::new()), |sql| Tables(sql).buckets()))
    }

    fn summaries(&self, key: i64, period: Range<Second>) -> anyhow::Result<Vec<(Summary, bool)>> {
        self.service()?.read_demand(|database| Tables::of(database)?.summaries(key, period))
    }

    fn samples(&self, key: i64, period: Range<Second>) -> anyhow::Result<Samples> {
        self.service()?.read_demand(|database| Tables::of(database)?.samples(key, period))
    }
}

#[cfg(test)]
mod tests;
