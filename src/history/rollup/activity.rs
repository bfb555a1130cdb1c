//! One scope's buckets and clients over time.

use super::caller::Caller;
use super::quota::{QuotaId, QuotaTrack};
use super::track::{Second, Track};
use crate::model::{Label, OVERFLOW};

/// A little more than the engine keeps at one time, since limits change and clients come and go.
const MAX_QUOTAS: usize = 320;
const MAX_CALLERS: usize = 1_200;
const FEW_CALLERS: usize = 16;
const MAX_WARNINGS: usize = 4_096;
/// A backlog shows a warning only at its captures, so a shorter break does not end one.
const WARNING_BREAK: Second = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    pub quotas: Vec<QuotaTrack>,
    /// Sorted by client, then quotas.
    pub callers: Vec<Caller>,
    /// While the forecast was warning of any bucket.
    pub warnings: Track<()>,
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

    /// Adds the cells of `other` that begin from `first` to `last`, except its refusals and retries.
    pub fn absorb(&mut self, other: &Self, first: Second, last: Second) {
        for quota in &other.quotas {
            let cells = quota.levels.beginning(first, last);
            match self.quotas.iter_mut().find(|known| known.id == quota.id) {
                _ if cells.is_empty() => {}
                Some(known) => {
                    known.key.clone_from(&quota.key);
                    known.note_window(quota.window, quota.is_window_withdrawn);
                    known.limiter = quota.limiter.or(known.limiter);
                    known.resets_at = quota.resets_at.or(known.resets_at);
                    known.levels.extend(cells);
                }
                None => _ = self.add_quota(quota.with_levels(cells)),
            }
        }
        for caller in &other.callers {
            if [&caller.served, &caller.throttled].iter().any(|track| !track.beginning(first, last).is_empty()) {
                self.caller(&caller.client, &caller.quotas).add_demand(caller, first, last);
            }
        }
        self.warnings.extend(other.warnings.within(first, last));
        self.join_warnings();
    }

    pub fn absorb_refusals(&mut self, other: &Self, first: Second, last: Second) {
        for caller in &other.callers {
            let was_refused = caller.refusals.iter().any(|refusals| !refusals.track.beginning(first, last).is_empty());
            if was_refused || !caller.retries.beginning(first, last).is_empty() {
                self.caller(&caller.client, &caller.quotas).add_refusals(caller, first, last);
            }
        }
    }

    /// The length of its longest track.
    pub fn most_cells(&self) -> usize {
        let levels = self.quotas.iter().map(|quota| quota.levels.cells().len());
        levels.chain(self.callers.iter().map(Caller::most_cells)).max().unwrap_or(0)
    }

    /// See [`Track::thin`].
    pub fn thin(&mut self, max_cells: usize, foci: &[Second]) {
        self.quotas.iter_mut().for_each(|quota| quota.levels.thin(max_cells, foci));
        self.callers.iter_mut().for_each(|caller| caller.thin(max_cells, foci));
        self.warnings.keep_latest(max_cells);
    }

    pub(super) fn coarsen(&mut self, seconds: Second) {
        self.quotas.iter_mut().for_each(|quota| quota.levels.coarsen(seconds));
        self.callers.iter_mut().for_each(|caller| caller.coarsen(seconds));
    }

    /// Drops the quotas that have not been seen since `time`, and the names of such clients. What those clients spent
    /// of a quota that stays is kept, or it would look like the work of a consumer that sends no captures.
    pub fn forget_before(&mut self, time: Second) {
        self.quotas.retain(|quota| quota.last_seen() >= time);
        let is_kept = |id: &QuotaId| self.quotas.iter().any(|quota| quota.id == *id);
        self.callers.retain(|caller| caller.last_seen() >= time || caller.quotas.iter().any(is_kept));
        self.join_callers(|caller| caller.last_seen() < time);
    }

    /// Where there are many clients, joins those that made one call before `time`.
    pub fn join_one_time_clients(&mut self, time: Second) {
        if self.callers.len() > FEW_CALLERS {
            self.join_callers(|caller| caller.last_seen() < time && caller.made_one_call());
        }
    }

    /// Moves callers to [`OVERFLOW`]. Totals stay exact.
    fn join_callers(&mut self, is_joined: impl Fn(&Caller) -> bool) {
        let joined = self.callers.extract_if(.., |caller| caller.client != OVERFLOW && is_joined(caller));
        for caller in joined.collect::<Vec<_>>() {
            let rest = self.caller(&OVERFLOW, &caller.quotas);
            rest.add_demand(&caller, 0, Second::MAX);
            rest.add_refusals(&caller, 0, Second::MAX);
        }
        self.callers.shrink_to_fit();
    }

    pub(super) fn shift(&mut self, seconds: i32) {
        for quota in &mut self.quotas {
            quota.levels.shift(seconds);
            quota.resets_at = quota.resets_at.map(|at| at + f64::from(seconds));
        }
        self.callers.iter_mut().for_each(|caller| caller.shift(seconds));
        self.warnings.shift(seconds);
    }

    /// The first and the last second with a capture.
    pub fn extent(&self) -> Option<(Second, Second)> {
        let first = self.callers.iter().map(Caller::first_seen).min()?;
        Some((first, self.callers.iter().map(Caller::last_seen).max()?))
    }

    pub fn heap_bytes(&self) -> usize {
        let quotas = self.quotas.iter().map(|quota| size_of::<QuotaTrack>() + quota.levels.heap_bytes());
        quotas.chain(self.callers.iter().map(Caller::bytes)).sum::<usize>() + self.warnings.heap_bytes()
    }

    fn join_warnings(&mut self) {
        self.warnings.bridge(WARNING_BREAK);
        self.warnings.keep_latest(MAX_WARNINGS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::rollup::Amounts;

    #[test]
    fn clients_that_made_one_call_are_joined_and_the_total_is_kept() {
        let mut activity = Activity::default();
        let one = Amounts { calls: 1, ..Amounts::default() };
        for at in 0..100 {
            activity.caller(&Label::new(&format!("pod-{at}")), &[]).served.note(at, one);
            activity.caller(&"steady".into(), &[]).served.note(at.min(50), one);
        }
        activity.join_one_time_clients(98);
        let calls =
            |caller: &Caller| (caller.client.to_string(), caller.served.sum(0, 100, |served| served.calls.into()));
        let expected = [("_overflow", 98.0), ("pod-98", 1.0), ("pod-99", 1.0), ("steady", 100.0)];
        assert_eq!(
            activity.callers.iter().map(calls).collect::<Vec<_>>(),
            expected.map(|(name, calls)| (name.to_owned(), calls))
        );
    }
}
