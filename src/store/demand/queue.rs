//! Takes each round's batches, and decides when they are filed.

use std::time::{Duration, Instant};

use rusqlite::params;

use super::expiry::expire;
use super::hours::News;
use super::tables::Tables;
use crate::history::plan::{Batch, Calls, HOUR};
use crate::model::{Now, ScopeId, Steady, checksum};
use crate::settings::history::History;
use crate::store::database::Database;
use crate::store::fault::Fault;
use crate::store::format::{self, Packer, Versioned};

const SHARDS: usize = 32;
/// A shard is filed after this long, or once it weighs this much. Filing holds it in memory.
const FILE_SECONDS: f64 = 900.0;
const FILE_BYTES: u64 = 8 << 20;
/// Filing one more hour takes about as long as reading this many bytes.
const HOUR_BYTES: u64 = 4 << 10;
/// A round begins no further shard after this long.
const ROUND_BUDGET: Duration = Duration::from_millis(500);
/// How soon old rows are looked for after much was added, and otherwise.
const EXPIRE_SECONDS: (f64, f64) = (5.0, 600.0);
/// What is held while the disk takes nothing.
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct DemandWriter {
    shards: [Shard; SHARDS],
    packer: Packer,
    /// When old rows are next looked for.
    expires_at: Steady,
    /// Whether the queue has been searched for what an earlier run left in it.
    has_resumed: bool,
    has_dropped: bool,
}

#[derive(Default)]
struct Shard {
    unwritten: Vec<u8>,
    /// Of what is in the queue or on its way there.
    weight: u64,
    /// When the queue first had any of it.
    queued_at: Option<Steady>,
}

impl Versioned for Batch {
    type V1 = Self;

    fn upgrade(batch: Self) -> Self {
        batch
    }
}

impl DemandWriter {
    pub fn add(&mut self, batch: &Batch) {
        let ScopeId { provider, account, model } = &batch.id.scope;
        let shard =
            &mut self.shards[checksum(&[provider, account, model].map(|name| name.as_bytes())) as usize % SHARDS];
        let before = shard.unwritten.len();
        shard.unwritten = format::append(std::mem::take(&mut shard.unwritten), batch);
        let hours_of = |calls: &Vec<Calls>| calls.chunk_by(|a, b| a.at / HOUR == b.at / HOUR).count();
        let hours = batch.samples.clients.values().map(hours_of).max().unwrap_or(0);
        shard.weight += (shard.unwritten.len() - before) as u64 + HOUR_BYTES * hours.saturating_sub(1) as u64;
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.shards.iter().map(|shard| shard.unwritten.len()).sum()
    }

    /// Appends what was added to the queue.
    pub fn write(&mut self, database: &Database, now: Now) -> Result<(), Fault> {
        let tables = self.resume(database)?;
        in_transaction(tables, || {
            let mut shards = (0..).zip(&self.shards).filter(|(_, shard)| !shard.unwritten.is_empty());
            shards.try_for_each(|(index, shard): (u32, _)| {
                let batches = self.packer.compress(&shard.unwritten);
                tables.execute("INSERT INTO demand_queue VALUES (?1, ?2)", params![index, batches])
            })
        })?;
        for shard in self.shards.iter_mut().filter(|shard| !shard.unwritten.is_empty()) {
            shard.unwritten = Vec::new();
            shard.queued_at.get_or_insert(now.steady);
        }
        Ok(())
    }

    pub fn is_filing_due(&self, settings: &History, now: Now) -> bool {
        now.steady >= self.expires_at || self.shards.iter().any(|shard| shard.is_due(settings, now))
    }

    /// Files the shards that are due and expires what is old, or else files every shard.
    pub fn file(&mut self, database: &Database, settings: &History, now: Now, is_all_due: bool) -> Result<(), Fault> {
        let (tables, began) = (self.resume(database)?, Instant::now());
        for (index, shard) in (0..).zip(&mut self.shards).filter(|(_, shard)| shard.queued_at.is_some()) {
            if is_all_due || (shard.is_due(settings, now) && began.elapsed() < ROUND_BUDGET) {
                in_transaction(tables, || file_shard(tables, index, now.wall.0))?;
                // Much was added, so the size is checked soon.
                if shard.weight >= heaviest(settings) {
                    self.expires_at = self.expires_at.min(now.steady + EXPIRE_SECONDS.0);
                }
                (shard.weight, shard.queued_at) = (0, None);
            }
        }
        if is_all_due || now.steady < self.expires_at {
            return Ok(());
        } else if in_transaction(tables, || expire(tables, settings, now.wall.0))? {
            return database.shrink();
        }
        let shortest = settings.retention.min(settings.demand_retention).as_secs_f64();
        self.expires_at = now.steady + EXPIRE_SECONDS.1.min(shortest / 4.0);
        Ok(())
    }

    /// Call it after each attempt to write.
    pub fn drop_excess(&mut self) {
        if self.unwritten_bytes() > MAX_UNWRITTEN_BYTES {
            self.shards.iter_mut().for_each(|shard| shard.unwritten = Vec::new());
            self.has_dropped = true;
        }
    }

    pub fn caveat(&self) -> Option<String> {
        (self.has_dropped || self.unwritten_bytes() > 0)
            .then(|| "Demand from while the history could not be written is missing.".to_owned())
    }

    fn resume<'a>(&mut self, database: &'a Database) -> Result<Tables<'a>, Fault> {
        let tables = Tables::of(database)?;
        if !self.has_resumed {
            for index in tables.rows("SELECT DISTINCT shard FROM demand_queue", [], |row| Ok(row.get::<_, u8>(0)?))? {
                self.shards[usize::from(index) % SHARDS].queued_at = Some(Steady::LONG_AGO);
            }
            self.has_resumed = true;
        }
        Ok(tables)
    }
}

impl Shard {
    fn is_due(&self, settings: &History, now: Now) -> bool {
        self.queued_at.is_some_and(|at| now.steady >= at + FILE_SECONDS || self.weight >= heaviest(settings))
    }
}

/// The whole queue takes an eighth of the history at most.
fn heaviest(settings: &History) -> u64 {
    FILE_BYTES.min(settings.max_size.as_u64() / 8 / SHARDS as u64)
}

fn file_shard(tables: Tables<'_>, shard: u32, now: f64) -> Result<(), Fault> {
    let mut news = News::default();
    let rows = tables.rows("SELECT batches FROM demand_queue WHERE shard = ?1 ORDER BY rowid", [shard], |row| {
        format::unpack(row.get_ref(0)?.as_bytes().map_err(Fault::damaged)?, |batch| news.add(batch))
    })?;
    if !rows.is_empty() {
        tables.execute("DELETE FROM demand_queue WHERE shard = ?1", [shard])?;
    }
    news.file(tables, now)
}

fn in_transaction<T>(tables: Tables<'_>, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    let transaction = tables.0.unchecked_transaction()?;
    let result = work()?;
    transaction.commit()?;
    Ok(result)
}
