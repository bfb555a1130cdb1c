//! What the headers show to have been spent at each step. While calls come in, the agent can only estimate that from
//! the past. Looking back, later headers can correct it.

use super::bucket::Terms;
use crate::history::rollup::Second;
use crate::model::LimiterKind;

const ROUNDS: usize = 40;
/// A step may have had calls that were not captured. At first it is given this share of the mean step.
const UNCAPTURED_GUESS: f64 = 0.15;
/// A token bucket's busy spell lasts this many seconds at least. What a captured call stands for is learned from spells
/// that hold this many steps in all.
const SHORTEST_SPELL: Second = 10;
const ENOUGH_STEPS: usize = 60;
/// Large calls make spells, so the calls in them cost a little more than the usual call.
const SPELL_BIAS: f64 = 1.04;
/// Slow calls that give no duration make a spell seem to hold up to this many times what it did.
const UNTIMED_MARGIN: f64 = 1.4;
/// The captures are all there is, unless the headers show this many times as much.
pub(super) const UNCAPTURED_MARGIN: f64 = 1.15;

/// One value for each step.
pub(super) struct Headers<'a> {
    pub times: &'a [Second],
    /// As the agent estimated it then.
    pub spent: &'a [f64],
    /// The most of the limit that any call found used.
    pub used: &'a [Option<f64>],
}

pub(super) struct Captured<'a> {
    /// What the calls of each step cost, or if `is_priced` is false, only in proportion to it.
    pub units: &'a [f64],
    pub is_priced: bool,
    /// Whether the marked steps have much the same mix of clients as the others.
    pub has_same_clients: &'a dyn Fn(&[bool]) -> bool,
}

pub(super) fn shown(headers: &Headers<'_>, captured: &Captured<'_>, terms: &Terms) -> Vec<f64> {
    let has_headers = headers.used.iter().any(Option::is_some);
    match (terms.limiter, terms.span(), terms.limit) {
        (Some(LimiterKind::SlidingLog), Some(window), _) if has_headers => from_log(headers, captured.units, window),
        (Some(LimiterKind::TokenBucket), Some(window), Some(limit)) if has_headers => {
            from_token_bucket(headers, captured, terms, limit / f64::from(window))
        }
        _ => headers.spent.to_vec(),
    }
}

/// What is used of a sliding log is the sum of its last window. Starting from the captures, each round scales each
/// step by how far off the sums that hold it are. This is Richardson-Lucy deconvolution.
fn from_log(headers: &Headers<'_>, captured: &[f64], window: Second) -> Vec<f64> {
    let Headers { times, used, .. } = *headers;
    let guess = (UNCAPTURED_GUESS * captured.iter().sum::<f64>() / captured.len() as f64).max(1e-3);
    let mut spent: Vec<f64> = captured.iter().map(|units| units + guess).collect();
    // The first step of the window that ends at each step, and the end of the steps whose windows hold each step.
    let firsts: Vec<_> =
        times.iter().map(|&at| times.partition_point(|&time| time.saturating_add(window) <= at)).collect();
    let ends: Vec<_> = (0..times.len()).map(|step| firsts.partition_point(|&first| first <= step)).collect();
    let readings = running_sums(used.iter().map(|used| f64::from(used.is_some())));
    for _ in 0..ROUNDS {
        let sums = running_sums(spent.iter().copied());
        let ratio = |step: usize| used[step].map_or(0.0, |used| used / (sums[step + 1] - sums[firsts[step]]).max(1e-3));
        let ratios = running_sums((0..times.len()).map(ratio));
        for (step, units) in spent.iter_mut().enumerate().filter(|(step, _)| readings[ends[*step]] > readings[*step]) {
            *units *= (ratios[ends[step]] - ratios[step]) / (readings[ends[step]] - readings[step]);
        }
    }
    spent
}

/// A token bucket shows all spending only in busy spells, when it is never full. Those tell what a captured call
/// stands for, and that fills in the idle steps.
fn from_token_bucket(headers: &Headers<'_>, calls: &Captured<'_>, terms: &Terms, refill: f64) -> Vec<f64> {
    let Captured { units: captured, is_priced, has_same_clients } = *calls;
    let (proven, is_busy) = busy_spells(headers, refill);
    let ratio = |units: &[f64], busy: bool| {
        let steps = || (0..units.len()).filter(|&step| is_busy[step] == busy);
        let sum = |values: &[f64]| steps().map(|step| values[step]).sum::<f64>();
        (steps().count() >= ENOUGH_STEPS && sum(captured) > 0.0).then(|| sum(units) / sum(captured))
    };
    let each = ratio(&proven, true).map(|ratio| ratio / SPELL_BIAS);
    if is_priced && !terms.is_timed && each.is_none_or(|each| each < UNTIMED_MARGIN) {
        return captured.to_vec();
    }
    // If the idle steps prove no more than was captured, the rest was spent by someone who came only in the spells.
    let is_sampled = |each| each > UNCAPTURED_MARGIN && ratio(&proven, false) > Some(1.0);
    let holds_when_idle = |&each: &f64| if is_priced { is_sampled(each) } else { has_same_clients(&is_busy) };
    // The agent's own estimate sees each call, so it is better wherever it adds up. In order, it is never too high.
    let agreeing = |each: f64| 0.9 * each..if terms.is_timed { f64::INFINITY } else { 1.1 * each };
    let disagrees = |&each: &f64| ratio(headers.spent, false).is_none_or(|own| !agreeing(each).contains(&own));
    let each = each.filter(holds_when_idle).filter(disagrees);
    let idle = |step: usize| each.map_or(headers.spent[step], |each| each * captured[step]);
    (0..proven.len()).map(|step| if is_busy[step] { proven[step] } else { idle(step) }).collect()
}

/// The least that each step can have spent, and whether it is in a busy spell.
fn busy_spells(headers: &Headers<'_>, refill: f64) -> (Vec<f64>, Vec<bool>) {
    let (mut proven, mut is_busy) = (vec![0.0; headers.times.len()], vec![false; headers.times.len()]);
    let (mut spell, mut before) = (0, (0, 0.0));
    for (step, (&at, used)) in headers.times.iter().zip(headers.used).enumerate() {
        let Some(used) = *used else { continue };
        let unrefilled: f64 = before.1 - refill * f64::from(at - before.0);
        (proven[step], before) = (used - unrefilled.max(0.0), (at, used));
        if unrefilled <= refill / 2.0 {
            spell = step;
        } else if at - headers.times[spell] >= SHORTEST_SPELL {
            is_busy[spell..=step].iter_mut().rev().take_while(|is_busy| !**is_busy).for_each(|is_busy| *is_busy = true);
        }
    }
    // A slow call's report is out of date, and the next step makes up for it.
    let mut owed = 0.0;
    for units in proven.iter_mut().rev() {
        (*units, owed) = ((*units - owed).max(0.0), (owed - *units).max(0.0));
    }
    (proven, is_busy)
}

/// The sum before each value, and at last the whole.
fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let sums = values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    std::iter::once(0.0).chain(sums).collect()
}
