//! Header values to numbers, durations and instants. Whatever comes out is finite.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;

use crate::model::window::{DAY, HOUR, MINUTE};
use crate::model::{Wall, instant};
use crate::settings::providers::ResetFormat;

/// No quota's window or reset is longer than a year.
pub const LONGEST_WAIT: f64 = 367.0 * DAY;
/// September 2001. An earlier instant is a zero value, and a smaller number is no epoch.
const EARLIEST_INSTANT: f64 = 1e9;
/// Above `u64::MAX`, which some servers send for "unlimited".
const LARGEST_NUMBER: f64 = 1e20;

/// A moment, as it was sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    After(f64),
    At(Wall),
    /// A small number with no unit: seconds, unless the provider is known to differ.
    Bare(f64),
    /// A zero date, which stands for none.
    Never,
}

/// Whether `text` is the lower-case `name`, in any letter case and with `_` for `-`.
pub fn is_spelling_of(name: &str, text: &str) -> bool {
    let same = |(ours, sent): (u8, u8)| ours == sent.to_ascii_lowercase() || (ours, sent) == (b'-', b'_');
    name.len() == text.len() && name.bytes().zip(text.bytes()).all(same)
}

pub fn unquote(text: &str) -> &str {
    text.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(text)
}

#[inline]
pub fn number(text: &str) -> Option<f64> {
    match text.parse::<u32>() {
        Ok(integer) => Some(integer.into()),
        Err(_) => bounded(fast_float2::parse(text).ok()?),
    }
}

fn bounded(number: f64) -> Option<f64> {
    // Adding 0 turns -0 into 0.
    (number.abs() < LARGEST_NUMBER).then_some(number + 0.0)
}

/// Go's form (`6m0s`, `2m59.56s`, `900µs`), or with the units spelled out (`1 minute`).
pub fn duration(text: &str) -> Option<f64> {
    let is_numeric = |byte: u8| byte.is_ascii_digit() || byte == b'.';
    let (mut rest, mut seconds) = (text, None);
    while !rest.is_empty() {
        let (amount, digits) = fast_float2::parse_partial(rest).ok().filter(|_| is_numeric(rest.as_bytes()[0]))?;
        let tail = &rest[digits..];
        let (unit, tail) = tail.split_at(tail.bytes().position(is_numeric).unwrap_or(tail.len()));
        let unit = unit_seconds(unit).or_else(|| unit_seconds(&unit.trim_ascii().to_ascii_lowercase()))?;
        *seconds.get_or_insert(0.0) += bounded(amount)? * unit;
        rest = tail;
    }
    seconds
}

#[inline]
pub fn unit_seconds(unit: &str) -> Option<f64> {
    Some(match unit {
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "ms" | "millis" | "millisecond" | "milliseconds" => 1e-3,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7.0 * DAY,
        "month" | "months" => 30.0 * DAY,
        "year" | "years" => 365.0 * DAY,
        "µs" | "μs" | "us" => 1e-6,
        "ns" => 1e-9,
        _ => return None,
    })
}

/// A window: a number of `unit` seconds, a duration, or a word such as `minute`.
pub fn window(text: &str, unit: f64) -> Option<f64> {
    let seconds = number(text).map(|number| number * unit).or_else(|| duration(text));
    seconds
        .or_else(|| unit_seconds(&text.to_ascii_lowercase()))
        .filter(|seconds| (1e-3..=LONGEST_WAIT).contains(seconds))
}

/// A reset or a Retry-After, in any form.
pub fn moment(text: &str, format: ResetFormat) -> Option<Moment> {
    let ends_in_digit = text.as_bytes().last()?.is_ascii_digit();
    let moment = match ends_in_digit.then(|| number(text)).flatten() {
        Some(number) if number < 0.0 => return None,
        Some(number) => match format {
            ResetFormat::Auto | ResetFormat::Seconds if number >= EARLIEST_INSTANT => at_epoch(number)?,
            ResetFormat::Milliseconds if number >= EARLIEST_INSTANT * 1e3 => at_epoch(number)?,
            ResetFormat::Auto => Moment::Bare(number),
            ResetFormat::Seconds => Moment::After(number),
            ResetFormat::Milliseconds => Moment::After(number / 1e3),
            ResetFormat::EpochSeconds => Moment::At(Wall(number)),
            ResetFormat::EpochMilliseconds => Moment::At(Wall(number / 1e3)),
        },
        None if text.as_bytes().get(4) == Some(&b'-') => Moment::At(iso_date(text)?),
        None => match duration(text).or_else(|| time_span(text)) {
            Some(seconds) => Moment::After(seconds),
            None => Moment::At(http_date(text)?),
        },
    };
    match moment {
        Moment::At(instant) if instant.0 < EARLIEST_INSTANT => Some(Moment::Never),
        Moment::After(seconds) | Moment::Bare(seconds) if seconds > LONGEST_WAIT => None,
        moment => Some(moment),
    }
}

/// The `Date` header.
pub fn date(text: &str) -> Option<Wall> {
    let date = http_date(text).or_else(|| moments(text).next().and_then(http_date));
    date.filter(|date| date.0 >= EARLIEST_INSTANT)
}

/// The items of a list of moments. The comma after a weekday separates nothing.
pub fn moments(text: &str) -> impl Iterator<Item = &str> {
    let mut has_digit = false;
    let ends_item = move |c: char| {
        has_digit |= c.is_ascii_digit();
        c == ',' && std::mem::take(&mut has_digit)
    };
    text.split(ends_item).map(str::trim_ascii)
}

/// Splits at each `separator` outside double quotes, and trims.
pub fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let separates = move |c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c == separator && !is_quoted
    };
    text.split(separates).map(str::trim_ascii).filter(|part| !part.is_empty())
}

/// A number between the units, which would be before 2001 in one and millennia ahead in the other, is no epoch.
fn at_epoch(number: f64) -> Option<Moment> {
    instant::from_epoch(number).filter(|instant| instant.0 >= EARLIEST_INSTANT).map(Moment::At)
}

/// .NET's `00:01:30`.
fn time_span(text: &str) -> Option<f64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let part = |text| number(text).filter(|number| *number >= 0.0);
    Some(part(hours)? * HOUR + part(minutes)? * MINUTE + part(seconds)?)
}

/// Ruby writes the zone as ` UTC`.
fn iso_date(text: &str) -> Option<Wall> {
    match text.strip_suffix(" UTC") {
        Some(local) => instant::from_iso(&format!("{local}Z")),
        None => instant::from_iso(text),
    }
}

fn http_date(text: &str) -> Option<Wall> {
    match httpdate::parse_http_date(text) {
        Ok(date) => Some(instant::from_date(date.into())),
        Err(_) => OffsetDateTime::parse(&text.replace(" UTC", " GMT"), &Rfc2822).ok().map(instant::from_date),
    }
}
