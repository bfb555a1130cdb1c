//! When one bucket has room for a call.

use smallvec::SmallVec;

use super::ask::{Ask, BucketUse};
use super::cost::Cost;
use super::reported::Reported;
use super::reservations::Reservations;
use super::reserve::Others;
use crate::model::{Label, LimiterKind, Priority, Steady, Unit};
use crate::quota::{Caller, Limit, Limiter, Quota, QuotaSet, usual_transit};

/// A reserve shrinks as time passes, so a call that waits for it looks again. This is the soonest that it does.
const SHORTEST_RECHECK: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub quotas: &'a QuotaSet,
    pub now: Steady,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BucketId {
    /// By its name in the config.
    Declared(Label),
    /// By its quota's id.
    Reported(u32),
}

/// What one call asks of a target.
pub struct Claim {
    pub caller: Caller,
    pub cost: Cost,
    pub priority: Priority,
    pub deadline: Steady,
}

impl Claim {
    pub fn new(ask: &Ask, choice: usize, asked: Steady) -> Self {
        let planned = &ask.choices[choice];
        let caller =
            Caller { client: ask.client.clone(), project: planned.project.clone(), route: planned.route.clone() };
        Self { caller, cost: Cost::of_call(&planned.estimate), priority: ask.priority, deadline: asked + ask.max_wait }
    }
}

/// What will be served before a call: the calls of its own caller, and others' at the buckets that they wait for.
#[derive(Clone, Default)]
pub struct Ahead {
    pub own: Cost,
    others: SmallVec<[(BucketId, Cost); 2]>,
}

impl Ahead {
    pub fn add(&mut self, bucket: BucketId, cost: Cost) {
        match self.others.iter_mut().find(|(id, _)| *id == bucket) {
            Some((_, total)) => *total = *total + cost,
            None => self.others.push((bucket, cost)),
        }
    }

    pub fn at(&self, bucket: &BucketId) -> Cost {
        self.others.iter().find(|(id, _)| id == bucket).map_or(self.own, |(_, others)| self.own + *others)
    }
}

pub enum Source {
    /// The pacer counts every call itself.
    Counted(Limiter),
    Reported(Box<Reported>),
}

pub struct PacedBucket {
    pub id: BucketId,
    pub name: Label,
    pub unit: Unit,
    pub source: Source,
    /// Without one, the most that has been seen to remain stands in, and no call is too large.
    pub has_limit: bool,
    /// The share that the config keeps for high priority.
    pub high_share: f64,
    /// What each client with a `max_share` has had.
    pub caps: Vec<(Label, Limiter)>,
}

/// When a bucket has room, and when it would have if it were not being let out gradually.
pub struct Ready {
    pub at: Steady,
    pub gradually_at: Steady,
}

/// Counts as a sliding log does, because traffic that fits one fits every other limiter with a window.
pub fn safe_counter(limit: Limit) -> Limiter {
    let kind = if limit.kind == LimiterKind::Concurrency { limit.kind } else { LimiterKind::SlidingLog };
    Limiter::with_transit(Limit { kind, ..limit }, usual_transit(limit.window))
}

impl PacedBucket {
    pub fn limit(&self) -> Limit {
        match &self.source {
            Source::Counted(limiter) => limiter.limit(),
            Source::Reported(reported) => reported.limit(),
        }
    }

    pub fn reported(&mut self) -> Option<&mut Reported> {
        match &mut self.source {
            Source::Counted(_) => None,
            Source::Reported(reported) => Some(reported),
        }
    }

    pub fn quota<'a>(&self, quotas: &'a QuotaSet) -> Option<&'a Quota> {
        quotas.iter().find(|quota| match &self.id {
            BucketId::Declared(name) => quota.name == *name && quota.is_declared(),
            BucketId::Reported(id) => quota.id == *id,
        })
    }

    pub fn is_spent_by(&self, caller: &Caller, context: Context<'_>) -> bool {
        is_spent_by(&self.id, caller, context)
    }

    /// The limiters that count this client's calls by themselves.
    pub fn counters(&mut self, client: &Label) -> impl Iterator<Item = &mut Limiter> {
        let own = if let Source::Counted(limiter) = &mut self.source { Some(limiter) } else { None };
        own.into_iter().chain(self.caps.iter_mut().find(|(capped, _)| capped == client).map(|(_, cap)| cap))
    }

    /// The most that a call of this priority can ever take, if there is a bound.
    pub fn most_for(&self, priority: Priority) -> Option<f64> {
        self.has_limit.then(|| self.limit().size - self.kept_for_high(priority))
    }

    /// `lapses_at` is when every reservation made so far will have expired. From then the report alone counts, so that
    /// reservations which were never used cannot block a long window.
    pub fn ready(
        &mut self,
        claim: &Claim,
        ahead: f64,
        open: &Reservations,
        lapses_at: Steady,
        context: Context<'_>,
    ) -> Ready {
        let (now, limit, kept) = (context.now, self.limit(), self.kept_for_high(claim.priority));
        let others = self.others(claim.priority, context);
        let (cost, streaming) = (claim.cost.in_unit(self.unit), open.streaming().in_unit(self.unit));
        let cost = self.reported().map_or(cost, |reported| reported.expected(cost) + streaming);
        // A call with no estimate still needs something to be left.
        let cost = cost.max((limit.size / 1000.0).min(1.0));
        let held_back = self.reported().map_or(0.0, |reported| reported.held_back(now));
        let level = self.level(open, context);
        let (left, reserve) = (level.left(), others.reserve(level).max(kept));
        let mut ready_leaving = |spare: f64| level.ready_after(now, ahead, (cost + spare).min(limit.size));
        let certain = ready_leaving(kept);
        // A reserve shrinks at no more than about the sustained rate.
        let mut ready_with = |reserve: f64| {
            let shrunk_at = now + ((ahead + cost + reserve - left) / limit.rate()).max(SHORTEST_RECHECK);
            certain.max(ready_leaving(reserve).min(shrunk_at))
        };
        let mut at = ready_with(reserve);
        let gradually_at =
            if held_back > reserve { ready_with(held_back).min(now + 10.0 * SHORTEST_RECHECK) } else { now };
        if let Some(reported) = self.reported().filter(|_| ahead == 0.0) {
            at = at.min(
                reported
                    .trial_at(others.are_captured() || held_back > 0.0)
                    .map_or(Steady::NEVER, |trial_at| trial_at.max(now)),
            );
            if at > lapses_at {
                at = at.min(reported.as_reported().ready_at(now, (cost + kept).min(limit.size)).max(lapses_at));
            }
        }
        Ready { at, gradually_at }
    }

    /// When this client's own share has room. Its first call always fits, however large.
    pub fn ready_within_share(&mut self, claim: &Claim, share: f64, ahead: f64, now: Steady) -> Steady {
        let (client, limit) = (&claim.caller.client, self.limit());
        let limit = safe_counter(Limit { size: (limit.size * share).max(1.0), ..limit });
        let index = self.caps.iter().position(|(capped, _)| capped == client).unwrap_or_else(|| {
            self.caps.push((client.clone(), limit.clone()));
            self.caps.len() - 1
        });
        let cap = &mut self.caps[index].1;
        cap.set_limit(limit.limit());
        cap.ready_after(now, ahead, claim.cost.in_unit(self.unit).min(limit.limit().size))
    }

    /// The seconds between calls like this one at which they would take all that is left for their priority.
    pub fn interval(&self, claim: &Claim, context: Context<'_>) -> f64 {
        let (limit, cost) = (self.limit(), claim.cost.in_unit(self.unit));
        let cost = if let Source::Reported(reported) = &self.source { reported.expected(cost) } else { cost };
        let has_rate = limit.kind != LimiterKind::Concurrency;
        if has_rate { cost / self.others(claim.priority, context).spare_rate(&limit) } else { 0.0 }
    }

    pub fn usage(&mut self, open: &Reservations, context: Context<'_>) -> BucketUse {
        let Limit { size, window, .. } = self.limit();
        BucketUse { bucket: self.name.clone(), used: self.level(open, context).used(), limit: size, window }
    }

    fn kept_for_high(&self, priority: Priority) -> f64 {
        if priority == Priority::High { 0.0 } else { (self.limit().size * self.high_share).floor() }
    }

    fn others(&self, priority: Priority, context: Context<'_>) -> Others {
        let is_cold = matches!(&self.source, Source::Reported(reported) if reported.first_look.is_some());
        let others = self
            .quota(context.quotas)
            .map(|quota| Others::new(quota, priority, is_cold, context.now))
            .unwrap_or_default();
        match &self.source {
            Source::Counted(_) => others,
            Source::Reported(reported) => others.with_reports(reported, context.now),
        }
    }

    /// As of now, with every grant counted.
    fn level(&mut self, open: &Reservations, context: Context<'_>) -> &mut Limiter {
        let (id, unit) = (&self.id, self.unit);
        let level = match &mut self.source {
            Source::Counted(limiter) => limiter,
            Source::Reported(reported) => reported.level(|since| {
                // Most reservations are of the same caller as the one before.
                let mut last: Option<(&Caller, bool)> = None;
                open.unreported_since(since).filter_map(move |reservation| {
                    let caller = &reservation.caller;
                    let known = last.filter(|(earlier, _)| *earlier == caller);
                    let (_, is_spent) =
                        *last.insert(known.unwrap_or_else(|| (caller, is_spent_by(id, caller, context))));
                    is_spent.then(|| (reservation.granted, reservation.cost.in_unit(unit)))
                })
            }),
        };
        level.advance(context.now);
        level
    }
}

fn is_spent_by(bucket: &BucketId, caller: &Caller, Context { quotas, now }: Context<'_>) -> bool {
    match bucket {
        BucketId::Declared(_) => true,
        BucketId::Reported(id) => quotas.spent_by(caller, now).any(|quota| quota.id == *id),
    }
}
