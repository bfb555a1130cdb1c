//! Numbers and times as a report prints them. Times are UTC.

use time::format_description::BorrowedFormatItem;
use time::macros::format_description;
use time::{OffsetDateTime, PrimitiveDateTime};

use super::observation::Unit;

/// `12,345`.
pub fn count(value: f64) -> String {
    let digits = format!("{:.0}", value.max(0.0));
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 call`, `2 calls`.
pub fn plural(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value as f64), if value == 1 { "" } else { "s" })
}

/// Only nothing is `0%`, and only everything is `100%`.
pub fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".to_owned(),
        100.0 if share < 1.0 => "99%".to_owned(),
        whole => format!("{whole}%"),
    }
}

/// The two largest units: `250 ms`, `1.5 s`, `2 min 5 s`, `3 h`.
pub fn duration(seconds: f64) -> String {
    let pair = |whole: u64, per: u64, large: &str, small: &str| match whole % per {
        0 => format!("{} {large}", whole / per),
        rest => format!("{} {large} {rest} {small}", whole / per),
    };
    match seconds {
        ..0.0005 => "0 s".to_owned(),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..10.0 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..59.5 => format!("{seconds:.0} s"),
        ..3_599.5 => pair(seconds.round() as u64, 60, "min", "s"),
        ..86_370.0 => pair((seconds / 60.0).round() as u64, 60, "h", "min"),
        _ => pair((seconds / 3_600.0).round() as u64, 24, "d", "h"),
    }
}

/// `30,000 per minute`, or just the number.
pub fn limit(value: f64, window: Option<f64>) -> String {
    let period = window.map(|window| match window {
        1.0 => " per second".to_owned(),
        60.0 => " per minute".to_owned(),
        3_600.0 => " per hour".to_owned(),
        86_400.0 => " per day".to_owned(),
        _ => format!(" per {}", duration(window)),
    });
    count(value) + &period.unwrap_or_default()
}

pub fn unit(unit: Unit) -> &'static str {
    match unit {
        Unit::Requests => "requests",
        Unit::Tokens => "tokens",
        Unit::InputTokens => "input tokens",
        Unit::OutputTokens => "output tokens",
        Unit::Other => "units",
    }
}

/// `2027-01-02 03:04:05`.
pub fn instant(time: f64) -> String {
    format(time, format_description!("[year]-[month]-[day] [hour]:[minute]:[second]"))
}

/// `03:04:05` if that is on the same day as `near`, else with its date.
pub fn instant_near(time: f64, near: f64) -> String {
    let is_same_day = (time / 86_400.0).floor() == (near / 86_400.0).floor();
    if is_same_day { format(time, format_description!("[hour]:[minute]:[second]")) } else { instant(time) }
}

const COMPACT: &[BorrowedFormatItem<'_>] = format_description!("[year][month][day]-[hour][minute][second]");

/// `20270102-030405`.
pub fn compact_instant(time: f64) -> String {
    format(time, COMPACT)
}

pub fn parse_compact_instant(text: &str) -> Option<f64> {
    Some(PrimitiveDateTime::parse(text, COMPACT).ok()?.assume_utc().unix_timestamp() as f64)
}

/// Text that stays text in Markdown.
pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, character) in text.char_indices() {
        let is_in_word =
            || text[..index].ends_with(char::is_alphanumeric) && text[index + 1..].starts_with(char::is_alphanumeric);
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if is_in_word() => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', character]),
            _ if character.is_control() => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn format(time: f64, description: &[BorrowedFormatItem<'_>]) -> String {
    let formatted = OffsetDateTime::from_unix_timestamp(time as i64).ok().and_then(|at| at.format(description).ok());
    formatted.unwrap_or_else(|| (time as i64).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_round_without_carrying_wrongly() {
        let durations = [0.0, 0.25, 1.5, 59.6, 125.0, 3_599.7, 86_399.0, 90_000.0].map(duration);
        assert_eq!(durations, ["0 s", "250 ms", "1.5 s", "1 min", "2 min 5 s", "1 h", "1 d", "1 d 1 h"]);
        assert_eq!([0.0, 0.001, 0.5, 0.999, 1.0].map(percent), ["0%", "<1%", "50%", "99%", "100%"]);
        assert_eq!([0.0, 999.0, 1_000.0, 1_234_567.4].map(count), ["0", "999", "1,000", "1,234,567"]);
    }
}
