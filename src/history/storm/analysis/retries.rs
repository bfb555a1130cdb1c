//! Who was refused, and whether their retries made it worse.

use std::collections::BTreeMap;

use super::group::Group;
use crate::history::rollup::{Caller, Refused, RetryStats, Second};
use crate::history::storm::summary::{ClientPart, Retries};
use crate::model::{Label, number};

/// The rate before the storm is the highest over these spans, so that a job that had just begun is not a retry loop.
const BASELINES: [Second; 4] = [1, 3, 10, 30];
/// Fewer calls than this are no rate, and fewer seconds no storm to compare it with.
const FEWEST_CALLS: f64 = 5.0;
const FEWEST_SECONDS: Second = 3;
/// The OpenAI and Anthropic SDKs make three attempts by default, which is no loop.
const LOOP_AMPLIFICATION: f64 = 3.5;
const LOOP_GROWTH: f64 = 3.5;
const FEWEST_LOOP_REFUSALS: u64 = 10;
/// A brief loss of captures, which may leave no other trace, makes up to this many retries look early, and this share.
const STRAYS: (u64, f64) = (3, 0.2);
/// The same for a sample, which nothing rules out where no quota was seen to run out.
const STRAYS_IN_A_SAMPLE: (u64, f64) = (10, 0.75);

/// Fills in each client's refusals and retries, and returns those of all together. `clients` are sorted by name.
/// `is_partial`: captures are known to be missing, or the agent restarted and forgot who had been asked to wait.
pub(super) fn attach(group: &Group<'_>, is_partial: bool, clients: &mut Vec<ClientPart>) -> Retries {
    let mut by_client = BTreeMap::<&Label, (u64, Vec<&Caller>)>::new();
    for member in &group.members {
        by_client.entry(&member.caller.client).or_default().0 += member.refused;
    }
    for caller in group.callers() {
        by_client.entry(&caller.client).and_modify(|(_, callers)| callers.push(caller));
    }
    let (spenders, mut early) = (clients.len(), None);
    for (client, (refused, callers)) in by_client {
        let index = clients[..spenders].binary_search_by(|part| part.client.cmp(client)).unwrap_or_else(|_| {
            clients.push(ClientPart { client: client.clone(), ..ClientPart::default() });
            clients.len() - 1
        });
        (clients[index].refused, clients[index].retries) = (refused, retries(group, &callers, is_partial));
        early = clients[index].retries.early.map(|own| own + early.unwrap_or(0)).or(early);
    }
    Retries { early, ..retries(group, &group.callers().collect::<Vec<_>>(), is_partial) }
}

/// A client that waits as long as it is asked to is in no loop, however often it tries.
pub(super) fn is_loop(part: &ClientPart) -> bool {
    let Retries { count, amplification, early, sent_during_wait, call_rate_growth } = part.retries;
    let is_most = |calls: u64| calls * 2 >= part.refused;
    let has_looped = match (count, sent_during_wait) {
        (Some(_), Some(_)) => early.is_some_and(is_most),
        (Some(_), None) => amplification >= Some(LOOP_AMPLIFICATION),
        (None, _) => call_rate_growth >= Some(LOOP_GROWTH) && sent_during_wait.is_none_or(is_most),
    };
    has_looped && part.refused >= FEWEST_LOOP_REFUSALS
}

fn retries(group: &Group<'_>, callers: &[&Caller], is_partial: bool) -> Retries {
    let (start, end) = (group.onset, group.end);
    let served = |first, last| {
        callers.iter().map(|caller| caller.served.sum(first, last, |served| served.calls.into())).sum::<f64>()
    };
    let refused = |value: fn(&Refused) -> u32| {
        let tracks = callers.iter().flat_map(|caller| &caller.refusals);
        tracks.map(|refusals| refusals.track.sum(start, end, |cell| value(cell).into())).sum::<f64>()
    };
    let stat = |last: Second, value: fn(&RetryStats) -> u32| {
        callers.iter().map(|caller| caller.retries.sum(start, last, |cell| value(cell).into())).sum::<f64>()
    };
    let total = |value| stat(group.aftermath(), value).round() as u64;
    let attempts = served(start, end) + refused(|cell| cell.calls);
    let first_attempts = (attempts - stat(end, |cell| cell.retries)).max(1.0);

    let rate_before = |seconds: Second| {
        // The storm's first second counts, since a burst can fill a bucket and overflow it within one.
        let first = start.saturating_sub(seconds - 1);
        Some(served(first, start)).filter(|&calls| calls >= FEWEST_CALLS).map(|calls| calls / f64::from(seconds))
    };
    let baseline = BASELINES.into_iter().filter_map(rate_before).reduce(f64::max);
    let seconds = Some(end - start).filter(|&seconds| seconds >= FEWEST_SECONDS);
    let growth = baseline.zip(seconds).map(|(baseline, seconds)| attempts / (f64::from(seconds) + 1.0) / baseline);

    let is_numbered = refused(|cell| cell.numbered) > 0.0;
    let was_asked_to_wait = group.models.iter().any(|(_, evidence)| evidence.burst.waits.count > 0);
    // With a refusal missing, each later retry is matched with the wrong one and looks early.
    let (count, early) = (total(|cell| cell.retries), total(|cell| cell.early));
    let (strays, stray_share) = if group.quota.is_some() { STRAYS } else { STRAYS_IN_A_SAMPLE };
    let may_be_stray = early < strays || (early as f64) < stray_share * count as f64;
    let is_complete = !is_partial && total(|cell| cell.unmatched) == 0 && !may_be_stray;
    Retries {
        count: is_numbered.then_some(count),
        amplification: is_numbered.then(|| number::to_millis(1.0 + count as f64 / first_attempts)),
        early: (is_numbered && was_asked_to_wait && (is_complete || early == 0)).then_some(early),
        sent_during_wait: was_asked_to_wait.then(|| total(|cell| cell.sent_during_wait)),
        call_rate_growth: growth.map(number::to_millis),
    }
}
