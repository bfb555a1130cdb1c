//! A limit from headers: the provider's newest report, less every grant that the report does not yet reflect.
//!
//! A `reading` is one report, `limiter` learns from readings how capacity comes back, and `level` runs that forward.
//! `unreserved` learns what else drains the bucket.

mod level;
mod limiter;
mod reading;
mod unreserved;

pub use reading::{Reading, Timing};

use self::level::{Level, Refill};
use self::limiter::LimiterModel;
use self::unreserved::{Overrun, UnpacedRate};
use super::ledger::Ledger;
use super::sliding_log::SlidingLog;
use super::transit::{slow_transit, usual_transit};
use crate::engine::bucket::Bucket;
use crate::engine::pacing::ask::BucketUse;
use crate::engine::pacing::cost::{Cost, Demand};
use crate::model::BucketKey;
use crate::model::{Observation, Unit};

/// Paced callers keep this much of a bucket, however much the others take.
const LEAST_SHARE: f64 = 0.25;

pub struct Reported {
    pub key: BucketKey,
    pub unit: Unit,
    pub limit: Option<f64>,
    /// The share that is kept for high priority.
    pub share: f64,
    /// When a response that reported it last arrived.
    pub last_seen: f64,
    /// Stands in for a limit that is not sent.
    most_remaining: f64,
    limiter: LimiterModel,
    unpaced: UnpacedRate,
    overrun: Overrun,
    /// In a sliding window, the reported calls that come back after the newest report.
    returning: Option<SlidingLog>,
    /// The report of the call that the provider admitted last.
    newest: Reading,
    /// That report, less the grants that have since left the ledger unreported.
    base: Level,
    /// `base`, less the grants in the ledger. `None` until it is next needed.
    level: Option<Level>,
}

impl Reported {
    pub fn new(bucket: &Bucket, reading: Reading) -> Self {
        let mut limiter = LimiterModel::new();
        limiter.learn(bucket, &reading);
        let most_remaining = reading.remaining.max(1.0);
        Self {
            key: bucket.key.clone(),
            unit: bucket.report.unit,
            limit: bucket.report.limit,
            share: 0.0,
            last_seen: bucket.last_seen,
            most_remaining,
            base: level_of(&reading, &limiter, bucket.report.limit.unwrap_or(most_remaining), 0.0),
            limiter,
            unpaced: UnpacedRate::default(),
            overrun: Overrun::default(),
            returning: None,
            newest: reading,
            level: None,
        }
    }

    /// `reserved` is what the call had reserved, if it was served.
    pub fn observe(&mut self, bucket: &Bucket, mut reading: Reading, call: &Observation, reserved: Option<Cost>) {
        self.limiter.learn(bucket, &reading);
        self.last_seen = bucket.last_seen;
        self.most_remaining = self.most_remaining.max(reading.remaining);
        let (window, timing) = (self.window(), reading.timing);
        let spent = self.spent_before(&reading);
        // Of two calls that overlapped, the one that found less came later, and reflects the other.
        let is_newest = if spent > 0.0 {
            self.newest.timing.sent <= timing.received.min(timing.sent + 2.0 * slow_transit(window))
        } else {
            bucket.admitted <= call.admitted() && reading.follows(&self.newest, window)
        };
        let explained = reserved.map_or(0.0, |cost| self.expected(cost));
        self.unpaced.note(if is_newest { spent } else { 0.0 } - explained, timing.sent, window);
        reading.agree_on_reset(&mut self.newest);
        if is_newest {
            self.newest = reading;
        }

        self.returning.take_if(|log| log.window != window || !self.limiter.is_sliding());
        if self.limiter.is_sliding() {
            let log = self.returning.get_or_insert_with(|| SlidingLog::new(window));
            if !call.outcome.is_refusal() {
                log.spend(timing.sent, self.unit.cost(&call.usage).unwrap_or(explained));
            }
            log.expire(self.newest.timing.sent + log.lateness());
        }
        self.base = level_of(&self.newest, &self.limiter, self.capacity(), self.unpaced.rate());
        self.level = None;
    }

    /// Takes a call's actual use less its estimate.
    pub fn note_overrun(&mut self, excess: Cost) {
        self.overrun.note(excess.in_unit(self.unit).clamp(-self.capacity(), self.capacity()));
    }

    /// Takes a grant that has just joined the ledger.
    pub fn spend(&mut self, time: f64, cost: Cost) {
        let amount = self.expected(cost);
        if let Some(level) = &mut self.level {
            level.spend(time, amount);
        }
    }

    /// Takes a grant that has just left the ledger with no report. Its call may well have been made.
    pub fn retire(&mut self, granted: f64, cost: Cost) {
        if granted >= self.newest.reflects_until(self.window()) {
            self.base.spend(granted, self.expected(cost));
        }
    }

    /// The ledger has changed in some other way.
    pub fn invalidate(&mut self) {
        self.level = None;
    }

    /// `lapses_at` is when every reservation made so far will have expired. From then the report alone counts, so that
    /// reservations which were never used cannot block a long window.
    pub fn ready_at(&mut self, demand: Demand, ledger: &Ledger, lapses_at: f64, now: f64) -> f64 {
        let capacity = self.capacity();
        // A call with no estimate still needs something to be left.
        let cost = (demand.cost + self.overrun.mean()).max((capacity / 1000.0).min(1.0));
        let need = (cost + demand.kept + self.cushion() + ledger.streaming().in_unit(self.unit)).min(capacity);
        let level = self.level(ledger);
        let mut ready = level.ready_at(demand.ahead, need, now);
        if let Some(log) = self.returning.as_ref().filter(|_| now < self.newest.timing.sent + self.window()) {
            let missing = demand.ahead + need - level.left;
            ready = log.returns().find(|(_, total)| *total >= missing).map_or(ready, |(at, _)| ready.min(at.max(now)));
        }
        if ready <= lapses_at || demand.ahead > 0.0 {
            return ready;
        }
        let by_report = level_of(&self.newest, &self.limiter, capacity, 0.0).ready_at(0.0, need, now);
        ready.min(by_report.max(lapses_at))
    }

    pub fn usage(&mut self, ledger: &Ledger, now: f64) -> BucketUse {
        let (limit, window) = (self.capacity(), self.window());
        let used = limit - self.level(ledger).left_at(now) + ledger.streaming().in_unit(self.unit);
        BucketUse { bucket: self.key.bucket.clone(), used: used.max(0.0), limit, window }
    }

    pub fn capacity(&self) -> f64 {
        self.limit.unwrap_or(self.most_remaining)
    }

    fn expected(&self, estimate: Cost) -> f64 {
        estimate.in_unit(self.unit) + self.overrun.mean()
    }

    fn window(&self) -> f64 {
        self.limiter.window(self.capacity())
    }

    fn level(&mut self, ledger: &Ledger) -> Level {
        let since = self.newest.reflects_until(self.window());
        let overrun = self.overrun.mean();
        *self.level.get_or_insert_with(|| {
            let mut level = self.base;
            ledger
                .unreported_since(since)
                .for_each(|(time, cost)| level.spend(time, cost.in_unit(self.unit) + overrun));
            level
        })
    }

    /// Left for callers that do not pace: what they will take before the reset, or enough to absorb their bursts.
    fn cushion(&self) -> f64 {
        let (rate, capacity) = (self.unpaced.rate(), self.capacity());
        let cushion = match self.base.refill {
            Refill::Continuous { .. } => (rate * self.window() / 2.0).min(capacity * LEAST_SHARE),
            Refill::Stepped { at, .. } => rate * (at - self.newest.timing.sent).min(self.window()),
        };
        // Rounding in reports looks like a trickle, which must not cost the last call of a window.
        cushion.min(capacity * (1.0 - LEAST_SHARE)).floor()
    }

    /// What was spent between the newest report and this one. Negative if this one found more.
    fn spent_before(&self, reading: &Reading) -> f64 {
        let (kept, capacity) = (&self.newest, self.capacity());
        if let Some(rate) = self.limiter.rate(capacity) {
            let window = capacity / rate;
            let refilled = rate * (reading.admitted(capacity, window) - kept.admitted(capacity, window));
            return capacity.min(kept.remaining + refilled) - reading.remaining;
        }
        let fall = kept.remaining - reading.remaining;
        if let Some(log) = &self.returning {
            let returned = log.returns().take_while(|(at, _)| *at <= reading.timing.sent + log.lateness()).last();
            return fall + returned.map_or(0.0, |(_, total)| total);
        }
        let Some((new, old)) = reading.reset.zip(kept.reset) else { return fall };
        let is_past_window = new.instant.high < old.instant.low && kept.timing.received >= new.instant.low;
        let is_next_window = new.instant.low > old.instant.high && reading.timing.received >= old.instant.low;
        match (is_past_window, is_next_window) {
            (true, _) => 0.0,
            (_, true) => capacity - reading.remaining,
            _ => fall,
        }
    }
}

/// `unpaced` is the rate at which others drain it.
fn level_of(reading: &Reading, limiter: &LimiterModel, capacity: f64, unpaced: f64) -> Level {
    let window = limiter.window(capacity);
    let admitted = reading.admitted(capacity, window);
    let all_back = admitted + window + usual_transit(window);
    let stepped = |trial_at, at, late_from| Refill::Stepped { trial_at, at, window, late_from, late: 0.0 };
    let refill = match (limiter.rate(capacity), reading.reset) {
        (Some(rate), _) => {
            let from = admitted + reading.rounding / 2.0 / rate;
            Refill::Continuous { rate: (rate - unpaced).max(rate * LEAST_SHARE), from }
        }
        (None, None) => stepped(None, all_back, f64::NEG_INFINITY),
        (None, Some(reset)) if limiter.is_sliding() => {
            stepped(Some(reset.at), all_back.max(reset.at), f64::NEG_INFINITY)
        }
        (None, Some(reset)) => {
            let grace = if reset.is_coarse { 1.0 } else { slow_transit(window) };
            stepped(
                Some(reset.at),
                reset.at + grace.max(limiter.confirmation_wait(capacity)),
                reset.at - slow_transit(window),
            )
        }
    };
    Level { left: reading.remaining, capacity, transit: usual_transit(window), refill }
}
