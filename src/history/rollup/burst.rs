//! Runs of refusals, with exact times and counts.

use smallvec::SmallVec;

use super::quota::QuotaId;
use crate::forecast::QUIET;
use crate::model::{Outcome, Reason};

const MAX_SOURCES: usize = 64;
/// Centuries, so that only absurd waits are cut, and their sum stays a number.
const LONGEST_WAIT: f64 = 1e10;

#[derive(Clone, Debug, PartialEq)]
pub struct Burst {
    pub first: f64,
    pub last: f64,
    /// Until when the provider would go on refusing, by its own word.
    pub held_until: f64,
    pub waits: WaitTally,
    pub sources: SmallVec<[Source; 1]>,
    /// Its first refusal came too late for the forecast to have run beside it.
    pub is_backlog: bool,
}

/// Why a call was refused, as far as the response said.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RefusalKey {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub quota: Option<QuotaId>,
}

/// A burst's refusals with one key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    pub key: RefusalKey,
    pub first: f64,
    pub last: f64,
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
    pub fn new(time: f64, key: RefusalKey, wait: Option<f64>) -> Self {
        let wait = wait.map(|wait| wait.min(LONGEST_WAIT));
        Self {
            first: time,
            last: time,
            held_until: time + wait.unwrap_or(0.0),
            waits: WaitTally::of(wait),
            sources: SmallVec::from_buf([Source { key, first: time, last: time, refused: 1 }]),
            is_backlog: false,
        }
    }

    pub fn refused(&self) -> u64 {
        self.sources.iter().map(|source| source.refused).sum()
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.sources.iter().filter(|source| source.key.outcome == outcome).map(|source| source.refused).sum()
    }

    pub fn add(&mut self, other: &Self) {
        if other.first < self.first {
            (self.first, self.is_backlog) = (other.first, other.is_backlog);
        }
        self.last = self.last.max(other.last);
        self.held_until = self.held_until.max(other.held_until);
        self.waits.add(&other.waits);
        for source in &other.sources {
            let has_room = self.sources.len() < MAX_SOURCES;
            let is_known = self.sources.iter().any(|known| known.key == source.key);
            let key = RefusalKey { quota: source.key.quota.filter(|_| has_room || is_known), ..source.key };
            match self.sources.iter_mut().find(|known| known.key == key) {
                Some(known) => {
                    (known.first, known.last) = (known.first.min(source.first), known.last.max(source.last));
                    known.refused += source.refused;
                }
                None => self.sources.push(Source { key, ..*source }),
            }
        }
    }

    pub(super) fn shift(&mut self, seconds: f64) {
        let edges = self.sources.iter_mut().flat_map(|source| [&mut source.first, &mut source.last]);
        [&mut self.first, &mut self.last, &mut self.held_until].into_iter().chain(edges).for_each(|at| *at += seconds);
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
