//! Who spent the quota.

use std::collections::BTreeMap;

use super::{Scene, costs};
use crate::history::rollup::{Activity, Amounts, Caller, Cell, Level, Second, second};
use crate::history::storm::evidence::SPEND_CAP_LEAD_UP;
use crate::history::storm::summary::{ClientPart, Kind, Spending};
use crate::model::{Label, Unit, number};

/// How far back a drain is followed, unless the window is longer.
const LONGEST_DRAIN: f64 = 900.0;
/// The same, when the window is not known.
const LONGEST_UNKNOWN_DRAIN: f64 = 3_600.0;
/// How far back spending counts when nothing was seen to drain, unless the window is longer.
const DEFAULT_LEAD_UP: f64 = 60.0;
/// With usage on fewer of the calls than this, the rest could pass for an unseen consumer.
const WELL_METERED: f64 = 0.9;
/// Less of a quota than this is not worth a remark.
const NOTABLE_PART: f64 = 0.1;
/// Where headers and captures differ by more than this share, the costs that captures state are checked.
const LARGE_DISCREPANCY: f64 = 0.2;
/// Costs are wrong beyond doubt if the headers show less than this share of them.
const DISPROOF: f64 = 0.7;

pub(super) struct Breakdown {
    pub spending: Spending,
    pub by_client: BTreeMap<Label, Spend>,
    /// What the headers show to have been spent, by anyone.
    pub by_headers: f64,
    /// When captures began, and what was already gone then.
    pub unwatched: Option<(Second, f64)>,
    pub stated: Stated,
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

#[derive(Clone, Copy, Default)]
pub(super) struct Spend {
    pub served: f64,
    /// Those of `served` that were not free.
    pub calls: f64,
    /// In the unit of the spending.
    pub spent: f64,
    metered: f64,
    stated: f64,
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

impl Spend {
    /// By its own word, with calls that gave no usage taken to be like the others.
    pub fn stated_cost(&self, unit: Unit) -> Option<f64> {
        match unit {
            Unit::Requests => Some(self.calls),
            _ if self.stated > 0.0 && self.metered * 2.0 >= self.calls => {
                Some(self.stated * (self.calls / self.metered).max(1.0))
            }
            _ => (self.calls == 0.0).then_some(0.0),
        }
    }
}

pub(super) fn since(scene: &Scene<'_>) -> Second {
    let back = |seconds: f64| scene.onset.saturating_sub(second(seconds));
    let window = scene.quota.as_ref().and_then(|quota| quota.window());
    let longest = window.map_or(LONGEST_UNKNOWN_DRAIN, |window| window.max(LONGEST_DRAIN));
    let drained = scene.quota.as_ref().and_then(|quota| quota.drain_start(scene.onset, back(longest)));
    let lead_up = if scene.kind == Kind::SpendCap { SPEND_CAP_LEAD_UP } else { DEFAULT_LEAD_UP };
    let first_capture = spenders(scene).filter_map(Activity::extent).map(|(first, _)| first).min();
    drained.unwrap_or(back(window.unwrap_or(0.0).max(lead_up))).max(first_capture.unwrap_or(0)).min(scene.onset)
}

pub(super) fn break_down(scene: &Scene<'_>) -> Breakdown {
    let quota = scene.quota.as_ref();
    let wanted = quota.map_or(Unit::Tokens, |quota| quota.track.unit);
    let mut by_client = tally(scene, wanted);
    let family = quota.iter().flat_map(|quota| &quota.family);
    let by_headers: f64 =
        family.map(|quota| quota.levels.sum(scene.since, scene.end, |level| level.spent.into())).sum();

    let is_stated = by_client.values().all(|spend| spend.stated_cost(wanted).is_some());
    let costs = if is_stated { None } else { costs::estimate(scene, &by_client, wanted) };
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
    let stated = if has_headers { check_stated(scene, &mut by_client, unit, by_headers) } else { Stated::Believed };

    let sees_others = has_headers && stated == Stated::Believed;
    let seen: f64 = by_client.values().map(|spend| spend.spent).sum();
    let total = if sees_others { seen.max(by_headers) } else { seen };
    let spending = Spending {
        since: scene.since.into(),
        unit,
        estimated: is_estimated || stated == Stated::Corrected,
        total: total.round(),
        unseen_share: sees_others.then(|| share(total - seen, total)),
    };
    let unwatched = spent_unwatched(scene).filter(|_| unit == wanted);
    Breakdown { spending, by_client, by_headers, unwatched, stated }
}

/// Where the headers and the captures disagree, replaces what each client is said to have spent, if a fit can.
fn check_stated(scene: &Scene<'_>, by_client: &mut BTreeMap<Label, Spend>, unit: Unit, by_headers: f64) -> Stated {
    let stated: f64 = by_client.values().map(|spend| spend.spent).sum();
    // The calls behind the first reports are in no fall.
    let most_spent = by_headers + first_sight(scene).map_or(0.0, |(_, gone)| gone);
    let charges = if stated < (1.0 - LARGE_DISCREPANCY) * by_headers {
        costs::with_surcharges(scene, by_client, unit)
    } else if most_spent < (1.0 - LARGE_DISCREPANCY) * stated {
        costs::by_calls_alone(scene, by_client, unit)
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
fn first_sight<'a>(scene: &'a Scene<'_>) -> Option<(&'a Cell<Level>, f64)> {
    scene.quota.as_ref()?.first_sight().filter(|(cell, _)| cell.first >= scene.since)
}

/// The part of the quota that its first reports showed to be gone, and that their own calls do not explain.
fn spent_unwatched(scene: &Scene<'_>) -> Option<(Second, f64)> {
    let quota = scene.quota.as_ref()?;
    let (cell, gone) = first_sight(scene)?;
    let callers = scene.part.activity.callers.iter().filter(|caller| draws_on_quota(scene, caller));
    let seen: f64 =
        callers.map(|caller| caller.served.sum(cell.first, cell.last, |served| served.cost(quota.track.unit))).sum();
    let unexplained = gone - seen.max(cell.tally.spent.into());
    (unexplained > NOTABLE_PART * quota.track.limit?).then_some((cell.first, unexplained))
}

pub(super) fn draws_on_quota(scene: &Scene<'_>, caller: &Caller) -> bool {
    !caller.is_free() && is_under_quota(scene, caller)
}

/// Calls that report no quota, such as a stream's usage, are taken to be under any.
fn is_under_quota(scene: &Scene<'_>, caller: &Caller) -> bool {
    let is_reported = |quota: &super::FirstQuota<'_>| quota.family.iter().any(|kin| caller.quotas.contains(&kin.id));
    caller.quotas.is_empty() || scene.quota.as_ref().is_none_or(is_reported)
}

/// Every model draws on a spend cap, and only one on a rate limit.
fn spenders<'a>(scene: &'a Scene<'_>) -> impl Iterator<Item = &'a Activity> {
    let is_shared = matches!(scene.kind, Kind::SpendCap | Kind::Overload);
    let parts = scene.case.models.iter().filter(move |(model, _)| is_shared || *model == scene.model);
    parts.map(|(_, part)| &part.activity)
}

fn tally(scene: &Scene<'_>, unit: Unit) -> BTreeMap<Label, Spend> {
    let mut by_client = BTreeMap::<Label, Spend>::new();
    for caller in spenders(scene).flat_map(|activity| &activity.callers).filter(|caller| is_under_quota(scene, caller))
    {
        if caller.served.within(scene.since, scene.end).is_empty() {
            continue;
        }
        let sum = |value: &dyn Fn(&Amounts) -> f64| caller.served.sum(scene.since, scene.end, value);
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

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { number::to_millis((part / whole).min(1.0)) } else { 0.0 }
}
