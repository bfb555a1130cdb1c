//! The quota that ran out first, and how it got there.

use crate::history::rollup::{Cell, Level, QuotaTrack, Second, second};
use crate::history::storm::evidence::ModelEvidence;
use crate::history::storm::summary::{HeadroomBefore, Quota};
use crate::model::{Label, number};

/// With no more than this left, a bucket explains a refusal that names none.
const EMPTY: f64 = 0.05;
/// With at least this much, it has not begun to drain.
const FULL: f64 = 0.9;
/// How long a reading is believed, unless the window is longer.
const FRESH: Second = 60;
/// A named refusal that comes this soon after a bare one names that one's bucket too.
const TOGETHER: f64 = 5.0;
/// How long responses may go on showing a limit that has changed.
const CHANGEOVER: Second = 60;
/// A limit that was lowered longer ago than this, or than its window, is simply the limit.
const RECENT: Second = 900;
/// A limit that is worked out from rounded figures wavers by less than this cuts.
const NOTABLE_CUT: f64 = 0.97;
const SECONDS_BEFORE: [Second; 7] = [1_800, 600, 300, 120, 60, 30, 10];

pub(super) struct FirstQuota<'a> {
    pub track: &'a QuotaTrack,
    /// The same quota under each limit that it has had.
    pub family: Vec<&'a QuotaTrack>,
    pub lowered_from: Option<&'a QuotaTrack>,
    is_inferred: bool,
}

/// The lowest headroom from `first` to `last`.
#[derive(Clone, Copy)]
struct Reading {
    first: Second,
    last: Second,
    headroom: f64,
}

impl<'a> FirstQuota<'a> {
    pub fn find(part: &'a ModelEvidence) -> Option<Self> {
        let (quotas, onset) = (&part.activity.quotas, second(part.burst.first));
        let named = (part.burst.sources.iter())
            .filter_map(|source| Some((source.first, quotas.iter().find(|quota| Some(quota.id) == source.key.quota)?)))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let prompt = named.filter(|(at, _)| *at <= part.burst.first + TOGETHER);
        let track =
            prompt.map(|(_, track)| track).or_else(|| emptiest(quotas, onset)).or(named.map(|(_, track)| track))?;

        // Tracks are in the order of their first reports, which decides within one second.
        let elders = quotas.iter().take_while(|quota| quota.id != track.id).filter(|old| old.key == track.key);
        let predecessors = elders.chain(quotas.iter().filter(|old| old.first_seen() < track.first_seen()));
        let lowered_from = predecessors.filter(|old| is_lowered(old, track, onset)).max_by_key(|old| old.last_seen());
        let is_kin = |other: &&QuotaTrack| other.key == track.key || lowered_from.is_some_and(|old| old.id == other.id);
        let is_inferred = !part.burst.sources.iter().any(|source| source.key.quota == Some(track.id));
        Some(Self { track, family: quotas.iter().filter(is_kin).collect(), lowered_from, is_inferred })
    }

    pub fn label(&self) -> Label {
        self.lowered_from.unwrap_or(self.track).key.bucket.clone()
    }

    pub fn window(&self) -> Option<f64> {
        self.track.window.or_else(|| self.family.iter().find_map(|quota| quota.window))
    }

    pub fn describe(&self, onset: Second) -> Quota {
        let readings = self.readings(onset);
        let mut shown = usize::MAX;
        let before = SECONDS_BEFORE.into_iter().filter_map(|seconds| {
            let at = onset.checked_sub(seconds)?;
            let index = readings.partition_point(|reading| reading.first <= at).checked_sub(1)?;
            let Reading { first, last, headroom } = readings[index];
            // A long cell holds the lowest of its time, which may have come much later.
            let is_near = last.abs_diff(at) <= seconds / 2 && last - first <= seconds;
            (is_near && std::mem::replace(&mut shown, index) != index)
                .then(|| HeadroomBefore { seconds, headroom: number::to_millis(headroom) })
        });
        Quota {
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
    pub fn drain_start(&self, onset: Second, earliest: Second) -> Option<Second> {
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
        let eldest = self.family.iter().min_by_key(|quota| quota.first_seen())?;
        let cell = eldest.levels.cells().first()?;
        Some((cell, (1.0 - eldest.headroom(&cell.tally)?) * eldest.limit?))
    }

    fn readings(&self, until: Second) -> Vec<Reading> {
        let mut readings: Vec<Reading> = Vec::new();
        for quota in &self.family {
            let read = |cell: &Cell<Level>| {
                Some(Reading { first: cell.first, last: cell.last, headroom: quota.headroom(&cell.tally)? })
            };
            readings.extend(quota.levels.within(0, until).iter().filter_map(read));
        }
        readings.sort_by_key(|reading| reading.first);
        readings
    }
}

/// The quota that was nearest to empty when refusals began, if any was near.
fn emptiest(quotas: &[QuotaTrack], onset: Second) -> Option<&QuotaTrack> {
    let left = |quota: &QuotaTrack| {
        let earliest = onset.saturating_sub(FRESH.max(second(quota.window.unwrap_or(0.0))));
        let last_before = quota.levels.within(earliest, onset).last();
        let cells = last_before.into_iter().chain(quota.levels.within(onset, onset.saturating_add(2)));
        let headroom = |cell: &Cell<Level>| quota.headroom(&cell.tally).or((cell.tally.low == 0.0).then_some(0.0));
        cells.filter_map(headroom).reduce(f64::min).filter(|&headroom| headroom <= EMPTY)
    };
    let candidates = quotas.iter().filter_map(|quota| Some((left(quota)?, quota)));
    candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, quota)| quota)
}

/// Whether `new` took the place of a higher `old` shortly before the storm. Two that alternate are different quotas.
fn is_lowered(old: &QuotaTrack, new: &QuotaTrack, onset: Second) -> bool {
    let is_namesake = old.name == new.name && old.key.owner == new.key.owner && !new.is_declared;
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
    is_namesake && is_higher && has_given_way && is_recent
}
