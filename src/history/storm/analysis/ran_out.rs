//! The quota that refused some calls, and how it got there.

use crate::history::rollup::{Caller, Cell, EMPTY, FULL, Level, QuotaTrack, Refusals, Refused, Second, second};
use crate::history::storm::evidence::ModelEvidence;
use crate::history::storm::summary::{HeadroomBefore, Quota};
use crate::model::{Label, LimiterKind, Outcome, Reason, Unit, number};
use crate::quota::Limit;

/// A call takes one request, so such a quota explains a refusal only with this share left, or these few.
const NO_REQUESTS_LEFT: (f64, f32) = (0.01, 2.0);
/// How far back a token bucket's drain is followed, unless its window is longer.
const LONGEST_DRAIN: f64 = 900.0;
/// How long a reading is believed, unless the window is longer.
const FRESH: Second = 60;
/// A refusal that names no quota goes with one that does and comes this close to it.
const TOGETHER: f64 = 5.0;
/// How long responses may go on showing a limit that has changed.
const CHANGEOVER: Second = 60;
/// A limit that was lowered longer ago than this, or than its window, is simply the limit.
const RECENT: Second = 900;
/// A limit that is worked out from rounded figures wavers by less than this cuts.
const NOTABLE_CUT: f64 = 0.97;
const SECONDS_BEFORE: [Second; 7] = [1_800, 600, 300, 120, 60, 30, 10];

pub(super) struct RanOut<'a> {
    pub track: &'a QuotaTrack,
    /// The same quota under each limit that it has had.
    pub family: Vec<&'a QuotaTrack>,
    pub lowered_from: Option<&'a QuotaTrack>,
    is_inferred: bool,
}

/// The lowest headroom from `first` to `last`.
#[derive(Clone, Copy)]
struct LowPoint {
    first: Second,
    last: Second,
    headroom: f64,
}

/// The quota that made these refusals: the one that they name, or else one that was short at most of them.
pub(super) fn find<'a>(evidence: &'a ModelEvidence, caller: &Caller, refusals: &Refusals) -> Option<&'a QuotaTrack> {
    let (quotas, key) = (&evidence.activity.quotas, refusals.key);
    if key.quota.is_some() {
        return quotas.iter().find(|quota| Some(quota.id) == key.quota);
    }
    if key.outcome != Outcome::Throttled || !matches!(key.reason, None | Some(Reason::Exhausted | Reason::Unexplained))
    {
        return None;
    }
    let explained = |quota: &QuotaTrack| -> u64 {
        let named = evidence.burst.sources.iter().filter(|source| source.key.quota == Some(quota.id));
        let named = named.filter(|source| source.key.reason != Some(Reason::TooLarge));
        // Where the refusal's own headers showed the quota, they would have named it if it were short.
        let may_infer = quota.is_declared || !caller.quotas.contains(&quota.id);
        let is_explained = |cell: &&Cell<Refused>| {
            let (first, last) = (f64::from(cell.first), f64::from(cell.last) + 1.0);
            named.clone().any(|source| source.first - TOGETHER <= last && first <= source.last + TOGETHER)
                || (may_infer && is_short(quota, cell))
        };
        refusals.track.cells().iter().filter(is_explained).map(|cell| u64::from(cell.tally.calls)).sum()
    };
    let candidates = quotas.iter().filter(|quota| !quota.is_advisory && may_use(evidence, caller, quota));
    let (count, quota) = candidates.map(|quota| (explained(quota), quota)).rev().max_by_key(|(count, _)| *count)?;
    (2 * count >= u64::from(refusals.track.total().calls).max(1)).then_some(quota)
}

/// Calls that report no quota, such as a bare refusal or a stream's usage, use those that their client's others report.
pub(super) fn may_use(evidence: &ModelEvidence, caller: &Caller, quota: &QuotaTrack) -> bool {
    if !caller.quotas.is_empty() {
        return caller.quotas.contains(&quota.id);
    }
    let callers = &evidence.activity.callers;
    let own = callers[callers.partition_point(|other| other.client < caller.client)..].iter();
    let mut reporting = own.take_while(|other| other.client == caller.client).filter(|other| !other.quotas.is_empty());
    reporting.clone().next().is_none() || reporting.any(|other| other.quotas.contains(&quota.id))
}

/// The quota's latest reading at some refusals, and those that came just after.
pub(super) fn levels_around(quota: &QuotaTrack, first: Second, last: Second) -> impl Iterator<Item = &Cell<Level>> {
    let earliest = first.saturating_sub(FRESH.max(second(quota.window.unwrap_or(0.0))));
    quota.levels.within(earliest, first).last().into_iter().chain(quota.levels.within(first, last.saturating_add(2)))
}

fn is_short(quota: &QuotaTrack, refused: &Cell<Refused>) -> bool {
    levels_around(quota, refused.first, refused.last).any(|Cell { tally: level, .. }| {
        let is_within = |share: f64| quota.headroom(level).is_some_and(|headroom| headroom <= share);
        match quota.unit {
            // A declared limit does not count the calls in flight.
            _ if quota.is_declared && is_within(2.0 * EMPTY) => true,
            Unit::Requests => is_within(NO_REQUESTS_LEFT.0) || level.low <= NO_REQUESTS_LEFT.1 && is_within(0.25),
            Unit::Tokens => is_within(EMPTY) || level.low < refused.tally.largest,
            _ => is_within(EMPTY),
        }
    })
}

impl<'a> RanOut<'a> {
    pub fn new(evidence: &'a ModelEvidence, track: &'a QuotaTrack, onset: Second) -> Self {
        let quotas = &evidence.activity.quotas;
        // Tracks are in the order of their first reports, which decides within one second.
        let earlier = quotas.iter().take_while(|quota| quota.id != track.id).filter(|old| old.key == track.key);
        let predecessors = earlier.chain(quotas.iter().filter(|old| old.first_seen() < track.first_seen()));
        let lowered_from = predecessors.filter(|old| is_lowered(old, track, onset)).max_by_key(|old| old.last_seen());
        let is_same =
            |other: &&QuotaTrack| other.key == track.key || lowered_from.is_some_and(|old| old.id == other.id);
        let is_inferred = !evidence.burst.sources.iter().any(|source| source.key.quota == Some(track.id));
        Self { track, family: quotas.iter().filter(is_same).collect(), lowered_from, is_inferred }
    }

    pub fn label(&self) -> Label {
        self.lowered_from.unwrap_or(self.track).key.bucket.clone()
    }

    pub fn window(&self) -> Option<f64> {
        self.track.window.or_else(|| self.family.iter().find_map(|quota| quota.window))
    }

    /// What to run demand through.
    pub fn limit(&self) -> Option<Limit> {
        QuotaTrack { window: self.window(), ..self.track.with_levels(&[]) }.as_limit()
    }

    pub fn applies_to(&self, evidence: &ModelEvidence, caller: &Caller) -> bool {
        self.family.iter().any(|quota| may_use(evidence, caller, quota))
    }

    /// What its reports show that all consumers spent.
    pub fn spent(&self, first: Second, last: Second) -> f64 {
        self.family.iter().map(|quota| quota.levels.sum(first, last, |level| level.spent.into())).sum()
    }

    pub fn describe(&self, onset: Second) -> Quota {
        let readings = self.readings(onset);
        let mut shown = usize::MAX;
        let before = SECONDS_BEFORE.into_iter().filter_map(|seconds| {
            let at = onset.checked_sub(seconds)?;
            let index = readings.partition_point(|reading| reading.first <= at).checked_sub(1)?;
            let LowPoint { first, last, headroom } = readings[index];
            // A long cell holds the lowest of its time, which may have come much later.
            let is_near = last.abs_diff(at) <= seconds / 2 && last - first <= seconds;
            (is_near && std::mem::replace(&mut shown, index) != index)
                .then(|| HeadroomBefore { seconds, headroom: number::to_millis(headroom) })
        });
        Quota {
            owner: self.track.key.owner.clone(),
            inferred: self.is_inferred,
            limit: self.track.limit,
            window: self.window(),
            lowered_from: self.lowered_from.and_then(|old| old.limit),
            lowered_at: self.lowered_from.map(|_| self.track.first_seen().into()),
            headroom_before: before.collect(),
            ..Quota::default()
        }
    }

    /// When it was last full, or refilled, before it ran low. `None` if it was not seen to run low.
    pub fn drain_start(&self, onset: Second) -> Option<Second> {
        // What was spent before this has been given back.
        let earliest = self.limit().map_or(0, |limit| match limit.kind {
            LimiterKind::TokenBucket => second(f64::from(onset) - limit.window.max(LONGEST_DRAIN)),
            LimiterKind::FixedWindow if let Some(offset) = limit.offset => {
                second(f64::from(onset) - (f64::from(onset) - offset).rem_euclid(limit.window))
            }
            _ => second(f64::from(onset) - limit.window),
        });
        let mut readings = self.readings(onset.saturating_add(TOGETHER as Second));
        readings.retain(|reading| reading.last >= earliest);
        let lowest = readings.iter().rposition(|reading| reading.headroom < 0.5)?;
        let mut start = lowest;
        while let Some(earlier) = start.checked_sub(1).map(|index| readings[index].headroom) {
            let here = readings[start].headroom;
            if (here >= FULL && earlier <= here) || here - earlier > 0.5 {
                break;
            }
            start -= 1;
        }
        Some(readings[start].first.clamp(earliest, onset))
    }

    /// Its very first reports, and how much they showed to be gone.
    pub fn first_sight(&self) -> Option<(&Cell<Level>, f64)> {
        let earliest = self.family.iter().min_by_key(|quota| quota.first_seen())?;
        let cell = earliest.levels.cells().first()?;
        Some((cell, (1.0 - earliest.headroom(&cell.tally)?) * earliest.limit?))
    }

    fn readings(&self, until: Second) -> Vec<LowPoint> {
        let mut readings: Vec<LowPoint> = Vec::new();
        for quota in &self.family {
            let read = |cell: &Cell<Level>| {
                Some(LowPoint { first: cell.first, last: cell.last, headroom: quota.headroom(&cell.tally)? })
            };
            readings.extend(quota.levels.within(0, until).iter().filter_map(read));
        }
        readings.sort_by_key(|reading| reading.first);
        readings
    }
}

/// Whether `new` took the place of a higher `old` shortly before the storm. Two that alternate are different quotas.
fn is_lowered(old: &QuotaTrack, new: &QuotaTrack, onset: Second) -> bool {
    let has_same_name = old.name == new.name && old.key.owner == new.key.owner && !new.is_declared;
    let is_higher = old.limit.zip(new.limit).is_some_and(|(old, new)| old * NOTABLE_CUT > new);
    let changed = new.first_seen();
    let old_until = old.levels.within(0, changed.saturating_add(CHANGEOVER)).last().map(|cell| cell.last);
    let has_given_way = old_until.is_some_and(|until| {
        let overlap = until.saturating_sub(changed);
        // The old limit may come back once the new one has gone, as when the provider undoes the change.
        let returns_amid =
            !old.levels.within(until.saturating_add(1), new.last_seen().saturating_sub(CHANGEOVER)).is_empty();
        !returns_amid && new.last_seen() >= until.saturating_add(overlap)
    });
    let is_recent = changed.saturating_add(RECENT.max(second(new.window.unwrap_or(0.0)))) >= onset;
    has_same_name && is_higher && has_given_way && is_recent
}
