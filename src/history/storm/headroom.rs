//! A bucket's headroom over time, for a chart.

use serde::Serialize;

use super::tracker::Tracker;
use crate::history::rollup::{QuotaTrack, Second, second};
use crate::model::{Label, ScopeId, number};

/// The labels of a row of `/v1/buckets`.
#[derive(Clone, Debug, PartialEq)]
pub struct BucketName {
    pub provider: Label,
    pub account: Label,
    pub model: Label,
    pub bucket: Label,
}

impl BucketName {
    /// The scopes that it may be in: a project's own bucket has the account `ORG/PROJECT`, or just `PROJECT`.
    pub fn scopes(&self) -> impl Iterator<Item = ScopeId> {
        let ends = self.account.match_indices('/').map(|(end, _)| end).chain([self.account.len()]);
        let accounts = ends.chain((!self.account.is_empty()).then_some(0)).map(|end| Label::new(&self.account[..end]));
        accounts.map(|account| ScopeId { provider: self.provider.clone(), account, model: self.model.clone() })
    }
}

/// `[time, lowest headroom]` for each step that had a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Headroom {
    pub step: u32,
    pub points: Vec<(u32, f64)>,
}

pub struct HeadroomChart<'a> {
    name: &'a BucketName,
    first: Second,
    last: Second,
    step: Second,
    lows: Vec<Option<f64>>,
    /// Up to here the archive has been drawn, and is finer than a long cell of the tracker.
    archived_until: Second,
}

impl<'a> HeadroomChart<'a> {
    /// The period is cut into `steps`. It need not begin on one, so there can be a point more.
    pub fn new(name: &'a BucketName, since: f64, until: f64, steps: usize) -> Self {
        let last = second(until).max(second(since));
        let step = ((last - second(since)) as usize).div_ceil(steps.max(1)).max(1) as Second;
        // Whole multiples, so that a chart that is redrawn does not jitter.
        let first = second(since) - second(since) % step;
        Self { name, first, last, step, lows: vec![None; ((last - first) / step) as usize + 1], archived_until: 0 }
    }

    /// The archive is by the minute, so it would blur a chart that the tracker can draw finer.
    pub fn needs_archive(&self, tracker: &Tracker) -> bool {
        let is_remembered = self.name.scopes().any(|scope| tracker.recent.contains_key(&scope));
        self.step >= 60 || !is_remembered
    }

    pub fn draw_archived(&mut self, scope: &ScopeId, quota: &QuotaTrack) {
        self.draw(scope, quota, 0);
        self.archived_until = self.archived_until.max(quota.last_seen());
    }

    pub fn finish(mut self, tracker: &Tracker) -> Headroom {
        for scope in self.name.scopes() {
            for quota in tracker.recent.get(&scope).iter().flat_map(|recent| &recent.activity.quotas) {
                self.draw(&scope, quota, self.archived_until);
            }
        }
        let times = (self.first..=self.last).step_by(self.step as usize);
        let points = times.zip(self.lows).filter_map(|(time, low)| Some((time, number::to_millis(low?))));
        Headroom { step: self.step, points: points.collect() }
    }

    fn draw(&mut self, scope: &ScopeId, quota: &QuotaTrack, fine_until: Second) {
        if quota.key.bucket != self.name.bucket || quota.key.account(&scope.account) != self.name.account {
            return;
        }
        for cell in quota.levels.within(self.first, self.last) {
            let Some(headroom) = quota.headroom(&cell.tally) else { continue };
            let first = if cell.seconds() > self.step.into() { cell.first.max(fine_until) } else { cell.first };
            if first > cell.last {
                continue;
            }
            let [from, to] = [first, cell.last].map(|at| (at.clamp(self.first, self.last) - self.first) / self.step);
            for low in &mut self.lows[from as usize..=to as usize] {
                *low = Some(low.map_or(headroom, |low| low.min(headroom)));
            }
        }
    }
}
