//! The current rate of demand: its mean since it last changed by more than chance explains.

use crate::model::LimiterKind;
use crate::quota::{MAX_SPANS, Shadow, Span};

/// The squared z-score at which two stretches differ. Many splits are tried each second, so it is high.
const CHANGE: f32 = 20.0;
/// Even a metronome is not followed more closely than this share of its rate.
const LEAST_CHANGE: f32 = 0.05;

/// A stretch of time with one rate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    pub seconds: f64,
    /// Units per second; with an unknown limiter, net of what came back.
    pub rate: f64,
    /// The standard error of `rate`.
    pub error: f64,
    /// Units per second, never net.
    pub volume: f64,
    pub calls: f64,
    /// How many spans back it began.
    pub start: usize,
}

/// A steady rise in demand.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    /// Units per second at the newest reading, and the rise in that per second.
    pub rate: f64,
    pub slope: f64,
    /// How much better it explains the history than any one step does, in squared z-scores.
    pub evidence: f64,
}

/// Running sums of the history, from the newest reading back.
pub struct Demand {
    sums: [Sum; MAX_SPANS + 2],
    len: usize,
    dispersion: f32,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    seconds: f32,
    amount: f32,
    volume: f32,
    calls: f32,
}

impl Demand {
    pub fn new(shadow: &Shadow) -> Self {
        let (spans, open, model) = (shadow.spending.history.spans(), shadow.open_span(), &shadow.spending.model);
        let mut noise = shadow.spending.noise;
        if let Some(open) = &open {
            noise.add(open, spans.last(), model);
        }
        let mut demand = Self { sums: [Sum::default(); MAX_SPANS + 2], len: 0, dispersion: noise.dispersion() as f32 };
        let mut sum = Sum::default();
        let newest_first = || open.iter().chain(spans.iter().rev());
        let draining = if model.kind == Some(LimiterKind::TokenBucket) { steady_fall(newest_first()) } else { 0 };
        let refill = shadow.spending.model.sustained_rate() as f32;
        for span in newest_first() {
            // Spending is only a lower bound where readings are sparse, but a level that keeps falling was never full.
            let demand_in_span = if demand.len < draining {
                span.refused + span.fall + refill * span.seconds
            } else {
                span.demand(model)
            };
            sum.seconds += span.seconds;
            sum.amount += demand_in_span;
            sum.volume += span.spent + span.refused;
            sum.calls += span.calls;
            demand.len += 1;
            demand.sums[demand.len] = sum;
        }
        demand
    }

    /// See [`crate::quota::Noise::dispersion`].
    pub fn dispersion(&self) -> f64 {
        self.dispersion.into()
    }

    /// Whether demand has never been seen to be otherwise.
    pub fn is_everything(&self, stretch: &Stretch) -> bool {
        stretch.start == self.len
    }

    /// The last `seconds` or a little more, whatever changed in them.
    pub fn trailing(&self, seconds: f64) -> Stretch {
        let start = self.sums[..self.len].partition_point(|sum| f64::from(sum.seconds) < seconds);
        self.stretch(0, start.max(1))
    }

    /// About twice as long.
    pub fn longer(&self, stretch: &Stretch) -> Stretch {
        self.stretch(0, self.trailing(2.0 * stretch.seconds).start.max(stretch.start + 1).min(self.len))
    }

    /// Looks twice as far back each time, until it finds a change. So the latest change is found first.
    pub fn current(&self) -> Option<Stretch> {
        let (mut start, mut reach) = (self.len, 4);
        while start > 0 {
            match self.likeliest_change(start.min(reach)) {
                (split, gain) if gain > CHANGE => (start, reach) = (split, split),
                _ if reach >= start => return Some(self.stretch(0, start)),
                _ => reach *= 2,
            }
        }
        None
    }

    /// The straight line that best fits the last `seconds`, if it rises.
    pub fn ramp(&self, seconds: f64) -> Option<Ramp> {
        let stretch = self.trailing(seconds);
        let (middle, sums) = (stretch.seconds as f32 / 2.0, &self.sums[..=stretch.start]);
        let (mut moment, mut spread) = (0.0, 0.0);
        for (newer, older) in sums.iter().zip(&sums[1..]) {
            let lateness = middle - (newer.seconds + older.seconds) / 2.0;
            moment += lateness * (older.amount - newer.amount);
            spread += lateness * lateness * (older.seconds - newer.seconds);
        }
        if moment <= 0.0 || stretch.start < 4 {
            return None;
        }
        let slope = f64::from(moment / spread);
        let gain = slope * f64::from(moment) / (f64::from(self.dispersion) * stretch.volume).max(1e-12);
        let evidence = gain - f64::from(self.likeliest_change(stretch.start).1);
        Some(Ramp { rate: stretch.rate + slope * f64::from(middle), slope, evidence })
    }

    /// The most that was spent in one span of the stretch, as a share of all of it.
    pub fn largest_share(&self, stretch: &Stretch) -> f64 {
        let sums = &self.sums[..=stretch.start];
        let largest = sums.windows(2).map(|pair| pair[1].volume - pair[0].volume).fold(0.0, f32::max);
        (largest / sums[stretch.start].volume.max(f32::MIN_POSITIVE)).into()
    }

    /// The best place to split the spans up to `start` in two rates, and the squared z-score of their difference. This
    /// is the CUSUM test, with variance in proportion to volume.
    fn likeliest_change(&self, start: usize) -> (usize, f32) {
        let whole = self.sums[start];
        let (rate, volume) = (whole.amount / whole.seconds, (whole.volume / whole.seconds).max(0.0));
        let (mut best, mut highest) = (start, 0.0);
        for (split, sum) in (1..).zip(&self.sums[1..start]) {
            let (excess, weight) = (sum.amount - rate * sum.seconds, sum.seconds * (whole.seconds - sum.seconds));
            if excess * excess > highest * weight && excess.abs() * whole.seconds > LEAST_CHANGE * volume * weight {
                (best, highest) = (split, excess * excess / weight);
            }
        }
        (best, highest * whole.seconds / (self.dispersion * volume).max(1e-12))
    }

    fn stretch(&self, end: usize, start: usize) -> Stretch {
        let (from, to) = (self.sums[end], self.sums[start]);
        let seconds = f64::from(to.seconds - from.seconds).max(1e-3);
        Stretch {
            seconds,
            rate: f64::from(to.amount - from.amount) / seconds,
            error: f64::from(self.dispersion * (to.volume - from.volume).max(0.0)).sqrt() / seconds,
            volume: f64::from(to.volume - from.volume).max(0.0) / seconds,
            calls: (to.calls - from.calls).into(),
            start,
        }
    }
}

/// For how many spans the level has fallen at much the same pace, if for enough to rule out chance.
fn steady_fall<'a>(newest_first: impl Iterator<Item = &'a Span>) -> usize {
    let mut paces = newest_first.map(|span| span.fall / span.seconds).peekable();
    let newest = paces.peek().copied().unwrap_or(0.0);
    let count = paces.take_while(|pace| (pace - newest).abs() < newest / 3.0).count();
    if count >= 3 { count } else { 0 }
}
