//! The SQLite file.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, Transaction, params};

use super::directory::Directory;
use super::fault::Fault;
use super::format::{self, Stored, v2};
use crate::history::rollup::{QuotaTrack, Second};
use crate::history::storm::{Listing, Order, Query, Storm, StormEvidence};
use crate::model::{self, ScopeId};
use crate::settings::history::History;

/// Each makes a schema version from the one before it.
const MIGRATIONS: [&str; 2] = [include_str!("schema/1.sql"), include_str!("schema/2.sql")];
const SCHEMA_VERSION: i32 = MIGRATIONS.len() as i32;
/// "rtwt".
const APPLICATION_ID: i32 = 0x7274_7774;
/// A file up to this size is checked whole when it is opened. Damage in a larger one shows when it is reached.
const CHECKED_BYTES: u64 = 16 << 20;
const WAL_BYTES: u64 = 1 << 20;
const ROWS_PER_DELETE: u32 = 64;
/// How long one round may spend on deleting, so that a lowered bound does not hold up the next write.
const DELETES_PER_ROUND: u32 = 256;
const MAX_REOPENED: u32 = 256;

pub struct Database {
    connection: Connection,
    /// The file's schema version: 0 while it is empty, and an old one if it cannot be written.
    version: i32,
}

/// Changes that are made together or not at all.
pub struct Changes<'a>(Transaction<'a>);

impl Database {
    /// A file that cannot be written is still opened, for reading, unless it needs migrating.
    pub fn open(directory: &Directory) -> Result<Self, Fault> {
        directory.create_database()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut database = Self::inspect(Connection::open_with_flags(directory.database(), flags)?, directory)?;
        directory.make_private();
        database.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        database.migrate()?;
        // A commit then survives the death of the process without waiting for the disk.
        database.connection.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {WAL_BYTES};",
            WAL_BYTES / 4096
        ))?;
        Ok(database)
    }

    /// For a disk on which SQLite cannot make the files that it keeps beside the database.
    pub fn open_to_read(directory: &Directory) -> Result<Self, Fault> {
        let path = std::path::absolute(directory.database())?;
        let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let uri = format!("file:{path}?immutable={}", u8::from(!directory.has_wal()));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = Self::inspect(Connection::open_with_flags(uri, flags)?, directory)?;
        if database.version == 0 { Err(Fault::Unwritable("there is no history yet".to_owned())) } else { Ok(database) }
    }

    /// In memory while it is small, and past that in a file that has no name and goes when it is closed.
    pub fn temporary() -> Result<Self, Fault> {
        let mut database = Self { connection: Connection::open("")?, version: 0 };
        database.connection.execute_batch("PRAGMA cache_size = -32768; PRAGMA journal_mode = OFF")?;
        database.migrate()?;
        Ok(database)
    }

    /// Changes nothing, even on closing.
    fn inspect(connection: Connection, directory: &Directory) -> Result<Self, Fault> {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.busy_timeout(Duration::from_millis(500))?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        let version: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let application: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
        if matches!(application, APPLICATION_ID | 0) && version > SCHEMA_VERSION {
            return Err(Fault::NewerVersion(version));
        }
        if connection.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
            return Ok(Self { connection, version: 0 });
        }
        if application != APPLICATION_ID || version < 1 {
            return Err(Fault::damaged("it is not a ratewatch history"));
        }
        connection.execute_batch("PRAGMA cache_size = -512")?;
        if directory.size() <= CHECKED_BYTES
            && connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? != "ok"
        {
            return Err(Fault::damaged("it fails SQLite's check"));
        }
        Ok(Self { connection, version })
    }

    /// In one transaction, so that a crash leaves either the old version or the new.
    fn migrate(&mut self) -> Result<(), Fault> {
        if self.version == SCHEMA_VERSION {
            return Ok(());
        } else if self.version == 0 {
            // There is nothing to lose yet, and waiting for the disk would delay the start.
            self.connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        self.connection.execute_batch(&format!(
            "BEGIN; {} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;",
            MIGRATIONS[self.version as usize..].concat()
        ))?;
        self.version = SCHEMA_VERSION;
        Ok(())
    }

    /// For the tables of demand. `None` in an old file that could not be migrated.
    pub fn demand(&self) -> Option<&Connection> {
        (self.version == SCHEMA_VERSION).then_some(&self.connection)
    }

    /// Leaves the files as they are, for whoever looks into the damage.
    pub fn abandon(self) {
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    /// Returns the log's size.
    pub fn read_log(&self, mut each: impl FnMut(v2::Record)) -> Result<usize, Fault> {
        let mut bytes = 0;
        self.each_row("SELECT records FROM log ORDER BY id", [], |row| {
            let records = blob(row, 0)?;
            bytes += records.len();
            format::unpack(records, &mut each)
        })?;
        Ok(bytes)
    }

    pub fn storms(&self, query: &Query) -> Result<Listing, Fault> {
        let matching = "FROM storms INDEXED BY storms_by_time WHERE ended >= ?1 AND started <= ?2
            AND (?3 IS NULL OR provider = ?3 COLLATE NOCASE)
            AND (?4 IS NULL OR substr(account || '/', 1, length(?4) + 1) = ?4 || '/' COLLATE NOCASE)
            AND (?5 IS NULL OR instr(summary, ?5))";
        let Query { since, until, provider, account, after, .. } = query;
        let kind = query.kind.map(|kind| format!("\"kind\":\"{}\"", <&str>::from(kind)));
        let mut totals = self.connection.prepare_cached(&format!("SELECT count(*), total(refused) {matching}"))?;
        let (total, refused): (i64, f64) =
            totals.query_one(params![since, until, provider, account, kind], |row| row.try_into())?;
        let mut listing = Listing { total: total as u64, refused: refused as u64, ..Listing::default() };

        let (size, by_size) = if query.order == Order::Largest { ("refused", "refused DESC,") } else { ("0", "") };
        let sql = format!(
            "SELECT summary FROM storms WHERE rowid IN (SELECT rowid {matching}
             AND (?7 IS NULL OR ({size}, started, id) < (?7, ?8, ?9)) ORDER BY {by_size} started DESC, id DESC LIMIT ?6)"
        );
        let after = after.as_ref();
        let (size, start, id) = (after.map(|at| at.size as i64), after.map(|at| at.start), after.map(|at| &at.id));
        let values = params![since, until, provider, account, kind, query.limit as i64, size, start, id];
        self.each_row(&sql, values, |row| {
            listing.storms.push(Storm { timeline: None, ..summary(row)? });
            Ok(())
        })?;
        Ok(listing)
    }

    /// With its timeline.
    pub fn storm(&self, id: &str) -> Result<Option<Storm>, Fault> {
        let mut statement = self.connection.prepare_cached("SELECT summary, evidence FROM storms WHERE id = ?1")?;
        let read = |row: &Row<'_>| {
            let mut storm = summary(row)?;
            if let Some(evidence) = row.get::<_, Option<Vec<u8>>>(1)? {
                format::unpack(&evidence, |evidence| storm.timeline = Some(StormEvidence::load(evidence).timeline()))?;
            }
            Ok(storm)
        };
        statement.query_row([id], |row| Ok(read(row))).optional()?.transpose()
    }

    /// The evidence of the account's storms that reach `first` and start by `last`, except those that `is_known`.
    pub fn cases(
        &self,
        scope: &ScopeId,
        first: f64,
        last: f64,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<StormEvidence>, Fault> {
        let mut cases = Vec::new();
        let sql =
            "SELECT id, evidence FROM storms WHERE provider = ?1 AND account = ?2 AND reach >= ?3 AND started <= ?4
            AND evidence IS NOT NULL LIMIT ?5";
        self.each_row(sql, params![&*scope.provider, &*scope.account, first, last, MAX_REOPENED], |row| {
            if is_known(&row.get::<_, String>(0)?) {
                return Ok(());
            }
            format::unpack(blob(row, 1)?, |evidence| cases.push(StormEvidence::load(evidence)))
        })?;
        Ok(cases)
    }

    pub fn archived(
        &self,
        scope: &ScopeId,
        since: f64,
        until: f64,
        mut each: impl FnMut(QuotaTrack),
    ) -> Result<(), Fault> {
        let sql = "SELECT quotas FROM rollups WHERE scope = ?1 AND ended >= ?2 AND started <= ?3";
        self.each_row(sql, params![checksum(scope), since, until], |row| {
            format::unpack(blob(row, 0)?, |v2::Archive(names, quotas)| {
                quotas.into_iter().filter(|_| names == scope.store()).map(QuotaTrack::load).for_each(&mut each);
            })
        })
    }

    pub fn change(&mut self) -> Result<Changes<'_>, Fault> {
        Ok(Changes(self.connection.transaction()?))
    }

    /// Deletes what is too old, then the oldest rollups and at last the oldest storms until the rest fits. The log is
    /// never cut, and counts for no more than half. Writes nothing if nothing is due, and says whether it is done.
    pub fn prune(&self, settings: &History, log_bytes: usize, now: f64) -> Result<bool, Fault> {
        let max_bytes = settings.max_size.as_u64();
        let room = max_bytes - WAL_BYTES.min(max_bytes / 2);
        let room = room.max(log_bytes as u64 + room / 2);
        let (mut deletes, expiry) = (0, now - settings.retention.as_secs_f64());
        for (table, is_by_size) in [("rollups", false), ("storms", false), ("rollups", true), ("storms", true)] {
            let oldest = format!("SELECT rowid FROM {table} ORDER BY rowid LIMIT {ROWS_PER_DELETE}");
            let mut delete = self
                .connection
                .prepare_cached(&format!("DELETE FROM {table} WHERE rowid IN ({oldest}) AND recorded < ?1"))?;
            while deletes < DELETES_PER_ROUND
                && (!is_by_size || self.used_bytes()? > room)
                && delete.execute([if is_by_size { f64::MAX } else { expiry }])? > 0
            {
                deletes += 1;
            }
        }
        if deletes > 0 {
            self.shrink()?;
        }
        Ok(deletes < DELETES_PER_ROUND)
    }

    /// Gives the room of deleted rows back to the disk.
    pub fn shrink(&self) -> Result<(), Fault> {
        self.each_row("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
        self.each_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
    }

    pub fn is_read_only(&self) -> bool {
        self.connection.is_readonly(rusqlite::MAIN_DB).unwrap_or(true)
    }

    fn used_bytes(&self) -> Result<u64, Fault> {
        let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.connection.prepare_cached(sql)?.query_one([], |row| row.get::<_, i64>(0))? as u64)
    }

    fn each_row(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        mut each: impl FnMut(&Row<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        while let Some(row) = rows.next()? {
            each(row)?;
        }
        Ok(())
    }
}

impl Changes<'_> {
    pub fn clear_log(&self) -> Result<(), Fault> {
        self.execute("DELETE FROM log", [])
    }

    pub fn append_log(&self, records: &[u8]) -> Result<(), Fault> {
        self.execute("INSERT INTO log (records) VALUES (?1)", [records])
    }

    pub fn put_storm(&self, storm: &Storm, reach: f64, evidence: Option<&[u8]>, now: f64) -> Result<(), Fault> {
        let summary = serde_json::to_string(storm).expect("a storm is plain data");
        let Storm { id, provider, account, start, end, refused, .. } = storm;
        self.execute(
            "INSERT OR REPLACE INTO storms VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
            params![id, &**provider, &**account, start, end, reach, *refused as i64, now, summary, evidence],
        )
    }

    pub fn remove_storm(&self, id: &str) -> Result<(), Fault> {
        self.execute("DELETE FROM storms WHERE id = ?1", [id])
    }

    pub fn put_rollup(
        &self,
        scope: &ScopeId,
        (first, last): (Second, Second),
        quotas: &[u8],
        now: f64,
    ) -> Result<(), Fault> {
        self.execute(
            "INSERT INTO rollups VALUES (?1, ?2, ?3, ?4, ?5)",
            params![checksum(scope), first, last, now, quotas],
        )
    }

    pub fn commit(self) -> Result<(), Fault> {
        Ok(self.0.commit()?)
    }

    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<(), Fault> {
        self.0.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

fn blob<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8], Fault> {
    row.get_ref(column)?.as_bytes().map_err(Fault::damaged)
}

fn summary(row: &Row<'_>) -> Result<Storm, Fault> {
    serde_json::from_slice(blob(row, 0)?).map_err(|_| Fault::damaged("a storm's summary cannot be read"))
}

fn checksum(scope: &ScopeId) -> u32 {
    model::checksum(&[&format::append(Vec::new(), &scope.store())])
}
