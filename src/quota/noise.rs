//! How uneven a quota's traffic is from one span to the next.

use serde::{Deserialize, Serialize};

use super::history::Span;
use super::model::Model;

/// The spans that the noise is averaged over.
const NOISE_MEMORY: f32 = 60.0;
/// The spans that the first guess at the noise is worth.
const NOISE_PRIOR: f32 = 0.1;
/// The most that one step counts for, in variances.
const NOISE_CLIP: f32 = 3.0;

/// Sums with a fading memory.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Noise {
    variance: f32,
    volume: f32,
    spent: f32,
    calls: f32,
    seconds: f32,
    spans: f32,
}

impl Noise {
    /// `spans` are oldest first.
    pub fn of(spans: &[Span], model: &Model) -> Self {
        let mut noise = Self::default();
        for (index, span) in spans.iter().enumerate() {
            noise.add(span, spans[..index].last(), model);
        }
        noise
    }

    pub fn add(&mut self, span: &Span, before: Option<&Span>, model: &Model) {
        let fade = |sum: &mut f32, value: f32| *sum += value - *sum / NOISE_MEMORY;
        if let Some(before) = before {
            let step = span.demand(model) / span.seconds - before.demand(model) / before.seconds;
            let volume = (span.spent.abs() + before.spent.abs()) / (span.seconds + before.seconds);
            let variance = step * step / (1.0 / span.seconds + 1.0 / before.seconds);
            // A real change of rate is not noise.
            let most = NOISE_CLIP * volume * self.dispersion().max(self.per_call()) as f32;
            fade(&mut self.variance, variance.min(most));
            fade(&mut self.volume, volume);
        }
        fade(&mut self.spent, span.spent);
        fade(&mut self.calls, span.calls);
        fade(&mut self.seconds, span.seconds);
        fade(&mut self.spans, 1.0);
    }

    /// Units spent for each captured call.
    pub fn per_call(&self) -> f64 {
        if self.calls > 0.0 { (self.spent / self.calls).max(0.0).into() } else { 0.0 }
    }

    /// Units spent per second.
    pub fn rate(&self) -> f64 {
        (self.spent.abs() / self.seconds.max(1e-3)).into()
    }

    /// The usual time between readings, or a second if they come faster.
    pub fn gap(&self) -> f64 {
        if self.spans > 0.0 { (self.seconds / self.spans).into() } else { f64::INFINITY }
    }

    /// Variance over volume: 1 for requests that come at random, about a call's size for tokens, 0 for a metronome.
    /// Until there are spans to go by, calls are taken to come at random.
    pub fn dispersion(&self) -> f64 {
        let prior = NOISE_PRIOR * self.rate() as f32;
        let volume = self.volume + prior;
        if volume > 0.0 { ((self.variance + prior * self.per_call() as f32) / volume).into() } else { 0.0 }
    }
}
