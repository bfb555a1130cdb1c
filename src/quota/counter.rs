//! Stands in for the headers of a limit that has none, by counting calls against it. The limit comes from the config,
//! or from a refusal that named it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::limit::{EPSILON, Level, Limit};
use super::limiter::Limiter;
use crate::model::{Call, LimiterKind, Phase, Report, Reset, Steady, Unit};

/// A grant that no capture has matched for this long is not waited for. Its cost still counts.
const LONGEST_CALL: f64 = 900.0;
const MAX_UNCAPTURED: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    limiter: Limiter,
    unit: Unit,
    /// When a refusal last named the limit; `None` if the config declares it.
    pub learned_at: Option<Steady>,
    /// Until a call says what it used, a bucket of tokens has no level.
    has_counted: bool,
    /// Grants that have been counted, and whose captures have not come: when, and their estimates. The next capture
    /// takes the place of one, so that a call which is both granted and captured counts once.
    #[serde(skip)]
    uncaptured: VecDeque<(Steady, f64)>,
}

impl Counter {
    pub fn new(limit: Limit, unit: Unit) -> Self {
        Self { limiter: Limiter::new(limit), unit, learned_at: None, has_counted: false, uncaptured: VecDeque::new() }
    }

    pub fn limit(&self) -> Limit {
        self.limiter.limit()
    }

    pub fn set_limit(&mut self, limit: Limit) {
        self.limiter.set_limit(limit);
    }

    /// What the captures alone have spent.
    pub fn used_by_captures(&self) -> f64 {
        (self.limiter.used() - self.uncaptured.iter().map(|(_, estimate)| estimate).sum::<f64>()).max(0.0)
    }

    pub fn correct(&mut self, level: &Level) {
        self.limiter.advance(level.at);
        self.limiter.correct(level);
        self.has_counted = true;
    }

    pub fn count_grant(&mut self, now: Steady, estimate: f64) {
        self.limiter.spend(now, estimate);
        self.has_counted = true;
        if self.uncaptured.len() == MAX_UNCAPTURED {
            self.uncaptured.pop_front();
        }
        self.uncaptured.extend((estimate > 0.0).then_some((now, estimate)));
    }

    /// Takes a capture of any outcome or phase.
    pub fn count(&mut self, call: &Call<'_>) {
        self.limiter.advance(call.received);
        if self.limit().kind == LimiterKind::Concurrency {
            let has_ended = call.phase != Phase::Headers || call.outcome.is_refusal();
            if let Some((granted, units)) =
                (has_ended && call.paced_priority().is_some()).then(|| self.take_grant(call)).flatten()
            {
                self.limiter.end_call(granted, units);
            }
            return;
        }
        let Some(cost) = call.cost(self.unit).or(call.outcome.is_refusal().then_some(0.0)) else { return };
        self.has_counted |= !call.outcome.is_refusal() || self.unit == Unit::Requests;
        if self.unit == Unit::Requests && call.phase == Phase::Usage {
            return;
        }
        match self.take_grant(call) {
            Some((granted, estimate)) if cost < estimate => self.limiter.refund(granted, estimate - cost),
            Some((_, estimate)) => self.limiter.spend(call.received, cost - estimate),
            None => self.limiter.spend(call.received, cost),
        }
        // The provider let the call in, so its own token bucket is in no debt.
        if self.limit().kind == LimiterKind::TokenBucket && self.limiter.left() < 0.0 {
            self.limiter.refund(call.received, -self.limiter.left());
        }
    }

    /// Whether a call like this one would not have fitted.
    pub fn is_short_for(&self, call: &Call<'_>) -> bool {
        self.has_counted && self.limiter.left() + EPSILON < call.asked(self.unit).unwrap_or(0.0).max(1.0)
    }

    /// What the provider would have reported to this call. The reset is when all is back, whatever the limiter.
    pub fn report(&self, call: &Call<'_>) -> Report {
        let Limit { kind, size, window, .. } = self.limit();
        let has_window = kind != LimiterKind::Concurrency;
        let after = (self.limiter.full_at() - call.received).max(0.0);
        Report {
            unit: self.unit,
            limit: Some(size),
            remaining: self.has_counted.then(|| (self.limiter.left() + EPSILON).floor().max(0.0)),
            reset: (self.has_counted && has_window).then_some(Reset { after, at: call.time + after, is_instant: true }),
            window: has_window.then_some(window),
            limiter: Some(kind),
            ..Report::default()
        }
    }

    /// The call's own grant if that is known, and otherwise the oldest.
    fn take_grant(&mut self, call: &Call<'_>) -> Option<(Steady, f64)> {
        while self.uncaptured.pop_front_if(|(granted, _)| *granted + LONGEST_CALL < call.received).is_some() {}
        let own = call.reserved.map(|own| self.uncaptured.partition_point(|(granted, _)| *granted < own.granted));
        self.uncaptured.remove(own.filter(|&index| index < self.uncaptured.len()).unwrap_or(0))
    }
}
