//! The chance of being refused within the horizon, over every rate that the recent past could mean.

use super::demand::Stretch;
use super::situation::Situation;
use crate::model::Unit;
use crate::quota::{Checkpoint, Shadow, Span};

/// Before anything is seen, demand is taken to step this often in a window, by about the rate that the limit sustains.
const STEPS_PER_WINDOW: f64 = 2.0;
/// A ramp is looked for over this many horizons.
const RAMP_LENGTH: f64 = 1.75;
/// A rate that has held for a time `age` holds for `t` more with the chance `age / (age + t)`. A new one starts with
/// this share of the horizon as its age.
const HEAD_START: f64 = 0.33;
/// A rate that was there from the first reading is taken to have held for this many times as long as it was watched.
const UNSEEN_AGE: f64 = 15.0;
/// Calls come whole, and some are large: demand runs ahead of its mean by up to this many typical ones.
const LARGE_CALL: f64 = 2.0;
/// The chance that a job on its schedule outgrows its earlier runs.
const JOB_DOUBT: f64 = 0.2;
/// There is time to wait and see about a distant refusal: one at the horizon counts for `1 / (1 + PATIENCE)`.
const PATIENCE: f64 = 1.0;
/// Calls, or seconds.
const SEVERAL: f64 = 5.0;
/// In sparse traffic, a few calls within this many seconds may be chance.
const FLURRY: f64 = 10.0;
/// Explanations with less than this share of the weight are not followed.
const NEGLIGIBLE: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default)]
pub struct Risk {
    pub chance: f64,
    /// From the newest reading to the likeliest moment.
    pub seconds: f64,
}

/// Spares most buckets the assessment: even their highest recent rate, with a wide margin, is far from emptying them.
pub fn is_remote(shadow: &Shadow, now: f64, horizon: f64) -> bool {
    let (mut sum, mut highest) = (Span::default(), shadow.spending.noise.rate());
    for span in shadow.open_span().iter().chain(shadow.spending.history.spans().iter().rev().take(8)) {
        sum.add(span, 1.0);
        highest = highest.max(((sum.spent + sum.refused) / sum.seconds).into()).max((sum.fall / sum.seconds).into());
    }
    let margin =
        3.0 * (shadow.spending.noise.dispersion() * highest / horizon.min(shadow.spending.model.window)).sqrt();
    let age = (now - shadow.spending.last.at.0).max(0.0);
    shadow.spending.headroom() > 0.3
        && shadow.time_to_empty(highest + margin, age).is_none_or(|eta| eta > age + horizon)
}

pub fn assess(situation: &Situation<'_>, job_excess_left: Option<f64>) -> Risk {
    let Situation { shadow, demand, current, horizon, age, .. } = *situation;
    let window = shadow.spending.model.window;
    let size = (shadow.spending.model.size / window).max(current.volume);
    let mut explanations = demand.explanations(&current, STEPS_PER_WINDOW / window, size);
    let steps: f64 = explanations.iter().map(|(weight, _)| weight).sum();
    explanations.extend(demand.ramp(RAMP_LENGTH * horizon).map(|(odds, ramp)| (odds * steps, ramp)));
    let total: f64 = explanations.iter().map(|(weight, _)| weight).sum();

    let hurdles = shadow.checkpoints(age, age + horizon);
    let (mut risk, mut greatest) = (Risk::default(), 0.0);
    for (weight, stretch) in
        explanations.iter().filter(|(weight, stretch)| *weight > NEGLIGIBLE * total && is_a_rate(situation, stretch))
    {
        let (mut chance, mut seconds) = (0.0, 0.0);
        for hurdle in &hurdles {
            let empties = chance_to_empty(situation, stretch, hurdle);
            if empties > chance {
                let patience = 1.0 + PATIENCE * ((hurdle.seconds - age) / horizon).powi(2);
                let weighed = empties * chance_to_last(situation, stretch, hurdle, job_excess_left) / patience;
                (chance, seconds) = if weighed > chance { (weighed, hurdle.seconds) } else { (chance, seconds) };
            }
        }
        let share = chance * weight / total;
        risk.chance += share;
        if share > greatest {
            (greatest, risk.seconds) = (share, seconds);
        }
    }
    risk
}

/// One large call, or a few at once, is an event and no rate. One span shows a rate only if it is all that there is and
/// holds many calls, or if it is a long one in which others spent far more than we did.
fn is_a_rate(situation: &Situation<'_>, stretch: &Stretch) -> bool {
    let spent = stretch.volume * stretch.seconds;
    if stretch.start > 1 {
        let is_flurry = stretch.seconds < FLURRY && spent < SEVERAL * situation.shadow.spending.noise.per_call();
        let can_wait = situation.shadow.spending.headroom() > 0.5 && !situation.demand.is_everything(stretch);
        return !(situation.demand.is_spike(stretch) || (is_flurry && can_wait));
    }
    let is_by_others = situation.shadow.spending.last.cost.is_some_and(|cost| spent > SEVERAL * cost * stretch.calls);
    (situation.demand.is_everything(stretch) && stretch.calls >= SEVERAL)
        || (stretch.seconds >= SEVERAL && is_by_others)
}

/// That demand outruns supply at the hurdle, if it goes on as in the stretch.
fn chance_to_empty(situation: &Situation<'_>, stretch: &Stretch, hurdle: &Checkpoint) -> f64 {
    let dispersion = situation.demand.dispersion();
    let rate = stretch.rate + stretch.slope * (hurdle.seconds - hurdle.spending / 2.0);
    let volume = stretch.volume * hurdle.spending;
    let spread = (dispersion * volume + (stretch.error * hurdle.spending).powi(2)).sqrt();
    let shortfall = rate * hurdle.spending + (LARGE_CALL * dispersion).min(spread / 2.0) - hurdle.supply;
    if shortfall <= -3.0 * spread {
        return 0.0;
    }
    // The logistic curve stands in for the normal one.
    let falls_short = 1.0 / (1.0 + (-1.7 * shortfall / spread).exp());
    // Even an empty bucket refuses nothing unless a call comes.
    let call_size = if situation.shadow.spending.last.unit == Unit::Requests { 1.0 } else { dispersion };
    let once = if volume < call_size { falls_short * volume / call_size } else { falls_short };
    1.0 - (1.0 - once).powi(hurdle.repeats)
}

/// That demand goes on as in the stretch until the hurdle.
fn chance_to_last(
    situation: &Situation<'_>,
    stretch: &Stretch,
    hurdle: &Checkpoint,
    job_excess_left: Option<f64>,
) -> f64 {
    let unseen = if situation.demand.is_everything(stretch) { UNSEEN_AGE * stretch.seconds } else { 0.0 };
    let age = HEAD_START * situation.horizon + stretch.seconds + unseen;
    let sustained = situation.shadow.spending.model.sustained_rate();
    let excess_rate = stretch.rate + stretch.slope * hurdle.seconds - sustained;
    let is_job_that_fits = job_excess_left.filter(|_| excess_rate > 0.0).is_some_and(|excess| {
        let seconds_left = excess / excess_rate;
        seconds_left < hurdle.seconds && excess + sustained * hurdle.spending.min(seconds_left) < hurdle.supply
    });
    age / (age + hurdle.seconds) * if is_job_that_fits { JOB_DOUBT } else { 1.0 }
}
