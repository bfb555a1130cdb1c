//! What calls take from buckets.

use std::ops::{Add, Sub};

use crate::model::{Observation, Unit, Usage};

/// What calls take from each kind of bucket.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub requests: f64,
    pub tokens: f64,
    pub input_tokens: f64,
    pub output_tokens: f64,
}

impl Cost {
    /// One call. A total that is not split counts as input.
    pub fn of_call(usage: &Usage) -> Self {
        /// Sums of costs must stay exact.
        const LARGEST: f64 = 1e12;
        let tokens = usage.total().unwrap_or(0.0);
        let rest = |part: f64| (tokens - part).max(0.0);
        let input_tokens = usage.input_tokens.unwrap_or(rest(usage.output_tokens.unwrap_or(0.0)));
        let output_tokens = usage.output_tokens.unwrap_or(rest(input_tokens));
        let [tokens, input_tokens, output_tokens] =
            [tokens, input_tokens, output_tokens].map(|count| count.ceil().min(LARGEST));
        Self { requests: 1.0, tokens, input_tokens, output_tokens }
    }

    /// This estimate after a capture. A part that the capture leaves unknown stays as it was.
    pub fn corrected(&self, call: &Observation) -> Self {
        let Observation { usage, charge, .. } = call;
        if usage.tokens.is_some() || (usage.input_tokens.is_some() && usage.output_tokens.is_some()) {
            return Self::of_call(charge);
        }
        let input_tokens = charge.input_tokens.or(Some(self.input_tokens));
        let output_tokens = charge.output_tokens.or(Some(self.output_tokens));
        Self::of_call(&Usage { input_tokens, output_tokens, ..Usage::default() })
            .combine(Self::of_call(charge), f64::max)
    }

    pub fn in_unit(&self, unit: Unit) -> f64 {
        match unit {
            Unit::Requests => self.requests,
            Unit::Tokens => self.tokens,
            Unit::InputTokens => self.input_tokens,
            Unit::OutputTokens => self.output_tokens,
            Unit::Other => 0.0,
        }
    }

    /// What a stream with this estimate may still take after its headers: its output, or all of it if that is unknown.
    pub fn still_to_stream(&self) -> Self {
        let tokens = if self.output_tokens > 0.0 { self.output_tokens } else { self.tokens };
        Self { tokens, output_tokens: self.output_tokens, ..Self::default() }
    }

    /// The smaller of each part.
    pub fn least(self, other: Self) -> Self {
        self.combine(other, f64::min)
    }

    /// An estimate of no tokens is no estimate.
    pub fn as_usage(&self) -> Usage {
        let [tokens, input_tokens, output_tokens] =
            [self.tokens, self.input_tokens, self.output_tokens].map(|count| (count > 0.0).then_some(count));
        Usage { tokens, input_tokens, output_tokens, ..Usage::default() }
    }

    fn combine(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            requests: operation(self.requests, other.requests),
            tokens: operation(self.tokens, other.tokens),
            input_tokens: operation(self.input_tokens, other.input_tokens),
            output_tokens: operation(self.output_tokens, other.output_tokens),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, Add::add)
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, Sub::sub)
    }
}
