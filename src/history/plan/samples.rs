//! What was measured of one bucket, second by second. Samples only ever add up, so they may come in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bucket::{BucketId, HOUR, Terms};
use crate::history::rollup::{
    ARRIVALS_PER_SECOND, Activity, Amounts, Arrival, Caller, QuotaId, QuotaTrack, Rollup, Second,
};
use crate::model::{Label, LimiterKind, OVERFLOW, Outcome, Unit};

/// The clients that an hour keeps by name. The rest are joined.
pub(super) const MAX_CLIENTS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    pub spent: Vec<Spent>,
    pub clients: BTreeMap<Label, Vec<Calls>>,
    pub arrivals: Vec<(Second, Arrival)>,
}

/// What the headers show that every consumer spent, whether it sends captures or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub at: Second,
    pub units: f32,
    /// The most of the limit that any call found used.
    pub used: Option<f32>,
}

/// One client's captured calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub at: Second,
    pub served: Count,
    /// How many of the served calls were retries.
    pub retries: u32,
    /// First attempts that were throttled.
    pub refused: Count,
    /// The sum of what this bucket had left when it refused those of unknown size.
    pub left: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub calls: u32,
    /// The calls whose cost is known, and what those cost.
    pub priced: u32,
    pub units: u64,
}

/// The news of one bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub id: BucketId,
    pub terms: Terms,
    pub samples: Samples,
}

impl Batch {
    /// One for each quota that has a window to plan for, and one for each unit if some calls reported no quota.
    pub fn all_of(rollup: &Rollup) -> impl Iterator<Item = Self> {
        let Activity { quotas, callers, .. } = &rollup.activity;
        let is_planned = |quota: &&QuotaTrack| !quota.is_advisory && quota.limiter != Some(LimiterKind::Concurrency);
        let unreported = callers.iter().filter(|caller| caller.quotas.is_empty());
        let for_unit = move |unit| {
            let seen = unreported.clone().map(Caller::last_seen).max()?;
            let id = BucketId { scope: rollup.scope.clone(), ..BucketId::default() };
            let samples = Samples { clients: calls_by_client(unreported.clone(), unit, None), ..Samples::default() };
            Some(Self { id, terms: Terms { seen, unit, ..Terms::default() }, samples })
        };
        let units = [Unit::Requests, Unit::Tokens, Unit::InputTokens, Unit::OutputTokens, Unit::Other];
        quotas
            .iter()
            .filter(is_planned)
            .map(|quota| Self::new(rollup, quota))
            .chain(units.into_iter().filter_map(for_unit))
    }

    /// Calls with no headers, such as bare refusals and a stream's usage, name no bucket. They belong to each bucket
    /// of their scope and unit that is in use.
    pub fn is_unreported(&self) -> bool {
        self.id.bucket.is_empty()
    }

    fn new(rollup: &Rollup, quota: &QuotaTrack) -> Self {
        let Activity { quotas, callers, .. } = &rollup.activity;
        let callers = callers.iter().filter(|caller| caller.quotas.contains(&quota.id) && !caller.is_free());
        // A declared limit has no headers. Its levels only repeat the captures.
        let levels = quota.levels.cells().iter().filter(|_| !quota.is_declared);
        let used = |low: f32| quota.limit.filter(|_| low.is_finite()).map(|limit| (limit as f32 - low).max(0.0));
        let spent =
            levels.map(|cell| Spent { at: cell.first, units: cell.tally.spent, used: used(cell.tally.low) }).collect();
        let busiest = callers
            .clone()
            .filter(|caller| !caller.served.cells().is_empty())
            .max_by_key(|caller| caller.served.total().calls);
        let spent_with = quotas.iter().filter(|other| busiest.is_some_and(|caller| caller.quotas.contains(&other.id)));
        let terms = Terms {
            seen: quota.last_seen(),
            unit: quota.unit,
            limit: quota.limit,
            window: quota.window,
            is_window_withdrawn: quota.is_window_withdrawn,
            limiter: quota.limiter,
            offset: quota.as_limit().and_then(|limit| round_offset(limit.offset?, limit.window)),
            is_timed: busiest.is_some_and(|caller| caller.served.total().seconds > 0.0),
            spent_with: spent_with.map(|other| other.key.bucket.clone()).collect(),
        };
        let (bucket, owner) = (quota.key.bucket.clone(), quota.key.owner.clone());
        let seconds = rollup.arrivals.iter().filter(|(id, _)| *id == quota.id).flat_map(|(_, track)| track.cells());
        let arrivals = seconds.flat_map(|cell| cell.tally.iter().map(|arrival| (cell.first, arrival))).collect();
        let samples = Samples { spent, clients: calls_by_client(callers, quota.unit, Some(quota.id)), arrivals };
        Self { id: BucketId { scope: rollup.scope.clone(), bucket, owner }, terms, samples }
    }
}

/// Windows that follow the clock begin at a round time. Others are taken to begin with their first call.
fn round_offset(offset: f64, window: f64) -> Option<f64> {
    let unit = window.min(900.0);
    let round = (offset / unit).round() * unit;
    ((offset - round).abs() <= 1.5).then_some(round % window)
}

fn calls_by_client<'a>(
    callers: impl Iterator<Item = &'a Caller>,
    unit: Unit,
    quota: Option<QuotaId>,
) -> BTreeMap<Label, Vec<Calls>> {
    let mut clients = BTreeMap::<Label, Vec<Calls>>::new();
    let is_own = |ran_out: Option<QuotaId>| ran_out.map_or(unit == Unit::Tokens, |id| Some(id) == quota);
    let at = |at| Calls { at, ..Calls::default() };
    for caller in callers {
        let served = caller.served.cells().iter();
        let served = served.map(|cell| Calls { served: Count::new(&cell.tally, unit), ..at(cell.first) });
        let retries =
            caller.served_retries.cells().iter().map(|cell| Calls { retries: cell.tally.calls, ..at(cell.first) });
        let throttles = caller.refusals.iter().filter(|refusals| refusals.key.outcome == Outcome::Throttled);
        let refused = throttles.flat_map(|refusals| {
            refusals.track.cells().iter().map(|cell| Calls {
                refused: Count::new(&cell.tally.first_attempts, unit),
                left: if is_own(refusals.key.quota) { cell.tally.left as u64 } else { 0 },
                ..at(cell.first)
            })
        });
        clients.entry(caller.client.clone()).or_default().extend(served.chain(retries).chain(refused));
    }
    clients
}

impl Count {
    fn new(amounts: &Amounts, unit: Unit) -> Self {
        // A capture that gives only a total is taken to be all input, as most of it is.
        let is_undivided = amounts.input_tokens + amounts.output_tokens == 0.0;
        let unit = if unit == Unit::InputTokens && is_undivided { Unit::Tokens } else { unit };
        let priced = match unit {
            Unit::OutputTokens if is_undivided && amounts.tokens > 0.0 => 0,
            Unit::Requests => amounts.calls,
            Unit::Other => 0,
            Unit::Tokens | Unit::InputTokens | Unit::OutputTokens => amounts.metered,
        };
        Self { calls: amounts.calls, priced, units: amounts.cost(unit).round() as u64 }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.priced = self.priced.saturating_add(other.priced);
        self.units = self.units.saturating_add(other.units);
    }
}

impl Samples {
    pub fn append(&mut self, other: Self) {
        self.spent.extend(other.spent);
        self.arrivals.extend(other.arrivals);
        for (client, calls) in other.clients {
            self.clients.entry(client).or_default().extend(calls);
        }
    }

    /// By the start of each hour, with times counted from it.
    pub fn into_hours(self) -> BTreeMap<Second, Self> {
        let mut hours = BTreeMap::<Second, Self>::new();
        for spent in self.spent {
            hours.entry(spent.at / HOUR * HOUR).or_default().spent.push(Spent { at: spent.at % HOUR, ..spent });
        }
        for (at, arrival) in self.arrivals {
            hours.entry(at / HOUR * HOUR).or_default().arrivals.push((at % HOUR, arrival));
        }
        for (client, calls) in self.clients {
            for run in calls.chunk_by(|a, b| a.at / HOUR == b.at / HOUR) {
                let kept = hours.entry(run[0].at / HOUR * HOUR).or_default().clients.entry(client.clone()).or_default();
                kept.extend(run.iter().map(|calls| Calls { at: calls.at % HOUR, ..*calls }));
            }
        }
        hours
    }

    /// Undoes [`Self::into_hours`] for one hour.
    pub fn starting_at(mut self, hour: Second) -> Self {
        self.spent.iter_mut().for_each(|spent| spent.at = spent.at.saturating_add(hour));
        self.arrivals.iter_mut().for_each(|(at, _)| *at = at.saturating_add(hour));
        self.clients.values_mut().flatten().for_each(|calls| calls.at = calls.at.saturating_add(hour));
        self
    }

    /// Leaves one sample for each step, in order of time, and a bounded number of clients.
    pub fn compact(&mut self, step: Second) {
        self.join_small_clients();
        self.arrivals.sort();
        let seconds = self.arrivals.chunk_by(|a, b| a.0 == b.0).filter(|_| step == 1);
        self.arrivals = seconds.flat_map(|second| second.iter().take(ARRIVALS_PER_SECOND)).copied().collect();
        join_steps(
            &mut self.spent,
            step,
            |spent| &mut spent.at,
            |sum, spent| {
                sum.units += spent.units;
                sum.used = [sum.used, spent.used].into_iter().flatten().reduce(f32::max);
            },
        );
        for calls in self.clients.values_mut() {
            join_steps(
                calls,
                step,
                |calls| &mut calls.at,
                |sum, calls| {
                    sum.served.add(&calls.served);
                    sum.refused.add(&calls.refused);
                    sum.left = sum.left.saturating_add(calls.left);
                    sum.retries = sum.retries.saturating_add(calls.retries);
                },
            );
        }
    }

    fn join_small_clients(&mut self) {
        if self.clients.len() <= MAX_CLIENTS {
            return;
        }
        let weight = |count: &Count| count.units as f64 + f64::from(count.calls);
        let total = |calls: &[Calls]| calls.iter().map(|calls| weight(&calls.served) + weight(&calls.refused)).sum();
        let mut clients: Vec<(f64, _)> =
            std::mem::take(&mut self.clients).into_iter().map(|client| (total(&client.1), client)).collect();
        clients.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (rank, (_, (client, calls))) in clients.into_iter().enumerate() {
            self.clients.entry(if rank + 1 < MAX_CLIENTS { client } else { OVERFLOW }).or_default().extend(calls);
        }
    }
}

fn join_steps<T: Copy>(items: &mut Vec<T>, step: Second, at: fn(&mut T) -> &mut Second, add: fn(&mut T, &T)) {
    items.iter_mut().map(at).for_each(|at| *at -= *at % step);
    items.sort_by_key(|&(mut item)| *at(&mut item));
    items.dedup_by(|next, kept| (at(next) == at(kept)).then(|| add(kept, next)).is_some());
}
