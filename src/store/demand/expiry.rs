//! Makes demand coarser with age, and keeps it within its part of the history's size.

use rusqlite::params;

use super::tables::Tables;
use crate::history::plan::{DAY, HOUR, WEEK};
use crate::history::rollup::Second;
use crate::settings::history::History;
use crate::store::fault::Fault;

/// Days are kept this long, so that a month's plan has every hour's peak.
const DAYS_KEPT: f64 = 45.0 * DAY as f64;
/// Samples may fill this share of `history.max_size`, and so may summaries.
const SHARE: f64 = 0.25;
/// So that a lowered bound does not hold up the next write.
const ROWS_PER_PASS: usize = 4_000;

/// A row, by its bucket and start, with the time that its age counts from.
struct Aged {
    key: i64,
    started: Second,
    time: f64,
    bytes: f64,
}

/// Says whether anything was due, in which case more may be. Writes nothing otherwise.
pub fn expire(tables: Tables<'_>, settings: &History, now: f64) -> Result<bool, Fault> {
    let (room, kept) = (settings.max_size.as_u64() as f64 * SHARE, settings.demand_retention.as_secs_f64());
    let total = |sql| Ok::<f64, Fault>(tables.0.prepare_cached(sql)?.query_one([], |row| row.get(0))?);

    let sql = "SELECT bucket, started, needed_until, bytes FROM demand_samples ORDER BY needed_until";
    let excess = total("SELECT total(bytes) FROM demand_samples")? - room;
    let hours = due(tables, sql, now - settings.retention.as_secs_f64().min(kept), excess)?;
    for hour in &hours {
        tables.execute(
            "DELETE FROM demand_samples WHERE bucket = ?1 AND started = ?2",
            params![hour.key, hour.started],
        )?;
        join(tables, hour, HOUR, DAY, now)?;
    }

    let excess = || Ok::<_, Fault>(total("SELECT total(bytes) FROM demand_summaries WHERE seconds > 3600")? - room);
    let oldest = |seconds| {
        format!(
            "SELECT bucket, started, recorded, bytes FROM demand_summaries WHERE seconds > 3600 AND seconds = {seconds}
             ORDER BY recorded, started"
        )
    };
    let days = due(tables, &oldest(DAY), now - DAYS_KEPT.min(kept), excess()?)?;
    days.iter().try_for_each(|day| join(tables, day, DAY, WEEK, now))?;
    // Joining days may make room enough, so weeks go for want of it only when no day is left to join.
    let weeks = due(tables, &oldest(WEEK), now - kept, if days.is_empty() { excess()? } else { 0.0 })?;
    weeks.iter().try_for_each(|week| tables.take_summary(week.key, week.started, WEEK).map(drop))?;

    let was_due = [&hours, &days, &weeks].iter().any(|rows| !rows.is_empty());
    if was_due {
        let sql = "DELETE FROM demand_buckets WHERE NOT EXISTS (SELECT 1 FROM demand_summaries WHERE bucket = id)
            AND NOT EXISTS (SELECT 1 FROM demand_samples WHERE bucket = id)";
        tables.execute(sql, [])?;
    }
    Ok(was_due)
}

/// The oldest rows: those from before `expiry`, and as many more as hold `excess` bytes.
fn due(tables: Tables<'_>, oldest_first: &str, expiry: f64, mut excess: f64) -> Result<Vec<Aged>, Fault> {
    let mut statement = tables.0.prepare_cached(oldest_first)?;
    let rows = statement.query_map([], |row| {
        Ok(Aged { key: row.get(0)?, started: row.get(1)?, time: row.get(2)?, bytes: row.get(3)? })
    })?;
    let mut due = Vec::new();
    for row in rows.take(ROWS_PER_PASS) {
        let row = row?;
        if row.time >= expiry && excess <= 0.0 {
            break;
        }
        excess -= row.bytes;
        due.push(row);
    }
    Ok(due)
}

/// Moves a summary into that of the longer period around it.
fn join(tables: Tables<'_>, row: &Aged, seconds: Second, longer: Second, now: f64) -> Result<(), Fault> {
    let Some(part) = tables.take_summary(row.key, row.started, seconds)? else { return Ok(()) };
    let started = row.started / longer * longer;
    let mut whole = tables.take_summary(row.key, started, longer)?.unwrap_or_default();
    whole.merge(&part);
    if longer == WEEK {
        whole.join_hours();
    }
    tables.put_summary(row.key, started..started.saturating_add(longer), &whole, row.time.min(now))
}
