//! Runs of refusals, with exact times and counts.

use smallvec::SmallVec;

use super::activity::QuotaId;
use crate::model::Outcome;

/// Refusals this far apart are different storms, unless the quota stayed empty in between.
pub const QUIET: f64 = 60.0;
const MAX_SOURCES: usize = 64;
/// Centuries, so that only absurd waits are cut, and their sum stays a number.
const LONGEST_WAIT: f64 = 1e10;

#[derive(Clone, Debug, PartialEq)]
pub struct Burst {
    pub first: f64,
    pub last: f64,
    /// Until when the provider would go on refusing, by its own word.
    pub held_until: f64,
    pub throttled: u64,
    pub quota_exhausted: u64,
    pub overloaded: u64,
    pub waits: WaitTally,
    pub sources: SmallVec<[Source; 1]>,
    /// Its first refusal came too late for the forecast to have run beside it.
    pub is_backlog: bool,
}

/// The refusals that were charged to one quota, or to none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    pub quota: Option<QuotaId>,
    pub first: f64,
    pub refused: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaitTally {
    pub count: u64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
}

impl WaitTally {
    pub fn of(wait: Option<f64>) -> Self {
        let seconds = wait.unwrap_or(0.0);
        Self { count: wait.is_some().into(), sum: seconds, min: wait.unwrap_or(f64::INFINITY), max: seconds }
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

impl Burst {
    /// Of one refusal.
    pub fn new(time: f64, outcome: Outcome, wait: Option<f64>, quota: Option<QuotaId>) -> Self {
        let wait = wait.map(|wait| wait.min(LONGEST_WAIT));
        Self {
            first: time,
            last: time,
            held_until: time + wait.unwrap_or(0.0),
            throttled: (outcome == Outcome::Throttled).into(),
            quota_exhausted: (outcome == Outcome::QuotaExhausted).into(),
            overloaded: (outcome == Outcome::Overloaded).into(),
            waits: WaitTally::of(wait),
            sources: SmallVec::from_buf([Source { quota, first: time, refused: 1 }]),
            is_backlog: false,
        }
    }

    pub fn refused(&self) -> u64 {
        self.throttled + self.quota_exhausted + self.overloaded
    }

    pub fn add(&mut self, other: &Self) {
        if other.first < self.first {
            (self.first, self.is_backlog) = (other.first, other.is_backlog);
        }
        self.last = self.last.max(other.last);
        self.held_until = self.held_until.max(other.held_until);
        self.throttled += other.throttled;
        self.quota_exhausted += other.quota_exhausted;
        self.overloaded += other.overloaded;
        self.waits.add(&other.waits);
        for source in &other.sources {
            let has_room = self.sources.len() < MAX_SOURCES;
            let is_known = self.sources.iter().any(|known| known.quota == source.quota);
            let quota = source.quota.filter(|_| has_room || is_known);
            match self.sources.iter_mut().find(|known| known.quota == quota) {
                Some(known) => {
                    known.first = known.first.min(source.first);
                    known.refused += source.refused;
                }
                None => self.sources.push(Source { quota, ..*source }),
            }
        }
    }

    pub(super) fn shift(&mut self, seconds: f64) {
        let firsts = self.sources.iter_mut().map(|source| &mut source.first);
        [&mut self.first, &mut self.last, &mut self.held_until].into_iter().chain(firsts).for_each(|at| *at += seconds);
    }
}

/// Adds to sorted bursts that are more than [`QUIET`] apart, and keeps them so. False if there is no room.
pub(super) fn insert(bursts: &mut Vec<Burst>, new: Burst, max_bursts: usize) -> bool {
    let index = bursts.partition_point(|burst| burst.last + QUIET < new.first);
    if bursts.get(index).is_some_and(|burst| burst.first - QUIET <= new.last) {
        bursts[index].add(&new);
        if bursts.get(index + 1).is_some_and(|next| next.first - QUIET <= bursts[index].last) {
            let next = bursts.remove(index + 1);
            bursts[index].add(&next);
        }
    } else if bursts.len() < max_bursts {
        bursts.reserve_exact(usize::from(bursts.is_empty()));
        bursts.insert(index, new);
    } else {
        return false;
    }
    true
}
