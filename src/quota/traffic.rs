//! The rate and the bursts of one class of calls, such as those that do not pace.

use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::model::Steady;

/// The rate is the mean over about this many seconds, or over one window if that is longer.
const RATE_MEMORY: f64 = 30.0;
/// Bursts and unevenness are forgotten over about this many times as long.
const HABIT_MEMORY: f64 = 15.0;
/// Calls are traffic, and not one event, once they have come for this many seconds.
const SHORTEST_SPAN: f64 = 1.0;
/// A rate is expected to last for at most this many times as long as it has been seen.
const FARTHEST: f64 = 20.0;
/// How many standard deviations of chance are allowed for.
const MARGIN: f64 = 2.5;
/// Calls are taken to come at random until more than about this many have shown otherwise.
const PRIOR_CALLS: f64 = 5.0;
/// The most that the variance of the gaps is taken to be, over their mean squared. Bursts count by themselves.
const MOST_UNEVEN: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Quickly fading sums of the calls' units, and of the time that they came in.
    units: f64,
    seconds: f64,
    sizes: Moments,
    gaps: Moments,
    /// How far these calls alone have drained a bucket that refills at the sustained rate, and the most that they have.
    backlog: f64,
    burst: f64,
    last: Option<Steady>,
    was_refused: bool,
}

/// Slowly fading sums of 1, of a value and of its square.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Moments([f64; 3]);

impl Moments {
    fn add(&mut self, value: f64, kept: f64) {
        let [count, sum, squares] = self.0;
        self.0 = [count * kept + 1.0, sum * kept + value, squares * kept + value * value];
    }

    fn mean(&self) -> f64 {
        self.0[1] / self.0[0].max(f64::MIN_POSITIVE)
    }

    /// The variance over the mean squared: 0 if all are alike, 1 for the gaps between calls that come at random.
    fn unevenness(&self) -> f64 {
        let [count, sum, squares] = self.0;
        if sum > 0.0 { (count * squares / (sum * sum) - 1.0).max(0.0) } else { 0.0 }
    }
}

impl Traffic {
    /// Calls of one size that come at random.
    pub fn steady(rate: f64, size: f64) -> Self {
        let mut traffic =
            Self { units: rate * (RATE_MEMORY + SHORTEST_SPAN), seconds: RATE_MEMORY, burst: size, ..Self::default() };
        traffic.sizes.add(size, 0.0);
        traffic
    }

    #[inline]
    pub fn add(&mut self, at: Steady, units: f64, model: &Model) {
        let gap = self.last.map(|last| (at - last).max(0.0));
        let kept = self.advance(at, model);
        if self.is_forgotten() {
            *self = Self { last: Some(at), ..Self::default() };
        } else {
            self.gaps.add(gap.unwrap_or(0.0), kept);
        }
        self.units += units;
        self.sizes.add(units, kept);
        self.backlog += units;
        self.burst = self.burst.max(self.backlog);
    }

    /// One refusal is evidence enough that room is needed.
    pub fn add_refused(&mut self, at: Steady, units: f64, model: &Model) {
        self.add(at, units, model);
        self.was_refused = true;
    }

    /// As it stands after the silence until `now`. `None` if no call is remembered.
    pub fn as_of(mut self, now: Steady, model: &Model) -> Option<Self> {
        self.advance(now, model);
        (!self.is_forgotten()).then_some(self)
    }

    /// Whether there is more to go by than one event.
    pub fn is_established(&self) -> bool {
        self.gaps.0[1] >= SHORTEST_SPAN || self.was_refused
    }

    /// Units per second.
    pub fn rate(&self) -> f64 {
        self.units / (self.seconds + SHORTEST_SPAN)
    }

    /// The most that these calls are likely to ask for in the next `seconds`.
    pub fn most_within(&self, seconds: f64) -> f64 {
        let seen = self.seconds + SHORTEST_SPAN;
        let (mean, calls) = (self.rate() * seconds.min(FARTHEST * seen), self.gaps.0[0]);
        let gaps = (calls * self.gaps.unevenness().min(MOST_UNEVEN) + PRIOR_CALLS) / (calls + PRIOR_CALLS);
        let variance = mean * self.sizes.mean() * (self.sizes.unevenness() + gaps);
        // The rate itself is in doubt while it has been seen only briefly.
        let doubt = (1.0 + seconds / (2.0 * seen)).min(FARTHEST);
        mean + (MARGIN * (variance * doubt).sqrt()).max(self.burst)
    }

    /// Its largest burst has faded to a small part of one call.
    fn is_forgotten(&self) -> bool {
        self.burst <= self.sizes.mean() / 4.0
    }

    /// Returns the share of its habits that is kept.
    #[inline]
    fn advance(&mut self, to: Steady, model: &Model) -> f64 {
        let Some(elapsed) = self.last.map(|last| to - last).filter(|&elapsed| elapsed > 0.0) else { return 1.0 };
        let memory = RATE_MEMORY.max(model.window);
        // Most gaps are so short that the curve is a line.
        let fade = |share: f64| if share < 0.01 { 1.0 - share } else { (-share).exp() };
        let (kept, habits_kept) = (fade(elapsed / memory), fade(elapsed / memory / HABIT_MEMORY));
        self.units *= kept;
        self.seconds = self.seconds * kept + memory * (1.0 - kept);
        self.backlog = (self.backlog - elapsed * model.size / model.window).max(0.0);
        self.burst *= habits_kept;
        self.last = Some(to);
        habits_kept
    }
}
