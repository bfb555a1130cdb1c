//! A limiter of our own, for a limit that the config declares.

use std::collections::VecDeque;

use super::cost_of;
use crate::model::{LimiterKind, Observation, Report, Reset};
use crate::settings::limits::DeclaredBucket;

/// Calls closer together than this share of the window leave a sliding log together, when the last of them does.
const LOG_GRAIN: f64 = 1.0 / 30.0;

/// Stands in for the headers of a provider that sends none, by counting calls against a declared limit.
#[derive(Clone, Debug)]
pub struct Meter {
    declared: DeclaredBucket,
    used: f64,
    /// The latest call, and the latest that cost anything.
    clock: f64,
    last_charged: f64,
    /// Until a call says what it used, a bucket of tokens has no reading.
    has_counted: bool,
    /// A sliding log's entries, oldest first: when, and how much.
    log: VecDeque<(f64, f64)>,
}

impl Meter {
    pub fn new(declared: DeclaredBucket) -> Self {
        let never = f64::NEG_INFINITY;
        Self { declared, used: 0.0, clock: never, last_charged: never, has_counted: false, log: VecDeque::new() }
    }

    pub fn declared(&self) -> &DeclaredBucket {
        &self.declared
    }

    /// Charges a call, of any outcome or phase, and says what the provider would have reported. The reset is when the
    /// bucket is full again, whatever the limiter.
    pub fn charge(&mut self, call: &Observation) -> Report {
        let DeclaredBucket { unit, limit, window, limiter, .. } = self.declared;
        self.advance(call.time);
        let cost = cost_of(unit, call);
        self.has_counted |= cost.is_some();
        if let Some(cost) = cost.filter(|&cost| cost > 0.0 && self.still_counts(call.time)) {
            self.spend(cost);
        }
        let full_at = match limiter {
            LimiterKind::TokenBucket => self.clock + self.used * window / limit,
            LimiterKind::FixedWindow => self.window_end(self.clock),
            LimiterKind::SlidingLog | LimiterKind::Concurrency => self.clock.max(self.last_charged + window),
        };
        Report {
            bucket: self.declared.bucket.clone(),
            unit,
            limit: Some(limit),
            remaining: self.has_counted.then(|| (limit - self.used + 1e-6).floor().max(0.0)),
            reset: self.has_counted.then_some(Reset { after: full_at - call.time, at: full_at, is_instant: true }),
            window: Some(window),
            limiter: Some(limiter),
            ..Report::default()
        }
    }

    /// Starts as if `remaining` had been left `at` that time, as after a restart. A sliding log cannot know when the rest
    /// was spent, and takes it to be then.
    pub fn resume(&mut self, remaining: f64, at: f64) {
        *self = Self { clock: at, has_counted: true, ..Self::new(self.declared.clone()) };
        if remaining < self.declared.limit {
            self.spend(self.declared.limit - remaining);
        }
    }

    fn advance(&mut self, now: f64) {
        if now <= self.clock {
            return;
        }
        let DeclaredBucket { limit, window, .. } = self.declared;
        match self.declared.limiter {
            LimiterKind::TokenBucket => self.used = (self.used - (now - self.clock) * limit / window).max(0.0),
            LimiterKind::FixedWindow if now >= self.window_end(self.clock) => self.used = 0.0,
            LimiterKind::FixedWindow => {}
            LimiterKind::SlidingLog | LimiterKind::Concurrency => {
                while let Some((_, cost)) = self.log.pop_front_if(|(at, _)| *at <= now - window) {
                    self.used = if self.log.is_empty() { 0.0 } else { self.used - cost };
                }
            }
        }
        self.clock = now;
    }

    /// A capture can come so late that its cost has already been given back.
    fn still_counts(&self, at: f64) -> bool {
        match self.declared.limiter {
            LimiterKind::FixedWindow => at == self.clock || self.window_end(at) > self.clock,
            LimiterKind::TokenBucket | LimiterKind::SlidingLog | LimiterKind::Concurrency => {
                at + self.declared.window > self.clock
            }
        }
    }

    fn spend(&mut self, cost: f64) {
        self.used += cost;
        self.last_charged = self.clock;
        match self.declared.limiter {
            // The provider let the call in, so its own bucket is in no debt.
            LimiterKind::TokenBucket => self.used = self.used.min(self.declared.limit),
            LimiterKind::FixedWindow => {}
            LimiterKind::SlidingLog | LimiterKind::Concurrency => {
                let slot = |at: f64| (at / (self.declared.window * LOG_GRAIN)) as i64;
                match self.log.back_mut() {
                    Some(last) if slot(last.0) == slot(self.clock) => *last = (self.clock, last.1 + cost),
                    _ => self.log.push_back((self.clock, cost)),
                }
            }
        }
    }

    fn window_end(&self, at: f64) -> f64 {
        let DeclaredBucket { window, offset, .. } = self.declared;
        (((at - offset) / window).floor() + 1.0) * window + offset
    }
}
