//! When one target has room for a call. The call must fit every bucket that it spends, whether the config declares it
//! or the provider reports it, and outwait any Retry-After that concerns it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::ask::{BucketUse, Obstacle};
use super::bucket::{Ahead, BucketId, Claim, Context, PacedBucket, Source, safe_counter};
use super::clients::Clients;
use super::cost::Cost;
use super::ramps::{self, ColdStart, FirstLook};
use super::reported::Reported;
use super::reservations::{Reservation, Reservations};
use super::reserve::OUTAGE_PACE;
use crate::model::{Label, LimiterKind, ScopeId, Steady, Unit};
use crate::quota::{Caller, Limit, Limiter, Quota};
use crate::settings::Settings;

/// What has been learned of a target's buckets is kept for this long after its last grant.
const MEMORY: f64 = 900.0;
pub struct TargetLimits {
    pub id: ScopeId,
    pub reservations: Reservations,
    pub(super) buckets: Vec<PacedBucket>,
    pub(super) cold_start: ColdStart,
    pub(super) clients: Clients,
    /// When pacing began, nothing was known of it; its calls had been waiting at another agent.
    is_cold: bool,
    was_waiting: bool,
    last_grant: Steady,
    /// The calls that were granted with no account have been counted here up to this time.
    inherited_until: Steady,
    settings: Arc<Settings>,
}

#[derive(Clone, Debug)]
pub enum Prospect {
    /// The obstacle is whatever clears last. If that is a bucket which others share, it is named in `waits_for`.
    At {
        at: Steady,
        obstacle: Obstacle,
        waits_for: Option<BucketId>,
    },
    Never {
        bucket: Label,
        most: f64,
    },
}

impl TargetLimits {
    /// Starts from what captures have shown, which was all spent without reservations.
    pub fn new(id: ScopeId, was_waiting: bool, settings: &Arc<Settings>, Context { quotas, now }: Context<'_>) -> Self {
        let mut limits = Self {
            id,
            reservations: Reservations::default(),
            buckets: Vec::new(),
            cold_start: ColdStart::default(),
            clients: Clients::default(),
            is_cold: quotas.live(now).next().is_none(),
            was_waiting,
            last_grant: Steady::LONG_AGO,
            inherited_until: Steady::LONG_AGO,
            settings: settings.clone(),
        };
        limits.configure(settings);
        for bucket in &mut limits.buckets {
            if let (Some(quota), Source::Counted(counter)) = (bucket.quota(quotas), &mut bucket.source) {
                counter.spend(quota.last_seen.max(Steady(0.0)), quota.used_by_captures());
            }
        }
        limits
    }

    /// What has been spent under a declared limit still counts when the limit changes.
    pub fn configure(&mut self, settings: &Arc<Settings>) {
        self.settings = settings.clone();
        let mut old: Vec<_> =
            self.buckets.extract_if(.., |bucket| matches!(bucket.id, BucketId::Declared(_))).collect();
        for declared in settings.limits.buckets_for(&self.id) {
            let mut counter = self.counter_for((&declared).into());
            if let Some(Source::Counted(kept)) =
                old.iter_mut().find(|old| old.name == declared.bucket).map(|old| &mut old.source)
            {
                kept.set_limit(counter.limit());
                std::mem::swap(kept, &mut counter);
            }
            self.add(
                BucketId::Declared(declared.bucket.clone()),
                &declared.bucket,
                declared.unit,
                Source::Counted(counter),
            );
        }
        for bucket in &mut self.buckets {
            bucket.high_share = settings.pacing.high_priority_share(&self.id, &bucket.name);
        }
    }

    /// When the call can go, if `ahead` goes first. Exact if nothing is ahead, and otherwise never too late.
    pub fn prospect(&mut self, claim: &Claim, ahead: &Ahead, context: Context<'_>) -> Prospect {
        let Context { quotas, now } = context;
        let (mut at, mut obstacle, mut waits_for) = (now, Obstacle::EarlierCalls, None);
        let mut wait_for = |ready: Steady, cause: &dyn Fn() -> Obstacle, shared: Option<&BucketId>| {
            if ready > at || (ready == at && waits_for.is_none() && shared.is_some()) {
                (at, obstacle, waits_for) = (ready, cause(), shared.cloned());
            }
        };
        let hold = quotas.hold_for(&claim.caller, now);
        let released = ramps::release_after(hold, self.last_grant).min(claim.deadline).max(hold.until);
        wait_for(released, &|| Obstacle::RetryAfter, None);
        let spent = self.spent_by(&claim.caller, context);
        if spent.is_empty() {
            wait_for(self.cold_start.next_release().min(claim.deadline), &|| Obstacle::UnknownLimit, None);
        }
        let max_share = self.settings.pacing.max_share(&self.id, &claim.caller.client);
        let lapses_at = self.last_grant + self.reservation_ttl();
        for index in spent {
            let bucket = &mut self.buckets[index];
            if let Some(most) = bucket.most_for(claim.priority).filter(|&most| claim.cost.in_unit(bucket.unit) > most) {
                return Prospect::Never { bucket: bucket.name.clone(), most };
            }
            let before = ahead.at(&bucket.id);
            let ready = bucket.ready(claim, before.in_unit(bucket.unit), &self.reservations, lapses_at, context);
            let ready = ready.at.max(ready.gradually_at.min(claim.deadline));
            if ready > now || before.requests > 0.0 {
                wait_for(ready, &|| Obstacle::Bucket(bucket.name.clone()), Some(&bucket.id));
            }
            if let Some(share) = max_share {
                let ready = bucket.ready_within_share(claim, share, ahead.own.in_unit(bucket.unit), now);
                wait_for(ready, &|| Obstacle::OwnShare(bucket.name.clone()), None);
            }
        }
        Prospect::At { at, obstacle, waits_for }
    }

    pub fn reserve(&mut self, serial: u64, reservation: Reservation, context: Context<'_>) {
        let Reservation { caller, granted, cost, .. } = &reservation;
        self.count(&caller.client, *granted, *cost);
        let spent = self.spent_by(caller, context);
        if spent.is_empty() {
            self.cold_start.note_grant(*granted, self.was_waiting);
        }
        for index in spent {
            let estimate = cost.in_unit(self.buckets[index].unit);
            self.buckets[index].reported().into_iter().for_each(|reported| reported.note_grant(*granted, estimate));
        }
        self.last_grant = self.last_grant.max(*granted);
        self.reservations.insert(serial, reservation);
    }

    /// Takes a reservation back whole.
    pub fn withdraw(&mut self, serial: u64) -> Option<Reservation> {
        let reservation = self.reservations.remove(serial)?;
        self.each_counter(&reservation.caller.client, reservation.cost, |counter, units| {
            counter.refund(reservation.spent_at, units)
        });
        self.invalidate();
        Some(reservation)
    }

    /// Lets go of the reservations that are too old, and at least `at_least`. Counts those that were never settled.
    pub fn expire(&mut self, at_least: usize, context: Context<'_>) -> u64 {
        let (most, oldest_kept) =
            (self.reservations.len().saturating_sub(at_least), context.now - self.reservation_ttl());
        let mut unsettled = 0;
        loop {
            let is_due = |oldest: &Reservation| self.reservations.len() > most || oldest.granted <= oldest_kept;
            let due = self.reservations.iter().next().filter(|(_, oldest)| is_due(oldest)).map(|(serial, _)| serial);
            let Some(expired) = due.and_then(|serial| self.reservations.remove(serial)) else { return unsettled };
            unsettled += u64::from(expired.is_open());
            self.keep_unreported(&expired, context);
        }
    }

    /// Forgets the buckets that the engine has forgotten, and the clients that have gone.
    pub fn prune(&mut self, Context { quotas, now }: Context<'_>) {
        self.buckets.retain(|bucket| matches!(bucket.id, BucketId::Declared(_)) || bucket.quota(quotas).is_some());
        for bucket in &mut self.buckets {
            bucket.counters(&Label::default()).for_each(|counter| counter.advance(now));
            bucket.caps.retain_mut(|(_, cap)| {
                cap.advance(now);
                cap.used() > 0.0
            });
        }
        self.clients.prune(now);
    }

    /// The gap between this client's calls that keeps within its share, if it has lately had to wait. `clients` share
    /// the quota with it.
    pub fn fallback_interval(&mut self, claim: &Claim, clients: usize, context: Context<'_>) -> Option<f64> {
        let client = Some(&claim.caller.client).filter(|client| self.clients.is_slowed(client, context.now))?;
        let share = self.settings.pacing.max_share(&self.id, client).unwrap_or(1.0).min(1.0 / clients as f64);
        let interval = self.interval(claim, context);
        Some(self.clients.mean_interval(client, interval) / share / OUTAGE_PACE).filter(|&interval| interval > 0.0)
    }

    /// The seconds of refill that the call takes at its tightest bucket.
    pub fn interval(&mut self, claim: &Claim, context: Context<'_>) -> f64 {
        let spent = self.spent_by(&claim.caller, context).into_iter();
        spent.map(|index| self.buckets[index].interval(claim, context)).fold(0.0, f64::max)
    }

    /// Counts what has been granted while the account was unknown against this account's declared limits.
    pub fn inherit(&mut self, unnamed: &Self, now: Steady) {
        for bucket in &mut self.buckets {
            let like =
                unnamed.buckets.iter().find(|other| other.id == bucket.id && matches!(other.id, BucketId::Declared(_)));
            if let (Source::Counted(own), Some(Source::Counted(theirs))) =
                (&mut bucket.source, like.map(|like| &like.source))
            {
                theirs
                    .entries()
                    .filter(|(at, _)| *at > self.inherited_until)
                    .for_each(|(at, units)| own.spend(at, units));
            }
        }
        self.inherited_until = now;
        self.last_grant = self.last_grant.max(unnamed.last_grant);
        self.is_cold |= unnamed.is_cold;
    }

    pub fn bucket_uses(&mut self, caller: &Caller, context: Context<'_>) -> Vec<BucketUse> {
        let spent = self.spent_by(caller, context).into_iter();
        spent.map(|index| self.buckets[index].usage(&self.reservations, context)).collect()
    }

    pub fn has_limits(&self, Context { quotas, now }: Context<'_>) -> bool {
        !self.buckets.is_empty() || quotas.live(now).next().is_some() || quotas.unnamed_hold().until > now
    }

    /// Whether a new one would do as well.
    pub fn is_dispensable(&self, now: Steady) -> bool {
        let is_idle = |bucket: &PacedBucket| match &bucket.source {
            Source::Counted(counter) => counter.used() == 0.0 && bucket.caps.is_empty(),
            Source::Reported(_) => now >= self.last_grant + MEMORY && bucket.caps.is_empty(),
        };
        self.reservations.len() == 0 && self.buckets.iter().all(is_idle)
    }

    /// Counts a call in the limiters that the pacer runs by itself.
    pub(super) fn count(&mut self, client: &Label, at: Steady, cost: Cost) {
        self.each_counter(client, cost, |counter, units| counter.spend(at, units));
    }

    pub(super) fn each_counter(&mut self, client: &Label, cost: Cost, mut each: impl FnMut(&mut Limiter, f64)) {
        for bucket in &mut self.buckets {
            let units = cost.in_unit(bucket.unit);
            bucket.counters(client).for_each(|counter| each(counter, units));
        }
    }

    pub(super) fn invalidate(&mut self) {
        self.buckets.iter_mut().filter_map(PacedBucket::reported).for_each(Reported::invalidate);
    }

    /// Takes a reservation that is no longer kept.
    pub(super) fn keep_unreported(&mut self, reservation: &Reservation, context: Context<'_>) {
        for bucket in self
            .buckets
            .iter_mut()
            .filter(|bucket| !reservation.is_reported() && bucket.is_spent_by(&reservation.caller, context))
        {
            let estimate = reservation.cost.in_unit(bucket.unit);
            bucket.reported().into_iter().for_each(|reported| reported.note_unreported(reservation.granted, estimate));
        }
    }

    /// The bucket of a quota that is not declared, made if need be. `None` until the quota has a level.
    pub(super) fn bucket_of(&mut self, quota: &Quota) -> Option<usize> {
        let id = BucketId::Reported(quota.id);
        if let Some(index) = self.buckets.iter().position(|bucket| bucket.id == id) {
            return Some(index);
        }
        let mut reported = Box::new(Reported::new(quota)?);
        let remaining = quota.newest.remaining.unwrap_or(0.0);
        reported.first_look = (self.is_cold || self.was_waiting).then_some(FirstLook {
            since: quota.first_sent,
            remaining,
            stated_window: quota.window(),
        });
        let limit = reported.limit();
        let is_counted = limit.kind == LimiterKind::Concurrency;
        let source = if is_counted { Source::Counted(self.counter_for(limit)) } else { Source::Reported(reported) };
        self.add(id, &quota.key.bucket, if is_counted { Unit::Requests } else { quota.unit }, source).has_limit =
            quota.limit.is_some();
        Some(self.buckets.len() - 1)
    }

    /// The buckets that a call of this caller spends. A declared limit gives way to the provider's word on it.
    fn spent_by(&mut self, caller: &Caller, Context { quotas, now }: Context<'_>) -> SmallVec<[usize; 4]> {
        let is_reported = |name: &Label| quotas.iter().any(|quota| quota.name == *name && !quota.is_declared());
        let is_declared =
            |index: &usize| matches!(&self.buckets[*index].id, BucketId::Declared(name) if !is_reported(name));
        let mut spent: SmallVec<_> = (0..self.buckets.len()).filter(is_declared).collect();
        spent.extend(
            quotas.spent_by(caller, now).filter(|quota| !quota.is_declared()).filter_map(|quota| self.bucket_of(quota)),
        );
        spent
    }

    fn add(&mut self, id: BucketId, name: &Label, unit: Unit, source: Source) -> &mut PacedBucket {
        let high_share = self.settings.pacing.high_priority_share(&self.id, name);
        self.buckets.push_mut(PacedBucket {
            id,
            name: name.clone(),
            unit,
            source,
            has_limit: true,
            high_share,
            caps: Vec::new(),
        })
    }

    /// A call in flight holds its place until its reservation expires.
    fn counter_for(&self, limit: Limit) -> Limiter {
        let window = if limit.kind == LimiterKind::Concurrency { self.reservation_ttl() } else { limit.window };
        safe_counter(Limit { window, ..limit })
    }

    fn reservation_ttl(&self) -> f64 {
        self.settings.pacing.reservation_ttl.as_secs_f64()
    }
}
