//! The quotas of one provider, account and model: which of them a response is about, and which a call will spend.

pub mod observe;
pub mod restore;
mod spent;

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::callers::{Caller, Callers};
use super::counter::Counter;
use super::hold::UnnamedHolds;
use super::limit::Limit;
use super::namesakes;
use super::tracker::Quota;
use crate::model::{BucketKey, Call, Label, Observation, Report, Steady, Usage, Wall};
use crate::settings::limits::DeclaredBucket;

/// A limit that only a refusal named is forgotten this long after the last such refusal, in case it has been raised.
const LEARNED_LIMIT_MEMORY: f64 = 25.0 * 3600.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QuotaSet {
    quotas: Vec<Quota>,
    callers: Callers,
    holds: UnnamedHolds,
    last_id: u32,
}

impl Deref for QuotaSet {
    type Target = [Quota];

    fn deref(&self) -> &[Quota] {
        &self.quotas
    }
}

impl QuotaSet {
    pub fn get_mut(&mut self, index: usize) -> &mut Quota {
        &mut self.quotas[index]
    }

    /// Brings the declared quotas in line with the config. One that has not changed keeps its state, and one that the
    /// provider reports is not declared. `has_room` is asked for each new one, with the number that there are.
    pub fn declare(&mut self, wanted: &[DeclaredBucket], now: Steady, mut has_room: impl FnMut(usize) -> bool) {
        let is_wanted =
            |quota: &Quota, limit| wanted.iter().any(|one| one.bucket == quota.name && Limit::from(one) == limit);
        self.quotas.retain(|quota| quota.declared_limit().is_none_or(|limit| is_wanted(quota, limit)));
        for declared in wanted {
            if !self.iter().any(|quota| quota.name == declared.bucket) && has_room(self.len()) {
                let key = BucketKey { bucket: declared.bucket.clone(), owner: Label::default() };
                let mut quota = Quota::new(self.next_id(), &declared.bucket, key, declared.unit, now);
                quota.counter = Some(Box::new(Counter::new(declared.into(), declared.unit)));
                self.quotas.push(quota);
            }
        }
    }

    /// Shows a grant in the gauges of counted quotas, so that calls which send no capture are seen. Grants alone feed no
    /// forecast: paced calls wait at the limit, and are not refused. Says whether there were any such quotas.
    pub fn count_grant(&mut self, caller: &Caller, estimate: &Usage, now: Steady) -> bool {
        let mut is_counted = false;
        let moment = Observation { time: Wall(now.0), ..Observation::default() };
        let call = Call::new(&moment, now);
        for quota in self.quotas.iter_mut().filter(|quota| quota.concerns(&caller.project, &caller.route)) {
            let Some(counter) = &mut quota.counter else { continue };
            quota.unit.cost(estimate).into_iter().for_each(|units| counter.count_grant(now, units));
            let report = counter.report(&call);
            quota.show(&report, None, &call, true, now);
            is_counted = true;
        }
        is_counted
    }

    /// Takes over the counts of grants that were made before their account was known.
    pub fn take_counts_from(&mut self, unnamed: Self) {
        for counted in unnamed.quotas.into_iter().filter(|quota| quota.is_declared() && quota.has_report()) {
            if let Some(own) = self.quotas.iter_mut().find(|own| own.is_declared() && own.name == counted.name) {
                let id = own.id;
                *own = counted;
                own.id = id;
            }
        }
    }

    /// Forgets the quotas that have expired, and says whether there were any.
    pub fn expire(&mut self, now: Steady) -> bool {
        let is_kept = |quota: &Quota| {
            let learned_at = quota.counter.as_ref().and_then(|counter| counter.learned_at);
            let window = quota.stated_window.unwrap_or(0.0);
            learned_at.map_or(!quota.has_report() || now <= quota.expires_at(), |at| {
                now <= at + window + LEARNED_LIMIT_MEMORY
            })
        };
        let has_expired = !self.iter().all(is_kept);
        if has_expired {
            self.quotas.retain(is_kept);
            self.quotas.shrink_to_fit();
            self.callers.retain(|id| self.quotas.iter().any(|quota| quota.id == id));
        }
        namesakes::retire_old_limits(&mut self.quotas);
        has_expired
    }

    pub fn live(&self, now: Steady) -> impl Iterator<Item = &Quota> {
        self.iter().filter(move |quota| quota.is_live(now))
    }

    /// Whether a response that names no account carries on from these quotas' reports: the same limits and windows, at
    /// levels that they can have reached since.
    pub fn is_continued_by(&self, call: &Call<'_>) -> bool {
        let is_known =
            |report: &Report| self.live(call.received).any(|quota| namesakes::is_continued_by(quota, report, call));
        !call.reports.is_empty() && call.reports.iter().all(is_known)
    }

    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }
}
