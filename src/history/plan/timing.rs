//! When the peaks come.

use super::bucket::{DAY, HOUR};
use super::report::{Chart, PeakHours};
use super::summary::{Period, Summary};
use crate::history::rollup::Second;

/// A day counts if its peak is this share of the highest.
const BUSY_DAY: f64 = 0.5;
const FEWEST_DAYS: usize = 4;
/// The peaks have a time of day if this share of them lies within so many hours.
const MOST: f64 = 0.8;
const LONGEST_RANGE: usize = 6;
/// A chart has a point for each hour up to this many, and beyond that for each day.
const HOURLY_POINTS: Second = 45 * 24;
/// The epoch began on a Thursday.
const EPOCH_WEEKDAY: Second = 3;

fn hours(all: &Summary) -> &[Period] {
    &all.periods[all.periods.iter().rposition(|period| period.hours > 1).map_or(0, |day| day + 1)..]
}

/// The shortest range of the day that holds most days' peaks. `None` if they come at any time.
pub(super) fn peak_hours(all: &Summary) -> Option<PeakHours> {
    let days = hours(all).chunk_by(|a, b| a.start / DAY == b.start / DAY).filter_map(|day| {
        let peak = day.iter().max_by(|a, b| a.peak.total_cmp(&b.peak))?;
        // A day that is as busy at all hours has no peak to speak of.
        let as_high = day.iter().filter(|hour| hour.peak >= 0.95 * peak.peak).count();
        (f64::from(peak.peak) >= BUSY_DAY * all.peak).then(|| (as_high <= 12).then_some(peak.start % DAY / HOUR))
    });
    let days: Vec<Option<Second>> = days.collect();
    let within = |from: Second, length: usize| {
        days.iter().flatten().filter(|&&hour| (((hour + 24 - from) % 24) as usize) < length).count()
    };
    (1..=LONGEST_RANGE).filter(|_| days.len() >= FEWEST_DAYS).find_map(|length| {
        let from = (0..24).max_by_key(|&from| within(from, length))?;
        let range = PeakHours { from, to: (from + length as Second) % 24 };
        (within(from, length) as f64 >= MOST * days.len() as f64).then_some(range)
    })
}

pub(super) fn chart(all: &Summary) -> Chart {
    let is_hourly = hours(all).len() == all.periods.len() && (all.last - all.first) / HOUR <= HOURLY_POINTS;
    let step = if is_hourly { HOUR } else { DAY };
    let points = all.periods.chunk_by(|a, b| a.start / step == b.start / step).map(|run| {
        let start = run[0].start / step * step;
        let recorded = start.saturating_add(step).min(all.last) - start.max(all.first).min(all.last);
        let total: f64 = run.iter().map(|period| f64::from(period.total)).sum();
        let peak = run.iter().map(|period| f64::from(period.peak)).fold(0.0, f64::max);
        let mean = total * f64::from(all.window) / f64::from(recorded.max(1));
        (start, peak.round() as u64, mean.min(peak).round() as u64)
    });
    let mut week = vec![[None; 24]; 7];
    for hour in hours(all) {
        let cell = &mut week[((hour.start / DAY + EPOCH_WEEKDAY) % 7) as usize][(hour.start % DAY / HOUR) as usize];
        *cell = (*cell).max(Some(hour.peak.round() as u64));
    }
    Chart { step, points: points.collect(), week }
}
