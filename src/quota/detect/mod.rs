//! Which limiter a quota has: as its provider is known to, unless its readings show otherwise.

mod log_fit;
mod refill_rate;
mod resets;

use serde::{Deserialize, Serialize};

use self::log_fit::LogFit;
use self::refill_rate::RefillRate;
use self::resets::Resets;
use super::history::History;
use super::limit::Limit;
use super::model::{DEFAULT_WINDOW, Model};
use super::reading::Reading;
use crate::model::LimiterKind::{self, Concurrency, FixedWindow, SlidingLog, TokenBucket};
use crate::model::Steady;

/// Stands in for a fixed window of which nothing is known yet.
const SHORTEST_WINDOW: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detector {
    size: f64,
    has_limit: bool,
    stated_kind: Option<LimiterKind>,
    stated_window: Option<f64>,
    /// Readings have lately contradicted a token bucket.
    is_refill_doubted: bool,
    refill_rate: RefillRate,
    resets: Resets,
    longest_reset: f64,
    /// A call has found nothing else used, so its reset was a whole window away.
    has_seen_whole_window: bool,
    /// Few quotas need it.
    logs: Option<Box<LogFit>>,
}

/// The limiter to count on when being wrong means a refusal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cautious {
    pub limit: Limit,
    /// The latest that the reported reset can be, unless it was rounded down.
    pub reset_by: Option<Steady>,
    /// A sliding log stands in, since it is safe for any limiter, but the reset may yet turn out to refill the quota.
    pub is_stand_in: bool,
    /// How long after a report a call may be risked at the reset, to find out what has come back.
    pub least_trial_gap: f64,
}

impl Detector {
    pub fn new(first: &Reading) -> Self {
        let mut detector = Self {
            size: 0.0,
            has_limit: false,
            stated_kind: None,
            stated_window: None,
            is_refill_doubted: false,
            refill_rate: RefillRate::ANY,
            resets: Resets::new(first),
            longest_reset: 0.0,
            has_seen_whole_window: false,
            logs: None,
        };
        detector.learn(first, first);
        detector
    }

    /// Takes each reading with the one before it, in order of admission. Says whether the model may have changed.
    pub fn learn(&mut self, before: &Reading, reading: &Reading) -> bool {
        if self.stated_kind.is_none_or(|kind| kind == TokenBucket) {
            self.refill_rate.learn(reading);
        }
        let was_doubted = std::mem::replace(&mut self.is_refill_doubted, self.refill_rate.is_doubted(reading.at));
        if let Some(reset) = reading.reset {
            self.longest_reset = self.longest_reset.max(reset - reading.at);
            self.has_seen_whole_window |=
                reading.cost.is_some_and(|own| Some(reading.remaining + own) >= reading.limit);
        }
        let is_fully_stated = reading.kind.is_some() && reading.window.is_some() && reading.reset.is_some();
        let is_as_before =
            (reading.kind, reading.window, reading.limit) == (self.stated_kind, self.stated_window, Some(self.size));
        if is_fully_stated && is_as_before && !was_doubted && !self.is_refill_doubted {
            return false;
        }
        self.has_limit |= reading.limit.is_some();
        self.size = reading.limit.unwrap_or(self.size.max(reading.remaining));
        self.stated_kind = reading.kind.or(self.stated_kind);
        self.stated_window = reading.window.or(self.stated_window);
        self.resets.learn(before, reading, self.size);
        true
    }

    /// Whether the level is to be compared with the captured calls, for want of a better clue.
    pub fn needs_fitting(&self) -> bool {
        let (kind, window) = self.stated();
        self.has_limit && (kind.is_none() || window.is_none()) && matches!(self.model().kind, None | Some(SlidingLog))
    }

    /// `elapsed` is the time since it was last called.
    pub fn fit_log(&mut self, history: &History, used: f64, elapsed: f64) {
        let (_, stated_window) = self.stated();
        let logs = self.logs.get_or_insert_default();
        logs.update(history, (used, self.size), elapsed, stated_window);
        // A log holds all that the last window's calls spent. A bucket that holds far less is being refilled.
        if let Some(window) = stated_window.filter(|_| !self.resets.are_sent) {
            let recent = history.between(0.0, window);
            let has_rolled = f64::from(recent.seconds) > 0.99 * window;
            let holds_little = (0..4).all(|quarter| {
                let fall = history.between(0.0, window * f64::from(quarter) / 4.3).fall;
                4.0 * (used - f64::from(fall)) < recent.spent.into()
            });
            let is_refilled = logs.log.is_none() && has_rolled && recent.calls >= 10.0 && holds_little;
            self.resets.refills.add(if is_refilled { 1 } else { -1 });
        }
    }

    /// The likeliest limiter.
    pub fn model(&self) -> Model {
        let Resets { restarts, refills, period, refill_period, are_sent, .. } = &self.resets;
        let (stated_kind, stated_window) = self.stated();
        // No reset is more than one window away.
        let log = self.logs.as_ref().and_then(|logs| logs.log).filter(|log| log.window >= period.least);
        let guess = stated_kind.or(match () {
            () if restarts.convince() => Some(FixedWindow),
            () if refills.convince() => Some(TokenBucket),
            // A reset is taken at its word until it is seen to mean something else.
            () if *are_sent && !restarts.are_against() => Some(FixedWindow),
            () => log.map(|_| SlidingLog),
        });
        let sure_window = stated_window.or(match guess {
            Some(FixedWindow) => period.settled(),
            Some(TokenBucket) => refill_period.settled(),
            Some(SlidingLog) => log.filter(|log| log.is_conclusive).map(|log| log.window),
            Some(Concurrency) | None => None,
        });
        let (kind, is_kind_sure, guessed_window) = match guess {
            Some(FixedWindow) => (guess, restarts.convince(), Some(period.least.max(SHORTEST_WINDOW))),
            Some(TokenBucket) if self.has_limit && sure_window.is_some() => (guess, true, None),
            Some(SlidingLog) if self.has_limit => (guess, sure_window.is_some(), log.map(|log| log.window)),
            Some(Concurrency) => (guess, true, None),
            Some(TokenBucket | SlidingLog) | None => (None, false, None),
        };
        let sure_window = if kind.is_some() { sure_window } else { stated_window };
        Model {
            kind,
            size: self.size,
            window: sure_window.or(guessed_window).unwrap_or(DEFAULT_WINDOW),
            has_limit: self.has_limit,
            is_kind_sure: kind.is_some() && (is_kind_sure || stated_kind.is_some()),
            is_window_sure: sure_window.is_some(),
            is_refill_doubted: self.is_refill_doubted,
        }
    }

    /// Only when it is conclusive.
    pub fn kind(&self, model: &Model) -> Option<LimiterKind> {
        self.stated().0.or(model.kind.filter(|_| model.is_kind_sure))
    }

    /// The window that was last conclusive has turned out to be in doubt, and no other has taken its place.
    pub fn is_window_withdrawn(&self, model: &Model) -> bool {
        !model.is_window_sure && self.logs.as_ref().is_some_and(|logs| logs.is_withdrawn)
    }

    /// Counting on a refill that does not come means refusals, so a token bucket must keep acting like one, and a
    /// reset must have been seen to fill a fixed window.
    pub fn cautious(&self, reset_by: Option<Steady>) -> Cautious {
        let (model, size) = (self.model(), self.size.max(1.0));
        let kind = self.kind(&model);
        let known = |kind, window| Cautious {
            limit: Limit { kind, size, window, offset: None },
            reset_by,
            is_stand_in: false,
            least_trial_gap: 0.0,
        };
        if kind == Some(TokenBucket) && !self.is_refill_doubted {
            let rate = self.refill_rate.best(model.is_window_sure.then_some(size / model.window));
            let window = rate.map_or(DEFAULT_WINDOW, |rate| size / rate);
            return Cautious { least_trial_gap: f64::INFINITY, ..known(TokenBucket, window) };
        }
        let is_sliding = kind == Some(SlidingLog) || self.resets.restarts.are_against();
        // A window that was worked out as if for a token bucket means nothing for anything else.
        let sure_window = (model.is_window_sure && kind != Some(TokenBucket)).then_some(model.window);
        let window = sure_window.unwrap_or(match self.longest_reset {
            0.0 => DEFAULT_WINDOW,
            // A sliding log's reset is only its oldest call's.
            longest if is_sliding && !self.has_seen_whole_window => longest.max(DEFAULT_WINDOW),
            longest if self.has_seen_whole_window => longest.max(1.0),
            longest => longest.max(self.stated_window.unwrap_or(1.0)),
        });
        match kind {
            Some(FixedWindow) if self.resets.are_sent => known(FixedWindow, window),
            Some(Concurrency) => known(Concurrency, window),
            // Its resets come all the time, and each brings back only one call.
            _ if is_sliding => Cautious { least_trial_gap: window / 8.0, ..known(SlidingLog, window) },
            _ => Cautious { is_stand_in: true, ..known(SlidingLog, window) },
        }
    }

    /// When the fixed window that `reading` is in ends.
    pub fn window_end(&self, reading: &Reading) -> Option<Steady> {
        reading.reset.or_else(|| {
            let (restart, window) = (self.resets.last_restart?, self.stated_window.or(self.resets.period.settled())?);
            Some(restart + window * (((reading.at - restart) / window).floor() + 1.0))
        })
    }

    /// What the provider's table or the headers say, unless the readings have shown a token bucket to be something else.
    fn stated(&self) -> (Option<LimiterKind>, Option<f64>) {
        let Resets { restarts, refills, .. } = &self.resets;
        let is_other_kind = restarts.convince() || (restarts.are_against() && refills.are_firmly_against());
        let is_overturned = self.stated_kind == Some(TokenBucket) && self.is_refill_doubted && is_other_kind;
        if is_overturned { (None, None) } else { (self.stated_kind, self.stated_window) }
    }
}
