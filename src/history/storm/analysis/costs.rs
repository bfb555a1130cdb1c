//! What a client's calls cost when its captures do not say, or say too little. Responses finish out of order, so the
//! fall that one shows is often another's. Over many seconds, though, what was spent follows each client's number of calls.

use std::collections::BTreeMap;

use super::group::Group;
use super::spend::Spend;
use crate::history::rollup::{Second, second};
use crate::history::storm::bins::Bins;
use crate::model::{Label, Unit};

/// The calm before the storm shows what the steady clients cost.
const LEAD_UP: Second = 300;
/// A call is charged when it is admitted and counted when it answers, so a step must be longer than most calls take.
const LONGEST_STEPS: [Second; 2] = [10, 40];
const BINS: (Second, Second) = (12, 2_048);
const MAX_CLIENTS: usize = 16;
const ROUNDS: usize = 300;
/// An estimate is used if it leaves less than this of the spending unexplained, as an unseen consumer's would be,
const MAX_ERROR: f64 = 0.3;
/// and if two halves of the data give shares that are this close.
const MAX_DISAGREEMENT: f64 = 0.15;
/// It takes a closer fit to replace what captures state.
const MAX_REFIT_ERROR: f64 = 0.15;
/// A fall is seen only at a call, so in steps with fewer calls than this, anyone's spending seems to follow them.
const CALLS_PER_STEP: f64 = 3.0;

/// Which costs are wanted.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Unstated,
    /// Beyond what is stated.
    Surcharges,
    /// In place of what is stated.
    Overstated,
}

/// What was spent in one step beyond the costs that are known, and the calls of each client that is fitted.
struct Sample {
    spent: f64,
    calls: Vec<f64>,
}

/// The cost per call of each client that did not state it. `None` if the data does not show that.
pub(super) fn estimate(
    group: &Group<'_>,
    by_client: &BTreeMap<Label, Spend>,
    unit: Unit,
) -> Option<BTreeMap<Label, f64>> {
    let unstated: Vec<_> = by_client.iter().filter(|(_, spend)| spend.stated_cost(unit).is_none()).collect();
    let costs = fit_costs(&samples(group, &unstated, unit, LONGEST_STEPS[0], Fit::Unstated)?, &unstated, MAX_ERROR)?;
    Some(unstated.iter().map(|(client, _)| (*client).clone()).zip(costs).collect())
}

/// What each client spent if the provider took more than its calls state, as it does for `max_tokens`. `None` unless
/// that explains what would otherwise pass for an unseen consumer.
pub(super) fn with_surcharges(group: &Group<'_>, by_client: &BTreeMap<Label, Spend>, unit: Unit) -> Option<Vec<f64>> {
    let surcharges = refit(group, by_client, unit, Fit::Surcharges)?;
    Some(by_client.values().zip(surcharges).map(|(spend, surcharge)| spend.spent + surcharge * spend.calls).collect())
}

/// What each client spent if the provider took less than calls state, as it does for cached input.
pub(super) fn by_calls_alone(group: &Group<'_>, by_client: &BTreeMap<Label, Spend>, unit: Unit) -> Option<Vec<f64>> {
    let costs = refit(group, by_client, unit, Fit::Overstated)?;
    Some(by_client.values().zip(costs).map(|(spend, cost)| cost * spend.calls).collect())
}

fn refit(group: &Group<'_>, by_client: &BTreeMap<Label, Spend>, unit: Unit, fit: Fit) -> Option<Vec<f64>> {
    let clients: Vec<_> = by_client.iter().collect();
    let calls: f64 = by_client.values().map(|spend| spend.calls).sum();
    if fit == Fit::Surcharges && calls < CALLS_PER_STEP * f64::from(BINS.0) {
        return None;
    }
    let sparse_step = second(CALLS_PER_STEP * f64::from(group.end - group.since) / calls);
    // A call is nearly always one request, so sparse calls are too little evidence that it is more.
    if fit == Fit::Surcharges && unit == Unit::Requests && sparse_step > LONGEST_STEPS[0] {
        return None;
    }
    LONGEST_STEPS.into_iter().find_map(|longest_step| {
        let longest_step = if fit == Fit::Surcharges { longest_step.max(sparse_step) } else { longest_step };
        let mut samples = samples(group, &clients, unit, longest_step, fit)?;
        if fit == Fit::Surcharges {
            // A steady consumer competes for the spending, or any steady client would be given what is its.
            samples.iter_mut().for_each(|sample| sample.calls.push(1.0));
        }
        fit_costs(&samples, &clients, MAX_REFIT_ERROR)
    })
}

/// Each client's cost per call. What the fit gives to columns beyond the clients' counts as unexplained.
fn fit_costs(samples: &[Sample], clients: &[(&Label, &Spend)], max_error: f64) -> Option<Vec<f64>> {
    let order: Vec<usize> = (0..samples.first()?.calls.len()).collect();
    let reversed: Vec<usize> = order.iter().rev().copied().collect();
    let mut costs = least_squares(samples.iter(), &order);
    costs.truncate(clients.len());

    let shares = |costs: Vec<f64>| {
        let spent: Vec<f64> = costs.iter().zip(clients).map(|(cost, (_, spend))| cost * spend.calls).collect();
        let total: f64 = spent.iter().sum();
        spent.into_iter().map(move |spent| spent / total)
    };
    // Where clients cannot be told apart, the first in the order is given everything, so the two disagree.
    let (even, odd) =
        (least_squares(samples.iter().step_by(2), &order), least_squares(samples.iter().skip(1).step_by(2), &reversed));
    let do_halves_agree = shares(even).zip(shares(odd)).all(|(even, odd)| (even - odd).abs() <= MAX_DISAGREEMENT);
    let error: f64 = samples.iter().map(|sample| (sample.spent - dot(&costs, &sample.calls)).abs()).sum();
    let is_close = error < max_error * samples.iter().map(|sample| sample.spent).sum::<f64>();
    (do_halves_agree && is_close).then_some(costs)
}

fn samples(
    group: &Group<'_>,
    fitted: &[(&Label, &Spend)],
    unit: Unit,
    longest_step: Second,
    fit: Fit,
) -> Option<Vec<Sample>> {
    if fitted.len() > MAX_CLIENTS {
        return None;
    }
    let family = &group.quota.as_ref()?.family;
    let first_seen = family.iter().map(|quota| quota.first_seen()).min()?;
    // While a bucket is full, what captures state stands in for what headers cannot show.
    let lead_up = if fit == Fit::Overstated { 0 } else { LEAD_UP };
    let first = group.since.saturating_sub(lead_up).max(first_seen).min(group.end);
    let seconds = group.end - first;
    let bins = Bins { first, last: group.end, step: (seconds / BINS.0).clamp(1, longest_step).max(seconds / BINS.1) };
    let mut samples: Vec<Sample> =
        (0..bins.len()).map(|_| Sample { spent: 0.0, calls: vec![0.0; fitted.len()] }).collect();
    for quota in family {
        bins.spread(&quota.levels, |index, cell, part| samples[index].spent += f64::from(cell.tally.spent) * part);
    }
    for caller in group.paying_callers() {
        let column = fitted.iter().position(|(client, _)| **client == caller.client);
        let is_stated = column.is_none() || fit == Fit::Surcharges;
        bins.spread(&caller.served, |index, cell, part| {
            if let Some(column) = column {
                samples[index].calls[column] += f64::from(cell.tally.calls) * part;
            }
            if is_stated {
                samples[index].spent -= cell.tally.cost(unit) * part;
            }
        });
    }
    Some(samples)
}

/// With no cost below 0, one client at a time in the given order.
fn least_squares<'a>(samples: impl Iterator<Item = &'a Sample>, order: &[usize]) -> Vec<f64> {
    let (mut products, mut targets) = (vec![vec![0.0; order.len()]; order.len()], vec![0.0; order.len()]);
    for sample in samples {
        for (client, calls) in sample.calls.iter().enumerate() {
            targets[client] += calls * sample.spent;
            products[client].iter_mut().zip(&sample.calls).for_each(|(product, other)| *product += calls * other);
        }
    }
    let mut costs = vec![0.0; order.len()];
    for &client in order.iter().filter(|&&client| products[client][client] > 0.0).cycle().take(ROUNDS * order.len()) {
        let shortfall = targets[client] - dot(&products[client], &costs);
        costs[client] = (costs[client] + shortfall / products[client][client]).max(0.0);
    }
    costs
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
