//! A quota's usual demand: its mean rate and its burstiness over the last few horizons, whatever changed in them.

use serde::{Deserialize, Serialize};

use crate::model::LimiterKind;
use crate::quota::{Span, Spending};

/// Each mean remembers this many times as long as the one before it. The middle one remembers one horizon.
const SCALE: f32 = 4.0;
/// The horizons that burstiness is measured over.
const MEMORY: f32 = 8.0;
/// For calls that come at random at a rate `r`, two neighbouring means differ with a variance of `r / (POISSON * t)`,
/// where `t` is the shorter one's memory.
const POISSON: f32 = 2.0 * SCALE * (SCALE + 1.0) / ((SCALE - 1.0) * (SCALE - 1.0));

/// Sums with a fading memory.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usual {
    /// The limiter that the demand was worked out for.
    kind: Option<LimiterKind>,
    /// Shortest memory first.
    means: [Mean; 3],
    /// Of the differences between neighbouring means.
    variances: [f32; 2],
    volume: f32,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Mean {
    rate: f32,
    seconds: f32,
}

impl Usual {
    /// Takes each span as it enters the history. A new kind of limiter gives the whole history a new meaning.
    pub fn follow(&mut self, span: &Span, spending: &Spending, horizon: f64) {
        if self.kind == spending.model.kind {
            return self.add(span, spending, horizon);
        }
        *self = Self { kind: spending.model.kind, ..Self::default() };
        spending.history.spans().iter().for_each(|span| self.add(span, spending, horizon));
    }

    pub fn add(&mut self, span: &Span, spending: &Spending, horizon: f64) {
        let (rate, horizon) = (span.demand(&spending.model) / span.seconds, horizon as f32);
        let memories = [horizon / SCALE, horizon, horizon * SCALE];
        for (mean, memory) in self.means.iter_mut().zip(memories) {
            let faded = -(-span.seconds / memory).exp_m1();
            mean.seconds += faded * (memory - mean.seconds);
            mean.rate += faded * memory / mean.seconds * (rate - mean.rate);
        }
        let kept = (-span.seconds / (MEMORY * horizon)).exp();
        for (index, variance) in self.variances.iter_mut().enumerate() {
            let difference = self.means[index].rate - self.means[index + 1].rate;
            *variance = kept * *variance + difference * difference * span.seconds * POISSON * memories[index];
        }
        self.volume = kept * self.volume + span.spent + span.refused;
    }

    /// Units a second over about a quarter of a horizon, one horizon and four.
    pub fn rates(&self) -> [f64; 3] {
        self.means.map(|mean| mean.rate.into())
    }

    /// How much of the past the longest mean holds.
    pub fn seconds(&self) -> f64 {
        self.means[2].seconds.into()
    }

    /// Variance over volume, at the scale of a quarter of a horizon and of a whole one. Both are 1 for requests that
    /// come at random, and more for bursty ones.
    pub fn dispersions(&self) -> [f64; 2] {
        self.variances.map(|variance| if self.volume > 0.0 { (variance / self.volume).into() } else { 0.0 })
    }
}
