//! What the headers show to have been spent at each step. While calls come in, the agent can only estimate that from
//! the past. Looking back, later headers can correct it.

use super::bucket::Terms;
use super::hidden::{Hidden, Levels, compare_levels, refill};
use super::log_weights::running_sums;
use crate::history::rollup::Second;
use crate::model::LimiterKind;

const ROUNDS: usize = 40;
/// A step may have had calls that were not captured. At first it is given this share of the mean step.
const UNCAPTURED_GUESS: f64 = 0.15;
/// A token bucket's busy spell lasts this many seconds at least. Spells are compared with the captures if they hold
/// this many steps in all.
const SHORTEST_SPELL: Second = 10;
const ENOUGH_STEPS: usize = 60;
/// Large calls make spells, so the calls in them cost a little more than the usual call.
const SPELL_BIAS: f64 = 1.04;
/// Slow calls that give no duration make a spell seem to hold up to this many times what it did.
const UNTIMED_MARGIN: f64 = 1.4;
/// A call that gives no duration is taken to report a level of up to this many seconds ago.
const SLOW_CALL: Second = 30;
/// Calls that are this many seconds apart may have reached the provider in either order.
const REORDERING: Second = 2;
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
}

/// What was spent at each step, and whether the captures account for it.
pub(super) fn shown(headers: &Headers<'_>, captured: &Captured<'_>, terms: &Terms) -> (Vec<f64>, Hidden) {
    let has_headers = headers.used.iter().any(Option::is_some);
    let spent = match (terms.limiter, terms.span(), refill(terms)) {
        (Some(LimiterKind::SlidingLog), Some(window), _) if has_headers => from_log(headers, captured.units, window),
        (_, _, Some(refill)) if has_headers => return from_token_bucket(headers, captured, terms, refill),
        (Some(LimiterKind::FixedWindow), Some(window), _)
            if has_headers && explain_levels(headers, captured, window) =>
        {
            captured.units.to_vec()
        }
        _ => headers.spent.to_vec(),
    };
    (spent, Hidden::default())
}

/// Whether no fixed window was ever found to hold more than the captured calls. Slow calls can make the agent count a
/// window twice as they come in.
fn explain_levels(headers: &Headers<'_>, captured: &Captured<'_>, window: Second) -> bool {
    let (times, sums) = (headers.times, running_sums(captured.units.iter().copied()));
    let before = |time: Second| sums[times.partition_point(|&at| at < time)];
    let most = |at: Second| before(at.saturating_add(REORDERING)) - before(at.saturating_sub(window + REORDERING));
    // The first window may have begun before the samples.
    let mut levels = times.iter().zip(headers.used).filter(|(at, _)| **at - times[0] > window).peekable();
    captured.is_priced && levels.peek().is_some() && levels.all(|(&at, used)| used.is_none_or(|used| used <= most(at)))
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

/// A token bucket shows all spending only in busy spells, when it is never full. Where calls are missing, the idle steps
/// get only what is certain.
fn from_token_bucket(headers: &Headers<'_>, calls: &Captured<'_>, terms: &Terms, refill: f64) -> (Vec<f64>, Hidden) {
    let Captured { units: captured, is_priced } = *calls;
    let (proven, is_busy) = busy_spells(headers, refill);
    let with_idle = |idle: &dyn Fn(usize) -> f64| -> Vec<f64> {
        (0..proven.len()).map(|step| if is_busy[step] { proven[step] } else { idle(step) }).collect()
    };
    // The agent's own estimate sees each call. Out of order, it can be too high.
    let estimated = with_idle(&|step| headers.spent[step]);
    if !is_priced {
        let ordered = if terms.is_timed { estimated } else { with_idle(&|step| above_recent(headers, step)) };
        return (ordered, Hidden::default());
    }
    let busy = || (0..proven.len()).filter(|&step| is_busy[step]);
    let in_spells = |values: &[f64]| busy().map(|step| values[step]).sum::<f64>();
    let spells = (busy().count() >= ENOUGH_STEPS).then(|| in_spells(&proven) / in_spells(captured) / SPELL_BIAS);
    let spells_agree = spells.map(|ratio| ratio < if terms.is_timed { UNCAPTURED_MARGIN } else { UNTIMED_MARGIN });
    let seems_more = terms.is_timed && estimated.iter().sum::<f64>() > UNCAPTURED_MARGIN * captured.iter().sum::<f64>();
    let (levels, beyond_captures) = compare_levels(headers.times, headers.used, captured, terms, refill);
    let lacks_calls = levels == Levels::Unexplained || spells_agree.map_or(seems_more, |agree| !agree);
    let spent = match (lacks_calls || seems_more, terms.is_timed) {
        (true, true) => with_idle(&|step| proven[step].max(captured[step])),
        (true, false) => with_idle(&|step| captured[step]),
        (false, true) => with_idle(&|step| captured[step] + beyond_captures[step]),
        (false, false) => captured.to_vec(),
    };
    let (is_in_doubt, is_confirmed) = (levels == Levels::InDoubt, spells_agree == Some(true));
    (spent, Hidden { lacks_calls, is_in_doubt, is_confirmed, ..Hidden::default() })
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

/// Slow calls report a level again after it has been refilled, so only a rise above all recent levels is surely new.
fn above_recent(headers: &Headers<'_>, step: usize) -> f64 {
    let first = headers.times.partition_point(|&time| time.saturating_add(SLOW_CALL) < headers.times[step]);
    let highest = headers.used[first..step].iter().flatten().fold(0.0, |highest, &used| used.max(highest));
    headers.used[step].map_or(0.0, |used| (used - highest).max(0.0))
}
