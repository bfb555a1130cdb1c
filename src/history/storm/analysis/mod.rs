//! From a storm's evidence to what is said of it.

mod cause;
mod costs;
mod demand;
mod finding;
mod group;
mod hidden;
mod prices;
mod ran_out;
mod retries;
mod spend;
mod spending;
mod timeline;
mod unknowns;
mod unseen;

use self::group::Group;
use super::advice::advice;
use super::conclusion::conclusion;
use super::evidence::StormEvidence;
use super::summary::{ClientPart, Gap, Kind, RefusingBucket, Storm, Waits};
use crate::history::rollup::WaitTally;
use crate::model::{Outcome, number};

pub(super) const MAX_FINDINGS: usize = 8;
const MAX_BUCKETS: usize = 64;
const MAX_CLIENTS: usize = 100;

impl StormEvidence {
    /// Leaves the timeline out.
    pub fn analyse(&self, downtime: &[Gap], now: f64) -> Storm {
        let groups = group::groups(self);
        let is_ongoing = now <= self.open_until;
        let explain = |group| finding::explain(self, group, downtime, is_ongoing);
        let mut findings: Vec<Storm> = groups.iter().take(MAX_FINDINGS).map(explain).collect();
        let mut leading = findings.first().cloned().unwrap_or_default();
        if groups.len() > 1 {
            add_other_refusals(&mut leading.clients, &groups);
            findings.iter_mut().for_each(finish);
        } else {
            findings.clear();
        }
        let [start, end] = [self.start, self.end].map(number::to_millis);
        let mut storm = Storm {
            id: self.id.clone(),
            provider: self.provider.clone(),
            account: self.account.clone(),
            start,
            end,
            model_start: Some(leading.start).filter(|&first| first > start),
            ongoing: is_ongoing,
            refused: self.refused(),
            throttled: self.count(Outcome::Throttled),
            quota_exhausted: self.count(Outcome::QuotaExhausted),
            overloaded: self.count(Outcome::Overloaded),
            buckets: self.refusing_buckets(),
            waits: self.waits(),
            findings,
            ..leading
        };
        finish(&mut storm);
        storm
    }

    pub(super) fn has_kind(&self, kind: Kind) -> bool {
        group::groups(self).iter().take(MAX_FINDINGS).any(|group| group.kind == kind)
    }

    fn waits(&self) -> Option<Waits> {
        let mut waits = WaitTally::of(None);
        self.models.values().for_each(|evidence| waits.add(&evidence.burst.waits));
        let [min, mean, max] = [waits.min, waits.sum / waits.count as f64, waits.max].map(number::to_millis);
        (waits.count > 0).then_some(Waits { count: waits.count, min, mean, max })
    }

    fn refusing_buckets(&self) -> Vec<RefusingBucket> {
        let mut buckets: Vec<RefusingBucket> = Vec::new();
        for (model, evidence) in &self.models {
            let own = buckets.len();
            for source in &evidence.burst.sources {
                let quota = evidence.activity.quotas.iter().find(|quota| Some(quota.id) == source.key.quota);
                let bucket = quota.map(|quota| quota.key.bucket.clone()).unwrap_or_default();
                let (start, refused) = (number::to_millis(source.first), source.refused);
                match buckets[own..].iter_mut().find(|known| known.bucket == bucket) {
                    Some(known) => (known.start, known.refused) = (known.start.min(start), known.refused + refused),
                    None => buckets.push(RefusingBucket { model: model.clone(), bucket, start, refused }),
                }
            }
        }
        buckets.sort_by(|a, b| a.start.total_cmp(&b.start));
        buckets.truncate(MAX_BUCKETS);
        buckets
    }
}

/// The storm's own list of clients counts all of their refusals at the leading group's models, by whichever limit.
fn add_other_refusals(clients: &mut Vec<ClientPart>, groups: &[Group<'_>]) {
    let others = groups[1..].iter().flat_map(|group| &group.members);
    for member in others.filter(|member| groups[0].models.iter().any(|(model, _)| *model == member.model)) {
        let client = &member.caller.client;
        match clients.iter_mut().find(|part| part.client == *client) {
            Some(part) => part.refused += member.refused,
            None => clients.push(ClientPart { client: client.clone(), refused: member.refused, ..<_>::default() }),
        }
    }
}

/// Cuts the list of clients, and adds the words.
fn finish(storm: &mut Storm) {
    let all = std::mem::take(&mut storm.clients);
    storm.clients = ClientPart::most_notable(&all, MAX_CLIENTS).cloned().collect();
    storm.unlisted_clients = (all.len() - storm.clients.len()) as u64;
    storm.conclusion = conclusion(storm, &str::to_owned);
    storm.advice = advice(storm, &str::to_owned);
}
