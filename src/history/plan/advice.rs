//! The limit to ask for, who makes the peaks, and what pacing them would save.

use super::bucket::DAY;
use super::report::{ClientShare, Direction, Pacing, Trend};
use super::summary::{ClientSummary, Summary};
use crate::model::OVERFLOW;

/// Demand is near the limit, or near its own peak, from this share on.
pub(super) const NEAR: f64 = 0.8;
/// Room above the needed limit. It is small, since a peak that lies days back is seldom passed by much.
const SPARE: f64 = 1.08;
/// Room above the peak of the last days, which is larger the more they stand out from the usual day.
const RECENT_DAYS: usize = 2;
const RECENT_SPARE: (f64, f64) = (1.2, 1.5);
/// Clear growth is followed for a quarter, and no further ahead than the history goes back.
const LASTS_WEEKS: f64 = 13.0;
/// No limit is advised on less history than this many seconds and calls.
pub(super) const LEAST_HISTORY: (u32, f32) = (300, 5.0);
const LISTED_CLIENTS: usize = 8;
/// A client makes the peaks if it has this share of them.
const MAKES_THE_PEAKS: f64 = 0.6;
/// It must also peak at this many times its own mean, or the peaks are only chance.
const BURSTY: f64 = 2.0;
/// Pacing is advised if it lowers the needed limit to this share.
const WORTHWHILE: f64 = 0.85;

/// `peaks` are the daily ones, newest first. It is above the peak even where a token bucket could do with less, since
/// providers may enforce a limit more strictly than their headers show.
pub(super) fn advised_limit(all: &Summary, scale: f64, peaks: &[f64], trend: &Trend) -> f64 {
    let recent = peaks.iter().take(RECENT_DAYS).copied().fold(0.0, f64::max);
    let mut sorted = peaks.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rise = recent / sorted[sorted.len() / 2].max(f64::MIN_POSITIVE);
    let spare = (RECENT_SPARE.0 * rise.sqrt()).clamp(RECENT_SPARE.0, RECENT_SPARE.1);
    let growth = trend.weekly_growth.filter(|_| trend.direction == Direction::Growing).unwrap_or(0.0);
    let ahead = (spare + growth * LASTS_WEEKS.min(trend.days as f64 / 7.0)) * recent / all.peak.max(f64::MIN_POSITIVE);
    round_up(scale * all.needed_limit.max(all.peak) * SPARE.max(ahead))
}

/// To three significant digits, and a whole number.
fn round_up(value: f64) -> f64 {
    let unit = 10_f64.powf((value.max(1.0).log10().floor() - 2.0).max(0.0));
    (value / unit).ceil() * unit
}

/// Largest first. The peaks are the busiest windows of the summaries that come near the highest.
pub(super) fn shares<'a>(all: &Summary, summaries: impl Iterator<Item = &'a Summary>) -> Vec<ClientShare> {
    let busiest: Vec<_> = summaries.filter(|summary| summary.peak >= NEAR * all.peak).collect();
    let at_peaks: f64 = busiest.iter().flat_map(|summary| &summary.clients).map(|own| f64::from(own.at_peak)).sum();
    let rounded = |part: f64, whole: f64| (1e4 * (part / whole.max(f64::MIN_POSITIVE)).min(1.0)).round() / 1e4;
    let share = |own: &ClientSummary| {
        let parts = busiest.iter().map(|summary| summary.client(&own.client).map_or(0.0, |own| f64::from(own.at_peak)));
        let (share, peak_share) = (rounded(own.total.into(), all.total), rounded(parts.sum(), at_peaks));
        ClientShare { client: own.client.clone(), share, peak_share }
    };
    let mut shares: Vec<_> = all.clients.iter().filter(|own| !own.client.is_empty()).map(share).collect();
    shares.sort_by(|a, b| b.share.max(b.peak_share).total_cmp(&a.share.max(a.peak_share)));
    shares.truncate(LISTED_CLIENTS);
    shares.sort_by(|a, b| b.share.total_cmp(&a.share));
    shares
}

/// If one client makes most of the peaks: the limit that everyone else needs, raised if need be until the busiest
/// day's work fits into that day.
pub(super) fn pacing(all: &Summary, shares: &[ClientShare], scale: f64) -> Option<Pacing> {
    let job = shares.iter().find(|share| share.peak_share >= MAKES_THE_PEAKS && share.client != OVERFLOW)?;
    let own = all.client(&job.client)?;
    let mean = f64::from(own.total) * f64::from(all.window) / f64::from((all.last - all.first).max(1));
    let (others, is_bursty) = (f64::from(own.others_peak), f64::from(own.own_peak) >= BURSTY * mean);
    let days = all.periods.chunk_by(|a, b| a.start / DAY == b.start / DAY);
    let busiest_day = days.map(|day| day.iter().map(|period| f64::from(period.total)).sum()).fold(0.0, f64::max);
    let spread = busiest_day * f64::from(all.window) / f64::from((all.last - all.first).clamp(1, DAY));
    let paced = SPARE * others.max(spread);
    (is_bursty && others > 0.0 && paced <= WORTHWHILE * all.needed_limit)
        .then(|| Pacing { client: job.client.clone(), needed_limit: round_up(paced * scale) })
}
