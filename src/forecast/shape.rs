//! How a bucket's limiter works: as its provider is known to, or as its readings show.

use super::history::History;
use super::logfit::LogFit;
use super::reading::{DEFAULT_WINDOW, Reading};
use super::resets::Resets;
use crate::model::LimiterKind;

/// Resets that are rounded to whole seconds say nothing of the place in a window this short.
pub const SHORT_WINDOW: f64 = 2.0;
/// Stands in for a fixed window of which nothing is known yet.
const SHORTEST_WINDOW: f64 = 0.1;

/// What the forecast takes the limiter to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    /// `refill` is in units per second.
    TokenBucket {
        refill: f64,
    },
    /// With no conclusive window, `window` is the least that it can be.
    FixedWindow {
        window: f64,
    },
    SlidingLog {
        window: f64,
    },
    /// Nothing is known of how capacity returns, so only the net fall of `remaining` is used.
    Trend,
}

#[derive(Debug)]
pub struct Shape {
    pub model: Model,
    /// The limit; failing that, the most that has been seen to remain.
    pub capacity: f64,
    pub has_limit: bool,
    told_limiter: Option<LimiterKind>,
    told_window: Option<f64>,
    resets: Resets,
    /// Few buckets need it.
    logs: Option<Box<LogFit>>,
}

impl Shape {
    pub fn new(first: &Reading) -> Self {
        let mut shape = Self {
            model: Model::Trend,
            capacity: 0.0,
            has_limit: false,
            told_limiter: None,
            told_window: None,
            resets: Resets::new(first),
            logs: None,
        };
        shape.learn(first, first);
        shape
    }

    /// Only when it is conclusive.
    pub fn limiter(&self) -> Option<LimiterKind> {
        self.told_limiter.or(match self.model {
            Model::FixedWindow { .. } if self.resets.restarts.convince() => Some(LimiterKind::FixedWindow),
            Model::TokenBucket { .. } => Some(LimiterKind::TokenBucket),
            Model::SlidingLog { .. } if self.window().is_some() => Some(LimiterKind::SlidingLog),
            _ => None,
        })
    }

    /// Only when it is conclusive.
    pub fn window(&self) -> Option<f64> {
        self.told_window.or_else(|| match self.model {
            Model::FixedWindow { .. } => self.resets.period.settled(),
            Model::TokenBucket { .. } => self.resets.refill_period.settled(),
            Model::SlidingLog { .. } => self.logs.as_ref()?.log.filter(|log| log.is_conclusive).map(|log| log.window),
            Model::Trend => None,
        })
    }

    /// The best guess, conclusive or not.
    pub fn working_window(&self) -> f64 {
        match self.model {
            Model::FixedWindow { window } | Model::SlidingLog { window } => window,
            Model::TokenBucket { refill } => self.capacity / refill,
            Model::Trend => self.told_window.unwrap_or(DEFAULT_WINDOW),
        }
    }

    /// The demand that the limiter can meet for ever.
    pub fn sustained_rate(&self) -> f64 {
        if self.model == Model::Trend { 0.0 } else { self.capacity / self.working_window() }
    }

    /// When the fixed window that `reading` is in ends.
    pub fn reset_of(&self, reading: &Reading) -> Option<f64> {
        reading.reset.or_else(|| {
            let (restart, window) = (self.resets.last_restart?, self.window()?);
            Some(restart + window * (((reading.at - restart) / window).floor() + 1.0))
        })
    }

    /// Takes each reading with the one before it, in order of admission.
    pub fn learn(&mut self, before: &Reading, reading: &Reading) {
        let told = (self.told_limiter, self.told_window, Some(self.capacity));
        let is_fully_told = reading.limiter.is_some() && reading.window.is_some() && reading.reset.is_some();
        if is_fully_told && (reading.limiter, reading.window, reading.limit) == told {
            return;
        }
        self.has_limit |= reading.limit.is_some();
        self.capacity = reading.limit.unwrap_or(self.capacity.max(reading.remaining));
        self.told_limiter = reading.limiter.or(self.told_limiter);
        self.told_window = reading.window.or(self.told_window);
        self.resets.learn(before, reading, self.capacity);
        self.model = self.choose();
    }

    /// Whether the level is to be compared with the captured calls, for want of a better clue.
    pub fn needs_fitting(&self) -> bool {
        let is_open = matches!(self.model, Model::Trend | Model::SlidingLog { .. });
        is_open && self.has_limit && (self.told_limiter.is_none() || self.told_window.is_none())
    }

    /// `elapsed` is the time since it was last called.
    pub fn fit_log(&mut self, history: &History, used: f64, elapsed: f64) {
        let logs = self.logs.get_or_insert_default();
        logs.update(history, used / self.capacity, elapsed, self.told_window);
        // A log holds all that the last window's calls spent. A bucket that holds far less is being refilled.
        if let Some(window) = self.told_window.filter(|_| !self.resets.are_sent) {
            let recent = history.between(0.0, window);
            let has_rolled = f64::from(recent.seconds) > 0.99 * window;
            let holds_little = (0..4).all(|quarter| {
                let fall = history.between(0.0, window * f64::from(quarter) / 4.3).fall;
                4.0 * (used - f64::from(fall)) < recent.spent.into()
            });
            let is_refilled = logs.log.is_none() && has_rolled && recent.calls >= 10.0 && holds_little;
            self.resets.refills.add(if is_refilled { 1 } else { -1 });
        }
        self.model = self.choose();
    }

    fn choose(&self) -> Model {
        let Resets { restarts, refills, period, refill_period, are_sent, .. } = &self.resets;
        let log = self.logs.as_ref().and_then(|logs| logs.log);
        let limiter = self.told_limiter.or(match () {
            () if restarts.convince() => Some(LimiterKind::FixedWindow),
            () if refills.convince() => Some(LimiterKind::TokenBucket),
            // A reset is taken at its word until it is seen to mean something else.
            () if *are_sent && !restarts.are_against() => Some(LimiterKind::FixedWindow),
            () => log.map(|_| LimiterKind::SlidingLog),
        });
        match limiter {
            Some(LimiterKind::FixedWindow) => {
                let window = self.told_window.or(period.settled()).unwrap_or(period.least);
                Model::FixedWindow { window: window.max(SHORTEST_WINDOW) }
            }
            Some(LimiterKind::TokenBucket) if self.has_limit => (self.told_window.or(refill_period.settled()))
                .map_or(Model::Trend, |window| Model::TokenBucket { refill: self.capacity / window }),
            Some(LimiterKind::SlidingLog) if self.has_limit => {
                Model::SlidingLog { window: self.told_window.or(log.map(|log| log.window)).unwrap_or(DEFAULT_WINDOW) }
            }
            _ => Model::Trend,
        }
    }
}
