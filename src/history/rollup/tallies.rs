//! What is counted for each second.

use super::track::Tally;
use crate::model::Unit;

/// One bucket, as its reports showed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// The lowest `remaining`; infinite if none was reported.
    pub low: f32,
    /// By every consumer, seen or not.
    pub spent: f32,
}

impl Default for Level {
    fn default() -> Self {
        Self { low: f32::INFINITY, spent: 0.0 }
    }
}

impl Tally for Level {
    fn add(&mut self, other: &Self) {
        self.low = self.low.min(other.low);
        self.spent += other.spent;
    }
}

/// Some calls, and what the provider charged for them, or would have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts {
    pub calls: u32,
    /// Calls whose charge is known. The next three are of those alone.
    pub metered: u32,
    pub tokens: f32,
    pub input_tokens: f32,
    pub output_tokens: f32,
    /// Time in flight, which is what a call takes from a concurrency limit.
    pub seconds: f32,
}

impl Amounts {
    /// What they are known to take from a bucket of this unit.
    pub fn cost(&self, unit: Unit) -> f64 {
        match unit {
            Unit::Requests => self.calls.into(),
            Unit::Tokens => self.tokens.into(),
            Unit::InputTokens => self.input_tokens.into(),
            Unit::OutputTokens => self.output_tokens.into(),
            Unit::Other => 0.0,
        }
    }
}

impl Tally for Amounts {
    fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.metered = self.metered.saturating_add(other.metered);
        self.tokens += other.tokens;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.seconds += other.seconds;
    }
}

/// One client's refusals of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Refused {
    pub calls: u32,
    /// Those that said which attempt they were.
    pub numbered: u32,
    /// The most that one of them asked of the quota that refused it; 0 if that is not known.
    pub largest: f32,
    /// Those that are not known to be retries.
    pub first_attempts: Amounts,
    /// The sum of what the first attempts of unknown size found left in it, or with no such quota in a low one of tokens.
    pub left: f32,
}

impl Tally for Refused {
    fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.numbered = self.numbered.saturating_add(other.numbered);
        self.largest = self.largest.max(other.largest);
        self.first_attempts.add(&other.first_attempts);
        self.left += other.left;
    }
}

/// How one client behaved after refusals.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RetryStats {
    /// Refused or not.
    pub retries: u32,
    pub early: u32,
    /// Retries of a failure that no capture showed. They prove that captures are missing.
    pub unmatched: u32,
    pub sent_during_wait: u32,
}

impl Tally for RetryStats {
    fn add(&mut self, other: &Self) {
        self.retries = self.retries.saturating_add(other.retries);
        self.early = self.early.saturating_add(other.early);
        self.unmatched = self.unmatched.saturating_add(other.unmatched);
        self.sent_during_wait = self.sent_during_wait.saturating_add(other.sent_during_wait);
    }
}
