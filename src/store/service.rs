//! Moves rollups from the engine to the tracker and the disk, and answers questions from both.

use std::sync::Arc;

use anyhow::Context;
use tracing::warn;

use super::database::Database;
use super::demand::DemandWriter;
use super::fault::Fault;
use super::writer::Writer;
use crate::agent::Agent;
use crate::engine::Engine;
use crate::history::plan::Batch;
use crate::history::storm::{
    BucketName, Headroom, HeadroomChart, Listing, Query, Storm, StormEvidence, Tracker, UnsavedStorms,
};

/// A storm that is over stays in memory until no capture has been added to it for this long.
const SETTLING_SECONDS: f64 = 5.0;

/// What has been learned of a busy scope is large. It is saved once in so many seconds, for the first so many scopes.
const LEARNED_EVERY: u64 = 20;
const LEARNED_SCOPES: usize = 500;

pub struct HistoryService {
    agent: Arc<Agent>,
    tracker: Tracker,
    unsaved: UnsavedStorms,
    /// `None` if history is turned off.
    writer: Option<Writer>,
    demand: DemandWriter,
    /// Holds demand in place of the disk, for the demo.
    pub scratch: Option<Database>,
}

impl HistoryService {
    pub fn start(agent: &Arc<Agent>) -> anyhow::Result<Self> {
        let started = agent.settings().history.enabled.then(|| Writer::start(agent)).transpose()?;
        let (writer, tracker) = started.unzip();
        agent.engine.lock().record_history();
        let mut service = Self {
            agent: agent.clone(),
            tracker: tracker.unwrap_or_default(),
            unsaved: UnsavedStorms::default(),
            writer,
            demand: DemandWriter::default(),
            scratch: None,
        };
        service.catch_up();
        Ok(service)
    }

    /// Afterwards every capture that was accepted before is in the tracker, and on disk if that works.
    pub fn catch_up(&mut self) {
        let Self { agent, tracker, unsaved, writer, demand, scratch } = self;
        let now = agent.now();
        let mut drained = Vec::new();
        for slots in agent.slot_runs() {
            let mut engine = agent.engine.lock();
            engine.drain_rollups(slots, now, |engine, slot, rollup| {
                let has_turn = (slot as u64 + now.steady.0 as u64).is_multiple_of(LEARNED_EVERY);
                let save = if has_turn && slot < LEARNED_SCOPES {
                    Engine::save_scope_with_learned
                } else {
                    Engine::save_scope
                };
                drained.push((rollup, writer.as_ref().and_then(|_| save(engine, slot, now))));
            });
            drop(engine);
            for (rollup, saved) in drained.drain(..) {
                writer.iter_mut().for_each(|writer| writer.note(&rollup, saved.as_ref(), tracker, now.wall.0));
                if writer.is_some() || scratch.is_some() {
                    Batch::all_of(&rollup).for_each(|batch| demand.add(&batch));
                }
                unsaved.note_dropped(&rollup);
                tracker.absorb(&rollup, now.wall.0);
            }
        }

        let mut released = tracker.make_room(now.wall.0);
        if writer.as_ref().is_some_and(|writer| !writer.disk.is_failing()) {
            released.extend(tracker.release(|evidence: &StormEvidence| {
                now.wall.0 > evidence.open_until.max(evidence.updated + SETTLING_SECONDS)
            }));
        }
        // The disk deletes in the order of writing.
        released.sort_by(|a, b| a.end.total_cmp(&b.end));
        if writer.as_mut().is_some_and(|writer| writer.commit(agent, tracker, unsaved, &mut released, now)) {
            unsaved.clear();
        } else {
            released.iter().for_each(|evidence| unsaved.add(evidence, tracker, now.wall.0));
        }
        if self.demand.unwritten_bytes() > 0 {
            self.write_demand(|demand, database| demand.write(database, now));
        }
    }

    /// The work of each second.
    pub fn round(&mut self) {
        self.catch_up();
        self.file_demand(false);
        self.writer.iter_mut().for_each(|writer| writer.prune(&self.agent, self.agent.now()));
    }

    pub fn stop(&mut self) {
        self.writer.iter_mut().for_each(|writer| writer.note_stop(&self.agent));
        self.catch_up();
        // Closing folds the write-ahead log into the file.
        self.writer = None;
    }

    /// Afterwards a plan includes every capture that was accepted before. Returns why it may not.
    pub fn prepare_plan(&mut self) -> Vec<String> {
        self.catch_up();
        self.file_demand(true);
        let faults = self.writer.iter().flat_map(|writer| writer.disk.caveats());
        faults.chain(self.demand.caveat()).collect()
    }

    pub fn read_demand<T>(&mut self, read: impl FnOnce(&Database) -> Result<T, Fault>) -> anyhow::Result<T> {
        match (&self.scratch, &mut self.writer) {
            (Some(scratch), _) => Ok(read(scratch)?),
            (None, Some(writer)) => {
                writer.disk.read(read).context("the history cannot be read; the agent's log says why")
            }
            (None, None) => anyhow::bail!("plans need a history, and history.enabled is false; or give `plan` a file"),
        }
    }

    pub fn add_demand(&mut self, batch: &Batch) {
        self.demand.add(batch);
    }

    fn file_demand(&mut self, is_all_due: bool) {
        let (settings, now) = (self.agent.settings(), self.agent.now());
        if is_all_due || self.demand.is_filing_due(&settings.history, now) {
            self.write_demand(|demand, database| demand.file(database, &settings.history, now, is_all_due));
        }
    }

    fn write_demand(&mut self, write: impl FnOnce(&mut DemandWriter, &Database) -> Result<(), Fault>) {
        let demand = &mut self.demand;
        match (&self.scratch, &mut self.writer) {
            (Some(scratch), _) => write(demand, scratch).unwrap_or_else(|fault| warn!("cannot keep demand: {fault}")),
            (None, Some(writer)) if !writer.disk.is_failing() => _ = writer.disk.write(|file| write(demand, file)),
            _ => {}
        }
        demand.drop_excess();
    }

    pub fn storms(&mut self, query: &Query) -> Listing {
        let mut stored = Listing::default();
        if let Some(Writer { disk, reopened, .. }) = &mut self.writer {
            stored = disk.read(|database| database.storms(query)).unwrap_or_default();
            for twice in stored.storms.extract_if(.., |storm| reopened.contains(&storm.id)) {
                (stored.total, stored.refused) = (stored.total - 1, stored.refused - twice.refused);
            }
            stored.caveats.extend(disk.caveats());
        }
        let mut listing = query.run(&self.tracker, &self.unsaved, stored, self.agent.now().wall.0);
        for storm in query.charted(&mut listing) {
            storm.timeline =
                self.unsaved.timeline(&self.tracker, &storm.id).or_else(|| self.stored(&storm.id)?.timeline);
        }
        listing
    }

    pub fn storm(&mut self, id: &str) -> Option<Storm> {
        let now = self.agent.now().wall.0;
        let open = self.tracker.storms().find(|evidence| evidence.id == id && evidence.is_storm());
        let open = open.map(|evidence| Storm {
            timeline: Some(evidence.timeline()),
            ..evidence.analyse(&self.tracker.downtime, now)
        });
        open.or_else(|| self.unsaved.storms().iter().find(|storm| storm.id == id).cloned()).or_else(|| self.stored(id))
    }

    pub fn headroom(&mut self, name: &BucketName, since: f64, until: f64, steps: usize) -> Headroom {
        let mut chart = HeadroomChart::new(name, since, until, steps);
        if let Some(writer) = self.writer.as_mut().filter(|_| chart.needs_archive(&self.tracker)) {
            for scope in name.scopes() {
                writer.disk.read(|database| {
                    database.archived(&scope, since, until, |quota| chart.draw_archived(&scope, &quota))
                });
            }
        }
        chart.finish(&self.tracker)
    }

    fn stored(&mut self, id: &str) -> Option<Storm> {
        self.writer.as_mut()?.disk.read(|database| database.storm(id))?
    }
}
