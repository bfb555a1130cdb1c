//! A limit that a body names, as a bucket.

use time::macros::offset;
use time::{Date, Month, OffsetDateTime, Weekday};

use super::body::NamedLimit;
use super::meaning::{UNNAMED, unit_of};
use super::providers::Provider;
use crate::model::window::{self, DAY, HOUR, MINUTE};
use crate::model::{Label, LimiterKind, Observation, Report, Reset, Unit, Wall};

/// A token bucket that the body reports on successes too.
pub fn cost_report(cost: &NamedLimit, time: Wall) -> Report {
    let refill_time = cost.limit.zip(cost.remaining).map(|(limit, left)| (limit - left) / limit * cost.window);
    Report {
        bucket: Label::new(cost.stem.as_deref().unwrap_or(UNNAMED)),
        limit: cost.limit,
        remaining: cost.remaining,
        reset: refill_time.map(|after| Reset { after, at: time + after, is_instant: false }),
        window: Some(cost.window),
        limiter: Some(LimiterKind::TokenBucket),
        ..Report::default()
    }
}

/// The index of the report that is about this limit, added if no header reports it. `None` if it is no bucket.
pub fn find_or_add(call: &mut Observation, named: &NamedLimit, row: &Provider) -> Option<usize> {
    if named.limit.is_some_and(|limit| limit < 1e-6) {
        return None;
    }
    if let Some(index) = find(&call.reports, named) {
        let report = &mut call.reports[index];
        report.limit = report.limit.or(named.limit.filter(|limit| report.remaining <= Some(*limit)));
        report.window = report.window.or(Some(named.window));
        return Some(index);
    }
    // A "daily limit" on a model may count requests or tokens.
    let stem = named.stem.as_deref().or(call.scope.model.is_empty().then_some(UNNAMED))?;
    let with_window = format!("{stem}_{}", window::name(named.window));
    let names = (named.window == MINUTE).then_some(stem).into_iter().chain([&*with_window]);
    let bucket = names.map(Label::new).find(|name| call.reports.iter().all(|report| report.bucket != *name))?;
    let unit = unit_of(stem).unwrap_or(Unit::Other);
    let is_calendar_day = row.days_are_pacific && named.window == DAY;
    let reset = is_calendar_day.then(|| next_pacific_midnight(call.time)).flatten();
    let owner = (named.is_gateways && stem.contains("key_")).then_some(&call.client);
    call.reports.push(Report {
        bucket,
        owner: owner.cloned().unwrap_or_default(),
        unit,
        limit: named.limit,
        remaining: named.remaining.or((unit == Unit::Requests).then_some(0.0)),
        reset: reset.map(|at| Reset { after: at - call.time, at, is_instant: true }),
        window: Some(named.window),
        limiter: if is_calendar_day {
            Some(LimiterKind::FixedWindow)
        } else {
            row.limiter.filter(|_| !named.is_gateways)
        },
        is_prepaid: row.is_prepaid,
        is_from_refusal: !named.is_gateways,
        ..Report::default()
    });
    Some(call.reports.len() - 1)
}

/// The emptiest of the reports that agree with the limit in all that both state.
fn find(reports: &[Report], named: &NamedLimit) -> Option<usize> {
    let agree = |ours: Option<f64>, theirs: Option<f64>| ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs);
    let has_name = |report: &Report| named.stem.as_deref().is_some_and(|stem| report.bucket.starts_with(stem));
    let has_unit = |report: &Report| match named.stem.as_deref().map(unit_of) {
        _ if named.is_gateways => has_name(report),
        Some(Some(unit)) if unit != Unit::Other => report.unit == unit,
        Some(_) => has_name(report),
        None => report.window.is_some(),
    };
    // A bucket of unknown window is a longer limit only if its size or its being empty says so.
    let has_window = |report: &Report| match report.window {
        Some(window) => window == named.window,
        None => named.window == MINUTE || named.limit.and(report.limit).is_some() || report.remaining == Some(0.0),
    };
    let fits = |report: &Report| {
        !report.is_advisory && has_unit(report) && has_window(report) && agree(report.limit, named.limit)
    };
    let emptiness = |report: &Report| report.headroom().or(report.remaining).unwrap_or(1.0);
    let fitting = reports.iter().enumerate().filter(|(_, report)| fits(report));
    fitting.min_by(|(_, a), (_, b)| emptiness(a).total_cmp(&emptiness(b))).map(|(index, _)| index)
}

fn next_pacific_midnight(time: Wall) -> Option<Wall> {
    let today = OffsetDateTime::from_unix_timestamp(time.0 as i64).ok()?.checked_to_offset(offset!(-8))?.date();
    let midnight = |day: Date| {
        // Summer time runs from the second Sunday in March to the first in November, and starts and ends at 02:00.
        let sunday_after = |month, last| {
            Some(Date::from_calendar_date(day.year(), month, last).ok()?.next_occurrence(Weekday::Sunday))
        };
        let is_summer = day > sunday_after(Month::March, 7)? && day <= sunday_after(Month::October, 31)?;
        Some(day.midnight().assume_offset(offset!(-8)).unix_timestamp() as f64 - if is_summer { HOUR } else { 0.0 })
    };
    std::iter::successors(today.next_day(), |day| day.next_day())
        .take(2)
        .filter_map(midnight)
        .map(Wall)
        .find(|at| *at > time)
}
