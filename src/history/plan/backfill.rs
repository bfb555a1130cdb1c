//! How long a job takes if it spends only the room that usual traffic leaves.

use super::bucket::{HOUR, WEEK};
use super::past::Past;
use super::query::Backfill;
use super::what_if::Outcome;
use crate::history::rollup::Second;
use crate::model::{Label, Unit};

/// Usual traffic is the last week, over and over.
const USUAL: Second = WEEK;
/// The answer is the mean over this many starts. It shares no factor with the hours of a day or the days of a week.
const STARTS: Second = 11;

/// One bucket's usual traffic.
pub(super) struct Usual {
    pub bucket: Label,
    unit: Unit,
    limit: f64,
    window: f64,
    /// What the usual call costs.
    cost: f64,
    /// The seconds since the first step, and what had been served by then. It repeats after its last point.
    served: Vec<(f64, f64)>,
    first: f64,
    is_lower_bound: bool,
}

pub(super) enum Duration {
    Seconds(f64),
    /// One call costs more than the whole limit.
    TooLarge,
    /// Usual traffic leaves no room.
    NoRoom,
    /// A limit or its window is not known, or usual traffic only as a lower bound.
    Unknown,
}

impl Usual {
    /// `None` if the limit or its window is unknown.
    pub fn new(past: &Past, outcome: &Outcome, is_lower_bound: bool) -> Option<Self> {
        let (limit, window) = (past.terms.limit?, past.terms.span()?);
        let summaries = || past.summaries.iter().map(|(summary, _)| summary);
        let end = summaries().map(|summary| summary.last).max()?.saturating_add(past.terms.step());
        let first = summaries().map(|summary| summary.first).min()?.max(end.saturating_sub(USUAL.max(window)));
        let mut served = vec![(0.0, 0.0)];
        let (mut total, mut calls) = (0.0, 0.0);
        for (index, summary) in summaries().enumerate().filter(|(_, summary)| summary.last >= first) {
            (total, calls) = (total + summary.total, calls + f64::from(summary.calls));
            let factor = (outcome.asked[index] - outcome.refused[index]) / summary.total.max(f64::MIN_POSITIVE);
            for period in summary.periods.iter().filter(|period| period.end() > first) {
                let (latest, sum) = served[served.len() - 1];
                let since_first = |time: Second| f64::from(time.clamp(first, end) - first).max(latest);
                served.push((since_first(period.start), sum));
                served.push((since_first(period.end()), sum + f64::from(period.total) * factor));
            }
        }
        // A few calls at one moment are one window's traffic, and say nothing of a higher rate.
        let (length, sum) = served[served.len() - 1];
        served.push((length.max(window.min(HOUR).into()), sum));
        let cost = if past.terms.unit == Unit::Requests { 1.0 } else { total / calls.max(1.0) };
        let (bucket, unit) = (past.id.bucket.clone(), past.terms.unit);
        Some(Self { bucket, unit, limit, window: window.into(), cost, served, first: first.into(), is_lower_bound })
    }

    fn cycle(&self) -> (f64, f64) {
        self.served[self.served.len() - 1]
    }

    fn served_by(&self, time: f64) -> f64 {
        let (length, sum) = self.cycle();
        let (cycles, within) = (((time - self.first) / length).floor(), (time - self.first).rem_euclid(length));
        let next = self.served.partition_point(|&(at, _)| at <= within).min(self.served.len() - 1);
        let ((from, low), (to, high)) = (self.served[next - 1], self.served[next]);
        cycles * sum + low + (high - low) * (within - from) / (to - from).max(f64::MIN_POSITIVE)
    }

    /// What the limit gives from one time to another, beyond what usual traffic takes.
    fn room(&self, from: f64, to: f64) -> f64 {
        (self.limit * (to - from) / self.window - (self.served_by(to) - self.served_by(from))).max(0.0)
    }
}

/// The mean time, and the bucket that holds the job back the most. `buckets` are all that its calls spend.
pub(super) fn duration<'a>(job: Backfill, buckets: &[&'a Usual]) -> Option<(Duration, &'a Label)> {
    let costs: Vec<f64> = buckets.iter().map(|bucket| cost(job, bucket, buckets)).collect();
    let spent = || buckets.iter().copied().zip(costs.iter().copied()).filter(|&(_, cost)| cost > 0.0);
    if let Some((bucket, _)) = spent().find(|(bucket, cost)| *cost > bucket.limit) {
        return Some((Duration::TooLarge, &bucket.bucket));
    }
    let rate =
        |(bucket, cost): &(&Usual, f64)| (bucket.limit / bucket.window - bucket.cycle().1 / bucket.cycle().0) / cost;
    let (tightest, _) = spent().min_by(|a, b| rate(a).total_cmp(&rate(b)))?;
    let spent: Vec<_> = spent().collect();
    let start = |index| tightest.first + tightest.cycle().0 * f64::from(index) / f64::from(STARTS);
    let mean = (0..STARTS).map(|index| run(job.calls, &spent, start(index))).sum::<f64>() / f64::from(STARTS);
    if let Some((bucket, _)) = spent.iter().find(|(bucket, _)| bucket.is_lower_bound && mean.is_finite()) {
        return Some((Duration::Unknown, &bucket.bucket));
    }
    Some((if mean.is_finite() { Duration::Seconds(mean) } else { Duration::NoRoom }, &tightest.bucket))
}

/// Where input and output have buckets of their own, the job's tokens are divided as the usual call's are.
fn cost(job: Backfill, bucket: &Usual, buckets: &[&Usual]) -> f64 {
    let usual = |unit| buckets.iter().find(|other| other.unit == unit).map_or(0.0, |other| other.cost);
    let parts = usual(Unit::InputTokens) + usual(Unit::OutputTokens);
    match (bucket.unit, job.tokens) {
        (Unit::InputTokens | Unit::OutputTokens, Some(tokens)) if parts > 0.0 => tokens * usual(bucket.unit) / parts,
        (unit, Some(tokens)) if unit.counts_tokens() => tokens,
        _ => bucket.cost,
    }
}

/// Goes an hour at a time. A short window's room is there evenly through the hour. A long window's is there from its
/// start, and is gone at its end.
fn run(calls: f64, buckets: &[(&Usual, f64)], start: f64) -> f64 {
    let hour = f64::from(HOUR);
    let horizon = buckets.iter().map(|(bucket, _)| bucket.cycle().0.max(bucket.window)).fold(hour, f64::max);
    let horizon = buckets.iter().fold(horizon, |horizon, (bucket, _)| (horizon / bucket.window).ceil() * bucket.window);
    let mut long_rooms = vec![(start, 0.0); buckets.len()];
    let (mut now, mut left) = (start, calls);
    while now < start + horizon {
        let end = (now + hour).min(start + horizon);
        let (mut evenly, mut at_once) = (f64::INFINITY, f64::INFINITY);
        for ((bucket, cost), (window_end, room)) in buckets.iter().zip(&mut long_rooms) {
            if bucket.window <= hour {
                evenly = evenly.min(bucket.room(now, end) / cost);
                continue;
            } else if now >= *window_end {
                (*window_end, *room) = (now + bucket.window, bucket.room(now, now + bucket.window) / cost);
            }
            at_once = at_once.min(*room);
        }
        let made = evenly.min(at_once);
        if made >= left {
            return now - start + (end - now) * left / evenly.max(f64::MIN_POSITIVE);
        }
        long_rooms.iter_mut().for_each(|(_, room)| *room -= made);
        (now, left) = (end, left - made);
    }
    // From here on it all repeats.
    let each = calls - left;
    let rounds = (left / each).ceil();
    if rounds.is_finite() {
        rounds * horizon + run((calls - rounds * each).clamp(0.0, each * (1.0 - 1e-9)), buckets, start)
    } else {
        f64::INFINITY
    }
}
