//! Instants as senders and providers write them.

use time::OffsetDateTime;
use time::format_description::well_known::{Iso8601, Rfc3339};

use super::time::Wall;

/// The year 5138 in seconds, and 1973 in milliseconds.
const LATEST_EPOCH: f64 = 1e11;

/// From an epoch in seconds, milliseconds, microseconds or nanoseconds.
pub fn from_epoch(epoch: f64) -> Option<Wall> {
    [1.0, 1e3, 1e6, 1e9]
        .iter()
        .map(|per_second| epoch / per_second)
        .find(|time| (0.0..LATEST_EPOCH).contains(time))
        .map(Wall)
}

/// From RFC 3339, or else ISO 8601, in which the seconds may be left out.
pub fn from_iso(text: &str) -> Option<Wall> {
    let date = OffsetDateTime::parse(text, &Rfc3339).or_else(|_| OffsetDateTime::parse(text, &Iso8601::PARSING));
    date.ok().map(from_date)
}

pub fn from_date(date: OffsetDateTime) -> Wall {
    Wall(date.unix_timestamp() as f64 + f64::from(date.nanosecond()) / 1e9)
}

/// From `2027-01-01 00:00:00.5`, as log exports write UTC.
pub fn from_utc_without_offset(text: &str) -> Option<Wall> {
    let time = humantime::parse_rfc3339_weak(text.trim_end_matches(" UTC")).ok()?;
    Some(from_date(time.into()))
}
