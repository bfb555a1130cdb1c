//! The lowest level that a quota can have: the provider's report, less every grant that it does not yet reflect.

use std::collections::VecDeque;

use super::ramps::FirstLook;
use super::unseen::Unseen;
use crate::model::{Call, LimiterKind, Steady};
use crate::quota::{Cautious, Level, Limit, Limiter, Quota, Reading, slow_transit, usual_transit};

/// An estimate's error is the mean over about this many calls, once there have been this many.
const REMEMBERED_CALLS: u32 = 100;
const FEWEST_CALLS: u32 = 8;
/// Past this many, unreported grants are kept together.
const MAX_UNREPORTED: usize = 64;

pub struct Reported {
    cautious: Cautious,
    reading: Reading,
    /// The served calls that were captured. A sliding log needs their times to know when each comes back.
    captured: Limiter,
    /// Grants that are no longer reserved and that no report has shown. Their calls may well have been made.
    unreported: VecDeque<(Steady, f64)>,
    /// `None` until it is next needed.
    level: Option<Limiter>,
    pub unseen: Unseen,
    since: Steady,
    pub first_look: Option<FirstLook>,
    last_grant: Steady,
    slowest_call: f64,
    /// By how much calls use more than their estimates.
    mean_overrun: f64,
    settled_calls: u32,
}

impl Reported {
    pub fn new(quota: &Quota) -> Option<Self> {
        let (cautious, reading) = quota.worst_case()?;
        let mut captured = Limiter::with_transit(cautious.limit, usual_transit(cautious.limit.window));
        if let Some(shadow) = quota.shadow().filter(|_| quota.kind() == Some(LimiterKind::SlidingLog)) {
            shadow.spending.timeline().for_each(|(at, units)| captured.spend(at, units));
        }
        Some(Self {
            cautious,
            reading,
            captured,
            unreported: VecDeque::new(),
            level: None,
            unseen: Unseen::default(),
            since: reading.at,
            first_look: None,
            last_grant: Steady::LONG_AGO,
            slowest_call: reading.received - reading.at,
            mean_overrun: 0.0,
            settled_calls: 0,
        })
    }

    pub fn limit(&self) -> Limit {
        let mut limit = self.cautious.limit;
        if let Some(look) =
            self.first_look.filter(|_| limit.kind == LimiterKind::TokenBucket && !self.unseen.has_enough_reports())
        {
            // One report can make a sliding log look like a token bucket that refills in a moment.
            limit.window = limit.window.max(look.stated_window.unwrap_or(0.0));
        }
        limit
    }

    /// Takes a capture that the quota has just taken. `cost` is what its call spent, if that is known.
    pub fn observe(&mut self, quota: &Quota, call: &Call<'_>, cost: Option<f64>) {
        let Some((cautious, reading)) = quota.worst_case() else { return };
        // The last report is read again by what is now known of the limiter.
        self.cautious = Cautious { reset_by: self.cautious.reset_by, ..cautious };
        let (mut before, was_left) = (self.as_reported(), self.reading.remaining);
        (self.cautious, self.reading) = (cautious, reading);
        before.advance(self.reported_at());
        let (size, window) = (cautious.limit.size, cautious.limit.window);
        // A reset can come a little sooner than the latest that it can.
        let has_reset =
            cautious.limit.kind != LimiterKind::TokenBucket && size - reading.remaining < (size - was_left) / 2.0;
        self.unseen.note(if has_reset { size } else { before.left() } - reading.remaining, cost, call.sent(), window);
        self.slowest_call = self.slowest_call.max(call.duration.unwrap_or(0.0));
        self.captured.set_limit(self.limit());
        self.captured.spend(call.sent(), cost.unwrap_or(0.0));
        let is_whole_log =
            cautious.limit.kind == LimiterKind::SlidingLog && !cautious.is_stand_in && reading.at > self.since + window;
        self.unseen.rate_by_level =
            if is_whole_log { (size - reading.remaining - self.captured.used()) / window } else { 0.0 };
        let reflected = self.reflects_until();
        while self.unreported.pop_front_if(|(granted, _)| *granted < reflected).is_some() {}
        self.level = None;
    }

    /// What a call with this estimate is likely to take.
    pub fn expected(&self, estimate: f64) -> f64 {
        estimate + if self.settled_calls >= FEWEST_CALLS { self.mean_overrun.max(0.0) } else { 0.0 }
    }

    /// `excess` is one call's actual use less its estimate.
    pub fn note_overrun(&mut self, excess: f64) {
        self.settled_calls = (self.settled_calls + 1).min(REMEMBERED_CALLS);
        let size = self.limit().size;
        self.mean_overrun += (excess.clamp(-size, size) - self.mean_overrun) / f64::from(self.settled_calls);
    }

    pub fn note_grant(&mut self, now: Steady, estimate: f64) {
        self.last_grant = self.last_grant.max(now);
        let expected = self.expected(estimate);
        self.level.iter_mut().for_each(|level| level.spend(now, expected));
    }

    /// Takes a grant that is no longer reserved, and had no report.
    pub fn note_unreported(&mut self, granted: Steady, estimate: f64) {
        let (expected, is_full) = (self.expected(estimate), self.unreported.len() >= MAX_UNREPORTED);
        match self.unreported.back_mut() {
            _ if granted < self.reading.reflects_until(self.cautious.limit.window) => {}
            Some(last) if is_full => *last = (last.0.max(granted), last.1 + expected),
            _ => self.unreported.push_back((granted, expected)),
        }
    }

    /// The reservations have changed in some other way.
    pub fn invalidate(&mut self) {
        self.level = None;
    }

    /// Grants from then on may not be reflected in the report.
    pub fn reflects_until(&self) -> Steady {
        self.reading.reflects_until(self.limit().window)
    }

    /// `reserved` gives the time and the estimate of each open reservation that the report may not reflect.
    pub fn level<I: Iterator<Item = (Steady, f64)>>(&mut self, reserved: impl FnOnce(Steady) -> I) -> &mut Limiter {
        let level = self.level.take().unwrap_or_else(|| {
            let mut level = self.as_reported();
            let reserved = reserved(self.reflects_until()).map(|(at, estimate)| (at, self.expected(estimate)));
            self.unreported.iter().copied().chain(reserved).for_each(|(at, units)| level.spend(at, units));
            level
        });
        self.level.insert(level)
    }

    /// By the report alone.
    pub fn as_reported(&self) -> Limiter {
        let (reading, mut limit) = (&self.reading, self.limit());
        let window = limit.window;
        let at = self.reported_at();
        let grace = if reading.is_reset_coarse { 1.0 } else { slow_transit(window) };
        let reset = self.cautious.reset_by.map(|reset| (reset - slow_transit(window), reset + grace));
        if self.cautious.is_stand_in && reset.is_some() {
            // Long enough for the trial call to say what the reset did.
            limit.window += (1.5 * self.slowest_call).min(window / 2.0).max(grace - usual_transit(window));
        }
        let mut level = self.captured.clone();
        level.set_limit(limit);
        level.correct(&Level { remaining: reading.remaining, at, reset });
        level
    }

    /// A late guess at the moment of the report is safe, and costs a large bucket nothing, since what is not taken stays
    /// in it. A small one would overflow.
    fn reported_at(&self) -> Steady {
        let (reading, limit) = (&self.reading, self.limit());
        let transit = if limit.size >= 10.0 { slow_transit(limit.window) } else { usual_transit(limit.window) };
        reading.received.min(reading.at + transit) + f64::from(reading.rounding) / 2.0 / limit.rate()
    }

    /// What a cold start is still holding back.
    pub fn held_back(&self, now: Steady) -> f64 {
        let reset = self.cautious.reset_by.filter(|_| self.cautious.is_stand_in);
        self.first_look.map_or(0.0, |look| look.held_back(self.limit(), reset, now))
    }

    /// For how long the level has gone unreported, and how long until the reset of a limiter that is unproven. Whatever it
    /// turns out to be, capacity begins to come back at its reset.
    pub fn reach(&self, now: Steady) -> (f64, Option<f64>) {
        let is_unproven = self.cautious.is_stand_in || self.held_back(now) > 0.0;
        let reset = self.cautious.reset_by.filter(|_| is_unproven);
        ((now - self.reading.at).clamp(0.0, self.limit().window), reset.map(|reset| (reset - now).max(0.0)))
    }

    /// A reported reset may be rounded or skewed, or may bring back only one call. So one call goes then as a trial, and
    /// its report lets the rest follow. Where other callers' captures bring reports too, they are waited for a while first,
    /// since a trial may take from their reserve.
    pub fn trial_at(&self, has_others: bool) -> Option<Steady> {
        let least_gap = self.cautious.least_trial_gap.max(if has_others { self.limit().window / 16.0 } else { 0.0 });
        let reset = self.cautious.reset_by?;
        let at = reset.max(self.reading.received + least_gap);
        (self.last_grant < at).then_some(at)
    }
}
