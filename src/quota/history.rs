//! A quota's past in a bounded number of spans: a second each at first, and coarser with age.

use serde::{Deserialize, Serialize};

use super::model::Model;

/// With the rest of a quota's state, this comes to about 2 KB.
pub const MAX_SPANS: usize = 64;
/// Making room frees this many spans at least, so that it is seldom done.
const SLACK: usize = 8;

/// What happened between two readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub seconds: f32,
    /// By every consumer. Noise can make it negative, and the next span then makes up for it.
    pub spent: f32,
    /// The part of `spent` that is known to lie at its very end. After a quiet spell, that is all of it.
    pub at_end: f32,
    /// What refused calls asked for.
    pub refused: f32,
    /// How far `remaining` fell.
    pub fall: f32,
    /// Admitted calls that were captured.
    pub calls: f32,
    /// In proportion to what those calls cost.
    pub weight: f32,
}

impl Span {
    /// With nothing known of the refill, demand is net of it.
    pub fn demand(&self, model: &Model) -> f32 {
        self.refused + if model.kind.is_none() { self.fall } else { self.spent }
    }

    /// What was spent in its last `seconds`.
    pub fn spent_in_last(&self, seconds: f32) -> f32 {
        if seconds <= 0.0 {
            return 0.0;
        }
        self.at_end + (self.spent - self.at_end) * (seconds / self.seconds).min(1.0)
    }

    /// `other` comes before it.
    pub fn add(&mut self, other: &Self, share: f32) {
        self.seconds += other.seconds * share;
        self.spent += other.spent * share;
        self.refused += other.refused * share;
        self.fall += other.fall * share;
        self.calls += other.calls * share;
        self.weight += other.weight * share;
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// Oldest first, with no gaps.
    spans: Vec<Span>,
}

impl History {
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn spans_mut(&mut self) -> &mut [Span] {
        &mut self.spans
    }

    /// Keeps the last `detailed` seconds evenly fine, as a sliding log needs, and about `kept` seconds in all.
    pub fn push(&mut self, span: Span, detailed: f64, kept: f64) {
        if self.spans.len() == MAX_SPANS {
            self.make_room(detailed as f32, kept as f32);
        } else if self.spans.len() == self.spans.capacity() {
            self.spans.reserve_exact(self.spans.len().clamp(4, MAX_SPANS).min(MAX_SPANS - self.spans.len()));
        }
        self.spans.push(span);
    }

    /// What was spent in its last `seconds`.
    pub fn spent_in_last(&self, mut seconds: f32) -> f32 {
        let mut spent = 0.0;
        for span in self.spans.iter().rev() {
            if seconds <= 0.0 {
                break;
            }
            spent += span.spent_in_last(seconds);
            seconds -= span.seconds;
        }
        spent
    }

    /// The sum of what lies between two ages. Its `seconds` say how much of that the history covers.
    pub fn between(&self, newest: f64, oldest: f64) -> Span {
        let (newest, oldest) = (newest as f32, oldest as f32);
        let mut sum = Span::default();
        let mut age = 0.0;
        for span in self.spans.iter().rev() {
            let start = age + span.seconds;
            if age >= newest && start <= oldest {
                sum.add(span, 1.0);
            } else if age >= oldest {
                break;
            } else if start > newest {
                sum.add(span, (start.min(oldest) - age.max(newest)) / span.seconds);
            }
            age = start;
        }
        sum
    }

    fn make_room(&mut self, detailed: f32, kept: f32) {
        let mut coarseness = 1.0;
        while self.spans.len() > MAX_SPANS - SLACK {
            let longest = |age: f32| if age < detailed { (age / 8.0).min(detailed / 40.0) } else { age / 5.0 };
            let (mut age, mut last) = (0.0, self.spans.len() - 1);
            for older in (0..last).rev() {
                let span = self.spans[older];
                if age > kept {
                    break;
                } else if self.spans[last].seconds + span.seconds <= longest(age) * coarseness {
                    self.spans[last].add(&span, 1.0);
                } else {
                    age += self.spans[last].seconds;
                    last -= 1;
                    self.spans[last] = span;
                }
            }
            self.spans.drain(..last);
            coarseness *= 1.3;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn history_stays_bounded_and_loses_nothing_within_its_reach(
            spans in prop::collection::vec((1..50_u8, 0..100_u8), 1..600),
            detailed in select(vec![0.0, 66.0, 4000.0]),
        ) {
            let mut history = History::default();
            for &(seconds, spent) in &spans {
                history.push(Span { seconds: seconds.into(), spent: spent.into(), ..Span::default() }, detailed, 1e6);
            }
            prop_assert!(history.spans().len() <= MAX_SPANS);
            prop_assert_eq!(history.between(0.0, 1e6).spent, spans.iter().map(|span| f32::from(span.1)).sum::<f32>());
        }
    }
}
