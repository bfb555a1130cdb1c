//! Which of a scope's quotas a call will spend, and which Retry-After concerns it.

use smallvec::SmallVec;

use super::QuotaSet;
use crate::model::{Label, Steady};
use crate::quota::callers::Caller;
use crate::quota::hold::Hold;
use crate::quota::tracker::Quota;

impl QuotaSet {
    /// The quotas that a call of this caller will spend, as far as is known. Advisory ones are left out.
    pub fn spent_by(&self, caller: &Caller, now: Steady) -> impl Iterator<Item = &Quota> + use<'_> {
        self.indices_spent_by(caller, now)
            .into_iter()
            .map(|index| &self.quotas[index])
            .filter(|quota| !quota.is_advisory)
    }

    /// The longest Retry-After that concerns this caller.
    pub fn hold_for(&self, caller: &Caller, now: Steady) -> Hold {
        let unnamed = self.holds.longest(self.project_of(caller), &caller.route);
        self.spent_by(caller, now).fold(unnamed, |longest, quota| longest.longer(quota.hold))
    }

    /// The longest Retry-After of the refusals that name no quota.
    pub fn unnamed_hold(&self) -> Hold {
        self.holds.longest(&Label::default(), &Label::default())
    }

    pub(super) fn project_of<'a>(&'a self, caller: &'a Caller) -> &'a Label {
        let last = self.callers.find(caller).filter(|_| caller.project.is_empty());
        last.map_or(&caller.project, |last| &last.caller.project)
    }

    /// Those of the caller's own last response, and those that no header reports.
    pub(super) fn indices_spent_by(&self, caller: &Caller, now: Steady) -> SmallVec<[usize; 8]> {
        let (last, project) = (self.callers.find(caller), self.project_of(caller));
        let is_spent = |quota: &Quota| match last {
            _ if quota.counter.is_some() => quota.concerns(project, &caller.route) && !quota.identity.is_superseded,
            _ if !quota.is_live(now) => false,
            Some(last) => self.is_among(quota, &last.quotas),
            None => self.is_surely_spent(quota, project, &caller.route),
        };
        (0..self.len()).filter(|&index| is_spent(&self[index])).collect()
    }

    /// A new limit stands for the one whose name it took.
    fn is_among(&self, quota: &Quota, ids: &[u32]) -> bool {
        let passed_name_on = |old: &Quota| old.identity.is_superseded && old.key == quota.key && ids.contains(&old.id);
        ids.contains(&quota.id) || (quota.identity.may_be_new_limit && self.iter().any(passed_name_on))
    }

    /// For a caller that has had no response yet. Of namesakes it may spend any, so none is assumed. Of several quotas
    /// that count one thing and that no route tells apart, it is taken to spend those of the latest response.
    fn is_surely_spent(&self, quota: &Quota, project: &Label, route: &Label) -> bool {
        let is_open_to_it = |quota: &Quota| {
            // An owner that is no project, such as a channel, follows from the route.
            let is_routes = !route.is_empty() && quota.project.is_empty();
            let is_its_own = quota.key.owner.is_empty() || quota.key.owner == *project || is_routes;
            is_its_own && (route.is_empty() || quota.route == *route) && quota.counter.is_none() && quota.is_visible()
        };
        let is_rival = |other: &Quota| {
            let is_alike = other.id != quota.id && other.unit == quota.unit && other.key.owner == quota.key.owner;
            is_alike && (other.name == quota.name || other.last_seen > quota.last_seen) && is_open_to_it(other)
        };
        is_open_to_it(quota) && !self.iter().any(is_rival)
    }
}
