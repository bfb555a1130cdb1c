//! The quotas of one provider, account and model: which of them a response is about, and which a call will spend.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::callers::{Caller, Callers};
use super::counter::Counter;
use super::hold::{self, Hold, UnnamedHolds};
use super::limit::{Level, Limit};
use super::namesakes::{self, Place};
use super::reading::Reading;
use super::tracker::Quota;
use crate::model::{BucketKey, Call, Label, LimiterKind, Observation, Outcome, Phase, Reason, Report, Steady, Usage};
use crate::settings::limits::DeclaredBucket;

/// A refusal that names no quota is put down to those with less headroom than this.
const SUSPECT_HEADROOM: f64 = 0.1;
/// A limit that only a refusal named is forgotten this long after the last such refusal, in case it has been raised.
const LEARNED_LIMIT_MEMORY: f64 = 25.0 * 3600.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QuotaSet {
    quotas: Vec<Quota>,
    callers: Callers,
    holds: UnnamedHolds,
    last_id: u32,
}

/// What one capture did to the set. Each number is an index of it.
#[derive(Default)]
pub struct Observed {
    /// The quotas that it reported, or was counted against.
    pub seen: SmallVec<[usize; 8]>,
    /// The one that refused it, if that is known.
    pub ran_out: Option<usize>,
    /// That one, or else those that are nearly empty.
    pub suspects: SmallVec<[usize; 2]>,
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

    /// Takes a capture. `client` is the bounded name of its client, of which the scope has `clients`.
    pub fn observe(
        &mut self,
        call: &Call<'_>,
        (client, clients): (&Label, usize),
        now: Steady,
        mut has_room: impl FnMut(usize) -> bool,
    ) -> Observed {
        let mut observed = Observed::default();
        let reports = if call.phase == Phase::Usage { &[] } else { &call.reports[..] };
        let has_counters = self.iter().any(|quota| quota.counter.is_some());
        if has_counters {
            // A declared limit gives way to the provider's own word on that quota.
            let is_reported =
                |quota: &Quota| reports.iter().any(|report| report.bucket == quota.name && !is_only_a_name(report));
            self.quotas.retain(|quota| !quota.is_declared() || !is_reported(quota));
        }
        for (position, report) in reports.iter().enumerate() {
            let is_named = |quota: &Quota| quota.name == report.bucket && quota.concerns(&call.project, &call.route);
            let named = is_only_a_name(report).then(|| self.iter().position(is_named)).flatten();
            let Some(index) = named.or_else(|| self.place(report, call, &mut has_room)) else { continue };
            if named.is_none() {
                self.take_report(index, report, call, client, now);
            }
            observed.seen.extend((named.is_none() || self.quotas[index].counter.is_none()).then_some(index));
            observed.ran_out = observed.ran_out.or((call.ran_out == Some(position)).then_some(index));
        }
        // A refusal may report only the quota that ran out, and then says less than the last success did.
        if !observed.seen.is_empty()
            && (call.is_served() || self.callers.find(&Self::caller_of(call, client)).is_none())
        {
            let ids = observed.seen.iter().map(|&index| self.quotas[index].id);
            let room = 8 + 2 * (clients + self.quotas.len());
            self.callers.note([client, &call.project, &call.route], ids, call.received, room);
        }
        if has_counters {
            self.count(call, client, now, &mut observed);
        }
        if call.phase == Phase::Usage {
            for index in self.indices_spent_by(&Self::caller_of(call, client), now) {
                if self.quotas[index].counter.is_none() {
                    self.quotas[index].add_usage(call, client);
                }
            }
        }
        if let Some(hold) = Hold::of(call) {
            self.take_refusal(call, client, hold, now, &mut observed);
        }
        observed
    }

    /// Shows a grant in the gauges of counted quotas, so that calls which send no capture are seen. Grants alone feed no
    /// forecast: paced calls wait at the limit, and are not refused. Says whether there were any such quotas.
    pub fn count_grant(&mut self, caller: &Caller, estimate: &Usage, now: Steady) -> bool {
        let mut is_counted = false;
        let moment = Observation { time: now.0, ..Observation::default() };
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
                *own = Quota::with_id(own.id, counted);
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

    /// Whether a response that names no account carries on from these quotas' reports: the same limits and windows, at
    /// levels that they can have reached since.
    pub fn is_continued_by(&self, call: &Call<'_>) -> bool {
        let is_known =
            |report: &Report| self.live(call.received).any(|quota| namesakes::is_continued_by(quota, report, call));
        !call.reports.is_empty() && call.reports.iter().all(is_known)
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

    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    fn caller_of(call: &Call<'_>, client: &Label) -> Caller {
        Caller { client: client.clone(), project: call.project.clone(), route: call.route.clone() }
    }

    fn project_of<'a>(&'a self, caller: &'a Caller) -> &'a Label {
        let last = self.callers.find(caller).filter(|_| caller.project.is_empty());
        last.map_or(&caller.project, |last| &last.caller.project)
    }

    /// The quota that a report is about, made if need be.
    #[inline]
    fn place(&mut self, report: &Report, call: &Call<'_>, has_room: impl FnOnce(usize) -> bool) -> Option<usize> {
        match namesakes::find(&mut self.quotas, report, call) {
            // Its level jumps about because two projects each have this limit to themselves.
            Place::Known(index)
                if self.is_of_two_projects(index, call) && namesakes::give_to_its_project(&mut self.quotas, index) =>
            {
                self.quotas[index].detail = None;
            }
            Place::Known(index) => return Some(index),
            Place::Stray => return None,
            Place::New => {}
        }
        let id = self.next_id();
        namesakes::add(&mut self.quotas, id, report, call, has_room)
    }

    #[inline]
    fn is_of_two_projects(&self, index: usize, call: &Call<'_>) -> bool {
        let quota = &self.quotas[index];
        let is_other_project = || !call.project.is_empty() && call.project != quota.project;
        quota.identity.has_several_projects
            && quota.is_mixed(call.received)
            && quota.key.owner.is_empty()
            && is_other_project()
    }

    #[inline]
    fn take_report(&mut self, index: usize, report: &Report, call: &Call<'_>, client: &Label, now: Steady) {
        let quota = &mut self.quotas[index];
        if !quota.is_declared() {
            if report.is_from_refusal {
                learn_limit(quota, report, call);
            } else {
                quota.counter = None;
            }
        }
        quota.observe(report, call, client, now);
        if quota.newest.received == call.received {
            if quota.project != call.project && !call.project.is_empty() {
                quota.identity.has_several_projects |= !quota.project.is_empty();
                quota.project.clone_from(&call.project);
            }
            if quota.route != call.route {
                quota.route.clone_from(&call.route);
            }
        }
    }

    /// Counts a call against the quotas that no header reports. A refusal at an empty one is that one's.
    fn count(&mut self, call: &Call<'_>, client: &Label, now: Steady, observed: &mut Observed) {
        let is_unexplained =
            call.outcome == Outcome::Throttled && matches!(call.reason, None | Some(Reason::Unexplained));
        for (index, quota) in self.quotas.iter_mut().enumerate() {
            let is_concerned = !observed.seen.contains(&index) && quota.concerns(&call.project, &call.route);
            let Some(counter) = quota.counter.as_mut().filter(|_| is_concerned) else { continue };
            counter.count(call);
            let (report, is_short) = (counter.report(call), is_unexplained && counter.is_short_for(call));
            quota.observe(&report, call, client, now);
            observed.seen.push(index);
            observed.ran_out = observed.ran_out.or(is_short.then_some(index));
        }
    }

    fn take_refusal(&mut self, call: &Call<'_>, client: &Label, hold: Hold, now: Steady, observed: &mut Observed) {
        observed.suspects.extend(observed.ran_out);
        if observed.ran_out.is_none() {
            let caller = Self::caller_of(call, client);
            let (project, route) = (self.project_of(&caller).clone(), hold::refused_route(call));
            self.holds.add(&project, &route, hold);
            for quota in self.quotas.iter_mut().filter(|quota| quota.concerns(&project, &route)) {
                quota.refused_until = quota.refused_until.max(hold.until);
            }
            if call.outcome == Outcome::Throttled && matches!(call.reason, None | Some(Reason::Unexplained)) {
                let is_suspect =
                    |quota: &Quota| !quota.is_advisory && quota.headroom().is_some_and(|left| left < SUSPECT_HEADROOM);
                observed.suspects.extend(
                    self.indices_spent_by(&caller, now).into_iter().filter(|&index| is_suspect(&self.quotas[index])),
                );
            }
        }
        observed.suspects.iter().for_each(|&index| self.quotas[index].add_refusal(call, hold));
    }

    /// Those of the caller's own last response. For a stranger, those that anyone on its route is sure to spend.
    fn indices_spent_by(&self, caller: &Caller, now: Steady) -> SmallVec<[usize; 8]> {
        let (last, project) = (self.callers.find(caller), self.project_of(caller));
        let is_shared = |quota: &Quota| {
            let is_owned = quota.key.owner.is_empty()
                || quota.key.owner == *project
                || !caller.route.is_empty() && !quota.identity.is_owner_inferred && quota.project.is_empty();
            is_owned
                && (caller.route.is_empty() || quota.route == caller.route)
                && quota.counter.is_none()
                && quota.is_visible()
        };
        let is_latest_of_its_unit = |quota: &Quota| {
            let is_rival = |other: &Quota| other.unit == quota.unit && other.id != quota.id && is_shared(other);
            let is_namesake = |other: &Quota| other.name == quota.name && other.key.owner == quota.key.owner;
            !self.iter().any(|other| {
                is_rival(other)
                    && (other.last_seen > quota.last_seen && other.key.owner == quota.key.owner || is_namesake(other))
            })
        };
        // A quota that another has taken the name of is followed by that one.
        let was_reported = |quota: &Quota, ids: &[u32]| {
            let has_passed_name_on =
                |old: &Quota| old.identity.is_superseded && old.key == quota.key && ids.contains(&old.id);
            ids.contains(&quota.id) || (quota.identity.may_be_new_limit && self.iter().any(has_passed_name_on))
        };
        let is_spent = |quota: &Quota| match last {
            _ if quota.counter.is_some() => quota.concerns(project, &caller.route) && !quota.identity.is_superseded,
            Some(last) => was_reported(quota, &last.quotas) && quota.is_live(now),
            None => is_shared(quota) && quota.is_live(now) && is_latest_of_its_unit(quota),
        };
        (0..self.len()).filter(|&index| is_spent(&self.quotas[index])).collect()
    }
}

/// What is stored of a quota beside its newest report.
pub struct SavedQuota<'a> {
    pub label: &'a Label,
    pub report: &'a Report,
    pub is_declared: bool,
    pub may_be_new_limit: bool,
}

/// A refusal may name its quota and give no numbers.
fn is_only_a_name(report: &Report) -> bool {
    report.is_from_refusal && report.limit.is_none() && report.remaining.is_none()
}

/// Successes will not report a limit that a refusal named, so they are counted against it from now on.
#[cold]
fn learn_limit(quota: &mut Quota, report: &Report, call: &Call<'_>) {
    let Some((size, window)) = report.limit.zip(report.window) else { return };
    let offset = report.reset.map(|reset| call.instant(reset.at).0.rem_euclid(window));
    // Traffic that fits a sliding log fits the other limiters too, so it is the safe guess.
    let limit = Limit { kind: report.limiter.unwrap_or(LimiterKind::SlidingLog), size, window, offset };
    let counter = quota.counter.get_or_insert_with(|| Box::new(Counter::new(limit, report.unit)));
    counter.set_limit(limit);
    counter.learned_at = Some(call.received);
    level_of(report, call).iter().for_each(|level| counter.correct(level));
}

fn level_of(report: &Report, call: &Call<'_>) -> Option<Level> {
    let reading = Reading::new(report, call)?;
    Some(Level { remaining: reading.remaining, at: call.received, reset: reading.latest_reset().map(|at| (at, at)) })
}
