//! What a quota's readings have shown to be spent: the fall in `remaining`, plus whatever came back meanwhile.
//! Each kind of limiter works out the second part in its own file.

use serde::{Deserialize, Serialize};

use super::full_spells::FullSpells;
use super::history::{History, Span};
use super::model::Model;
use super::noise::Noise;
use super::reading::Reading;
use crate::model::Steady;

/// Readings closer together than this give no rate.
pub const SHORTEST_SPAN: f64 = 0.25;
const USUAL_COST_CALLS: f64 = 100.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spending {
    pub model: Model,
    pub history: History,
    pub noise: Noise,
    /// The last reading that was followed. Its time never goes back.
    pub last: Reading,
    /// When the current fixed window ends.
    pub window_end: Option<Steady>,
    pub(super) open: Open,
    /// Where the history ends, and what was left then.
    pub(super) closed_at: Steady,
    pub(super) closed_remaining: f64,
    /// The first reading's time, and what was already used then.
    pub(super) first_at: Steady,
    pub(super) first_used: f64,
    /// Spending that only one of the headers and the captures has shown so far.
    pub(super) carried: f64,
    pub(super) coverage: Coverage,
    /// Kept only where calls say when they were sent, and not what they cost.
    #[serde(skip)]
    pub(super) full_spells: FullSpells,
    /// A fading mean of the calls that said what they cost.
    usual_cost: Option<f64>,
}

/// What has come since the history's end.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Open {
    pub spent: f64,
    /// Refill that a full token bucket seems to have wasted. Calls that the readings missed may have used it.
    pub wasted: f64,
    pub known_cost: f64,
    pub calls: u32,
    pub weight: f64,
    pub refusals: u32,
}

/// Fading sums of what the headers prove was spent, and of what the captured calls cost.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Coverage {
    pub shown: f64,
    pub captured: f64,
    /// The least that any call has found used. Where each call costs several units, that part is its own.
    pub least_found: Option<f64>,
}

impl Spending {
    pub(super) fn new(model: Model, first: &Reading) -> Self {
        Self {
            model,
            history: History::default(),
            noise: Noise::default(),
            last: *first,
            window_end: first.reset,
            open: Open::default(),
            closed_at: first.at,
            closed_remaining: first.remaining,
            first_at: first.at,
            first_used: model.used(first.remaining),
            carried: 0.0,
            coverage: Coverage::default(),
            full_spells: FullSpells::default(),
            usual_cost: None,
        }
    }

    /// A call that does not say what it cost weighs as much as a usual one.
    pub(super) fn count_call(&mut self, reading: &Reading) {
        self.open.known_cost += reading.cost.unwrap_or(0.0);
        if let Some(cost) = reading.cost.filter(|_| reading.is_served) {
            self.usual_cost = Some(self.usual_cost.map_or(cost, |usual| usual + (cost - usual) / USUAL_COST_CALLS));
        }
        if reading.is_served {
            self.open.calls += 1;
            self.open.weight += reading.cost.or(self.usual_cost).unwrap_or(1.0);
        }
    }

    pub fn used(&self) -> f64 {
        self.model.used(self.last.remaining)
    }

    pub fn headroom(&self) -> f64 {
        self.last.remaining / self.model.size.max(f64::MIN_POSITIVE)
    }

    /// What each span of the history spent, and when it ended, oldest first.
    pub fn timeline(&self) -> impl Iterator<Item = (Steady, f64)> {
        let spans = self.history.spans();
        let start = self.closed_at - spans.iter().map(|span| f64::from(span.seconds)).sum::<f64>();
        spans.iter().scan(start, |end, span| {
            *end += span.seconds.into();
            Some((*end, f64::from(span.spent).max(0.0)))
        })
    }

    pub(super) fn open_seconds(&self) -> f64 {
        self.last.at - self.closed_at
    }

    /// The open span, given what was spent in it.
    pub(super) fn span_of(&self, spent: f64) -> Span {
        // A token bucket that has been full since the last span is short only by what was spent just now.
        let at_end = self.open.known_cost.max(if self.open.wasted > 0.0 { self.used() } else { 0.0 });
        Span {
            seconds: self.open_seconds() as f32,
            spent: spent as f32,
            at_end: at_end.min(spent).max(0.0) as f32,
            refused: (f64::from(self.open.refusals) * self.noise.per_call()) as f32,
            fall: (self.closed_remaining - self.last.remaining) as f32,
            calls: self.open.calls as f32,
            weight: self.open.weight as f32,
        }
    }

    /// The open span, if it is long enough to have a rate.
    pub(super) fn with_rate(&self, open: Span) -> Option<Span> {
        if self.open_seconds() >= SHORTEST_SPAN {
            return Some(open);
        }
        // A first volley that takes much of the bucket at once is news, even with no time to measure it by.
        let is_volley = self.history.spans().is_empty() && self.open.spent > self.model.size / 2.0;
        (is_volley && self.open.calls > 2).then_some(Span { seconds: 1.0, ..open })
    }

    /// Starts the next span. The caller has put the open one in the history.
    pub(super) fn reopen(&mut self, carried: f64) {
        const KEPT: f64 = 0.98;
        let Coverage { shown, captured, .. } = &mut self.coverage;
        (*shown, *captured) = (KEPT * *shown, KEPT * (*captured + self.open.known_cost));
        (self.closed_at, self.closed_remaining) = (self.last.at, self.last.remaining);
        (self.open, self.carried) = (Open::default(), carried);
    }

    /// Headers and captures each give a lower bound, a little out of step, and the running total keeps to the larger.
    /// `hidden` is how much the headers can have missed. Returns what was spent, and what is carried over.
    pub(super) fn with_known_costs(&self, shown: f64, hidden: f64) -> (f64, f64) {
        if hidden <= 0.0 {
            return (shown, 0.0);
        }
        let unshown = self.carried + self.open.known_cost - shown;
        let added = unshown.clamp(0.0, hidden);
        let leeway = 3.0 * self.noise.per_call() + self.open.known_cost;
        (shown + added, (unshown - added).clamp(-leeway, leeway))
    }

    /// What a call is sure to have found already used. It is a fair sample of the time that no reading fell in.
    pub(super) fn used_by_others(&self, reading: &Reading) -> f64 {
        reading.certain_cost().map_or(0.0, |own| self.model.used(reading.remaining + own))
    }
}
