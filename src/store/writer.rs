//! What each round writes, and when the log is compacted, rollups are archived and old rows are deleted.

use std::collections::HashSet;

use super::database::Changes;
use super::disk::Disk;
use super::fault::Fault;
use super::format::v2::{Archive, Record};
use super::format::{Packer, Stored, store_all};
use super::log::{self, Rows};
use crate::agent::Agent;
use crate::engine::SavedScope;
use crate::history::rollup::{QuotaTrack, Rollup, Second};
use crate::history::storm::{Storm, StormEvidence, Tracker, UnsavedStorms};
use crate::model::{Now, Steady};

/// The log is replaced by a snapshot when it has grown by this much, or by twice the last snapshot if that is more.
const LOG_GROWTH_BYTES: usize = 256 << 10;
const ARCHIVE_SECONDS: f64 = 900.0;
const ARCHIVE_STEP: Second = 60;
const PRUNE_SECONDS: f64 = 600.0;
/// Late captures up to this long before a storm reopen it, as part of its lead-up.
const LEAD_UP: f64 = 900.0;
/// A storm of a few refusals keeps this many cells per track on disk.
const SMALL_STORM: (u64, usize) = (10, 160);

pub struct Writer {
    pub disk: Disk,
    packer: Packer,
    /// This round's.
    rows: Rows,
    /// Storms that are back in the tracker, and whose rows have not been deleted yet.
    pub reopened: HashSet<String>,
    /// The log on disk is of an earlier run, and could not be read at the start.
    has_unread_log: bool,
    log_bytes: usize,
    snapshot_bytes: usize,
    archived: Steady,
    pruned: Steady,
}

impl Writer {
    /// Restores the engine, and returns the tracker as it was left.
    pub fn start(agent: &Agent) -> anyhow::Result<(Self, Tracker)> {
        let mut disk = Disk::new(agent);
        let restored = disk.start()?;
        let (has_unread_log, mut restored) = (restored.is_none(), restored.unwrap_or_default());
        restored.fill_engine(agent);
        let now = agent.now();
        let (mut rows, mut packer) = (Rows::new(now.wall.0), Packer::default());
        // Even with no gap to note, the first write shows whether the disk takes any.
        let last_record = restored.tracker.clock.filter(|&clock| clock < now.wall.0);
        last_record.into_iter().for_each(|at| restored.tracker.note_downtime(at, now.wall.0));
        rows.push(&last_record.map_or(Record::Clock(now.wall.0), |at| Record::Downtime(at, now.wall.0)), &mut packer);
        let (log_bytes, reopened) = (restored.log_bytes, HashSet::new());
        let (snapshot_bytes, archived, pruned) = (log_bytes / 4, now.steady, Steady::LONG_AGO);
        let writer = Self { disk, packer, rows, reopened, has_unread_log, log_bytes, snapshot_bytes, archived, pruned };
        Ok((writer, restored.tracker))
    }

    /// Call it before the tracker absorbs the rollup. Storms on disk that it bears on go back to the tracker.
    pub fn note(&mut self, rollup: &Rollup, saved: Option<&SavedScope>, tracker: &mut Tracker, now: f64) {
        if rollup.dropped_refusals > 0 {
            self.disk.count_overload();
        }
        if self.disk.is_failing() {
            return;
        }
        self.rows.set_clock(now);
        if let Some((first, last)) = rollup.activity.extent().filter(|_| tracker.may_reopen_storm(rollup, now)) {
            let (first, last) = (f64::from(first), f64::from(last) + LEAD_UP);
            let cases =
                self.disk.read(|database| database.cases(&rollup.scope, first, last, |id| self.reopened.contains(id)));
            for evidence in cases.into_iter().flatten() {
                self.reopened.insert(evidence.id.clone());
                self.rows.push(&Record::Evidence(evidence.store()), &mut self.packer);
                tracker.adopt(evidence);
            }
        }
        self.rows.push_rollup(rollup, &mut self.packer);
        saved.into_iter().for_each(|saved| self.rows.push(&Record::Buckets(saved.store()), &mut self.packer));
    }

    /// So that the next start knows exactly when this run ended, and what it had learned.
    pub fn note_stop(&mut self, agent: &Agent) {
        self.rows.push(&Record::Clock(agent.now().wall.0), &mut self.packer);
        self.rows.push_scopes(agent, &mut self.packer);
    }

    /// Ends a round, in one transaction. Says whether the `released` cases and the unsaved storms are now on disk.
    pub fn commit(
        &mut self,
        agent: &Agent,
        tracker: &mut Tracker,
        unsaved: &UnsavedStorms,
        released: &mut [StormEvidence],
        now: Now,
    ) -> bool {
        self.rows.set_clock(now.wall.0);
        released.iter().for_each(|evidence| self.rows.push(&Record::Released(evidence.id.clone()), &mut self.packer));
        let rows = std::mem::replace(&mut self.rows, Rows::new(now.wall.0));
        let is_retry = self.disk.is_retry_due(now.steady);
        let is_archive_due = now.steady >= self.archived + ARCHIVE_SECONDS;
        let is_archiving = is_archive_due && tracker.recent.values().any(|recent| recent.changed_from.is_some());
        if is_archive_due {
            self.archived = now.steady;
        }
        if !is_retry && (self.disk.is_failing() || (rows.is_empty() && !is_archiving)) {
            return false;
        }
        let has_grown = self.log_bytes > self.snapshot_bytes + LOG_GROWTH_BYTES.max(2 * self.snapshot_bytes);
        let is_snapshot = is_retry || is_archiving || has_grown;

        let mut written_bytes = 0;
        let is_written = self.disk.write(|database| {
            let packer = &mut self.packer;
            let mut earlier = if self.has_unread_log { log::read(database)?.tracker } else { Tracker::default() };
            let changes = database.change()?;
            self.reopened.iter().try_for_each(|id| changes.remove_storm(id))?;
            file_storms(&changes, &mut earlier.release(|_| true), &earlier, packer, now.wall.0)?;
            file_storms(&changes, released, tracker, packer, now.wall.0)?;
            unsaved.storms().iter().try_for_each(|storm| changes.put_storm(storm, storm.end, None, now.wall.0))?;
            if is_archiving {
                archive(&changes, tracker, packer, now.wall.0)?;
            }
            if is_snapshot {
                changes.clear_log()?;
            }
            for blob in if is_snapshot { Rows::snapshot(tracker, agent, packer) } else { rows }.finish(packer) {
                changes.append_log(&blob)?;
                written_bytes += blob.len();
            }
            changes.commit()
        });
        if is_written {
            self.reopened.clear();
            self.has_unread_log = false;
            self.log_bytes = if is_snapshot { written_bytes } else { self.log_bytes + written_bytes };
            self.snapshot_bytes = if is_snapshot { written_bytes } else { self.snapshot_bytes };
            if is_snapshot || !released.is_empty() {
                self.pruned = Steady::LONG_AGO;
            }
        }
        is_written
    }

    pub fn prune(&mut self, agent: &Agent, now: Now) {
        let settings = &agent.settings().history;
        if !self.disk.is_failing()
            && now.steady >= self.pruned + PRUNE_SECONDS.min(settings.retention.as_secs_f64() / 4.0)
        {
            self.disk.write(|database| {
                if database.prune(settings, self.log_bytes, now.wall.0)? {
                    self.pruned = now.steady;
                }
                Ok(())
            });
        }
    }
}

fn file_storms(
    changes: &Changes<'_>,
    cases: &mut [StormEvidence],
    tracker: &Tracker,
    packer: &mut Packer,
    now: f64,
) -> Result<(), Fault> {
    for evidence in cases.iter_mut().filter(|evidence| evidence.is_storm()) {
        let storm = Storm { ongoing: false, ..evidence.analyse(&tracker.downtime, now) };
        if storm.refused < SMALL_STORM.0 {
            evidence.thin(SMALL_STORM.1);
        }
        changes.put_storm(&storm, evidence.open_until, Some(&packer.pack(&evidence.store())), now)?;
    }
    Ok(())
}

/// Writes each scope's buckets by the minute, from where they have changed. Rows may overlap.
fn archive(changes: &Changes<'_>, tracker: &mut Tracker, packer: &mut Packer, now: f64) -> Result<(), Fault> {
    for (scope, recent) in &mut tracker.recent {
        let Some(from) = recent.changed_from.take() else { continue };
        let changed = recent.activity.quotas.iter().filter(|quota| quota.last_seen() >= from);
        let mut quotas: Vec<QuotaTrack> =
            changed.map(|quota| quota.with_levels(quota.levels.within(from, Second::MAX))).collect();
        quotas.iter_mut().for_each(|quota| quota.levels.coarsen(ARCHIVE_STEP));
        let first = quotas.iter().map(QuotaTrack::first_seen).min();
        if let Some(extent) = first.zip(quotas.iter().map(QuotaTrack::last_seen).max()) {
            changes.put_rollup(scope, extent, &packer.pack(&Archive(scope.store(), store_all(&quotas))), now)?;
        }
    }
    Ok(())
}
