//! What callers asked of one bucket, step by step, and what a limit would do with it.

use std::ops::Range;

use super::bucket::Terms;
use super::hidden::Hidden;
use crate::history::rollup::Second;
use crate::model::{Label, LimiterKind, Steady};
use crate::quota::{Limit, Limiter, needed_size};

/// A needed limit allows for this many standard errors of what had to be estimated.
const STANDARD_ERRORS: f64 = 3.0;
/// It also allows for refused calls being larger than was thought, by this share.
const GUESS_TOLERANCE: f64 = 0.2;
/// A token bucket that starts full is judged fairly only over this many windows.
const WARM_UP_WINDOWS: Second = 20;

#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// In order of time. A step in which nothing happened needs none.
    pub steps: Vec<Step>,
    /// Each client's part of each step.
    pub clients: Vec<(Label, Vec<f64>)>,
    /// The captures say what their calls cost.
    pub is_priced: bool,
    /// How far off the served units may be, as a share.
    pub tolerance: f64,
    pub hidden: Hidden,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub at: Second,
    /// Of first attempts, served or refused.
    pub units: f64,
    /// Of `units`.
    pub variance: f64,
    /// The part of `units` that is for refused calls of unknown cost.
    pub guessed: f64,
    /// The part of `units` that stands for calls that were not captured, if the demand is priced.
    pub uncaptured: f64,
    /// Captured first attempts, and how many of them were refused.
    pub calls: f64,
    pub refused_calls: f64,
}

/// The busiest window.
#[derive(Clone, Debug, Default)]
pub struct Peak {
    pub units: f64,
    pub steps: Range<usize>,
}

impl Demand {
    /// The steps within a period.
    pub fn within(&self, period: &Range<Second>) -> Range<usize> {
        let index = |time| self.steps.partition_point(|step| step.at < time);
        index(period.start)..index(period.end)
    }

    /// Each window that ends at one of the steps `ends`: its steps, and their sum of `value`.
    pub fn windows(
        &self,
        ends: Range<usize>,
        window: Second,
        value: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = (Range<usize>, f64)> {
        let is_expired = move |step: &Step, end: usize| self.steps[end].at - step.at >= window;
        let before = &self.steps[..ends.start];
        let mut first = if ends.is_empty() { 0 } else { before.partition_point(|step| is_expired(step, ends.start)) };
        let mut sum: f64 = (first..ends.start).map(&value).sum();
        ends.map(move |end| {
            while is_expired(&self.steps[first], end) {
                sum -= value(first);
                first += 1;
            }
            sum = if first == end { 0.0 } else { sum.max(0.0) } + value(end);
            (first..end + 1, sum)
        })
    }

    /// The busiest window of everyone's demand.
    pub fn peak(&self, ends: Range<usize>, window: Second, terms: &Terms) -> Peak {
        // A sliding log's steps were fitted to its windows, so none of them reaches back past one.
        let is_fitted = terms.limiter == Some(LimiterKind::SlidingLog);
        let windows = self.windows(ends, window, |index| self.steps[index].units).map(|(steps, units)| Peak {
            units: if is_fitted { units } else { units - self.spent_before(&steps, window) },
            steps,
        });
        windows.fold(Peak::default(), |peak, other| if other.units > peak.units { other } else { peak })
    }

    /// The most that `value` adds up to in one window.
    pub fn highest(&self, ends: Range<usize>, window: Second, value: impl Fn(usize) -> f64) -> f64 {
        self.windows(ends, window, value).map(|(_, units)| units).fold(0.0, f64::max)
    }

    /// What only the headers show at a step was spent since the step before. This part of it came before the window.
    fn spent_before(&self, steps: &Range<usize>, window: Second) -> f64 {
        let (first, last) = (&self.steps[steps.start], &self.steps[steps.end - 1]);
        let Some(before) = self.steps[..steps.start].last() else { return 0.0 };
        let outside = (last.at - before.at).saturating_sub(window);
        first.uncaptured.clamp(0.0, first.units) * f64::from(outside) / f64::from(first.at - before.at)
    }

    /// Multiplies one client's demand, or everyone's.
    pub fn scale(&mut self, factor: f64, client: Option<&Label>) {
        let own = self.clients.iter().find(|(name, _)| Some(name) == client).map(|(_, units)| units);
        for (index, step) in self.steps.iter_mut().enumerate().filter(|(_, step)| step.units > 0.0) {
            let share = if client.is_none() { 1.0 } else { own.map_or(0.0, |units| units[index] / step.units) };
            let growth = 1.0 + (factor - 1.0) * share;
            step.units *= growth;
            step.guessed *= growth;
            step.variance *= growth * growth;
        }
        if client.is_none() {
            self.clients.iter_mut().flat_map(|(_, units)| units).for_each(|units| *units *= factor);
        }
    }

    /// A limit that would have refused nothing at the steps `ends`, even if the estimates are a little low.
    pub fn needed_limit(&self, ends: Range<usize>, terms: &Terms) -> f64 {
        let Some((window, last)) = terms.span().zip(ends.clone().last()) else { return 0.0 };
        // A window can begin at any moment, so it touches one step more than it is long.
        let reach = window + terms.step();
        let units = self.windows(ends.clone(), reach, |index| self.steps[index].units);
        let variances = self.windows(ends.clone(), reach, |index| self.steps[index].variance);
        let guesses = self.windows(ends.clone(), reach, |index| self.steps[index].guessed);
        let (mut peak, mut highest) = (0.0_f64, 0.0_f64);
        for (((_, units), (_, variance)), (_, guessed)) in units.zip(variances).zip(guesses) {
            let doubt = STANDARD_ERRORS * variance.sqrt() + GUESS_TOLERANCE * guessed;
            (peak, highest) = (peak.max(units), highest.max(units + doubt));
        }

        // No window's worth of demand is too much for a limit of that size, wherever a fixed window begins. A token
        // bucket can do with less, since it refills meanwhile.
        let warm_up = window.saturating_mul(WARM_UP_WINDOWS);
        let exact = match terms.limit_of(peak) {
            Some(limit) if limit.kind == LimiterKind::TokenBucket && warm_up <= terms.lead() && ends.len() > 1 => {
                let first = self.within(&(self.steps[ends.start].at.saturating_sub(warm_up)..Second::MAX)).start;
                let demand = self.steps[first..=last].iter().map(|step| (Steady(step.at.into()), step.units));
                // Calls in two steps may have been closer together than the steps are.
                peak.min(needed_size(limit, demand) * f64::from(reach) / f64::from(window))
            }
            _ => peak,
        };
        exact * (1.0 + self.tolerance) + (highest - peak)
    }

    /// The units that the limit would refuse at the steps `ends`. Those before them only set its level. A step holds
    /// many calls, so the part of it that fits is served.
    pub fn refused_units(&self, ends: Range<usize>, limit: Limit) -> f64 {
        let mut limiter = Limiter::new(limit);
        let refused = self.steps[..ends.end].iter().map(|step| {
            let at = Steady(step.at.into());
            limiter.advance(at);
            let served = step.units.min(limiter.left().max(0.0));
            limiter.spend(at, served);
            step.units - served
        });
        refused.enumerate().filter(|(index, _)| *index >= ends.start).map(|(_, units)| units).sum()
    }
}
