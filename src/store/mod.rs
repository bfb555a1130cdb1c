//! History in SQLite. Nothing here is on the ingest path: a thread drains the engine once a second.
//!
//! `keeper` holds the state, `writer` decides what goes to disk, `disk` deals with faults, `store` has the SQL, and `log`
//! and `format` the blobs. `docs/history.md` describes the file.

mod database;
mod directory;
mod disk;
mod fault;
mod format;
mod log;
mod service;
mod writer;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Context;
use parking_lot::{Mutex, MutexGuard};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

pub use self::directory::default_path;
use self::service::HistoryService;
use crate::agent::Agent;
use crate::history::storm::{BucketName, Headroom, Listing, Query, Storm};

/// Rounds come this long after each whole second, when the engine has ticked.
const ROUND_PHASE: f64 = 0.25;
/// How long a reader waits for a round that a slow disk holds up.
const READER_PATIENCE: Duration = Duration::from_secs(8);

/// A cheap handle on the history. Its methods block.
#[derive(Clone)]
pub struct HistoryStore {
    keeper: Arc<Mutex<HistoryService>>,
}

impl HistoryStore {
    /// Restores the engine and starts recording. Called inside the runtime, before the agent listens.
    pub fn start(agent: &Arc<Agent>) -> anyhow::Result<Self> {
        // Under `ulimit -f` this signal would end the process. Once it is handled, the write just fails.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        let keeper = Arc::new(Mutex::new(HistoryService::start(agent)?));

        let (stop, stopped) = mpsc::channel::<()>();
        let drained = agent.drained.clone();
        tokio::spawn(async move {
            drained.cancelled().await;
            drop(stop);
        });
        let (agent, flushing, store) = (agent.clone(), agent.writers.token(), Self { keeper: keeper.clone() });
        std::thread::Builder::new().name("history".to_owned()).spawn(move || {
            let until_round = || Duration::from_secs_f64(1.0 - (agent.now().steady.0 - ROUND_PHASE).rem_euclid(1.0));
            while stopped.recv_timeout(until_round()) == Err(RecvTimeoutError::Timeout) {
                keeper.lock().round();
            }
            keeper.lock().stop();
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
        let mut keeper = self.keeper()?;
        Ok(names.iter().map(|name| keeper.headroom(name, since, until, steps)).collect())
    }

    fn caught_up(&self) -> anyhow::Result<MutexGuard<'_, HistoryService>> {
        let mut keeper = self.keeper()?;
        keeper.catch_up();
        Ok(keeper)
    }

    fn keeper(&self) -> anyhow::Result<MutexGuard<'_, HistoryService>> {
        self.keeper.try_lock_for(READER_PATIENCE).context("the history is waiting for its disk; try again")
    }
}

#[cfg(test)]
mod tests;
