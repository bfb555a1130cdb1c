//! Everything known about one provider, account and model.

use smallvec::SmallVec;

use super::budget::{self, Allowance, Budget};
use super::counters::{Counters, RETENTION};
use crate::forecast::{Forecaster, Grade, Grader};
use crate::history::rollup::Recorder;
use crate::model::{Call, Now, OVERFLOW, ScopeId, Steady};
use crate::quota::{Hold, LINGER, MAX_QUOTAS, Observed, Quota, QuotaSet, SILENCE};
use crate::settings::Settings;

pub struct Scope {
    pub id: ScopeId,
    pub quotas: QuotaSet,
    /// By the id of their quota. One that has had a single report has none yet.
    pub forecasts: Vec<(u32, Forecaster)>,
    pub counters: Counters,
    pub clock_skew: Option<f64>,
    pub grader: Grader,
    pub recorder: Recorder,
    /// The last throttle or exhausted quota, or the end of the longest pending Retry-After.
    pub held_until: Steady,
    pub since: Steady,
    /// When the agent last had a capture for it, or counted a grant.
    pub last_active: Steady,
    /// Made to show grants, and no capture has come yet.
    pub has_only_grants: bool,
    /// Its account counts among the provider's known ones.
    pub is_listed: bool,
    /// Made when the budget was already half used, as it is in a flood of made-up names.
    is_latecomer: bool,
    /// As of the last tick.
    horizon: f64,
}

impl Scope {
    pub fn new(id: ScopeId, now: Steady, is_latecomer: bool) -> Self {
        Self {
            id,
            quotas: QuotaSet::default(),
            forecasts: Vec::new(),
            counters: Counters::default(),
            clock_skew: None,
            grader: Grader::default(),
            recorder: Recorder::default(),
            held_until: Steady::LONG_AGO,
            since: now,
            last_active: now,
            has_only_grants: false,
            is_listed: false,
            is_latecomer,
            horizon: 0.0,
        }
    }

    /// Brings the declared quotas in line with the config.
    pub fn declare(&mut self, settings: &Settings, budget: &mut Budget) {
        self.horizon = settings.forecast.horizon.as_secs_f64();
        let (wanted, now) =
            (if self.is_overflow() { Vec::new() } else { settings.limits.buckets_for(&self.id) }, self.last_active);
        self.change_quotas(budget, false, |quotas, has_room| quotas.declare(&wanted, now, has_room));
    }

    /// Returns the indices of the quotas that the call changed.
    #[inline]
    pub fn apply(
        &mut self,
        call: &Call<'_>,
        now: Now,
        budget: &mut Budget,
        is_recording: bool,
    ) -> SmallVec<[usize; 8]> {
        self.last_active = now.steady;
        self.clock_skew = call.clock_skew.or(self.clock_skew);
        self.held_until = Hold::of(call).map_or(self.held_until, |hold| hold.until.max(self.held_until));
        let is_established = !self.is_latecomer;
        let client = self.counters.client_index(&call.client, now.steady, &mut Allowance { budget, is_established });
        let name = (&self.counters.clients[client].client, self.counters.clients.len());
        let Observed { seen, ran_out, suspects } = match self.is_overflow() {
            true => Observed::default(),
            false => with_budget(&mut self.quotas, budget, is_established, |quotas, has_room| {
                quotas.observe(call, name, now.steady, has_room)
            }),
        };
        for &index in &seen {
            // A backlog has no ticks between its captures.
            if let Some(span) = self.quotas.get_mut(index).take_closed_span(false) {
                let quota = &self.quotas[index];
                forecast_for(&mut self.forecasts, quota).review(quota, Some(span), call.received, self.horizon);
            }
        }
        for quota in suspects.iter().map(|&index| &self.quotas[index]) {
            forecast_for(&mut self.forecasts, quota).refused(quota, call);
        }

        let keys = seen.iter().map(|&index| &self.quotas[index].key);
        let ran_out_key = ran_out.map(|index| &self.quotas[index].key);
        self.counters.count(client, call, keys, ran_out_key, now.steady, &mut Allowance { budget, is_established });
        if is_recording {
            let is_warning =
                |quota: &Quota| self.forecasts.iter().any(|(id, forecast)| *id == quota.id && forecast.is_warning());
            self.recorder.record(
                call,
                &self.counters.clients[client].client,
                &self.quotas,
                (&seen, ran_out),
                is_warning,
                now,
            );
        }
        seen
    }

    pub fn tick(&mut self, now: Steady, settings: &Settings, budget: &mut Budget, is_recording: bool) -> Option<Grade> {
        self.counters.expire(now, budget);
        if self.change_quotas(budget, false, |quotas, _| quotas.expire(now)) {
            self.declare(settings, budget);
        }
        self.forecasts.retain(|(id, _)| self.quotas.iter().any(|quota| quota.id == *id));
        for index in 0..self.quotas.len() {
            if self.is_due(&self.quotas[index]) {
                let span = self.quotas.get_mut(index).take_closed_span(true);
                let quota = &self.quotas[index];
                forecast_for(&mut self.forecasts, quota).review(quota, span, now, self.horizon);
            }
        }
        let is_warning = self.is_warning();
        if is_warning && is_recording {
            self.recorder.note_warning(now.0);
        }
        self.grader.on_tick(now, is_warning, &settings.forecast)
    }

    pub fn forecast_of(&self, quota: &Quota) -> Option<&Forecaster> {
        self.forecasts.iter().find(|(id, _)| *id == quota.id).map(|(_, forecast)| forecast)
    }

    /// As of the last tick.
    pub fn is_warning(&self) -> bool {
        let is_shown =
            |id: u32| self.quotas.iter().any(|quota| quota.id == id && quota.is_visible() && !quota.is_advisory);
        self.forecasts.iter().any(|(id, forecast)| forecast.is_warning() && is_shown(*id))
    }

    pub fn needs_tick(&self) -> bool {
        self.quotas.iter().any(|quota| self.is_due(quota))
    }

    /// Whether it has any gauge to export.
    pub fn is_live(&self, now: Steady) -> bool {
        now <= self.last_active.max(self.held_until) + SILENCE + LINGER || self.quotas.live(now).next().is_some()
    }

    /// A limit that only a refusal has named would cost another refusal to learn again.
    pub fn is_worth_saving(&self, now: Steady) -> bool {
        self.is_live(now) || self.quotas.iter().any(Quota::is_from_refusal)
    }

    /// Whether it can go when room is short: it is not live, or it came once in a flood and never again.
    pub fn is_dispensable(&self, now: Steady) -> bool {
        let came_once = self.is_latecomer && now > self.last_active + SILENCE && self.counters.responses() <= 1;
        !self.is_overflow() && (came_once || !self.is_live(now))
    }

    pub fn is_forgotten(&self, now: Steady) -> bool {
        now > self.last_active + RETENTION && self.counters.clients.is_empty() && !self.is_live(now)
    }

    pub fn series(&self) -> usize {
        budget::SCOPE + self.quotas.len() * budget::BUCKET + self.counters.series()
    }

    pub fn swap_quotas(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.quotas, &mut other.quotas);
        std::mem::swap(&mut self.forecasts, &mut other.forecasts);
    }

    /// `change` is given a function that takes room for one more quota, and says whether there was any.
    pub fn change_quotas<T>(
        &mut self,
        budget: &mut Budget,
        is_established: bool,
        change: impl FnOnce(&mut QuotaSet, &mut dyn FnMut(usize) -> bool) -> T,
    ) -> T {
        with_budget(&mut self.quotas, budget, is_established, change)
    }

    fn is_due(&self, quota: &Quota) -> bool {
        quota
            .shadow()
            .is_some_and(|shadow| shadow.has_news() || self.forecast_of(quota).is_some_and(Forecaster::needs_tick))
    }

    fn is_overflow(&self) -> bool {
        self.id.provider == OVERFLOW
    }
}

/// Keeps the budget in step with the quotas that `change` adds and drops.
#[inline]
fn with_budget<T>(
    quotas: &mut QuotaSet,
    budget: &mut Budget,
    is_established: bool,
    change: impl FnOnce(&mut QuotaSet, &mut dyn FnMut(usize) -> bool) -> T,
) -> T {
    let (mut paid_for, mut allowance) = (quotas.len(), Allowance { budget, is_established });
    let result = change(quotas, &mut |count| {
        let has_room = allowance.take(budget::BUCKET, count, MAX_QUOTAS);
        paid_for += usize::from(has_room);
        has_room
    });
    budget.release((paid_for - quotas.len()) * budget::BUCKET);
    result
}

fn forecast_for<'a>(forecasts: &'a mut Vec<(u32, Forecaster)>, quota: &Quota) -> &'a mut Forecaster {
    let index = forecasts.iter().position(|(id, _)| *id == quota.id).unwrap_or_else(|| {
        forecasts.reserve_exact(1);
        forecasts.push((quota.id, Forecaster::default()));
        forecasts.len() - 1
    });
    &mut forecasts[index].1
}
