//! Plans with no agent, as from a file. Demand takes the same way as the agent's, through a temporary database.

use std::ops::Range;

use bytesize::ByteSize;

use super::database::Database;
use super::demand::{DemandWriter, Tables};
use crate::history::plan::{self, Batch, BucketId, Plan, Query, Records, Samples, Summary, Terms};
use crate::history::rollup::Second;
use crate::model::Now;
use crate::settings::history::History;

const WRITE_BYTES: usize = 1 << 20;

pub struct OfflinePlanner {
    database: Database,
    writer: DemandWriter,
    /// Nothing expires, since the clock stands still and there is no bound on size.
    settings: History,
}

impl OfflinePlanner {
    pub fn new() -> anyhow::Result<Self> {
        let settings = History { max_size: ByteSize::eib(1), ..History::default() };
        Ok(Self { database: Database::temporary()?, writer: DemandWriter::default(), settings })
    }

    pub fn add(&mut self, batch: &Batch) -> anyhow::Result<()> {
        self.writer.add(batch);
        if self.writer.unwritten_bytes() > WRITE_BYTES { self.write(false) } else { Ok(()) }
    }

    pub fn plan(&mut self, query: &Query) -> anyhow::Result<Plan> {
        self.write(true)?;
        plan::plan(&Tables::of(&self.database)?, query, usize::MAX)
    }

    fn write(&mut self, is_all_due: bool) -> anyhow::Result<()> {
        self.writer.write(&self.database, Now::at(0.0))?;
        Ok(self.writer.file(&self.database, &self.settings, Now::at(0.0), is_all_due)?)
    }
}

impl Records for Tables<'_> {
    fn buckets(&self) -> anyhow::Result<Vec<(i64, BucketId, Terms)>> {
        Ok(Tables::buckets(*self)?)
    }

    fn summaries(&self, key: i64, period: Range<Second>) -> anyhow::Result<Vec<(Summary, bool)>> {
        Ok(Tables::summaries(*self, key, period)?)
    }

    fn samples(&self, key: i64, period: Range<Second>) -> anyhow::Result<Samples> {
        Ok(Tables::samples(*self, key, period)?)
    }
}
