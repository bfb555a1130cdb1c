//! The SQL for buckets, samples and summaries.

use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::history::plan::{BucketId, HOUR, Samples, Summary, Terms, WEEK};
use crate::history::rollup::Second;
use crate::model::{Label, ScopeId, checksum};
use crate::store::database::Database;
use crate::store::fault::Fault;
use crate::store::format::append;

/// What a row costs beside its blob, with its indexes.
const ROW_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub struct Tables<'a>(pub &'a Connection);

impl<'a> Tables<'a> {
    pub fn of(database: &'a Database) -> Result<Self, Fault> {
        database.demand().map(Self).ok_or_else(|| Fault::Unwritable("the file has not been migrated".to_owned()))
    }

    pub fn buckets(self) -> Result<Vec<(i64, BucketId, Terms)>, Fault> {
        self.rows("SELECT * FROM demand_buckets", [], bucket)
    }

    pub(super) fn buckets_of(self, scope: &ScopeId) -> Result<Vec<(i64, BucketId, Terms)>, Fault> {
        let sql = "SELECT * FROM demand_buckets WHERE provider = ?1 AND account = ?2 AND model = ?3";
        self.rows(sql, [&*scope.provider, &*scope.account, &*scope.model], bucket)
    }

    /// Returns its key.
    pub(super) fn put_bucket(self, id: &BucketId, terms: &Terms) -> Result<i64, Fault> {
        let sql = "INSERT INTO demand_buckets VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET terms = ?6 RETURNING id";
        let BucketId { scope: ScopeId { provider, account, model }, bucket, owner } = id;
        let values = params![&**provider, &**account, &**model, &**bucket, &**owner, encode(terms)];
        Ok(self.0.prepare_cached(sql)?.query_one(values, |row| row.get(0))?)
    }

    /// Of the hours that overlap the period.
    pub fn samples(self, key: i64, period: Range<Second>) -> Result<Samples, Fault> {
        let sql = "SELECT started, samples FROM demand_samples WHERE bucket = ?1 AND started >= ?2 AND started < ?3
            ORDER BY started";
        let read = |row: &Row<'_>| Ok(decode::<Samples>(row, 1)?.starting_at(row.get(0)?));
        let hours = self.rows(sql, params![key, period.start / HOUR * HOUR, period.end], read)?;
        let mut all = Samples::default();
        hours.into_iter().for_each(|hour| all.append(hour));
        Ok(all)
    }

    /// With times counted from its start.
    pub(super) fn hour(self, key: i64, started: Second) -> Result<Option<Samples>, Fault> {
        self.record("SELECT samples FROM demand_samples WHERE bucket = ?1 AND started = ?2", params![key, started])
    }

    /// The starts of the hours that have samples.
    pub(super) fn hours(self, key: i64, starts: Range<Second>) -> Result<Vec<Second>, Fault> {
        let sql = "SELECT started FROM demand_samples WHERE bucket = ?1 AND started >= ?2 AND started < ?3";
        self.rows(sql, params![key, starts.start, starts.end], |row| Ok(row.get(0)?))
    }

    pub(super) fn put_hour(self, key: i64, started: Second, samples: &Samples, needed_until: f64) -> Result<(), Fault> {
        let blob = encode(samples);
        // The hour's summary goes when its samples do, so it is counted here.
        let bytes = (2 * ROW_BYTES + blob.len() + blob.len().min(400)) as i64;
        let sql = "INSERT OR REPLACE INTO demand_samples VALUES (?1, ?2, ?3, ?4, ?5)";
        self.execute(sql, params![key, started, needed_until, bytes, blob])
    }

    /// Those that may overlap the period, in order of time, each with whether its samples are still kept.
    pub fn summaries(self, key: i64, period: Range<Second>) -> Result<Vec<(Summary, bool)>, Fault> {
        let sql =
            "SELECT summary, seconds FROM demand_summaries WHERE bucket = ?1 AND started > ?2 - ?4 AND started < ?3
            AND started + seconds > ?2 ORDER BY started";
        let read = |row: &Row<'_>| Ok((decode(row, 0)?, row.get::<_, Second>(1)? == HOUR));
        self.rows(sql, params![key, period.start, period.end, WEEK], read)
    }

    /// Deletes a summary, and returns it.
    pub(super) fn take_summary(self, key: i64, started: Second, seconds: Second) -> Result<Option<Summary>, Fault> {
        let sql = "DELETE FROM demand_summaries WHERE bucket = ?1 AND started = ?2 AND seconds = ?3 RETURNING summary";
        self.record(sql, params![key, started, seconds])
    }

    pub(super) fn put_summary(
        self,
        key: i64,
        period: Range<Second>,
        summary: &Summary,
        recorded: f64,
    ) -> Result<(), Fault> {
        let blob = encode(summary);
        let bytes = (ROW_BYTES + blob.len()) as i64;
        let sql = "INSERT OR REPLACE INTO demand_summaries VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.execute(sql, params![key, period.start, period.end - period.start, recorded, bytes, blob])
    }

    pub(super) fn execute(self, sql: &str, values: impl Params) -> Result<(), Fault> {
        self.0.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub(super) fn rows<T>(
        self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        self.0.prepare_cached(sql)?.query_and_then(values, read)?.collect()
    }

    fn record<T: DeserializeOwned>(self, sql: &str, values: impl Params) -> Result<Option<T>, Fault> {
        self.0.prepare_cached(sql)?.query_one(values, |row| Ok(decode(row, 0))).optional()?.transpose()
    }
}

fn bucket(row: &Row<'_>) -> Result<(i64, BucketId, Terms), Fault> {
    let label = |column| Ok::<_, Fault>(Label::new(row.get_ref(column)?.as_str().map_err(Fault::damaged)?));
    let scope = ScopeId { provider: label(1)?, account: label(2)?, model: label(3)? };
    Ok((row.get(0)?, BucketId { scope, bucket: label(4)?, owner: label(5)? }, decode(row, 6)?))
}

/// A record, then a checksum that shows damage. It is not compressed, since a plan may read half a million.
fn encode(record: &impl Serialize) -> Vec<u8> {
    let mut blob = append(Vec::new(), record);
    blob.extend(checksum(&[&blob]).to_le_bytes());
    blob
}

fn decode<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T, Fault> {
    match row.get_ref(column)?.as_bytes().map_err(Fault::damaged)?.split_last_chunk() {
        Some((record, &sum)) if u32::from_le_bytes(sum) == checksum(&[record]) => {
            postcard::from_bytes(record).map_err(Fault::damaged)
        }
        _ => Err(Fault::damaged("a record of demand fails its checksum")),
    }
}
