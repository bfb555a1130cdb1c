//! Brings back what was stored of a scope's quotas before a restart.

use super::QuotaSet;
use super::observe::level_of;
use crate::model::{BucketKey, Call, Label, Report, Steady};
use crate::quota::hold::Hold;
use crate::quota::tracker::Quota;

/// What is stored of a quota beside its newest report.
pub struct SavedQuota<'a> {
    pub label: &'a Label,
    pub report: &'a Report,
    pub is_declared: bool,
    pub may_be_new_limit: bool,
}

impl QuotaSet {
    /// Brings back a quota's newest report from before a restart. A declared one must still be in the config.
    pub fn restore(
        &mut self,
        saved: SavedQuota<'_>,
        call: &Call<'_>,
        delivered: Steady,
        has_room: impl FnOnce(usize) -> bool,
    ) {
        let SavedQuota { label, report, is_declared, may_be_new_limit } = saved;
        let key = BucketKey { bucket: label.clone(), owner: report.owner.clone() };
        self.quotas.retain(|quota| is_declared || !quota.is_declared() || quota.name != report.bucket);
        let is_same = |quota: &Quota| match quota.declared_limit() {
            Some(limit) => {
                is_declared
                    && Some(limit.size) == report.limit
                    && report.window.is_none_or(|window| window == limit.window)
            }
            None => !is_declared && quota.is_visible() && quota.limit == report.limit,
        };
        let index = match self.iter().position(|quota| quota.key == key && is_same(quota)) {
            Some(index) if self.quotas[index].newest.received >= call.received - 0.01 => return,
            Some(index) => index,
            None if is_declared || !has_room(self.len()) => return,
            None => {
                self.quotas.retain(|quota| quota.key != key);
                let quota = Quota::new(self.next_id(), &report.bucket, key, report.unit, call.sent());
                self.quotas.push(quota);
                self.len() - 1
            }
        };
        let quota = &mut self.quotas[index];
        quota.identity.may_be_new_limit = may_be_new_limit;
        if let Some((counter, level)) = quota.counter.as_mut().zip(level_of(report, call)).filter(|_| is_declared) {
            counter.correct(&level);
        }
        self.take_report(index, report, call, &Label::default(), delivered);
    }

    /// Brings back the scope's longest hold from before a restart, unless it is known already. `key` is its quota.
    pub fn restore_hold(&mut self, key: Option<&BucketKey>, hold: Hold) {
        if self.iter().fold(self.unnamed_hold(), |longest, quota| longest.longer(quota.hold)).until >= hold.until - 0.01
        {
            return;
        }
        match self.quotas.iter_mut().find(|quota| Some(&quota.key) == key) {
            Some(quota) => quota.hold = hold,
            None => self.holds.add(&Label::default(), &Label::default(), hold),
        }
        self.quotas.iter_mut().for_each(|quota| quota.refused_until = quota.refused_until.max(hold.until));
    }
}
