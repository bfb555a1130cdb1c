//! Who spent the quota.

use std::collections::BTreeMap;

use super::group::Group;
use super::ran_out::levels_around;
use super::spend::Spend;
use super::{costs, unseen};
use crate::history::rollup::{Amounts, Cell, Level, Second, second};
use crate::history::storm::summary::{ClientPart, Spending};
use crate::model::{Label, LimiterKind, Unit, number};

/// With usage on fewer of the calls than this, the rest could pass for an unseen consumer.
const WELL_METERED: f64 = 0.9;
/// Less of a quota than this is not worth a remark.
const NOTABLE_PART: f64 = 0.1;
/// Where headers and captures differ by more than this share, the costs that captures state are checked.
const LARGE_DISCREPANCY: f64 = 0.2;
/// Costs are wrong beyond doubt if the headers show less than this share of them.
const DISPROOF: f64 = 0.7;
/// Captures that account for less than this share of the spending may be a sample.
const FULL_COVERAGE: f64 = 0.8;

pub(super) struct Breakdown {
    pub spending: Spending,
    pub by_client: BTreeMap<Label, Spend>,
    /// What the headers show to have been spent, by anyone.
    pub by_headers: f64,
    /// When captures began, and what was already gone then.
    pub spent_earlier: Option<(Second, f64)>,
    pub stated: Stated,
    /// The share of the limit that surely went to calls in no capture. Only where the window is not known: the drain
    /// may then span many windows, whose captures make up for it in the totals.
    pub unexplained_fall: f64,
}

/// What the headers say of the costs that captures state.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stated {
    Believed,
    /// The provider took more or less, and what it took has been fitted.
    Corrected,
    /// It took far less, and from whom cannot be told.
    Disproved,
}

impl Breakdown {
    pub fn clients(&self) -> Vec<ClientPart> {
        let part = |(client, spend): (&Label, &Spend)| ClientPart {
            client: client.clone(),
            spent: spend.spent.round(),
            share: share(spend.spent, self.spending.total),
            served: spend.served.round() as u64,
            ..ClientPart::default()
        };
        self.by_client.iter().map(part).collect()
    }
}

pub(super) fn break_down(group: &Group<'_>) -> Breakdown {
    let quota = group.emptied_quota();
    let wanted = group.quota.as_ref().map_or(Unit::Tokens, |quota| quota.track.unit);
    let mut by_client = tally(group, wanted);
    let windowless = quota.filter(|quota| quota.window().is_none() && quota.lowered_from.is_none());
    let fall = windowless.map_or(0.0, |quota| unseen::unexplained_fall(group, quota.track));
    let by_headers = spent_by_headers(group, fall);

    let is_stated = by_client.values().all(|spend| spend.stated_cost(wanted).is_some());
    let costs = if is_stated || quota.is_none() { None } else { costs::estimate(group, &by_client, wanted) };
    let is_estimated = costs.is_some();
    let unit = if is_stated || is_estimated { wanted } else { Unit::Requests };
    for (client, spend) in &mut by_client {
        let estimate = || costs.as_ref()?.get(client).map(|cost| cost * spend.calls);
        spend.spent = spend.stated_cost(unit).or_else(estimate).unwrap_or(0.0);
    }

    let sum = |value: fn(&Spend) -> f64| by_client.values().map(value).sum::<f64>();
    let is_metered = wanted == Unit::Requests || sum(|spend| spend.metered) >= WELL_METERED * sum(|spend| spend.calls);
    let has_headers =
        is_stated && is_metered && by_headers > 0.0 && quota.is_some_and(|quota| !quota.track.is_declared);
    let coverage =
        Some(share(sum(|spend| spend.spent), by_headers)).filter(|&share| has_headers && share < FULL_COVERAGE);
    let stated = if has_headers { check_stated(group, &mut by_client, unit, by_headers) } else { Stated::Believed };

    let sees_others = has_headers && stated == Stated::Believed;
    let seen: f64 = by_client.values().map(|spend| spend.spent).sum();
    let unseen = if sees_others { (by_headers - seen).max(0.0) } else { 0.0 };
    let spent_earlier = spent_before_captures(group).filter(|_| unit == wanted);
    let total = seen + unseen + spent_earlier.map_or(0.0, |(_, units)| units);
    let spending = Spending {
        since: group.since.into(),
        unit,
        estimated: is_estimated || stated == Stated::Corrected,
        total: total.round(),
        unseen_share: sees_others.then(|| share(unseen, total)),
        coverage,
    };
    let limit = quota.and_then(|quota| quota.track.limit).filter(|_| sees_others);
    let unexplained_fall = limit.map_or(0.0, |limit| share(fall, limit));
    Breakdown { spending, by_client, by_headers, spent_earlier, stated, unexplained_fall }
}

/// What the reports show that all consumers spent. That rests on what was believed of the limiter at the time, so it is
/// checked against what holds for any: a quota is empty only if its whole limit was spent within the last window.
fn spent_by_headers(group: &Group<'_>, unexplained_fall: f64) -> f64 {
    let Some(quota) = group.emptied_quota() else { return 0.0 };
    let spent = quota.spent(group.since, group.end) + first_calls(group).map_or(0.0, |first| first.unshown);
    let Some(limit) = quota.track.limit.filter(|_| quota.lowered_from.is_none()) else { return spent };
    let captured = |first, last| {
        let cost = |served: &Amounts| served.cost(quota.track.unit);
        group.paying_callers().map(|caller| caller.served.sum(first, last, cost)).sum::<f64>()
    };
    let is_window = quota.track.limiter != Some(LimiterKind::TokenBucket);
    let drained = captured(group.since, group.onset);
    if is_window && drained >= WELL_METERED * limit {
        let captured = captured(group.since, group.end);
        if unexplained_fall > NOTABLE_PART * limit {
            return captured + unexplained_fall;
        }
        return if WELL_METERED * drained <= limit { captured } else { spent.min(captured) };
    }
    let window_start = quota.window().map(|window| group.onset.saturating_sub(second(window)));
    let watched = window_start.filter(|&start| is_window && quota.track.first_seen() <= start);
    let left = levels_around(quota.track, group.onset, group.onset).next().map_or(limit, |cell| cell.tally.low.into());
    let coverage = watched.map_or(1.0, |start| captured(start, group.onset) / (limit - left));
    if coverage > 0.0 && coverage < FULL_COVERAGE {
        spent.max(captured(group.since, group.end) / coverage)
    } else {
        spent
    }
}

/// Where the headers and the captures disagree, replaces what each client is said to have spent, if a fit can.
fn check_stated(group: &Group<'_>, by_client: &mut BTreeMap<Label, Spend>, unit: Unit, by_headers: f64) -> Stated {
    let stated: f64 = by_client.values().map(|spend| spend.spent).sum();
    let most_spent = by_headers + first_calls(group).map_or(0.0, |first| first.earlier.max(0.0));
    let charges = if stated < (1.0 - LARGE_DISCREPANCY) * by_headers {
        costs::with_surcharges(group, by_client, unit)
    } else if most_spent < (1.0 - LARGE_DISCREPANCY) * stated {
        costs::by_calls_alone(group, by_client, unit)
    } else {
        None
    };
    let Some(charges) = charges else {
        return if most_spent < DISPROOF * stated { Stated::Disproved } else { Stated::Believed };
    };
    by_client.values_mut().zip(charges).for_each(|(spend, charged)| spend.spent = charged);
    Stated::Corrected
}

/// The quota's first reports and what they showed to be gone, if they are part of the drain.
fn first_sight<'a>(group: &'a Group<'_>) -> Option<(&'a Cell<Level>, f64)> {
    group.emptied_quota()?.first_sight().filter(|(cell, _)| cell.first >= group.since)
}

/// What the quota's first reports showed to be gone, beyond any fall between them.
struct FirstCalls {
    at: Second,
    /// Taken by their own calls, and by earlier ones.
    unshown: f64,
    earlier: f64,
}

fn first_calls(group: &Group<'_>) -> Option<FirstCalls> {
    let ((cell, gone), unit) = (first_sight(group)?, group.quota.as_ref()?.track.unit);
    let cost = |served: &Amounts| served.cost(unit);
    let seen: f64 = group.paying_callers().map(|caller| caller.served.sum(cell.first, cell.last, cost)).sum();
    let shown = f64::from(cell.tally.spent);
    Some(FirstCalls { at: cell.first, unshown: (seen.min(gone) - shown).max(0.0), earlier: gone - seen.max(shown) })
}

fn spent_before_captures(group: &Group<'_>) -> Option<(Second, f64)> {
    let (first, limit) = (first_calls(group)?, group.quota.as_ref()?.track.limit?);
    (first.earlier > NOTABLE_PART * limit).then_some((first.at, first.earlier))
}

fn tally(group: &Group<'_>, unit: Unit) -> BTreeMap<Label, Spend> {
    let mut by_client = BTreeMap::<Label, Spend>::new();
    for caller in group.limited_callers() {
        if caller.served.within(group.since, group.end).is_empty() {
            continue;
        }
        let sum = |value: &dyn Fn(&Amounts) -> f64| caller.served.sum(group.since, group.end, value);
        let spend = by_client.entry(caller.client.clone()).or_default();
        let calls = sum(&|served| served.calls.into());
        spend.served += calls;
        if caller.is_free() {
            continue;
        }
        spend.calls += calls;
        spend.metered += sum(&|served| served.metered.into());
        spend.stated += sum(&|served| served.cost(unit));
    }
    by_client
}

pub(super) fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { number::to_millis((part / whole).min(1.0).abs()) } else { 0.0 }
}
