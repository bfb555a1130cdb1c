//! What today's limit would refuse, and what limit would be needed, if demand were larger.
//!
//! Summaries say which stretches can matter, and give a cautious answer for each. Where a stretch still has its
//! samples, they are run through the bucket's own limiter instead, the worst stretches first.

use std::ops::Range;

use super::bucket::{BucketId, HOUR, Terms};
use super::demand::Demand;
use super::estimate::estimate;
use super::past::Past;
use super::query::Query;
use super::samples::Samples;
use super::summary::Summary;
use crate::history::rollup::Second;

/// A stretch is replayed at once. It is an hour, or this many windows.
const STRETCH_WINDOWS: Second = 60;

/// Loading a stretch takes about as long as replaying this many samples.
const STRETCH_SAMPLES: usize = 100;

/// Where plans are read from.
pub trait Records {
    /// Each with the key that the other methods take.
    fn buckets(&self) -> anyhow::Result<Vec<(i64, BucketId, Terms)>>;

    /// Those that overlap the period, each with whether its samples are still kept.
    fn summaries(&self, key: i64, period: Range<Second>) -> anyhow::Result<Vec<(Summary, bool)>>;

    /// Of the hours that overlap the period, in order of time.
    fn samples(&self, key: i64, period: Range<Second>) -> anyhow::Result<Samples>;
}

pub(super) struct Outcome {
    /// For each summary: the units that are asked for at the query's scale, and those of them that are refused.
    pub asked: Vec<f64>,
    pub refused: Vec<f64>,
    pub needed_limit: f64,
    /// How many samples were replayed.
    pub replayed: usize,
}

/// Summaries that are replayed together, or one that has no samples.
struct Stretch {
    summaries: Range<usize>,
    has_samples: bool,
    /// From the summaries, until it is replayed.
    refused: f64,
    needed_limit: f64,
    is_replayed: bool,
}

/// Replays about `budget` samples at most.
pub(super) fn what_if(past: &Past, query: &Query, records: &dyn Records, budget: usize) -> anyhow::Result<Outcome> {
    let limit = past.terms.limit.and_then(|size| past.terms.limit_of(size));
    let scaled: Vec<_> = past.summaries.iter().map(|(summary, _)| Scaled::new(summary, query, &past.terms)).collect();
    let mut stretches = stretches(past, &scaled);
    let (mut excess, mut refused, mut replayed) = (0.0, 0.0, 0);
    let mut order: Vec<_> = (0..stretches.len()).filter(|&index| stretches[index].has_samples).collect();
    order.sort_by(|&a, &b| stretches[b].needed_limit.total_cmp(&stretches[a].needed_limit));

    // Everyone's demand scales exactly in the summaries. One client's does not, since its peaks may not be the bucket's.
    let mut needed_so_far = if query.client.is_some() { 0.0 } else { f64::INFINITY };
    for index in order {
        let stretch = &mut stretches[index];
        let may_need_more = stretch.needed_limit > needed_so_far;
        let may_refuse = stretch.refused > 0.0;
        if replayed >= budget || !(may_need_more || may_refuse) {
            continue;
        }
        let (demand, ends) = load(past, stretch, query, records)?;
        replayed += STRETCH_SAMPLES + demand.steps.len() * (1 + demand.clients.len());
        if may_need_more {
            stretch.needed_limit = demand.needed_limit(ends.clone(), &past.terms);
            needed_so_far = stretch.needed_limit.max(needed_so_far);
        }
        excess += stretch.refused;
        stretch.refused = limit.map_or(0.0, |limit| demand.refused_units(ends, limit));
        refused += stretch.refused;
        stretch.is_replayed = true;
    }

    // The replayed stretches show how much of what lies above the limit this limiter really refuses.
    let correction = if excess > 0.0 { (refused / excess).min(2.0) } else { 1.0 };
    let asked: Vec<_> = scaled.iter().map(|scaled| scaled.total).collect();
    let mut refused = vec![0.0; asked.len()];
    for stretch in &stretches {
        let units = stretch.refused * if stretch.is_replayed { 1.0 } else { correction };
        let share = (units / asked[stretch.summaries.clone()].iter().sum::<f64>().max(f64::MIN_POSITIVE)).min(1.0);
        stretch.summaries.clone().for_each(|index| refused[index] = share * asked[index]);
    }
    let needed_limit = stretches.iter().map(|stretch| stretch.needed_limit).fold(0.0, f64::max);
    Ok(Outcome { asked, refused, needed_limit, replayed })
}

fn stretches(past: &Past, scaled: &[Scaled]) -> Vec<Stretch> {
    let length = past.terms.span().unwrap_or(0).saturating_mul(STRETCH_WINDOWS).div_ceil(HOUR).max(1);
    let runs = (past.summaries)
        .chunk_by(|(a, has_a), (b, has_b)| *has_a && *has_b && a.first / HOUR / length == b.first / HOUR / length);
    let mut end = 0;
    let stretch = |run: &[(Summary, bool)]| {
        let summaries = end..end + run.len();
        end = summaries.end;
        let scaled = &scaled[summaries.clone()];
        Stretch {
            summaries,
            has_samples: run[0].1,
            refused: scaled.iter().map(|scaled| scaled.excess).sum(),
            needed_limit: scaled.iter().map(|scaled| scaled.needed_limit).fold(0.0, f64::max),
            is_replayed: false,
        }
    };
    runs.map(stretch).collect()
}

/// The scaled demand, and which of its steps lie in the stretch.
fn load(
    past: &Past,
    stretch: &Stretch,
    query: &Query,
    records: &dyn Records,
) -> anyhow::Result<(Demand, Range<usize>)> {
    let (first, last) = (&past.summaries[stretch.summaries.start].0, &past.summaries[stretch.summaries.end - 1].0);
    let period = first.first..last.last.saturating_add(1);
    let samples = records.samples(past.key, period.start.saturating_sub(past.terms.lead())..period.end)?;
    let mut demand = estimate(&samples, &past.terms);
    demand.scale(query.scale, query.client.as_ref());
    let ends = demand.within(&period);
    Ok((demand, ends))
}

/// What a summary alone says at the query's scale.
struct Scaled {
    total: f64,
    /// The units that lie above the limit. It is above 0 wherever any could be refused.
    excess: f64,
    /// Never too small.
    needed_limit: f64,
}

impl Scaled {
    fn new(summary: &Summary, query: &Query, terms: &Terms) -> Self {
        let extra = query.scale - 1.0;
        let (mut own_total, mut own_peak) = (summary.total, summary.peak);
        let mut needed_limit = summary.needed_limit * query.scale;
        if let Some(client) = &query.client {
            (own_total, own_peak) =
                summary.client(client).map_or((0.0, 0.0), |own| (own.total.into(), own.own_peak.into()));
            // A client that shrinks may have had no part in the peak.
            let added = extra.max(0.0) * own_peak * (summary.needed_limit / summary.peak.max(1.0)).max(1.0);
            needed_limit = (summary.needed_limit + added).min(needed_limit.max(summary.needed_limit));
        }
        let total = summary.total + extra * own_total;
        let highest = summary.peak + if query.client.is_some() { extra.max(0.0) } else { extra } * own_peak;
        let excess = terms.limit.filter(|&limit| highest > limit).map_or(0.0, |limit| {
            let above = |growth: f64| growth * summary.levels.excess(limit / growth) / f64::from(summary.window);
            // One client's part may lie mostly in the busy windows, but no more than all of it can be refused.
            let growth = (total / summary.total.max(f64::MIN_POSITIVE)).max(highest / summary.peak).max(1e-9);
            above(growth).min(above(1.0) + (total - summary.total).max(0.0)).max(highest - limit)
        });
        Self { total, excess, needed_limit }
    }
}
