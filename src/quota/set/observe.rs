//! What a capture does to a scope's quotas.

use smallvec::SmallVec;

use super::QuotaSet;
use crate::model::{Call, Label, LimiterKind, Outcome, Phase, Reason, Report, Steady};
use crate::quota::callers::Caller;
use crate::quota::counter::Counter;
use crate::quota::hold::{self, Hold};
use crate::quota::limit::{Level, Limit};
use crate::quota::namesakes::{self, Place};
use crate::quota::reading::Reading;
use crate::quota::tracker::Quota;

/// A refusal that names no quota is put down to those with less headroom than this.
const SUSPECT_HEADROOM: f64 = 0.1;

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

impl QuotaSet {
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
        if !observed.seen.is_empty() && (call.is_served() || self.callers.find(&Caller::of(call, client)).is_none()) {
            let ids = observed.seen.iter().map(|&index| self.quotas[index].id);
            let room = 8 + 2 * (clients + self.quotas.len());
            self.callers.note([client, &call.project, &call.route], ids, call.received, room);
        }
        if has_counters {
            self.count(call, client, now, &mut observed);
        }
        if call.phase == Phase::Usage {
            for index in self.indices_spent_by(&Caller::of(call, client), now) {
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
    pub(super) fn take_report(&mut self, index: usize, report: &Report, call: &Call<'_>, client: &Label, now: Steady) {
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
            let caller = Caller::of(call, client);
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

pub(super) fn level_of(report: &Report, call: &Call<'_>) -> Option<Level> {
    let reading = Reading::new(report, call)?;
    Some(Level { remaining: reading.remaining, at: call.received, reset: reading.latest_reset().map(|at| (at, at)) })
}
