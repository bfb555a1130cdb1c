//! Who was refused, and whether their retries made it worse.

use std::collections::BTreeMap;

use super::Scene;
use crate::history::rollup::{Caller, Refused, RetryStats, Second, Tally, second};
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

/// Fills in each client's refusals and retries, and returns those of all together.
pub(super) fn attach(scene: &Scene<'_>, clients: &mut Vec<ClientPart>) -> Retries {
    let all: Vec<&Caller> = scene.case.models.values().flat_map(|part| &part.activity.callers).collect();
    // For a client, the storm begins with the first refusal of a model at which it was refused.
    let mut by_client = BTreeMap::<&Label, (Second, Vec<&Caller>)>::new();
    for part in scene.case.models.values() {
        for caller in &part.activity.callers {
            let (start, callers) = by_client.entry(&caller.client).or_insert((scene.end, Vec::new()));
            if total_refused(&[caller]).calls > 0 {
                *start = second(part.burst.first).min(*start);
            }
            callers.push(caller);
        }
    }
    let spenders = clients.len();
    for (client, (start, callers)) in by_client {
        let refused = total_refused(&callers).calls;
        let index = match clients[..spenders].binary_search_by(|part| part.client.cmp(client)) {
            Ok(index) => index,
            Err(_) if refused == 0 => continue,
            Err(_) => {
                clients.push(ClientPart { client: client.clone(), ..ClientPart::default() });
                clients.len() - 1
            }
        };
        clients[index].refused = refused.into();
        clients[index].retries = retries(scene, &callers, start);
    }
    retries(scene, &all, second(scene.case.start))
}

pub(super) fn is_loop(part: &ClientPart) -> bool {
    let Retries { count, amplification, early, sent_during_wait, call_rate_growth } = part.retries;
    let is_most = |calls: u64| calls * 2 >= part.refused;
    let has_looped = match count {
        Some(_) => early.is_some_and(is_most) || amplification.is_some_and(|factor| factor >= LOOP_AMPLIFICATION),
        None => call_rate_growth.is_some_and(|factor| factor >= LOOP_GROWTH) && sent_during_wait.is_none_or(is_most),
    };
    has_looped && part.refused >= FEWEST_LOOP_REFUSALS
}

fn retries(scene: &Scene<'_>, callers: &[&Caller], start: Second) -> Retries {
    let (strain, refused) = (total_strain(callers), total_refused(callers));
    if refused.calls == 0 {
        return Retries::default();
    }
    let served = |first, last| {
        callers.iter().map(|caller| caller.served.sum(first, last, |served| served.calls.into())).sum::<f64>()
    };
    let late_retries = (callers.iter())
        .map(|caller| {
            caller.retries.sum(scene.end.saturating_add(1), scene.aftermath(), |strain| strain.retries.into())
        })
        .sum::<f64>();
    let attempts = served(start, scene.end) + f64::from(refused.calls);
    let first_attempts = (attempts + late_retries - f64::from(strain.retries)).max(1.0);

    let rate_before = |seconds: Second| {
        // The storm's first second counts, since a burst can fill a bucket and overflow it within one.
        let first = start.saturating_sub(seconds - 1);
        Some(served(first, start)).filter(|&calls| calls >= FEWEST_CALLS).map(|calls| calls / f64::from(seconds))
    };
    let baseline = BASELINES.into_iter().filter_map(rate_before).reduce(f64::max);
    let seconds = Some(scene.end - start).filter(|&seconds| seconds >= FEWEST_SECONDS);
    let growth = baseline.zip(seconds).map(|(baseline, seconds)| attempts / (f64::from(seconds) + 1.0) / baseline);

    let (is_numbered, was_asked_to_wait) = (refused.numbered > 0, scene.refusals.waits.count > 0);
    Retries {
        count: is_numbered.then_some(strain.retries.into()),
        amplification: is_numbered.then(|| number::to_millis(1.0 + f64::from(strain.retries) / first_attempts)),
        early: (is_numbered && was_asked_to_wait).then_some(strain.early.into()),
        sent_during_wait: was_asked_to_wait.then_some(strain.sent_during_wait.into()),
        call_rate_growth: growth.map(number::to_millis),
    }
}

fn total_refused(callers: &[&Caller]) -> Refused {
    let mut total = Refused::default();
    callers.iter().flat_map(|caller| &caller.refusals).for_each(|refusals| total.add(&refusals.track.total()));
    total
}

fn total_strain(callers: &[&Caller]) -> RetryStats {
    let mut total = RetryStats::default();
    callers.iter().flat_map(|caller| caller.retries.cells()).for_each(|cell| total.add(&cell.tally));
    total
}
