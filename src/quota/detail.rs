//! What is kept of a quota from its second reading. A flood of made-up names makes many quotas, which must stay small.

use serde::{Deserialize, Serialize};

use super::history::Span;
use super::mixing::Mixing;
use super::model::DEFAULT_WINDOW;
use super::reading::Reading;
use super::shadow::Shadow;
use super::spenders::Spenders;
use super::spending::Spending;
use super::traffic::Traffic;
use crate::model::{Call, Label, Phase, Steady, Unit};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detail {
    pub shadow: Shadow,
    pub mixing: Mixing,
    pub spenders: Spenders,
    /// Of the calls that do not pace, and of those that do, at high and at normal priority.
    pub traffic: [Traffic; 3],
    last_paced: Steady,
    /// A span that was closed between ticks, and has not been handed on.
    pub closed: Option<Span>,
}

impl Detail {
    #[cold]
    pub fn new(first: &Reading, client: &Label) -> Box<Self> {
        let (shadow, spenders) = (Shadow::new(first), first_spender(first, client));
        Box::new(Self {
            shadow,
            spenders,
            mixing: Mixing::default(),
            traffic: Default::default(),
            last_paced: Steady::LONG_AGO,
            closed: None,
        })
    }

    /// `cost` is what the capture says, and `shown` is how far its reading moved the total.
    #[inline]
    pub fn count_call(&mut self, call: &Call<'_>, client: &Label, unit: Unit, cost: Option<f64>, shown: f64) {
        let model = &self.shadow.spending.model;
        let estimate = || call.reserved.and_then(|reserved| unit.cost(&reserved.estimate));
        let is_priced_now = call.is_served() && call.phase != Phase::Headers;
        let known = cost.or_else(|| estimate().filter(|_| is_priced_now));
        let Some(cost) = known.or(is_priced_now.then_some(shown)).map(|cost| cost.min(model.size)) else { return };
        self.spenders.add(client, cost, call.duration.unwrap_or(0.0), call.received, model.window);
        let class = class_of(call);
        self.last_paced = if class > 0 { call.received } else { self.last_paced };
        // Beside paced calls, a fall in the level is mostly theirs. The pacer then works out the rest by itself.
        let is_own_cost = known.is_some() || call.received > self.last_paced + model.window;
        if let Some(traffic) = self.traffic.get_mut(class).filter(|_| cost > 0.0 && is_own_cost) {
            traffic.add(call.received, cost, model);
        }
    }

    /// A refused call is demand too. `left` is what it found.
    pub fn count_refusal(&mut self, call: &Call<'_>, unit: Unit, left: f64) {
        self.shadow.add_refusal(call.received);
        let Some(traffic) = self.traffic.get_mut(class_of(call)) else { return };
        // A call of unknown size was larger than what was left.
        let Spending { noise, model, .. } = &self.shadow.spending;
        let asked = call.asked(unit).unwrap_or(noise.per_call().max(2.0 * left).min(model.size / 4.0));
        traffic.add_refused(call.sent(), asked, model);
    }

    pub fn close_span(&mut self) -> Option<Span> {
        let span = self.shadow.close_span()?;
        let Spending { model, last, .. } = &self.shadow.spending;
        self.spenders.add_shown(Some(span.spent.into()).filter(|_| !model.may_overstate(last)));
        Some(span)
    }
}

/// The first reading has no earlier one to compare with, so all that it shows is its own call.
pub fn first_spender(first: &Reading, client: &Label) -> Spenders {
    let (mut spenders, cost) = (Spenders::default(), first.cost.unwrap_or(0.0));
    spenders.add(client, cost, 0.0, first.received, first.window.unwrap_or(DEFAULT_WINDOW));
    spenders.add_shown(Some(cost));
    spenders
}

/// An index of [`Detail::traffic`]. Low priority comes before nothing, so it is past the end.
fn class_of(call: &Call<'_>) -> usize {
    call.paced_priority().map_or(0, |priority| 1 + priority as usize)
}
