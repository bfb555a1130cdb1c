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

/// One client's calls that were not refused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Served {
    pub calls: u32,
    /// Calls that said what they used, in the next three.
    pub metered: u32,
    pub tokens: f32,
    pub input_tokens: f32,
    pub output_tokens: f32,
}

impl Served {
    /// What they said that they took from such a bucket.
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

impl Tally for Served {
    fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.metered = self.metered.saturating_add(other.metered);
        self.tokens += other.tokens;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
    }
}

/// One client's refusals, and how it took them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RetryStats {
    pub refused: u32,
    /// Refusals that said which attempt they were.
    pub numbered: u32,
    /// Refused or not.
    pub retries: u32,
    pub early_retries: u32,
    pub sent_during_wait: u32,
}

impl Tally for RetryStats {
    fn add(&mut self, other: &Self) {
        self.refused = self.refused.saturating_add(other.refused);
        self.numbered = self.numbered.saturating_add(other.numbered);
        self.retries = self.retries.saturating_add(other.retries);
        self.early_retries = self.early_retries.saturating_add(other.early_retries);
        self.sent_during_wait = self.sent_during_wait.saturating_add(other.sent_during_wait);
    }
}
