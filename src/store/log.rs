//! The log holds what the agent has in memory: a snapshot, then what each round added. Reading it back repeats them.

use std::collections::{HashMap, HashSet};

use super::database::Database;
use super::fault::Fault;
use super::format::v2::Record;
use super::format::{self, Packer, Stored, load_all, store_all};
use crate::agent::Agent;
use crate::engine::{Engine, SavedScope};
use crate::history::rollup::{Activity, Rollup};
use crate::history::storm::{RecentActivity, StormEvidence, Tracker};
use crate::model::ScopeId;

/// Records are compressed this many bytes at a time, each lot as one row.
const ROW_BYTES: usize = 128 << 10;

/// What is learned of about 1,000 busy buckets. Past it, the rest learn anew after a restart.
const LEARNED_BYTES: usize = 3 << 20;

/// Rows of the log in the making.
pub struct Rows {
    records: Vec<u8>,
    blobs: Vec<Vec<u8>>,
    /// Written before the first record, so that a round with no records writes nothing.
    clock: Option<f64>,
}

impl Rows {
    pub fn new(now: f64) -> Self {
        Self { records: Vec::new(), blobs: Vec::new(), clock: Some(now) }
    }

    pub fn is_empty(&self) -> bool {
        self.clock.is_some()
    }

    /// For the records that follow, if there are none yet.
    pub fn set_clock(&mut self, now: f64) {
        self.clock = self.clock.and(Some(now));
    }

    pub fn push(&mut self, record: &Record, packer: &mut Packer) {
        let mut records = std::mem::take(&mut self.records);
        if let Some(now) = self.clock.take() {
            records = format::append(records, &Record::Clock(now));
        }
        self.records = format::append(records, record);
        if self.records.len() >= ROW_BYTES {
            self.blobs.push(packer.compress(&self.records));
            self.records.clear();
        }
    }

    pub fn push_rollup(&mut self, rollup: &Rollup, packer: &mut Packer) {
        self.push(&Record::Rollup(rollup.scope.store(), rollup.activity.store(), store_all(&rollup.bursts)), packer);
    }

    pub fn finish(mut self, packer: &mut Packer) -> Vec<Vec<u8>> {
        if !self.records.is_empty() {
            self.blobs.push(packer.compress(&self.records));
        }
        self.blobs
    }

    /// Everything that is in memory now.
    pub fn snapshot(tracker: &Tracker, agent: &Agent, packer: &mut Packer) -> Self {
        let now = agent.now();
        let mut rows = Self::new(now.wall.0);
        rows.push(&Record::Clock(now.wall.0), packer);
        tracker.downtime.iter().for_each(|gap| rows.push(&Record::Downtime(gap.start, gap.end), packer));
        for (scope, recent) in &tracker.recent {
            rows.push(
                &Record::Recent(scope.store(), recent.activity.store(), recent.updated, recent.changed_from),
                packer,
            );
        }
        tracker.storms().for_each(|evidence| rows.push(&Record::Evidence(evidence.store()), packer));
        rows.push_scopes(agent, packer);
        rows
    }

    /// Every scope's buckets, with what has been learned of them if there are not too many to write.
    pub fn push_scopes(&mut self, agent: &Agent, packer: &mut Packer) {
        let (now, mut learned_bytes) = (agent.now(), 0);
        for slots in agent.slot_runs() {
            let save = if learned_bytes < LEARNED_BYTES { Engine::save_scope_with_learned } else { Engine::save_scope };
            let engine = agent.engine.lock();
            let saved: Vec<_> = slots.filter_map(|slot| save(&engine, slot, now)).collect();
            drop(engine);
            learned_bytes += saved.iter().map(|scope| scope.learned.len()).sum::<usize>();
            saved.iter().for_each(|scope| self.push(&Record::Buckets(scope.store()), packer));
        }
    }
}

#[derive(Default)]
pub struct Restored {
    pub tracker: Tracker,
    pub scopes: HashMap<ScopeId, SavedScope>,
    pub log_bytes: usize,
}

pub fn read(database: &Database) -> Result<Restored, Fault> {
    let (mut tracker, mut scopes) = (Tracker::default(), HashMap::new());
    let mut released = HashSet::new();
    let log_bytes = database.read_log(|record| {
        // Releases come in runs, and each pass over the cases is long.
        if !released.is_empty() && !matches!(record, Record::Released(_)) {
            let released = std::mem::take(&mut released);
            tracker.release(|evidence| released.contains(&evidence.id));
        }
        match record {
            Record::Clock(now) => {
                tracker.limit_memory(now);
                tracker.clock = Some(now);
            }
            Record::Downtime(start, end) => tracker.note_downtime(start, end),
            Record::Rollup(scope, activity, bursts) => {
                let (scope, activity, bursts) = (ScopeId::load(scope), Activity::load(activity), load_all(bursts));
                let rollup = Rollup { scope, activity, bursts, ..Rollup::default() };
                tracker.absorb(&rollup, tracker.clock.unwrap_or(0.0));
            }
            Record::Recent(scope, activity, updated, changed_from) => {
                tracker.recent.insert(
                    ScopeId::load(scope),
                    RecentActivity { activity: Activity::load(activity), updated, changed_from },
                );
            }
            Record::Evidence(evidence) => tracker.adopt(StormEvidence::load(evidence)),
            Record::Released(id) => _ = released.insert(id),
            Record::Buckets(buckets) => {
                let mut saved = SavedScope::load(buckets);
                if saved.learned.is_empty() {
                    saved.learned =
                        scopes.remove(&saved.id).map(|earlier: SavedScope| earlier.learned).unwrap_or_default();
                }
                scopes.insert(saved.id.clone(), saved);
            }
        }
    })?;
    tracker.release(|evidence| released.contains(&evidence.id));
    Ok(Restored { tracker, scopes, log_bytes })
}

impl Restored {
    /// Brings back the engine's buckets, and the account that each client last used.
    pub fn fill_engine(&self, agent: &Agent) {
        let (now, mut engine) = (agent.now(), agent.engine.lock());
        let mut scopes: Vec<_> = self.scopes.values().collect();
        // If there is no longer room for all, the latest have it.
        scopes.sort_by(|a, b| b.last_heard.total_cmp(&a.last_heard));
        scopes.into_iter().for_each(|saved| engine.restore_scope(saved, now));

        let recent = self.tracker.recent.iter().filter(|(scope, _)| !scope.account.is_empty());
        let mut uses: Vec<_> = recent
            .flat_map(|(scope, recent)| {
                recent.activity.callers.iter().map(move |caller| (caller.last_seen(), scope, &caller.client))
            })
            .collect();
        uses.sort_unstable_by_key(|(at, ..)| *at);
        uses.into_iter().for_each(|(_, scope, client)| engine.restore_account(scope, client));
    }
}
