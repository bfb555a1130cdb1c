//! One scope's buckets and clients over time.

use smallvec::SmallVec;

use super::tallies::{Level, RetryStats, Served};
use super::track::{Cell, Second, Track};
use crate::model::{BucketKey, OVERFLOW};
use crate::model::{Label, Unit};

/// A little more than the engine keeps at one time, since limits change and clients come and go.
const MAX_QUOTAS: usize = 320;
const MAX_CALLERS: usize = 1_200;
const FEW_CALLERS: usize = 16;
const MAX_WARNINGS: usize = 4_096;
/// A backlog shows a warning only at its captures, so a shorter break does not end one.
const WARNING_BREAK: Second = 10;

/// Tells a quota from the others of its scope, in every run of the agent. A new limit is a new quota.
pub type QuotaId = u32;

/// Among a caller's quotas, marks calls that the provider charged nothing for.
pub(super) const FREE: QuotaId = 0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    pub quotas: Vec<QuotaTrack>,
    /// Sorted by client, then quotas.
    pub callers: Vec<Caller>,
    /// While the forecast was warning of any bucket.
    pub warnings: Track<()>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QuotaTrack {
    pub id: QuotaId,
    /// The name in the headers.
    pub name: Label,
    pub key: BucketKey,
    pub unit: Unit,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    pub is_declared: bool,
    pub levels: Track<Level>,
}

impl Default for QuotaTrack {
    fn default() -> Self {
        let (name, unit, levels) = Default::default();
        Self { id: 0, name, key: BucketKey::UNKNOWN, unit, limit: None, window: None, is_declared: false, levels }
    }
}

impl QuotaTrack {
    pub fn headroom(&self, level: &Level) -> Option<f64> {
        self.limit.filter(|_| level.low.is_finite()).map(|limit| (f64::from(level.low) / limit).clamp(0.0, 1.0))
    }

    pub fn first_seen(&self) -> Second {
        self.levels.cells().first().map_or(Second::MAX, |cell| cell.first)
    }

    pub fn last_seen(&self) -> Second {
        self.levels.cells().last().map_or(0, |cell| cell.last)
    }

    /// The same quota with other cells.
    pub fn with_levels(&self, cells: &[Cell<Level>]) -> Self {
        Self { name: self.name.clone(), key: self.key.clone(), levels: cells.iter().copied().collect(), ..*self }
    }
}

/// One client's calls that reported the same quotas. A search on GitHub, for one, spends nothing of `core`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Caller {
    pub client: Label,
    pub quotas: SmallVec<[QuotaId; 4]>,
    pub served: Track<Served>,
    pub strain: Track<RetryStats>,
}

impl Activity {
    #[inline]
    pub fn caller(&mut self, client: &Label, quotas: &[QuotaId]) -> &mut Caller {
        // Comparing for equality is much cheaper than ordering, and most scopes have few callers.
        let near = self.callers.iter().take(8).position(|caller| caller.client == *client && *caller.quotas == *quotas);
        let index = near.unwrap_or_else(|| self.place_caller(client, quotas));
        &mut self.callers[index]
    }

    fn place_caller(&mut self, client: &Label, quotas: &[QuotaId]) -> usize {
        match self.callers.binary_search_by(|caller| (&caller.client, &*caller.quotas).cmp(&(client, quotas))) {
            Ok(index) => index,
            Err(_) if self.callers.len() >= MAX_CALLERS && (*client != OVERFLOW || !quotas.is_empty()) => {
                self.place_caller(&OVERFLOW, &[])
            }
            Err(index) => {
                self.callers.reserve_exact(1);
                self.callers
                    .insert(index, Caller { client: client.clone(), quotas: quotas.into(), ..Caller::default() });
                index
            }
        }
    }

    /// Takes the place of the stalest if there is no room.
    pub fn add_quota(&mut self, quota: QuotaTrack) -> &mut QuotaTrack {
        if self.quotas.len() >= MAX_QUOTAS
            && let Some(stalest) = (0..self.quotas.len()).min_by_key(|&index| self.quotas[index].last_seen())
        {
            self.quotas.swap_remove(stalest);
        }
        self.quotas.reserve_exact(1);
        self.quotas.push_mut(quota)
    }

    pub fn note_warning(&mut self, at: Second) {
        if self.warnings.note(at, ()) {
            self.join_warnings();
        }
    }

    /// Adds the cells of `other` that begin from `first` to `last`, except its strain.
    pub fn absorb(&mut self, other: &Self, first: Second, last: Second) {
        for quota in &other.quotas {
            let cells = quota.levels.beginning(first, last);
            match self.quotas.iter_mut().find(|known| known.id == quota.id) {
                _ if cells.is_empty() => {}
                Some(known) => {
                    known.key.clone_from(&quota.key);
                    known.window = quota.window.or(known.window);
                    known.levels.extend(cells);
                }
                None => _ = self.add_quota(quota.with_levels(cells)),
            }
        }
        for caller in &other.callers {
            let cells = caller.served.beginning(first, last);
            if !cells.is_empty() {
                self.caller(&caller.client, &caller.quotas).served.extend(cells);
            }
        }
        self.warnings.extend(other.warnings.within(first, last));
        self.join_warnings();
    }

    pub fn absorb_strain(&mut self, other: &Self, first: Second, last: Second) {
        for caller in &other.callers {
            let cells = caller.strain.beginning(first, last);
            if !cells.is_empty() {
                self.caller(&caller.client, &[]).strain.extend(cells);
            }
        }
    }

    /// See [`Track::thin`].
    pub fn thin(&mut self, max_cells: usize, foci: &[Second]) {
        for quota in &mut self.quotas {
            quota.levels.thin(max_cells, foci);
        }
        for caller in &mut self.callers {
            caller.served.thin(max_cells, foci);
            caller.strain.thin(max_cells, foci);
        }
        self.warnings.keep_latest(max_cells);
    }

    /// Drops the clients and quotas that have not been seen since.
    pub fn forget_before(&mut self, time: Second) {
        self.quotas.retain(|quota| quota.last_seen() >= time);
        self.callers.retain(|caller| caller.last_seen() >= time);
    }

    /// Where there are many clients, joins those that made one call before `time`. Totals stay exact.
    pub fn join_passers_by(&mut self, time: Second) {
        if self.callers.len() <= FEW_CALLERS {
            return;
        }
        let has_passed =
            |caller: &mut Caller| caller.client != OVERFLOW && caller.last_seen() < time && caller.is_brief();
        for passer in self.callers.extract_if(.., has_passed).collect::<Vec<_>>() {
            let rest = self.caller(&OVERFLOW, &passer.quotas);
            rest.served.extend(passer.served.cells());
            rest.strain.extend(passer.strain.cells());
        }
        self.callers.shrink_to_fit();
    }

    pub fn shift(&mut self, seconds: i32) {
        self.quotas.iter_mut().for_each(|quota| quota.levels.shift(seconds));
        for caller in &mut self.callers {
            caller.served.shift(seconds);
            caller.strain.shift(seconds);
        }
        self.warnings.shift(seconds);
    }

    /// The first and the last second with a capture.
    pub fn extent(&self) -> Option<(Second, Second)> {
        let first = self.callers.iter().map(Caller::first_seen).min()?;
        Some((first, self.callers.iter().map(Caller::last_seen).max()?))
    }

    pub fn heap_bytes(&self) -> usize {
        let quotas = self.quotas.iter().map(|quota| size_of::<QuotaTrack>() + quota.levels.heap_bytes());
        let callers = (self.callers.iter())
            .map(|caller| size_of::<Caller>() + caller.served.heap_bytes() + caller.strain.heap_bytes());
        quotas.chain(callers).sum::<usize>() + self.warnings.heap_bytes()
    }

    fn join_warnings(&mut self) {
        self.warnings.bridge(WARNING_BREAK);
        self.warnings.keep_latest(MAX_WARNINGS);
    }
}

impl Caller {
    pub fn is_free(&self) -> bool {
        self.quotas.contains(&FREE)
    }

    fn is_brief(&self) -> bool {
        let served = self.served.cells().iter().map(|cell| u64::from(cell.tally.calls));
        served.chain(self.strain.cells().iter().map(|cell| cell.tally.refused.into())).sum::<u64>() <= 1
    }

    pub fn first_seen(&self) -> Second {
        let served = self.served.cells().first().map_or(Second::MAX, |cell| cell.first);
        self.strain.cells().first().map_or(served, |cell| cell.first.min(served))
    }

    pub fn last_seen(&self) -> Second {
        let served = self.served.cells().last().map_or(0, |cell| cell.last);
        self.strain.cells().last().map_or(served, |cell| cell.last.max(served))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clients_that_made_one_call_are_joined_and_the_total_is_kept() {
        let mut activity = Activity::default();
        let one = Served { calls: 1, ..Served::default() };
        for at in 0..100 {
            activity.caller(&Label::new(&format!("pod-{at}")), &[]).served.note(at, one);
            activity.caller(&"steady".into(), &[]).served.note(at.min(50), one);
        }
        activity.join_passers_by(98);
        let calls =
            |caller: &Caller| (caller.client.to_string(), caller.served.sum(0, 100, |served| served.calls.into()));
        let expected = [("_overflow", 98.0), ("pod-98", 1.0), ("pod-99", 1.0), ("steady", 100.0)];
        assert_eq!(
            activity.callers.iter().map(calls).collect::<Vec<_>>(),
            expected.map(|(name, calls)| (name.to_owned(), calls))
        );
    }
}
