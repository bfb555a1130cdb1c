//! Grants a call, queues it or turns it away.

use super::ask::{Admission, Answer, Ask, BucketUse, Grant, Obstacle, ReservationId, Ticket};
use super::bucket::{BucketId, Context};
use super::limits::{Prospect, TargetLimits};
use super::pacer::{LONGEST_REVIEW_GAP, Pacer, SHORTEST_REVIEW_GAP, Scopes, UPKEEP_INTERVAL};
use super::queue::Waiter;
use super::reservations::{Reservation, Stage};
use crate::model::{Label, ScopeId, Steady};

/// What the best of a call's choices offers.
pub(super) enum Offer {
    /// Its target's slot, or `None` if nothing is known about it and there is no room to track it.
    Now(Option<usize>),
    Later {
        slot: usize,
        at: Steady,
        obstacle: Obstacle,
        waits_for: Option<BucketId>,
    },
    Never {
        bucket: Label,
        most: f64,
    },
    /// A limit is known, and there is no room to track it.
    Untracked,
}

impl Pacer {
    pub fn acquire(&mut self, mut ask: Ask, scopes: &impl Scopes, now: Steady) -> Admission {
        ask.name_accounts(scopes);
        ask.priority = self.settings.pacing.priority(&ask.choices[0].target, &ask.client).unwrap_or(ask.priority);
        ask.choices.sort_by_key(|choice| self.spend_caps.standing(&choice.target, now));
        let ticket = Ticket(self.next_serial());
        self.admit(Waiter::new(ticket, ask, now), scopes, now)
    }

    /// Frees the place of a call that no longer waits. Says whether it was still queued.
    pub fn abandon(&mut self, ticket: Ticket, now: Steady) -> bool {
        self.dequeue(ticket).map(|(slot, _)| self.reconsider(slot, now)).is_some()
    }

    /// Takes back a grant that never reached its caller.
    pub fn revoke(&mut self, id: ReservationId, now: Steady) {
        if self.targets.contains(id.target) {
            self.change_limits(id.target, |limits| limits.withdraw(id.serial));
            self.reconsider(id.target, now);
        }
    }

    /// How full the buckets of a granted call are.
    pub fn bucket_uses(&mut self, grant: &Grant, scopes: &impl Scopes, now: Steady) -> Vec<BucketUse> {
        let Some(slot) = self.targets.find(&grant.target) else { return Vec::new() };
        let context = self.context(slot, scopes, now);
        self.targets[slot].limits.bucket_uses(&grant.caller, context)
    }

    pub(super) fn admit(&mut self, mut waiter: Waiter, scopes: &impl Scopes, now: Steady) -> Admission {
        self.inherit_unnamed(&waiter.ask, scopes, now);
        let deadline = waiter.claim.deadline;
        let answer = match self.best_offer(&mut waiter, scopes, now) {
            Offer::Now(slot) => Answer::Granted(self.grant(waiter, slot, scopes, now)),
            Offer::Later { slot, at, obstacle, .. }
                if now >= deadline || (at > deadline && !waiter.ask.holds_place) =>
            {
                self.targets[slot].limits.clients.note_slowed(&waiter.ask.client, now);
                Answer::NoRoom { retry_after: at - now, obstacle }
            }
            Offer::Later { .. } if self.places.len() >= self.settings.pacing.max_waiters => {
                return Admission::Full("pacing.max_waiters");
            }
            Offer::Later { slot, at, obstacle, waits_for } => {
                let (ticket, line) = (waiter.ticket, waiter.line());
                waiter.obstacle = Some(obstacle);
                self.enqueue(slot, waiter);
                let target = &mut self.targets[slot];
                target.review_at =
                    target.review_at.min(deadline.clamp(now + SHORTEST_REVIEW_GAP, now + LONGEST_REVIEW_GAP));
                // With other lines, it may be this one's turn sooner than its own prospect says.
                let due = if target.queue.lines.len() > 1 { now } else { at.min(target.review_at) };
                target.queue.lines.entry(line).and_modify(|line| line.waits_for = line.waits_for.take().or(waits_for));
                self.targets.wake_by(slot, due);
                return Admission::Queued(ticket);
            }
            Offer::Never { bucket, most } => Answer::TooLarge { bucket, most },
            Offer::Untracked => return Admission::Full("pacing.max_targets"),
        };
        Admission::Answered(answer)
    }

    /// Makes the waiter's choice the first that has room now, or else the one that will have it soonest.
    pub(super) fn best_offer(&mut self, waiter: &mut Waiter, scopes: &impl Scopes, now: Steady) -> Offer {
        let mut best = None;
        for choice in 0..waiter.ask.choices.len() {
            waiter.choose(choice);
            let offer = self.offer(waiter, scopes, now);
            let is_better = match (&offer, &best) {
                (Offer::Now(_), _) => return offer,
                (Offer::Later { at, .. }, Some((_, Offer::Later { at: sooner, .. }))) => at < sooner,
                (Offer::Later { .. }, _) | (_, None) | (Offer::Untracked, Some((_, Offer::Never { .. }))) => true,
                _ => false,
            };
            if is_better {
                best = Some((choice, offer));
            }
        }
        let (choice, offer) = best.unwrap_or((0, Offer::Untracked));
        waiter.choose(choice);
        offer
    }

    fn offer(&mut self, waiter: &Waiter, scopes: &impl Scopes, now: Steady) -> Offer {
        let id = &waiter.ask.choices[waiter.choice].target;
        let context = Context { quotas: scopes.quotas(id), now };
        let slot = match self.slot_for(id, waiter.ask.waited > 0.0, context) {
            Ok(slot) => slot,
            Err(offer) => return offer,
        };
        let target = &mut self.targets[slot];
        let ahead = target.queue.ahead_of(&waiter.claim);
        match target.limits.prospect(&waiter.claim, &ahead, context) {
            Prospect::At { at, waits_for: None, .. } if at <= now && ahead.own.requests == 0.0 => {
                Offer::Now(Some(slot))
            }
            Prospect::At { at, obstacle, waits_for } => Offer::Later { slot, at, obstacle, waits_for },
            Prospect::Never { bucket, most } => Offer::Never { bucket, most },
        }
    }

    pub(super) fn grant(&mut self, waiter: Waiter, slot: Option<usize>, scopes: &impl Scopes, now: Steady) -> Grant {
        let Waiter { mut ask, asked, choice, claim, obstacle, .. } = waiter;
        let reservation = ReservationId { run: self.run, target: slot.unwrap_or_default(), serial: self.next_serial() };
        let (mut fallback_interval, mut has_limits) = (None, false);
        if let Some(slot) = slot {
            let context = self.context(slot, scopes, now);
            self.expire(slot, usize::from(self.reservations >= self.settings.pacing.max_reservations), context);
            let (caller, priority, cost) = (claim.caller.clone(), claim.priority, claim.cost);
            let entry = Reservation { caller, priority, granted: now, cost, spent_at: now, stage: Stage::InFlight };
            self.change_limits(slot, |limits| limits.reserve(reservation.serial, entry, context));
            let target = &mut self.targets[slot];
            has_limits = target.limits.has_limits(context);
            if obstacle.is_some() {
                target.limits.clients.note_slowed(&ask.client, now);
            }
            fallback_interval = target.limits.fallback_interval(&claim, target.queue.clients_beside(&claim), context);
        }
        let planned = ask.choices.swap_remove(choice);
        let (target, estimate) = (planned.target, planned.estimate);
        Grant {
            target,
            caller: claim.caller,
            estimate,
            reservation,
            waited: now - asked,
            obstacle,
            fallback_interval,
            has_limits,
        }
    }

    /// A target with no known limit is tracked too, so that its first report is not read as if nothing were in flight.
    /// Those get only half of the slots, since anyone can make up names.
    pub(super) fn slot_for(&mut self, id: &ScopeId, was_waiting: bool, context: Context<'_>) -> Result<usize, Offer> {
        if let Some(slot) = self.targets.find(id) {
            return Ok(slot);
        }
        let limits = TargetLimits::new(id.clone(), was_waiting, &self.settings, context);
        let (count, most) = (self.targets.len(), self.settings.pacing.max_targets);
        match limits.has_limits(context) {
            true if count >= most => Err(Offer::Untracked),
            false if count >= most / 2 => Err(Offer::Now(None)),
            _ => Ok(self.targets.insert(limits, context.now + UPKEEP_INTERVAL)),
        }
    }
}
