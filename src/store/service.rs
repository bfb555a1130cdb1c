//! Moves rollups from the engine to the tracker and the disk, and answers questions from both.

use std::sync::Arc;

use super::writer::Writer;
use crate::agent::Agent;
use crate::history::storm::{
    BucketName, Headroom, HeadroomChart, Listing, Query, Storm, StormEvidence, Tracker, UnsavedStorms,
};

/// A storm that is over stays in memory until no capture has been added to it for this long.
const PATIENCE: f64 = 5.0;

pub struct HistoryService {
    agent: Arc<Agent>,
    tracker: Tracker,
    shelf: UnsavedStorms,
    /// `None` if history is turned off.
    writer: Option<Writer>,
}

impl HistoryService {
    pub fn start(agent: &Arc<Agent>) -> anyhow::Result<Self> {
        let started = agent.settings().history.enabled.then(|| Writer::start(agent)).transpose()?;
        let (writer, tracker) = started.unzip();
        agent.engine.lock().record_history();
        let mut keeper = Self {
            agent: agent.clone(),
            tracker: tracker.unwrap_or_default(),
            shelf: UnsavedStorms::default(),
            writer,
        };
        keeper.catch_up();
        Ok(keeper)
    }

    /// Afterwards every capture that was accepted before is in the tracker, and on disk if that works.
    pub fn catch_up(&mut self) {
        let Self { agent, tracker, shelf, writer } = self;
        let now = agent.now();
        let mut drained = Vec::new();
        for slots in agent.slot_runs() {
            let mut engine = agent.engine.lock();
            engine.drain_rollups(slots, now, |engine, slot, rollup| {
                drained.push((rollup, writer.as_ref().and_then(|_| engine.save_scope(slot, now))));
            });
            drop(engine);
            for (rollup, saved) in drained.drain(..) {
                writer.iter_mut().for_each(|writer| writer.note(&rollup, saved.as_ref(), tracker, now.wall));
                shelf.note_dropped(&rollup);
                tracker.absorb(&rollup, now.wall);
            }
        }

        let mut released = tracker.make_room(now.wall);
        if writer.as_ref().is_some_and(|writer| !writer.disk.is_failing()) {
            released.extend(tracker.release(|case: &StormEvidence| now.wall > case.reach.max(case.told + PATIENCE)));
        }
        // The disk deletes in the order of writing.
        released.sort_by(|a, b| a.end.total_cmp(&b.end));
        if writer.as_mut().is_some_and(|writer| writer.commit(agent, tracker, shelf, &mut released, now)) {
            shelf.clear();
        } else {
            released.iter().for_each(|case| shelf.add(case, tracker, now.wall));
        }
    }

    /// The work of each second.
    pub fn round(&mut self) {
        self.catch_up();
        self.writer.iter_mut().for_each(|writer| writer.prune(&self.agent, self.agent.now()));
    }

    pub fn stop(&mut self) {
        self.writer.iter_mut().for_each(|writer| writer.note_stop(self.agent.now().wall));
        self.catch_up();
        // Closing folds the write-ahead log into the file.
        self.writer = None;
    }

    pub fn storms(&mut self, query: &Query) -> Listing {
        let mut stored = Listing::default();
        if let Some(Writer { disk, reopened, .. }) = &mut self.writer {
            stored = disk.read(|store| store.storms(query)).unwrap_or_default();
            for twice in stored.storms.extract_if(.., |storm| reopened.contains(&storm.id)) {
                (stored.total, stored.refused) = (stored.total - 1, stored.refused - twice.refused);
            }
            stored.caveats.extend(disk.caveats());
        }
        let mut listing = query.run(&self.tracker, &self.shelf, stored, self.agent.now().wall);
        for storm in query.charted(&mut listing) {
            storm.timeline = self.shelf.timeline(&self.tracker, &storm.id).or_else(|| self.stored(&storm.id)?.timeline);
        }
        listing
    }

    pub fn storm(&mut self, id: &str) -> Option<Storm> {
        let now = self.agent.now().wall;
        let open = self.tracker.cases().find(|case| case.id == id && case.is_storm());
        let open =
            open.map(|case| Storm { timeline: Some(case.timeline()), ..case.analyse(&self.tracker.downtime, now) });
        open.or_else(|| self.shelf.storms().iter().find(|storm| storm.id == id).cloned()).or_else(|| self.stored(id))
    }

    pub fn headroom(&mut self, name: &BucketName, since: f64, until: f64, steps: usize) -> Headroom {
        let mut chart = HeadroomChart::new(name, since, until, steps);
        if let Some(writer) = self.writer.as_mut().filter(|_| chart.needs_archive(&self.tracker)) {
            for scope in name.scopes() {
                writer
                    .disk
                    .read(|store| store.archived(&scope, since, until, |quota| chart.draw_archived(&scope, &quota)));
            }
        }
        chart.finish(&self.tracker)
    }

    fn stored(&mut self, id: &str) -> Option<Storm> {
        self.writer.as_mut()?.disk.read(|store| store.storm(id))?
    }
}
