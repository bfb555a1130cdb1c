//! Puts a plan together, one scope at a time.

use std::collections::BTreeMap;

use super::advice::{self, LEAST_HISTORY, NEAR};
use super::backfill::{self, Duration, Usual};
use super::bucket::{BucketId, HOUR, Terms};
use super::past::{Completeness, MOSTLY_CAPTURED, Past};
use super::query::Query;
use super::report::{BucketPlan, Plan};
use super::summary::Summary;
use super::what_if::{Outcome, Records, what_if};
use super::{sentences, timing, trend};
use crate::history::rollup::Second;
use crate::model::{BucketKey, Label, ScopeId};

/// Replays about `budget` samples at most, which bounds its time. Summaries stand in for the rest.
pub fn plan(records: &dyn Records, query: &Query, mut budget: usize) -> anyhow::Result<Plan> {
    let mut scopes = BTreeMap::<ScopeId, Vec<_>>::new();
    for (key, id, terms) in records.buckets()?.into_iter().filter(|(_, _, terms)| terms.seen >= query.since) {
        scopes.entry(id.scope.clone()).or_default().push((key, id, terms));
    }
    // A bucket's plan also depends on the others that its calls spend.
    scopes.retain(|_, members| members.iter().any(|(_, id, _)| is_selected(id, query)));
    let mut unplanned: usize = scopes.values().map(Vec::len).sum();
    let (mut buckets, mut has_client) = (Vec::new(), false);
    for members in scopes.into_values() {
        let read = |(key, id, terms)| read(records, key, id, terms, query, budget / unplanned);
        let pasts = members.into_iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
        let mut planned = Vec::new();
        for past in &pasts {
            let outcome = what_if(past, query, records, budget / unplanned)?;
            (budget, unplanned) = (budget.saturating_sub(outcome.replayed), unplanned - 1);
            let has_spent = |name| past.summaries.iter().any(|(kept, _)| kept.client(name).is_some());
            has_client |= query.client.as_ref().is_some_and(has_spent);
            let completeness = past.completeness(&pasts);
            let is_lower_bound = completeness == Completeness::LowerBound;
            let usual = query.backfill.and_then(|_| Usual::new(past, &outcome, is_lower_bound));
            planned.push((usual, past, outcome, completeness));
        }
        for (_, past, outcome, completeness) in planned.iter().filter(|(_, past, ..)| is_listed(past, query)) {
            let spent = planned.iter().filter(|(_, other, ..)| past.is_spent_with(&other.id));
            let usual = spent.map(|(usual, other, ..)| usual.as_ref().ok_or(&other.id.bucket));
            let backfill = query.backfill.and_then(|job| match usual.collect::<Result<Vec<_>, _>>() {
                Ok(spent) => backfill::duration(job, &spent),
                Err(unknown) => Some((Duration::Unknown, unknown)),
            });
            buckets.push(plan_bucket(past, *completeness, outcome, backfill, query));
        }
    }

    let tightness =
        |bucket: &BucketPlan| bucket.tightness().or_else(|| Some(bucket.peak? / bucket.limit?)).unwrap_or(-1.0);
    buckets.sort_by(|a, b| tightness(b).total_cmp(&tightness(a)).then_with(|| a.name().cmp(&b.name())));
    let (total, outgrown) = (buckets.len(), buckets.iter().filter(|bucket| bucket.is_outgrown()).count());
    let conclusion = sentences::conclusion(&buckets, query);
    buckets.truncate(query.limit);
    buckets.iter_mut().skip(query.charts).for_each(|bucket| bucket.chart = None);
    let stranger = query.client.iter().filter(|_| !has_client && total > 0);
    let caveats = stranger.map(|name| format!("No client named {name} spent these buckets, so nothing was scaled."));
    Ok(Plan { buckets, total, outgrown, conclusion, caveats: caveats.collect() })
}

fn matches(wanted: &Option<String>, name: &Label) -> bool {
    wanted.as_ref().is_none_or(|wanted| name.is_named(wanted))
}

/// As the `account` label has it.
fn account(id: &BucketId) -> Label {
    BucketKey { bucket: id.bucket.clone(), owner: id.owner.clone() }.account(&id.scope.account)
}

/// An account's name also selects its projects and regions.
fn is_selected(id: &BucketId, query: &Query) -> bool {
    let account = account(id);
    let mut wholes = account.match_indices('/').map(|(end, _)| Label::new(&account[..end]));
    (matches(&query.account, &account) || wholes.any(|whole| matches(&query.account, &whole)))
        && matches(&query.provider, &id.scope.provider)
        && matches(&query.model, &id.scope.model)
        && matches(&query.bucket, &id.bucket)
}

fn is_listed(past: &Past, query: &Query) -> bool {
    let has_demand = !past.summaries.is_empty() || (past.terms.window.is_none() && past.terms.seen < query.until);
    has_demand && is_selected(&past.id, query)
}

/// An hour that the period cuts is summarized anew, if its samples are kept and the budget allows.
fn read(
    records: &dyn Records,
    key: i64,
    id: BucketId,
    terms: Terms,
    query: &Query,
    budget: usize,
) -> anyhow::Result<Past> {
    let mut summaries = Vec::new();
    for (summary, has_samples) in records.summaries(key, query.since..query.until)? {
        let period = summary.first.max(query.since)..summary.last.saturating_add(1).min(query.until);
        if Some(summary.window) != terms.span() || period.is_empty() {
            continue;
        } else if has_samples && budget >= HOUR as usize && period.len() as Second <= summary.last - summary.first {
            let samples = records.samples(key, period.start.saturating_sub(terms.lead())..period.end)?;
            summaries.extend(Summary::new(&samples, &terms, period).map(|part| (part, true)));
        } else {
            summaries.push((summary, has_samples));
        }
    }
    Ok(Past { key, id, terms, summaries })
}

fn plan_bucket(
    past: &Past,
    completeness: Completeness,
    outcome: &Outcome,
    backfill: Option<(Duration, &Label)>,
    query: &Query,
) -> BucketPlan {
    let Past { id, terms, .. } = past;
    let mut plan = BucketPlan {
        provider: id.scope.provider.clone(),
        account: account(id),
        model: id.scope.model.clone(),
        bucket: id.bucket.clone(),
        unit: terms.unit,
        limit: terms.limit,
        window: terms.window,
        limiter: terms.limiter,
        ..BucketPlan::default()
    };
    let summaries = || past.summaries.iter().map(|(summary, _)| summary);
    let mut all = Summary::default();
    summaries().for_each(|summary| all.merge(summary));
    if all.peak > 0.0 {
        measure(&mut plan, &all);
        let captured = past.captured_share().filter(|&share| share < MOSTLY_CAPTURED);
        plan.captured_share = captured.map(|share| (share * 100.0).round() / 100.0);
        plan.clients = advice::shares(&all, summaries());
        advise(&mut plan, &all, outcome, query);
        plan.captured_only = completeness == Completeness::Unchecked;
        if completeness == Completeness::LowerBound {
            keep_what_is_proved(&mut plan, &all, query);
        }
        if all.last - all.first < LEAST_HISTORY.0 || all.calls < LEAST_HISTORY.1 {
            (plan.advised_limit, plan.pacing, plan.is_too_early) = (None, None, true);
        }
        plan.chart = (query.charts > 0).then(|| timing::chart(&all));
        plan.request = sentences::request(&plan, query);
    }
    if let Some((duration, bound_by)) = &backfill
        && !matches!(duration, Duration::Unknown)
    {
        plan.backfill_bound_by = Some((*bound_by).clone());
        plan.backfill_seconds = if let Duration::Seconds(seconds) = duration { Some(seconds.round()) } else { None };
    }
    plan.findings = sentences::findings(&plan, query, backfill.as_ref());
    plan
}

/// A lower bound can show that a limit is too small, and never that it is large enough. Only reported levels can.
fn keep_what_is_proved(plan: &mut BucketPlan, all: &Summary, query: &Query) {
    let scale = if query.client.is_some() { query.scale.max(1.0) } else { query.scale };
    plan.lower_bound = true;
    plan.enough_limit = all.hidden.enough_limit.filter(|_| all.refused_calls == 0.0).map(|size| (size * scale).ceil());
    let is_enough = plan.enough_limit.zip(plan.limit).is_some_and(|(enough, limit)| enough <= limit);
    plan.refused_share = if is_enough { Some(0.0) } else { plan.refused_share.filter(|&share| share > 0.0) };
    plan.advised_limit = plan.advised_limit.filter(|_| plan.is_outgrown());
    (plan.needed_limit, plan.trend, plan.pacing) = (None, None, None);
}

/// What happened.
fn measure(plan: &mut BucketPlan, all: &Summary) {
    let recorded = f64::from(all.last - all.first);
    let percentile = |share: f64| {
        let level = if recorded > 0.0 { all.levels.level_exceeded_for((1.0 - share) * recorded) } else { all.peak };
        level.min(all.peak).round()
    };
    let above = |units: f64| if all.peak >= units { all.levels.seconds_above(units).round() } else { 0.0 };
    (plan.since, plan.until, plan.peak_at) = (Some(all.first), Some(all.last), Some(all.peak_at));
    (plan.peak, plan.p99, plan.p95) = (Some(all.peak.round()), Some(percentile(0.99)), Some(percentile(0.95)));
    plan.seconds_near_limit = plan.limit.map(|limit| above(NEAR * limit));
    plan.seconds_over_limit = plan.limit.map(|limit| above(limit + 0.5));
    plan.refused_calls = Some(all.refused_calls.into());
    plan.peak_hours = timing::peak_hours(all);
}

/// What would happen, and what to do.
fn advise(plan: &mut BucketPlan, all: &Summary, outcome: &Outcome, query: &Query) {
    let refused = outcome.refused.iter().sum::<f64>() / outcome.asked.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    plan.refused_share = plan.limit.map(|_| (refused * 1e6).round() / 1e6);
    plan.needed_limit = Some(outcome.needed_limit.ceil());
    let (peaks, scale) = (trend::daily_peaks(all), outcome.needed_limit / all.needed_limit);
    let trend = trend::trend(all, &peaks, plan.limit, scale);
    plan.advised_limit = Some(advice::advised_limit(all, scale, &peaks, &trend));
    plan.trend = Some(trend);
    if plan.captured_share.is_none() && query.client.is_none() {
        plan.pacing = advice::pacing(all, &plan.clients, query.scale);
    }
}
