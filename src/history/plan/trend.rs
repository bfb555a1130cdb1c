//! Whether the daily peaks are growing, and when they will reach the limit.

use super::bucket::DAY;
use super::report::{Direction, Trend};
use super::summary::Summary;

/// Each weekday must come twice, or a weekly rhythm would pass for growth.
pub(super) const FEWEST_DAYS: usize = 14;
const FEWEST_BUSY_DAYS: usize = 10;
/// Older days say little about today's growth.
const FITTED_DAYS: usize = 91;
/// The days from which today's peak is taken.
const RECENT_DAYS: f64 = 28.0;
/// One day's luck lasts into the next, so days count for less than their number: by this factor, at least and at most.
const PERSISTENCE: (f64, f64) = (3.0, 14.0);
/// No date is given beyond this.
const HORIZON_DAYS: f64 = 365.0;

/// The peak of each 24 hours, counting back from the last step.
pub(super) fn daily_peaks(all: &Summary) -> Vec<f64> {
    let end = all.periods.last().map_or(all.last, |period| period.end());
    let age = |start| (end.saturating_sub(start).saturating_sub(1) / DAY) as usize;
    let mut peaks = vec![0.0_f64; (age(all.first) + 1).min(FITTED_DAYS)];
    for period in all.periods.iter().rev().take_while(|period| age(period.start) < FITTED_DAYS) {
        let day = age(period.start).min(peaks.len() - 1);
        peaks[day] = peaks[day].max(period.peak.into());
    }
    peaks
}

/// `peaks` are from [`daily_peaks`], multiplied by `scale` before they are compared with the limit.
pub(super) fn trend(all: &Summary, peaks: &[f64], limit: Option<f64>, scale: f64) -> Trend {
    let days = (f64::from(all.last - all.first) / f64::from(DAY)).round() as usize;
    let mut trend = Trend { direction: Direction::TooLittleHistory, days, ..Trend::default() };
    // A first day that is only partly recorded may have missed its peak.
    let busy = peaks.iter().take(days).enumerate().filter(|(_, peak)| **peak > 0.0);
    let points: Vec<(f64, f64)> = busy.map(|(age, peak)| (-(age as f64), peak.ln())).collect();
    let Some((slope, doubt)) = fit(&points).filter(|_| days >= FEWEST_DAYS && points.len() >= FEWEST_BUSY_DAYS) else {
        return trend;
    };
    let least = doubt.max(1e-4);
    trend.direction = match slope {
        _ if slope > least => Direction::Growing,
        _ if slope < -least => Direction::Falling,
        _ => Direction::Steady,
    };
    trend.weekly_growth = (trend.direction != Direction::Steady).then(|| ((7.0 * slope).exp_m1() * 1e4).round() / 1e4);

    let recent = points.iter().filter(|(day, _)| *day > -RECENT_DAYS);
    let mut as_of_today: Vec<f64> = recent.map(|(day, peak)| scale * (peak - slope * day).exp()).collect();
    as_of_today.sort_by(|a, b| b.total_cmp(a));
    if let Some((limit, &highest)) = limit.zip(as_of_today.first()).filter(|_| trend.direction == Direction::Growing) {
        // At the earliest, the worst day comes again and growth compounds. At the latest, it takes a day that comes
        // once a week, and growth is a straight line.
        let weekly = as_of_today[as_of_today.len() / 7];
        let date = |days: f64| (days <= HORIZON_DAYS).then(|| all.last + (days.max(0.0) * f64::from(DAY)) as u32);
        if all.peak * scale < limit {
            trend.reaches_limit_earliest = date((limit / highest).ln() / (slope + doubt));
            trend.reaches_limit_latest = date((limit / weekly - 1.0).max(0.0) / (slope - doubt) + 7.0);
        }
    }
    trend
}

/// The slope of a line through the points, with a level for each weekday, and half of its 95% interval.
fn fit(points: &[(f64, f64)]) -> Option<(f64, f64)> {
    let weekday = |day: f64| (-day) as usize % 7;
    let mut sums = [(0.0, 0.0, 0.0); 7];
    for &(day, value) in points {
        let (count, days, values) = &mut sums[weekday(day)];
        (*count, *days, *values) = (*count + 1.0, *days + day, *values + value);
    }
    let centre = |&(day, value): &(f64, f64)| {
        let (count, days, values) = sums[weekday(day)];
        (day - days / count, value - values / count)
    };
    let centred: Vec<_> = points.iter().map(centre).collect();
    let freedom =
        points.len().checked_sub(sums.iter().filter(|sum| sum.0 > 0.0).count() + 1).filter(|&n| n >= 3)? as f64;
    let spread: f64 = centred.iter().map(|(day, _)| day * day).sum();
    let slope = centred.iter().map(|(day, value)| day * value).sum::<f64>() / spread;
    let errors: Vec<f64> = centred.iter().map(|(day, value)| value - slope * day).collect();
    let squares = errors.iter().map(|error| error * error).sum::<f64>().max(f64::MIN_POSITIVE);
    let correlation = errors.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares;
    let persistence = ((1.0 + correlation) / (1.0 - correlation)).clamp(PERSISTENCE.0, PERSISTENCE.1);
    // Within 5% of Student's t, from 3 degrees of freedom on.
    let t = 1.96 + 3.0 / (freedom - 0.5);
    Some((slope, t * (squares / freedom * persistence / spread).sqrt()))
}
