//! The pacer's state, and what it needs to know from the engine.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use foldhash::HashMap;

use super::ask::Ticket;
use super::bucket::Context;
use super::limits::TargetLimits;
use super::queue::{Place, Waiter};
use super::spend_caps::SpendCaps;
use super::targets::Targets;
use crate::model::{Label, ScopeId, Steady};
use crate::quota::QuotaSet;
use crate::settings::Settings;

/// How often a target with no queue expires its reservations.
pub const UPKEEP_INTERVAL: f64 = 1.0;
/// A review checks a whole queue against its deadlines. These bound the time between two.
pub const SHORTEST_REVIEW_GAP: f64 = 0.05;
pub const LONGEST_REVIEW_GAP: f64 = 0.5;

/// What captures have shown.
pub trait Scopes {
    /// Empty if nothing is known of the scope.
    fn quotas(&self, id: &ScopeId) -> &QuotaSet;

    /// The account that this client last used at the provider, else the provider's only known one.
    fn usual_account(&self, provider: &Label, client: &Label) -> Option<&Label>;
}

pub struct Pacer {
    pub(super) settings: Arc<Settings>,
    pub(super) targets: Targets,
    pub(super) spend_caps: SpendCaps,
    /// Each waiter's target, and its place in that queue.
    pub(super) places: HashMap<Ticket, (usize, Place)>,
    /// How many are open at all targets, and how many have ever expired unsettled.
    pub(super) reservations: usize,
    expired: u64,
    /// The parts of a reservation's id. Tickets take their numbers from `serial` too.
    pub(super) run: u64,
    serial: u64,
}

impl Pacer {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            targets: Targets::default(),
            spend_caps: SpendCaps::default(),
            places: HashMap::default(),
            reservations: 0,
            expired: 0,
            run: RandomState::new().hash_one(()),
            serial: 0,
        }
    }

    /// It applies to calls that are already waiting.
    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.targets.iter_mut().for_each(|target| target.limits.configure(&settings));
        self.settings = settings;
        let queued: Vec<usize> = self.places.values().map(|(slot, _)| *slot).collect();
        queued.into_iter().for_each(|slot| self.reconsider(slot, Steady::LONG_AGO));
    }

    /// Whether a capture could let a queued call go.
    pub fn has_waiters(&self) -> bool {
        !self.places.is_empty()
    }

    /// How many targets and reservations it holds.
    pub fn size(&self) -> (usize, usize) {
        (self.targets.len(), self.reservations)
    }

    /// How many reservations have ever expired unsettled.
    pub fn expired_reservations(&self) -> u64 {
        self.expired
    }

    pub(super) fn context<'a>(&self, slot: usize, scopes: &'a impl Scopes, now: Steady) -> Context<'a> {
        Context { quotas: scopes.quotas(&self.targets[slot].limits.id), now }
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Changes a target's limits, and keeps the count of reservations in step.
    pub(super) fn change_limits<T>(&mut self, slot: usize, change: impl FnOnce(&mut TargetLimits) -> T) -> T {
        let limits = &mut self.targets[slot].limits;
        self.reservations -= limits.reservations.len();
        let result = change(limits);
        self.reservations += limits.reservations.len();
        result
    }

    pub(super) fn expire(&mut self, slot: usize, at_least: usize, context: Context<'_>) {
        self.expired += self.change_limits(slot, |limits| limits.expire(at_least, context));
    }

    /// Something has changed for a target's waiters, if it has any.
    pub(super) fn reconsider(&mut self, slot: usize, now: Steady) {
        let target = &mut self.targets[slot];
        if !target.queue.is_empty() {
            target.review_at = target.review_at.min(now.max(target.next_review));
            self.targets.wake_by(slot, now);
        }
    }

    pub(super) fn enqueue(&mut self, slot: usize, waiter: Waiter) {
        self.places.insert(waiter.ticket, (slot, waiter.place()));
        self.targets[slot].queue.push(waiter);
    }

    pub(super) fn dequeue(&mut self, ticket: Ticket) -> Option<(usize, Waiter)> {
        let (slot, place) = self.places.remove(&ticket)?;
        Some((slot, self.targets[slot].queue.remove(&place)?))
    }
}
