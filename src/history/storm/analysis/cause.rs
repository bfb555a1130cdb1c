//! Who or what is to blame. Without evidence, the cause is unknown.

use super::demand::Demand;
use super::group::Group;
use super::spending::{Breakdown, share};
use super::{retries, unseen};
use crate::history::rollup::{Caller, FULL, Second};
use crate::history::storm::summary::{Cause, ClientPart, Gap, Kind};
use crate::model::{Label, OVERFLOW, Reason};

/// Below this share of the demand, a client is not blamed for asking what it always has.
const OVERWHELMING: f64 = 0.75;
/// With more of the demand than this unaccounted for, it cannot be said that nobody stood out.
const MOST_UNACCOUNTED: f64 = 0.15;
/// Calls that come this many times faster once refusals begin include retries.
const RETRYING_GROWTH: f64 = 1.5;
/// A client that waits for its answers slows to under this share of its pace when it is refused.
const HELD_BACK: f64 = 0.6;
/// Its pace is taken over this long before the first refusal, and at least this long after.
const PACE_SECONDS: Second = 10;

/// Fills in each client's `demand_share`, and gives the cause and the culprit.
pub(super) fn find(
    group: &Group<'_>,
    breakdown: &Breakdown,
    demand: Option<&Demand<'_>>,
    gaps: &[Gap],
    clients: &mut [ClientPart],
) -> (Cause, Option<Label>) {
    if let Some(shares) = demand.map(Demand::shares) {
        clients.iter_mut().for_each(|part| part.demand_share = shares.get(&part.client).copied());
    } else if group.reason == Some(Reason::Concurrency) {
        share_time_in_flight(group, clients);
    }
    let blame = |cause, part: &ClientPart| (cause, Some(part.client.clone()));
    match group.kind {
        Kind::Overload | Kind::LoweredLimit => return (Cause::Provider, None),
        // A cap counts money over a billing period, and the captures show neither.
        Kind::SpendCap => return (Cause::Unknown, None),
        Kind::RateLimit => {}
    }
    if group.reason == Some(Reason::TooLarge) {
        let sender = clients.iter().find(|part| is_named(part) && 2 * part.refused > group.refused);
        return (Cause::OversizedCalls, sender.map(|part| part.client.clone()));
    }
    if breakdown.spending.unseen_share.is_some_and(|share| share > 0.5) {
        let is_in_drain = |gap: &Gap| gap.end > group.since.into() && gap.start <= group.first;
        let is_proven = !gaps.iter().any(is_in_drain) && unseen::rules_out_sampling(group, breakdown.spending.unit);
        return (if is_proven { Cause::UnseenConsumer } else { Cause::Unknown }, None);
    }
    if breakdown.unexplained_fall > 0.5 {
        return (Cause::Unknown, None);
    }

    let asked = |part: &ClientPart| part.demand_share.unwrap_or(0.0);
    let top = clients.iter().filter(|part| part.demand_share.is_some()).max_by(|a, b| asked(a).total_cmp(&asked(b)));
    // Refusals that no quota explains may be of several models, and the finding is about one.
    let is_at_model = |part: &ClientPart| {
        group.members.iter().any(|member| member.model == group.model && member.caller.client == part.client)
    };
    let looping = clients.iter().filter(|part| is_named(part) && retries::is_loop(part) && is_at_model(part));
    let looping = looping.max_by_key(|part| part.refused);
    // Without retry counts, patient retries raise a call rate too. That alone convicts no client among many.
    let blame_loop = |part: &ClientPart| {
        let has_evidence = part.retries.count.is_some() || (part.share > 0.5 && breakdown.spending.coverage.is_none());
        if has_evidence { blame(Cause::RetryLoop, part) } else { (Cause::Unknown, None) }
    };
    let Some(top) = top else { return looping.map_or((Cause::Unknown, None), blame_loop) };
    // After a reset, whoever's old calls come back first gets most, which does not show who asked for too much.
    let backlog = |part: &ClientPart| asked(part) * demand.map_or(0.0, |demand| demand.backlog(&part.client));
    let load_before = || demand.and_then(|demand| demand.load_before(&top.client));
    let was_greedy = || asked(top) >= OVERWHELMING && load_before() >= Some(OVERWHELMING);
    let won_a_race = || asked(top) - backlog(top) <= 0.5 && !was_greedy();
    let unaccounted = 1.0 - clients.iter().map(asked).sum::<f64>();
    let surge = demand.and_then(Demand::hidden_surge);
    let is_clear = asked(top) >= OVERWHELMING && top.retries.call_rate_growth < Some(RETRYING_GROWTH);
    let may_count_retries = top.refused > 0 && top.retries.count.is_none() && !is_clear;
    let is_steady = || asked(top) < OVERWHELMING && demand.is_some_and(|demand| is_steady(group, demand, top, clients));
    match looping {
        // Retries that pass for new calls make a victim look like the client that asked for most.
        _ if may_count_retries && asked(top) > 0.5 && top.share <= 0.5 => (Cause::Unknown, None),
        Some(looping) if looping.client == top.client && asked(top) > 0.5 => blame_loop(top),
        // Refusals alone do not show who emptied the quota.
        _ if demand.is_some() && clients.iter().all(|part| part.served == 0) => (Cause::Unknown, None),
        _ if asked(top) > 0.5
            && (!is_named(top) || won_a_race() || surge.is_some_and(|client| *client != top.client)) =>
        {
            (Cause::Unknown, None)
        }
        // A sample can give anyone a slight lead.
        _ if asked(top) < OVERWHELMING && breakdown.spending.coverage.is_some_and(|seen| seen < 0.5) => {
            (Cause::Unknown, None)
        }
        _ if asked(top) > 0.5 && !is_steady() => blame(Cause::GreedyClient, top),
        _ if unaccounted.max(breakdown.spending.unseen_share.unwrap_or(0.0)) > MOST_UNACCOUNTED => {
            (Cause::Unknown, None)
        }
        // The same retries can also hide the client that did.
        _ if may_count_retries && clients.iter().any(|part| part.share > 0.5 && part.client != top.client) => {
            (Cause::Unknown, None)
        }
        Some(looping) => blame_loop(looping),
        None if clients.iter().filter(|part| asked(part) > 0.0).count() < 2 => (Cause::Unknown, None),
        None if surge.is_some() => (Cause::Unknown, None),
        // Calls left over from an earlier storm may all be one client's doing.
        None if clients.iter().map(backlog).sum::<f64>() > MOST_UNACCOUNTED => (Cause::Unknown, None),
        None => (Cause::SharedDemand, None),
    }
}

/// Whether the client sends as fast as it is served. Its new calls then slow down once it is refused.
pub(super) fn takes_any_limit(group: &Group<'_>, client: &Label) -> bool {
    let callers = || group.paying_callers().filter(|caller| caller.client == *client);
    let last = callers().map(|caller| caller.throttled.last_second()).max().unwrap_or(0).min(group.end);
    let pace = |first: Second, last: Second| {
        let calls: f64 = callers().map(|caller| caller.demand(first, last, |amounts| amounts.calls.into())).sum();
        calls / f64::from(last - first + 1)
    };
    let began = callers().map(|caller| caller.served.first_second()).min().unwrap_or(0);
    let before = group.onset.saturating_sub(PACE_SECONDS).max(began).min(group.onset);
    let unhindered = pace(before, group.onset);
    last >= group.onset.saturating_add(PACE_SECONDS)
        && unhindered * f64::from(group.onset - before + 1) >= f64::from(2 * PACE_SECONDS)
        && pace(group.onset + 1, last) < HELD_BACK * unhindered
}

fn is_named(part: &ClientPart) -> bool {
    !part.client.is_empty() && part.client != OVERFLOW
}

/// Whether its demand grew less than the others' did, from a window in which the limit was enough.
fn is_steady(group: &Group<'_>, demand: &Demand<'_>, top: &ClientPart, clients: &[ClientPart]) -> bool {
    let calm_end = group.since.saturating_sub(1);
    let calm = (calm_end.saturating_sub(demand.peak.1 - demand.peak.0), calm_end);
    let growth = |part: &ClientPart| demand.of_client(&part.client, demand.peak) - demand.of_client(&part.client, calm);
    let was_enough =
        clients.iter().map(|part| demand.of_client(&part.client, calm)).sum::<f64>() < FULL * demand.limit();
    was_enough && 2.0 * growth(top) < clients.iter().map(growth).sum()
}

/// Left unknown unless every client's captures give durations.
fn share_time_in_flight(group: &Group<'_>, clients: &mut [ClientPart]) {
    let seconds = |part: &ClientPart| {
        let own = group.limited_callers().filter(|caller| caller.client == part.client);
        own.map(|caller| {
            caller.served.sum(group.onset.saturating_sub(PACE_SECONDS), group.end, |served| served.seconds.into())
        })
        .sum::<f64>()
    };
    let held: Vec<f64> = clients.iter().map(seconds).collect();
    let is_timed = |caller: &Caller| caller.served.total().seconds > 0.0 || caller.served.total().calls == 0;
    let total: f64 = held.iter().sum();
    if total > 0.0 && group.limited_callers().all(is_timed) {
        clients.iter_mut().zip(held).for_each(|(part, seconds)| part.demand_share = Some(share(seconds, total)));
    }
}
