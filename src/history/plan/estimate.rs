//! From samples to demand. Captures tell who called, and headers tell what was spent. Neither may be the whole story:
//! a log may be sampled, a capture may lack its tokens, and a refused call seldom says what it would have cost.

use super::bucket::Terms;
use super::demand::{Demand, Step};
use super::hidden::{Hidden, can_hide};
use super::refusals::Refusals;
use super::samples::Samples;
use super::shown::UNCAPTURED_MARGIN;
use super::steps::{Entry, Table};
use crate::model::Unit;

/// Headers and captures are a little out of step. They may differ by this share of the limit before it counts.
const SLACK: f64 = 0.1;
/// Captures give the cost if this share of them has it.
pub(super) const MOSTLY: f64 = 0.95;
/// A few calls without a cost may have failed. This many are traffic, if they are most of the calls.
const MANY_UNPRICED: u32 = 30;
/// How far off a window may be that was summed from captures, and one that was read from headers.
const CAPTURED_TOLERANCE: f64 = 0.02;
const SHOWN_TOLERANCE: f64 = 0.05;

/// The samples must be in order of time.
pub fn estimate(samples: &Samples, terms: &Terms) -> Demand {
    let table = Table::new(samples, terms);
    let all = table.total(|_| true);
    let is_priced = all.priced > 0 && f64::from(all.priced) >= MOSTLY * f64::from(all.calls);
    let prices = table.prices();
    let cost = |entry: &Entry<'_>| prices[entry.client].of(&entry.calls.served);
    let captured = table.by_step(cost);
    let is_complete =
        all.priced > 0 && table.shown.iter().sum::<f64>() <= UNCAPTURED_MARGIN * captured.iter().sum::<f64>();
    let served = if is_complete { with_surplus(&captured, &table.shown, terms) } else { table.shown.clone() };
    let lacks_costs = all.calls.saturating_sub(all.priced) >= MANY_UNPRICED.max(all.priced);
    let hidden = Hidden { lacks_costs, ..table.hidden };
    let mut refusals = Refusals::new(&table, terms, &prices, &served, is_complete);
    if can_hide(terms) && (hidden.lacks_costs || hidden.lacks_calls) {
        refusals.count_only_captured();
    }

    let mut steps: Vec<_> = table.times.iter().map(|&at| Step { at, ..Step::default() }).collect();
    let mut clients = vec![vec![0.0; steps.len()]; table.clients];
    let mut unretried = vec![0_u32; table.clients];
    let spread = spread_to_calls(&served, &captured);
    for entry @ &Entry { step: index, client, calls } in &table.entries {
        // A refused call that is served on a retry was asked for once.
        unretried[client] = unretried[client].saturating_add(calls.refused.calls);
        let retries = calls.retries.min(calls.served.calls).min(unretried[client]);
        unretried[client] -= retries;
        let own = if cost(entry) > 0.0 { spread[index] * cost(entry) / captured[index] } else { 0.0 };
        let repeated = own * f64::from(retries) / f64::from(calls.served.calls.max(1));
        let (refused, variance) = refusals.cost(entry);
        clients[client][index] += own - repeated + refused;
        let step = &mut steps[index];
        step.units += refused - repeated;
        step.variance += variance;
        step.guessed += if terms.unit != Unit::Requests && calls.refused.priced == 0 { refused } else { 0.0 };
        step.calls += f64::from(calls.served.calls - retries) + f64::from(calls.refused.calls);
        step.refused_calls += f64::from(calls.refused.calls);
    }
    for (index, step) in steps.iter_mut().enumerate() {
        step.units = (step.units + served[index]).max(0.0);
        step.uncaptured = served[index] - captured[index];
    }
    let tolerance = if is_complete && is_priced { CAPTURED_TOLERANCE } else { SHOWN_TOLERANCE };
    Demand { steps, is_priced, clients: samples.clients.keys().cloned().zip(clients).collect(), tolerance, hidden }
}

/// What the captures cost, and whatever the headers show beyond that and the slack.
fn with_surplus(captured: &[f64], shown: &[f64], terms: &Terms) -> Vec<f64> {
    let slack = terms.limit.map_or(f64::INFINITY, |limit| SLACK * limit);
    let mut surplus = 0.0;
    let served = captured.iter().zip(shown).map(|(captured, shown)| {
        let beyond = (surplus + shown - captured - slack).max(0.0);
        surplus = (surplus + shown - captured).clamp(-slack, slack);
        captured + beyond
    });
    served.collect()
}

/// Moves what was served at a step with no served call on to the next step that has one, so that it has a client.
fn spread_to_calls(served: &[f64], captured: &[f64]) -> Vec<f64> {
    let mut waiting = 0.0;
    let spread = served.iter().zip(captured).map(|(served, captured)| {
        waiting += served;
        if *captured > 0.0 { std::mem::take(&mut waiting) } else { 0.0 }
    });
    spread.collect()
}
