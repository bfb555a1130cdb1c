//! What a capture changes: its reservation is settled, and its target's levels follow the new reports.

use super::ask::ReservationId;
use super::bucket::Context;
use super::cost::Cost;
use super::limits::TargetLimits;
use super::pacer::Pacer;
use super::reservations::{Reservation, Stage};
use crate::model::{Call, Phase, Reserved, ScopeId, Steady};
use crate::quota::QuotaSet;

/// How far back to look for the reservation of a capture that carries no id.
const MATCH_DEPTH: usize = 32;
/// Each capture replays the reservations. Past this many, a call that settles with no report leaves them at once.
const LONGEST_REPLAY: usize = 256;

/// Where a capture's reservation is.
#[derive(Clone, Copy)]
pub struct Match {
    slot: usize,
    serial: u64,
    is_by_id: bool,
}

impl Pacer {
    /// Whether captures mean anything to it beyond spend caps.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.targets.len() > 0
    }

    #[inline]
    pub fn note_outcome(&mut self, call: &Call<'_>) {
        self.spend_caps.observe(call);
    }

    /// Finds a capture's reservation, and tells the call of it. Call it before the `quotas` of its scope take the call.
    pub fn find_reservation(
        &mut self,
        call: &mut Call<'_>,
        scope: &ScopeId,
        quotas: &QuotaSet,
        now: Steady,
    ) -> Option<Match> {
        let Some(id) = self.own_id(call) else {
            let slot = self.targets.find(scope).filter(|_| call.reservation.is_none() && call.phase != Phase::Usage)?;
            let (serial, open) = self.targets[slot].limits.match_by_client(call)?;
            call.reserved = Some(open.for_capture());
            return Some(Match { slot, serial, is_by_id: false });
        };
        let is_unnamed =
            |id: &ScopeId| id.account.is_empty() && (&id.provider, &id.model) == (&scope.provider, &scope.model);
        if self.holds(id.target, id) && is_unnamed(&self.targets[id.target].limits.id) && !scope.account.is_empty() {
            self.adopt(id.target, scope, &call.client, Some(id), Context { quotas, now });
        }
        let slot =
            [self.targets.find(scope), Some(id.target)].into_iter().flatten().find(|&slot| self.holds(slot, id))?;
        *call = call.with_reservation(self.targets[slot].limits.reservations.get(id.serial)?.for_capture());
        Some(Match { slot, serial: id.serial, is_by_id: true })
    }

    /// Call it after the `quotas` of the call's scope have taken it. `seen` indexes those that it changed.
    pub fn observe(
        &mut self,
        call: &Call<'_>,
        found: Option<Match>,
        scope: &ScopeId,
        (quotas, seen): (&QuotaSet, &[usize]),
        now: Steady,
    ) {
        let (own, context) = (self.targets.find(scope), Context { quotas, now });
        let is_own = found.is_some_and(|found| Some(found.slot) == own);
        if let Some(Match { slot, serial, is_by_id }) = found {
            let is_reported = is_own
                && seen.iter().any(|&index| !quotas[index].is_declared() && quotas[index].newest.remaining.is_some());
            self.change_limits(slot, |limits| match is_by_id {
                true => limits.settle(serial, call, is_reported, context),
                false => limits.settle_by_client(serial, call),
            });
            self.reconsider(slot, now);
        }
        let Some(own) = own else { return };
        if !is_own {
            // An expired reservation has paid for its request.
            let is_counted = found.is_none() && self.own_id(call).is_some_and(|id| id.target == own);
            self.targets[own].limits.count_unreserved(call, is_counted);
        }
        self.targets[own].limits.follow_reports(call, seen, quotas);
        self.reconsider(own, now);
    }

    fn own_id(&self, call: &Call<'_>) -> Option<ReservationId> {
        call.reservation.as_deref().and_then(ReservationId::parse).filter(|id| id.run == self.run)
    }

    fn holds(&self, slot: usize, id: ReservationId) -> bool {
        self.targets.contains(slot) && self.targets[slot].limits.reservations.get(id.serial).is_some()
    }
}

impl Reservation {
    fn for_capture(&self) -> Reserved {
        Reserved { granted: self.granted, estimate: self.cost.as_usage(), priority: self.priority }
    }
}

impl TargetLimits {
    /// Replaces a reservation's estimate with what its capture says.
    fn settle(&mut self, serial: u64, call: &Call<'_>, is_reported: bool, context: Context<'_>) {
        let Some(before) = self.withdraw(serial) else { return };
        let (mut after, client) = (before.clone(), &before.caller.client);
        self.clients.note_sent_id(client, call.received);
        if before.stage == Stage::MatchedByClient {
            // The capture that was taken for this call's was another call's.
            self.count_ended(&before);
        }
        if call.outcome.is_refusal() {
            after.cost = Cost { requests: 1.0, ..Cost::default() };
        } else if call.charge.total().is_some() && call.phase != Phase::Headers {
            after.cost = before.cost.corrected(call);
            for bucket in &mut self.buckets {
                let excess = (after.cost - before.cost).in_unit(bucket.unit);
                bucket.reported().into_iter().for_each(|reported| reported.note_overrun(excess));
            }
        }
        if call.is_served() {
            self.cold_start.note_served();
        }
        if call.phase != Phase::Usage && call.duration.is_some() {
            after.spent_at = after.spent_at.max(call.sent());
        }
        let is_reported = is_reported || before.is_reported();
        if call.phase == Phase::Headers && !call.outcome.is_refusal() {
            self.count(client, after.spent_at, after.cost);
            return self.reservations.insert(serial, Reservation { stage: Stage::Streaming { is_reported }, ..after });
        }
        self.count_ended(&after);
        after.stage = Stage::Settled;
        match is_reported {
            true => {}
            false if self.reservations.len() < LONGEST_REPLAY => self.reservations.insert(serial, after),
            false => self.keep_unreported(&after, context),
        }
    }

    /// A script that waits, calls and then sends the response has one call counted, not two.
    fn match_by_client(&self, call: &Call<'_>) -> Option<(u64, &Reservation)> {
        let sends_ids = self.clients.sends_ids(&call.client, call.received);
        let is_match = |open: &Reservation| {
            open.stage == Stage::InFlight && open.caller.client == call.client && open.granted <= call.received
        };
        self.reservations.iter().rev().take(if sends_ids { 0 } else { MATCH_DEPTH }).find(|(_, open)| is_match(open))
    }

    fn settle_by_client(&mut self, serial: u64, call: &Call<'_>) {
        let Some(open) = self.reservations.remove(serial) else { return };
        if call.is_served() {
            // Only the excess, since it may be another call after all.
            self.count(&call.client, call.sent(), Cost::of_call(&call.charge) - open.cost);
            self.cold_start.note_served();
        }
        self.each_counter(&call.client, open.cost, |counter, units| counter.end_call(open.spent_at, units));
        self.reservations.insert(serial, Reservation { stage: Stage::MatchedByClient, ..open });
    }

    /// Counts a call that no reservation covers. The provider's reports show it by themselves.
    fn count_unreserved(&mut self, call: &Call<'_>, is_request_counted: bool) {
        if !call.outcome.is_refusal() {
            let requests = f64::from(call.phase != Phase::Usage && !is_request_counted);
            self.each_counter(&call.client, Cost { requests, ..Cost::of_call(&call.charge) }, |counter, units| {
                counter.spend(call.sent(), units);
                counter.end_call(call.sent(), units);
            });
        }
    }

    fn count_ended(&mut self, ended: &Reservation) {
        self.each_counter(&ended.caller.client, ended.cost, |counter, units| {
            counter.spend(ended.spent_at, units);
            counter.end_call(ended.spent_at, units);
        });
    }

    fn follow_reports(&mut self, call: &Call<'_>, seen: &[usize], quotas: &QuotaSet) {
        for quota in seen.iter().map(|&index| &quotas[index]).filter(|quota| !quota.is_declared() && !quota.is_advisory)
        {
            let Some(reported) = self.bucket_of(quota).and_then(|index| self.buckets[index].reported()) else {
                continue;
            };
            let estimate =
                || call.reserved.filter(|_| call.is_served()).and_then(|reserved| quota.unit.cost(&reserved.estimate));
            reported.observe(
                quota,
                call,
                call.cost(quota.unit).or_else(estimate).or(call.outcome.is_refusal().then_some(0.0)),
            );
        }
        self.invalidate();
    }
}
