//! Which of a scope's quotas each caller spends. Two keys of one account may be in different projects, and each route
//! may have a quota of its own. The caller's own last response is the evidence.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::hold::may_match;
use crate::model::{Call, Label, Steady};

const MAX_CALLERS: usize = 2048;

/// Calls of one caller spend the same quotas. Any part may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caller {
    pub client: Label,
    pub project: Label,
    pub route: Label,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastResponse {
    pub caller: Caller,
    /// The ids of the quotas that it reported.
    pub quotas: SmallVec<[u32; 4]>,
    received: Steady,
}

/// Sorted by caller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Callers(Vec<LastResponse>);

impl Callers {
    /// `caller` is a client, project and route. Past `room` callers, the stalest is forgotten.
    #[inline]
    pub fn note(&mut self, caller: [&Label; 3], quotas: impl Iterator<Item = u32>, received: Steady, room: usize) {
        let place = match &self.0[..] {
            [only] if only.parts() == caller => Ok(0),
            all => all.binary_search_by(|last| last.parts().cmp(&caller)),
        };
        let index = place.unwrap_or_else(|index| self.insert(index, caller, room));
        let last = &mut self.0[index];
        last.quotas.clear();
        last.quotas.extend(quotas);
        last.received = received;
    }

    /// The latest response of the same client that may be of the same project and route.
    pub fn find(&self, caller: &Caller) -> Option<&LastResponse> {
        let from = self.0.partition_point(|last| last.caller.client < caller.client);
        let of_client = self.0[from..].iter().take_while(|last| last.caller.client == caller.client);
        let is_same_route = |last: &LastResponse| caller.route.is_empty() || last.caller.route == caller.route;
        of_client
            .filter(|last| may_match(&last.caller.project, &caller.project) && is_same_route(last))
            .max_by(|a, b| a.received.total_cmp(&b.received))
    }

    /// Forgets the callers of quotas that are gone.
    pub fn retain(&mut self, is_live: impl Fn(u32) -> bool) {
        self.0.retain(|last| last.quotas.iter().any(|&id| is_live(id)));
        self.0.shrink_to_fit();
    }

    #[cold]
    fn insert(&mut self, mut index: usize, caller: [&Label; 3], room: usize) -> usize {
        if self.0.len() >= room.min(MAX_CALLERS)
            && let Some(stalest) = (0..self.0.len()).min_by(|&a, &b| self.0[a].received.total_cmp(&self.0[b].received))
        {
            self.0.remove(stalest);
            index -= usize::from(stalest < index);
        }
        let [client, project, route] = caller.map(Label::clone);
        let caller = Caller { client, project, route };
        self.0.reserve_exact(usize::from(self.0.len() == self.0.capacity()) * (1 + self.0.len() / 4));
        self.0.insert(index, LastResponse { caller, quotas: SmallVec::new(), received: Steady::LONG_AGO });
        index
    }
}

impl LastResponse {
    fn parts(&self) -> [&Label; 3] {
        [&self.caller.client, &self.caller.project, &self.caller.route]
    }
}

impl Caller {
    /// `client` is the bounded name of the call's client.
    pub(super) fn of(call: &Call<'_>, client: &Label) -> Self {
        Self { client: client.clone(), project: call.project.clone(), route: call.route.clone() }
    }
}
