//! Every paced target, found by its id or by when it next needs attention.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use slab::Slab;

use super::limits::TargetLimits;
use super::queue::Queue;
use crate::model::{ScopeId, Steady};

const MICROS: f64 = 1e6;

pub struct PacedTarget {
    pub limits: TargetLimits,
    pub queue: Queue,
    /// The soonest that its whole queue may be checked against the deadlines again, and when it will be.
    pub next_review: Steady,
    pub review_at: Steady,
    /// In microseconds.
    due: u64,
}

#[derive(Default)]
pub struct Targets {
    targets: Slab<PacedTarget>,
    index: HashMap<ScopeId, usize>,
    schedule: BTreeSet<(u64, usize)>,
}

impl Targets {
    pub fn find(&self, id: &ScopeId) -> Option<usize> {
        self.index.get(id).copied()
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.targets.contains(slot)
    }

    pub fn pair_mut(&mut self, first: usize, second: usize) -> (&mut PacedTarget, &mut PacedTarget) {
        self.targets.get2_mut(first, second).expect("both targets exist")
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut PacedTarget> {
        self.targets.iter_mut().map(|(_, target)| target)
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn insert(&mut self, limits: TargetLimits, due: Steady) -> usize {
        let id = limits.id.clone();
        let (next_review, review_at) = (Steady::LONG_AGO, Steady::NEVER);
        let slot =
            self.targets.insert(PacedTarget { limits, queue: Queue::default(), next_review, review_at, due: u64::MAX });
        self.index.insert(id, slot);
        self.wake_by(slot, due);
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        let target = self.targets.remove(slot);
        self.index.remove(&target.limits.id);
        self.schedule.remove(&(target.due, slot));
    }

    /// Makes the target due no later than `time`.
    pub fn wake_by(&mut self, slot: usize, time: Steady) {
        let (target, due) = (&mut self.targets[slot], (time.0 * MICROS).ceil() as u64);
        if due < target.due {
            self.schedule.remove(&(target.due, slot));
            self.schedule.insert((due, slot));
            target.due = due;
        }
    }

    /// Takes a target off the schedule, if one is due.
    pub fn pop_due(&mut self, now: Steady) -> Option<usize> {
        let &(due, slot) = self.schedule.first().filter(|(due, _)| *due <= (now.0 * MICROS).ceil() as u64)?;
        self.schedule.remove(&(due, slot));
        self.targets[slot].due = u64::MAX;
        Some(slot)
    }

    pub fn next_due(&self) -> Option<Steady> {
        self.schedule.first().map(|(due, _)| Steady(*due as f64 / MICROS))
    }
}

impl Index<usize> for Targets {
    type Output = PacedTarget;

    fn index(&self, slot: usize) -> &PacedTarget {
        &self.targets[slot]
    }
}

impl IndexMut<usize> for Targets {
    fn index_mut(&mut self, slot: usize) -> &mut PacedTarget {
        &mut self.targets[slot]
    }
}
