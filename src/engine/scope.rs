//! Everything known about one provider, account and model.

use smallvec::SmallVec;

use super::bucket::{Bucket, LINGER, SILENCE};
use super::budget::{self, Allowance, Budget};
use super::counters::{Counters, RETENTION};
use super::quotas;
use crate::forecast::{Grade, Grader, Meter};
use crate::history::rollup::Recorder;
use crate::model::{BucketKey, Now, OVERFLOW, Observation, Outcome, Phase, Report, ScopeId};
use crate::settings::Settings;

/// A Retry-After longer than a monthly quota's is a mistake, and must not pin a bucket for ever.
const LONGEST_HOLD: f64 = 32.0 * 86400.0;

pub struct Scope {
    pub id: ScopeId,
    pub buckets: Vec<Bucket>,
    pub counters: Counters,
    pub clock_skew: Option<f64>,
    pub grader: Grader,
    pub recorder: Recorder,
    /// The last throttle or exhausted quota, or the end of the longest pending Retry-After.
    pub held_until: f64,
    pub since: f64,
    /// When the agent last had a capture for it, or counted a grant.
    pub last_told: f64,
    /// Made to show grants, and no capture has come yet.
    pub has_only_grants: bool,
    /// Made when the budget was already half used, as it is in a flood of made-up names.
    is_latecomer: bool,
}

impl Scope {
    pub fn new(id: ScopeId, now: f64, is_latecomer: bool) -> Self {
        Self {
            id,
            buckets: Vec::new(),
            counters: Counters::default(),
            clock_skew: None,
            grader: Grader::default(),
            recorder: Recorder::default(),
            held_until: f64::NEG_INFINITY,
            since: now,
            last_told: now,
            has_only_grants: false,
            is_latecomer,
        }
    }

    /// Brings the declared buckets in line with the config. One that has not changed keeps its state.
    pub(super) fn declare(&mut self, settings: &Settings, budget: &mut Budget) {
        let mut wanted = if self.is_overflow() { Vec::new() } else { settings.limits.buckets_for(&self.id) };
        self.drop_buckets(budget, |bucket| {
            bucket.meter.as_ref().is_some_and(|meter| !wanted.contains(meter.declared()))
        });
        wanted.retain(|declared| !self.buckets.iter().any(|bucket| bucket.name == declared.bucket));
        for declared in wanted.into_iter().filter(|_| budget.take(budget::BUCKET)) {
            let report = Report {
                bucket: declared.bucket.clone(),
                unit: declared.unit,
                limit: Some(declared.limit),
                window: Some(declared.window),
                limiter: Some(declared.limiter),
                ..Report::default()
            };
            let key = BucketKey { bucket: declared.bucket.clone(), owner: Default::default() };
            let mut bucket = Bucket::new(key, &report, self.last_told);
            bucket.meter = Some(Box::new(Meter::new(declared)));
            self.buckets.push(bucket);
        }
    }

    pub(super) fn apply(&mut self, call: &Observation, now: Now, budget: &mut Budget, is_recording: bool) {
        self.last_told = now.steady;
        self.clock_skew = call.clock_skew.or(self.clock_skew);
        self.hold(call);
        let reports = if self.is_overflow() || call.phase == Phase::Usage { &[] } else { &call.reports[..] };
        if self.buckets.iter().any(|bucket| bucket.meter.is_some()) {
            self.yield_to_headers(reports, budget);
        }

        let mut allowance = Allowance { budget, is_established: !self.is_latecomer };
        let mut seen = SmallVec::<[usize; 8]>::new();
        let mut ran_out = None;
        for (position, report) in reports.iter().enumerate() {
            let Some(index) = quotas::locate(&mut self.buckets, report, call, &mut allowance) else { continue };
            let is_empty = call.ran_out == Some(position);
            self.buckets[index].observe(report, call, is_empty, now.steady);
            seen.push(index);
            ran_out = ran_out.or(is_empty.then_some(index));
        }
        if seen.len() < self.buckets.len() {
            self.charge_unreported(call, now.steady, &mut seen);
        }

        let keys = seen.iter().map(|&index| &self.buckets[index].key);
        let ran_out_key = ran_out.map(|index| &self.buckets[index].key);
        let client = self.counters.count(call, keys, ran_out_key, now.steady, &mut allowance);
        if is_recording {
            self.recorder.record(call, client, &self.buckets, &seen, ran_out, now);
        }
    }

    pub(super) fn tick(
        &mut self,
        now: f64,
        settings: &Settings,
        budget: &mut Budget,
        is_recording: bool,
    ) -> Option<Grade> {
        self.counters.expire(now, budget);
        let held_until = self.held_until;
        let mut is_warning = false;
        let mut has_expired = false;
        for bucket in self.buckets.iter_mut().filter(|bucket| bucket.has_reading()) {
            has_expired |= bucket.has_expired(now, held_until);
            bucket.forecaster.tick(now, &settings.forecast);
            is_warning |= bucket.is_visible() && bucket.forecaster.is_warning();
        }
        if has_expired {
            self.drop_buckets(budget, |bucket| bucket.has_expired(now, held_until));
            self.declare(settings, budget);
        }
        quotas::settle(&mut self.buckets);
        if is_warning && is_recording {
            self.recorder.note_warning(now);
        }
        self.grader.tick(now, is_warning, &settings.forecast)
    }

    /// Whether it has any gauge to export.
    pub fn is_live(&self, now: f64) -> bool {
        now <= self.last_told.max(self.held_until) + SILENCE + LINGER || self.live_buckets(now).next().is_some()
    }

    pub fn live_buckets(&self, now: f64) -> impl Iterator<Item = &Bucket> {
        self.buckets.iter().filter(move |bucket| bucket.is_visible() && !bucket.has_expired(now, self.held_until))
    }

    /// Whether it can go when room is short: it is not live, or it came once in a flood and never again.
    pub(super) fn is_dispensable(&self, now: f64) -> bool {
        let came_once = self.is_latecomer && now > self.last_told + SILENCE && self.counters.responses() <= 1;
        !self.is_overflow() && (came_once || !self.is_live(now))
    }

    pub(super) fn is_forgotten(&self, now: f64) -> bool {
        now > self.last_told + RETENTION && self.counters.clients.is_empty() && !self.is_live(now)
    }

    pub(super) fn series(&self) -> usize {
        budget::SCOPE + self.buckets.len() * budget::BUCKET + self.counters.series()
    }

    fn is_overflow(&self) -> bool {
        self.id.provider == OVERFLOW
    }

    fn hold(&mut self, call: &Observation) {
        let is_out_of_quota = matches!(call.outcome, Outcome::Throttled | Outcome::QuotaExhausted);
        if is_out_of_quota || (call.outcome.is_refusal() && call.retry_after.is_some()) {
            let wait = call.retry_after.unwrap_or(0.0).min(LONGEST_HOLD);
            self.held_until = self.held_until.max(call.time + wait);
        }
    }

    /// A declared limit gives way to the provider's own report of that bucket.
    fn yield_to_headers(&mut self, reports: &[Report], budget: &mut Budget) {
        self.drop_buckets(budget, |bucket| {
            bucket.meter.is_some() && reports.iter().any(|report| report.bucket == bucket.name)
        });
    }

    /// Tells the buckets that the call did not report. Declared ones make their own report, and join `seen`.
    fn charge_unreported(&mut self, call: &Observation, now: f64, seen: &mut SmallVec<[usize; 8]>) {
        for (index, bucket) in self.buckets.iter_mut().enumerate() {
            if let Some(meter) = &mut bucket.meter {
                let mut report = meter.charge(call);
                if bucket.grants.is_some() {
                    report = bucket.with_grants(report, call);
                }
                bucket.observe(&report, call, false, now);
                seen.push(index);
            } else if seen.is_empty() && (call.outcome.is_refusal() || call.phase == Phase::Usage) {
                bucket.forecaster.observe_unreported(call);
            }
        }
    }

    fn drop_buckets(&mut self, budget: &mut Budget, is_dropped: impl Fn(&Bucket) -> bool) {
        let before = self.buckets.len();
        self.buckets.retain(|bucket| !is_dropped(bucket));
        if self.buckets.len() < before {
            budget.release((before - self.buckets.len()) * budget::BUCKET);
            self.buckets.shrink_to_fit();
        }
    }
}
