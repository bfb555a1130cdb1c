//! The shadow window: follows a quota's readings, learns its limiter, and keeps the history of what was spent.

use serde::{Deserialize, Serialize};

use super::detect::Detector;
use super::history::Span;
use super::kinds::{self, Checkpoints, Rules};
use super::model::DEFAULT_WINDOW;
use super::noise::Noise;
use super::order::order;
use super::reading::Reading;
use super::spending::{SHORTEST_SPAN, Spending};
use crate::model::Steady;

/// Ticks close a span once a second. One that has been open for longer is part of a backlog.
const OVERDUE: f64 = 0.999;
/// Spans between tries at recognizing a sliding log.
const FIT_EVERY: u8 = 3;
/// How far back the history goes while the window is unknown.
const LONGEST_PAST: f64 = 1.1 * 86400.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shadow {
    pub spending: Spending,
    pub(super) detector: Detector,
    /// When the open span's first capture was received, and the latest capture.
    first_received: Option<Steady>,
    last_received: Steady,
    /// When a reading last moved the level on. Stragglers say nothing of whether traffic goes on.
    pub(super) last_progress: Steady,
    /// The latest that the reset can be. Of the responses that name it, the quickest tells it best.
    pub(super) reset_by: Option<Steady>,
    closed_spent: f64,
    total_spent: f64,
    spans_closed: u8,
}

impl Shadow {
    pub(super) fn new(first: &Reading) -> Self {
        let detector = Detector::new(first);
        Self {
            spending: Spending::new(detector.model(), first),
            detector,
            first_received: None,
            last_received: first.at,
            last_progress: first.at,
            reset_by: first.latest_reset(),
            closed_spent: 0.0,
            total_spent: 0.0,
            spans_closed: 0,
        }
    }

    fn rules(&self) -> &'static dyn Rules {
        kinds::rules(self.spending.model.kind)
    }

    /// Takes every reading in order of arrival, late ones too.
    pub(super) fn observe(&mut self, reading: &Reading) {
        self.note_received(reading.received);
        self.spending.count_call(reading);
        if reading.at >= self.spending.last.at && self.detector.learn(&self.spending.last, reading) {
            self.update_model();
        }
        let agreed =
            self.reset_by.filter(|&by| reading.has_same_reset(&self.spending.last, by)).zip(reading.latest_reset());
        let agreed = agreed.map(|(kept, new)| kept.min(new));
        self.reset_by = agreed.or(self.reset_by);
        if order(&self.spending.model, reading, &self.spending.last).is_safely_later {
            let at = reading.at.max(self.spending.last.at);
            let in_order = Reading { at, received: reading.received.max(at), ..*reading };
            let window_end = self.detector.window_end(reading);
            if let Some(spent) = self.rules().spent_until(&mut self.spending, &in_order, window_end) {
                self.spending.open.spent += spent;
                self.reset_by = agreed.or(reading.latest_reset());
                (self.spending.last, self.last_progress) = (in_order, self.last_received);
            }
        } else {
            self.spending.open.spent += self.rules().spent_late(&mut self.spending, reading);
        }
        self.total_spent = self.total_spent.max(self.closed_spent + self.spending.open.spent);
    }

    /// Takes a stream's usage. A provider that charges on admission has shown it already.
    pub(super) fn add_usage(&mut self, cost: f64) {
        if !self.spending.last.is_prepaid {
            self.spending.open.known_cost += cost.min(self.spending.model.size);
        }
    }

    pub(super) fn add_refusal(&mut self, received: Steady) {
        self.note_received(received);
        self.spending.open.refusals += 1;
    }

    /// Whether a capture has come since the last span was closed.
    pub fn has_news(&self) -> bool {
        self.first_received.is_some()
    }

    pub(super) fn is_overdue(&self, received: Steady) -> bool {
        self.first_received.is_some_and(|first| received > first + OVERDUE)
    }

    pub fn last_received(&self) -> Steady {
        self.last_received
    }

    /// Units that every consumer, seen or not, has spent since the first reading. It never falls.
    pub fn total_spent(&self) -> f64 {
        self.total_spent
    }

    /// The span since the history's end, if it is long enough to have a rate.
    pub fn open_span(&self) -> Option<Span> {
        self.rules().open_span(&self.spending)
    }

    pub(super) fn close_span(&mut self) -> Option<Span> {
        self.first_received.take()?;
        let (rules, spending) = (self.rules(), &mut self.spending);
        if spending.open_seconds() < SHORTEST_SPAN {
            return None;
        }
        let (spent, carried) = rules.open_spent(spending);
        let (span, model) = (spending.span_of(spent), spending.model);
        spending.noise.add(&span, spending.history.spans().last(), &model);
        let detailed = rules.detailed_seconds(&model);
        let kept = if model.is_window_sure { 1.5 * (model.window + detailed) } else { LONGEST_PAST };
        spending.history.push(span, detailed, kept.max(5.0 * DEFAULT_WINDOW));
        spending.reopen(carried);
        self.closed_spent += f64::from(span.spent);
        self.total_spent = self.total_spent.max(self.closed_spent);
        self.spans_closed = self.spans_closed.wrapping_add(1);
        if self.detector.needs_fitting() && self.spans_closed.is_multiple_of(FIT_EVERY) {
            let elapsed: f32 =
                spending.history.spans().iter().rev().take(FIT_EVERY.into()).map(|span| span.seconds).sum();
            self.detector.fit_log(&spending.history, spending.used(), elapsed.into());
            self.update_model();
        }
        Some(span)
    }

    /// Units spent in the window that ends now.
    pub fn spent_in_window(&self, now: Steady) -> f64 {
        let spending = &self.spending;
        let window = if spending.model.is_window_sure { spending.model.window } else { DEFAULT_WINDOW };
        let (open, start) = (spending.span_of(self.rules().open_spent(spending).0), now - window);
        let in_open = open.spent_in_last((spending.last.at - start) as f32);
        let in_history = f64::from(in_open + spending.history.spent_in_last((spending.closed_at - start) as f32));
        if !spending.model.is_window_sure {
            return in_history.max(0.0);
        }
        let before_history = spending.first_used * ((spending.first_at - start) / window).clamp(0.0, 1.0);
        self.rules().used_in_window(spending, now, in_history).unwrap_or((in_history + before_history).max(0.0))
    }

    /// Seconds from the last reading until a steady `rate` empties the quota, if it does. That reading is `age` old.
    pub fn time_to_empty(&self, rate: f64, age: f64) -> Option<f64> {
        self.rules().time_to_empty(&self.spending, Some(rate).filter(|&rate| rate > 0.0)?, age)
    }

    /// The supply at moments from `age` to `reach` seconds after the last reading.
    pub fn checkpoints(&self, age: f64, reach: f64) -> Checkpoints {
        let mut checkpoints = self.rules().checkpoints(&self.spending, reach);
        checkpoints.retain(|checkpoint| checkpoint.seconds >= age);
        checkpoints
    }

    fn note_received(&mut self, received: Steady) {
        self.first_received.get_or_insert(received);
        self.last_received = self.last_received.max(received);
    }

    fn update_model(&mut self) {
        let model = self.detector.model();
        let earlier = std::mem::replace(&mut self.spending.model, model);
        if model.kind != earlier.kind {
            self.spending.window_end = self.spending.last.reset;
        }
        if (model.kind, model.window) != (earlier.kind, earlier.window)
            && self.rules().restate(&mut self.spending, &earlier)
        {
            self.spending.noise = Noise::of(self.spending.history.spans(), &model);
        }
    }
}
