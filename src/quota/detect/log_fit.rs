//! Recognizes a sliding log, and its window, where the headers name neither.
//!
//! In a sliding log, `used` is in proportion to the cost of the calls of the last window, even if only a sample is captured.

use serde::{Deserialize, Serialize};

use crate::quota::history::History;
use crate::quota::model::DEFAULT_WINDOW;

const WINDOWS: [f64; 8] = [10.0, 30.0, DEFAULT_WINDOW, 120.0, 300.0, 900.0, 3600.0, 86400.0];
/// The share of `used` (squared) that a sliding log may leave unexplained.
const MISFIT: f32 = 0.08;
/// To be conclusive, a window must leave less than this share of the changes in `used` unexplained.
const CLEAR_MISFIT: f32 = 0.25;
/// A long window smooths a sample's noise, which flatters it. So the level must also move from one moment to the next
/// with the calls that enter and leave it, more closely than for any other window by this many standard errors.
const LEAD_TO_CONCLUDE: f32 = 3.0;
/// A window is withdrawn once another leads it by this many, and comes back once it leads them all by as many.
const LEAD_TO_OVERRULE: f32 = 1.0;
/// A log holds all that the window's calls cost. What holds less than this share of it is being refilled.
const LEAST_HELD: f32 = 0.75;
const LEAST_SAMPLES: u8 = 8;
/// Just after a surge, a few samples outweigh all the rest, and any window may fit them by chance. So the samples must
/// weigh as much as this many windows at the present level.
const LEAST_WINDOWS: f64 = 0.5;
/// A fit remembers this many seconds, or this many windows if that is longer.
const MEMORY: f32 = 600.0;
const MEMORY_IN_WINDOWS: f32 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub window: f64,
    /// No other window comes close.
    pub is_conclusive: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogFit {
    fits: [Fit; WINDOWS.len()],
    pub log: Option<Log>,
    /// The last window that the level singled out. The steps may confirm it long after, when the level is held at the limit.
    candidate: Option<f64>,
    /// The last window that was conclusive, and whether another now fits better.
    concluded: Option<f64>,
    pub is_withdrawn: bool,
}

impl LogFit {
    /// `elapsed` is the time since the last call of this.
    pub fn update(&mut self, history: &History, (used, size): (f64, f64), elapsed: f64, stated_window: Option<f64>) {
        let windows = stated_window.as_ref().map_or(&WINDOWS[..], std::slice::from_ref);
        let mut spans = history.spans().iter().rev().peekable();
        let (mut age, mut weight) = (0.0, 0.0);
        for (fit, &window) in self.fits.iter_mut().zip(windows) {
            let window = window as f32;
            while let Some(span) = spans.next_if(|span| age + span.seconds <= window) {
                (age, weight) = (age + span.seconds, weight + span.weight);
            }
            let edge = spans.peek().map(|span| span.weight * (window - age) / span.seconds);
            if edge.is_some() && !fit.is_covered {
                // Calls from before the first reading may have been in the log until now.
                *fit = Fit { is_covered: true, ..if fit.misfit() < MISFIT { *fit } else { Fit::default() } };
            }
            let kept = |memory: f32| (1.0 - elapsed as f32 / memory).max(0.9);
            let sample = (weight + edge.unwrap_or(0.0), (used / size) as f32);
            fit.add(sample, kept(MEMORY.max(MEMORY_IN_WINDOWS * window)), kept(MEMORY));
        }

        let fits = || windows.iter().copied().zip(&self.fits);
        let fit_of = |wanted: f64| fits().find(|&(window, _)| window == wanted).map(|(_, fit)| fit);
        let others = |own: f64| fits().filter(move |&(window, _)| window != own).map(|(_, fit)| fit);
        let singled_out = fits().min_by(|a, b| a.1.misfit().total_cmp(&b.1.misfit())).filter(|&(window, best)| {
            best.is_within(MISFIT)
                && best.explains_changes()
                && best.xy / best.xx * size as f32 > LEAST_HELD
                && best.samples_at_this_level() * elapsed > LEAST_WINDOWS * window
                && others(window).all(|other| other.misfit() > 2.0 * best.misfit() + 1e-3)
        });
        self.candidate = singled_out.map(|(window, _)| window).or(self.candidate);
        let leads = |window: f64, by: f32| {
            fit_of(window)
                .is_some_and(|own| own.is_within(MISFIT) && others(window).all(|other| own.lead_over(other) > by))
        };
        let conclusive = (self.candidate.filter(|&window| leads(window, LEAD_TO_CONCLUDE)))
            .or(self.concluded.filter(|&window| self.is_withdrawn && leads(window, LEAD_TO_OVERRULE)));
        self.concluded = conclusive.or(self.concluded);
        let concluded = self.concluded.and_then(|window| Some((window, fit_of(window)?)));
        self.is_withdrawn = (self.is_withdrawn && conclusive.is_none())
            || concluded
                .is_some_and(|(window, own)| others(window).any(|other| other.lead_over(own) > LEAD_TO_OVERRULE));
        // A bucket that is held at its limit, or a new consumer, spoils the fit for a while.
        let still_fits = !self.is_withdrawn && concluded.is_some_and(|(_, own)| own.is_within(4.0 * MISFIT));
        let known = self.log.filter(|log| log.is_conclusive && still_fits);
        let usual = stated_window.unwrap_or(DEFAULT_WINDOW);
        let allowed = if self.log.is_some() { 2.0 * MISFIT } else { MISFIT };
        let is_plausible = fit_of(usual).is_some_and(|fit| fit.is_within(allowed));
        self.log = (conclusive.map(|window| Log { window, is_conclusive: true }).or(known))
            .or(is_plausible.then_some(Log { window: usual, is_conclusive: false }));
    }
}

/// A line through the origin, fitted with a fading memory.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Fit {
    weight: f32,
    y: f32,
    xx: f32,
    xy: f32,
    yy: f32,
    last: (f32, f32),
    /// The same sums, of the steps from each sample to the next. They fade alike in every window, so as to be compared.
    steps: f32,
    step_xx: f32,
    step_xy: f32,
    step_yy: f32,
    samples: u8,
    is_covered: bool,
}

impl Fit {
    fn add(&mut self, (x, y): (f32, f32), kept: f32, steps_kept: f32) {
        let fade = |sum: &mut f32, value: f32| *sum = *sum * kept + value;
        fade(&mut self.weight, 1.0);
        fade(&mut self.y, y);
        fade(&mut self.xx, x * x);
        fade(&mut self.xy, x * y);
        fade(&mut self.yy, y * y);
        let (last_x, last_y) = std::mem::replace(&mut self.last, (x, y));
        let (x, y) = if self.samples > 0 { (x - last_x, y - last_y) } else { (0.0, 0.0) };
        let fade = |sum: &mut f32, value: f32| *sum = *sum * steps_kept + value;
        fade(&mut self.steps, 1.0);
        fade(&mut self.step_xx, x * x);
        fade(&mut self.step_xy, x * y);
        fade(&mut self.step_yy, y * y);
        self.samples = self.samples.saturating_add(1);
    }

    fn misfit(&self) -> f32 {
        if self.samples < LEAST_SAMPLES || self.xy <= 0.0 { 1.0 } else { 1.0 - self.xy / self.xx * self.xy / self.yy }
    }

    /// The correlation of the steps, once calls have begun to leave the window.
    fn closeness(&self) -> f32 {
        let is_known = self.is_covered && self.samples >= LEAST_SAMPLES && self.step_xy > 0.0;
        if is_known { self.step_xy / (self.step_xx.sqrt() * self.step_yy.sqrt()) } else { 0.0 }
    }

    fn is_within(&self, allowed_misfit: f32) -> bool {
        self.is_covered && self.misfit() < allowed_misfit
    }

    /// How much closer it is than the other, in standard errors (Fisher's test).
    fn lead_over(&self, other: &Self) -> f32 {
        let z = |fit: &Self| fit.closeness().min(0.9999).atanh();
        (z(self) - z(other)) * self.steps.sqrt()
    }

    fn samples_at_this_level(&self) -> f64 {
        (self.yy / self.last.1.powi(2)).into()
    }

    fn explains_changes(&self) -> bool {
        let variation = 1.0 - self.y * self.y / self.weight / self.yy;
        self.misfit() + 1e-4 < CLEAR_MISFIT * variation
    }
}
