//! Answers queued calls as time passes and captures come.

use super::admit::Offer;
use super::ask::{Admission, Answer, Obstacle, Ticket};
use super::bucket::Ahead;
use super::limits::Prospect;
use super::pacer::{LONGEST_REVIEW_GAP, Pacer, SHORTEST_REVIEW_GAP, Scopes, UPKEEP_INTERVAL};
use super::queue::Waiter;
use super::targets::PacedTarget;
use crate::model::Steady;

/// Targets per call, so that ingest never waits long for the engine.
const TARGETS_AT_ONCE: usize = 128;
/// A long queue is reviewed less often, so that captures do not keep the pacer busy with it.
const REVIEW_GAP_PER_CALL: f64 = 0.005;
/// A turn is never free, so that clients take turns where no limit is known too.
const LEAST_TURN: f64 = 1e-3;

impl Pacer {
    /// Answers the queued calls that can be answered. Returns when to call it again; a capture, a call that joins or
    /// leaves a queue, and new settings can each bring that forward.
    pub fn serve(
        &mut self,
        scopes: &impl Scopes,
        now: Steady,
        mut answer: impl FnMut(Ticket, Answer),
    ) -> Option<Steady> {
        for _ in 0..TARGETS_AT_ONCE {
            let Some(slot) = self.targets.pop_due(now) else { break };
            self.serve_target(slot, scopes, now, &mut answer);
        }
        self.targets.next_due()
    }

    /// Empties every queue, as the agent stops. Each call is told when its turn would have come, so that they do not all
    /// go at once, and keep their order.
    pub fn hand_back(&mut self, scopes: &impl Scopes, now: Steady, mut answer: impl FnMut(Ticket, Answer)) {
        while let Some(&(slot, _)) = self.places.values().next() {
            let (context, mut earlier) = (self.context(slot, scopes, now), 0.0);
            while let Some(ticket) =
                self.targets[slot].queue.in_turn().first().and_then(|line| line.iter().next()).map(|first| first.ticket)
            {
                let Some((_, waiter)) = self.dequeue(ticket) else { return };
                let PacedTarget { limits, queue, .. } = &mut self.targets[slot];
                let interval = limits.interval(&waiter.claim, context);
                let first_room = match limits.prospect(&waiter.claim, &Ahead::default(), context) {
                    Prospect::At { at, .. } => at - now,
                    Prospect::Never { .. } => 0.0,
                };
                queue.note_served(&waiter.ask.client, interval.max(LEAST_TURN));
                answer(ticket, Answer::HandedBack { retry_after: first_room + earlier });
                earlier += interval;
            }
        }
    }

    fn serve_target(
        &mut self,
        slot: usize,
        scopes: &impl Scopes,
        now: Steady,
        answer: &mut impl FnMut(Ticket, Answer),
    ) {
        let context = self.context(slot, scopes, now);
        self.expire(slot, 0, context);
        let target = &mut self.targets[slot];
        if now >= target.review_at || target.queue.is_empty() {
            target.limits.prune(context);
        }

        let mut next = self.grant_in_turn(slot, scopes, now, answer);
        if now >= self.targets[slot].review_at {
            self.review(slot, scopes, now, answer);
            next = self.grant_in_turn(slot, scopes, now, answer);
        }
        let target = &mut self.targets[slot];
        if !target.queue.is_empty() {
            let due = next.min(target.review_at);
            self.targets.wake_by(slot, due);
        } else if target.limits.is_dispensable(now) {
            self.targets.remove(slot);
        } else {
            target.review_at = Steady::NEVER;
            self.targets.wake_by(slot, now + UPKEEP_INTERVAL);
        }
    }

    /// Grants every call that can go now. Returns when the next one can.
    fn grant_in_turn(
        &mut self,
        slot: usize,
        scopes: &impl Scopes,
        now: Steady,
        answer: &mut impl FnMut(Ticket, Answer),
    ) -> Steady {
        let context = self.context(slot, scopes, now);
        loop {
            let PacedTarget { limits, queue, .. } = &mut self.targets[slot];
            let (mut ahead, mut next, mut ready) = (Ahead::default(), Steady::NEVER, None);
            for line in queue.in_turn() {
                let Some(first) = line.iter().next() else { continue };
                // The next review turns away a call that can never fit.
                let Prospect::At { at, waits_for, .. } = limits.prospect(&first.claim, &ahead, context) else {
                    continue;
                };
                if at <= now && waits_for.is_none() {
                    ready = Some(first.ticket);
                    break;
                }
                waits_for.iter().for_each(|bucket| ahead.add(bucket.clone(), first.claim.cost));
                next = if at > now { next.min(at) } else { next };
                line.waits_for = waits_for;
            }
            let Some((_, mut waiter)) = ready.and_then(|ticket| self.dequeue(ticket)) else { return next };
            if waiter.ask.name_accounts(scopes) {
                self.readmit(waiter, scopes, now, answer);
            } else {
                let PacedTarget { limits, queue, .. } = &mut self.targets[slot];
                queue.note_served(&waiter.ask.client, limits.interval(&waiter.claim, context).max(LEAST_TURN));
                answer(waiter.ticket, Answer::Granted(self.grant(waiter, Some(slot), scopes, now)));
            }
        }
    }

    /// Moves on or turns away the calls that this target can no longer serve in time, or that a fallback can serve now.
    fn review(&mut self, slot: usize, scopes: &impl Scopes, now: Steady, answer: &mut impl FnMut(Ticket, Answer)) {
        let context = self.context(slot, scopes, now);
        let target = &mut self.targets[slot];
        let (mut late, mut flexible, mut next, mut checked) = (Vec::new(), Vec::new(), now + LONGEST_REVIEW_GAP, 0);
        // The lines of higher priority, and those of this one too.
        let (mut higher, mut so_far, mut priority) = (Ahead::default(), Ahead::default(), None);
        for ((own_priority, _), line) in &target.queue.lines {
            if priority.replace(own_priority) != Some(own_priority) {
                higher = so_far.clone();
            }
            let mut ahead = higher.clone();
            for (position, waiter) in line.iter().enumerate() {
                let deadline = waiter.claim.deadline;
                let is_in_time = if waiter.ask.holds_place && position > 0 {
                    now < deadline
                } else {
                    checked += 1;
                    let latest = if waiter.ask.holds_place && now < deadline { Steady::NEVER } else { deadline };
                    matches!(target.limits.prospect(&waiter.claim, &ahead, context), Prospect::At { at, .. } if at <= latest)
                };
                if is_in_time {
                    ahead.own = ahead.own + waiter.claim.cost;
                    next = next.min(deadline);
                    flexible.extend((waiter.ask.choices.len() > 1).then_some(waiter.ticket));
                } else {
                    late.push(waiter.ticket);
                }
            }
            line.waits_for.iter().for_each(|bucket| so_far.add(bucket.clone(), line.total()));
        }
        target.next_review =
            now + (checked as f64 * REVIEW_GAP_PER_CALL).clamp(SHORTEST_REVIEW_GAP, LONGEST_REVIEW_GAP);
        target.review_at = next.max(now + SHORTEST_REVIEW_GAP);

        for ticket in flexible {
            let Some((_, mut waiter)) = self.dequeue(ticket) else { continue };
            let queued_for = waiter.choice;
            if waiter.ask.name_accounts(scopes) {
                self.readmit(waiter, scopes, now, answer);
            } else if let Offer::Now(other) = self.best_offer(&mut waiter, scopes, now) {
                answer(ticket, Answer::Granted(self.grant(waiter, other, scopes, now)));
            } else {
                waiter.choose(queued_for);
                self.enqueue(slot, waiter);
            }
        }
        for ticket in late {
            let Some((_, mut waiter)) = self.dequeue(ticket) else { continue };
            waiter.ask.name_accounts(scopes);
            self.readmit(waiter, scopes, now, answer);
        }
    }

    fn readmit(&mut self, waiter: Waiter, scopes: &impl Scopes, now: Steady, answer: &mut impl FnMut(Ticket, Answer)) {
        let ticket = waiter.ticket;
        match self.admit(waiter, scopes, now) {
            Admission::Answered(answered) => answer(ticket, answered),
            Admission::Queued(_) => {}
            Admission::Full(_) => {
                answer(ticket, Answer::NoRoom { retry_after: UPKEEP_INTERVAL, obstacle: Obstacle::EarlierCalls });
            }
        }
    }
}
