//! What the movement of a bucket's reset says about its limiter.
//!
//! A fixed window's reset stands still, then leaps as everything comes back. A token bucket's moves while it is still
//! pending, in step with the deficit. A sliding log's passes with most of the deficit left.

use serde::{Deserialize, Serialize};

use crate::model::Steady;
use crate::quota::reading::{Reading, UNTIMED_LATENCY};

/// Resets are rounded to seconds, either way.
const ROUNDING: f64 = 1.0;
/// The windows that people choose, roundest first.
const ROUND_STEPS: [f64; 8] = [86400.0, 3600.0, 900.0, 300.0, 60.0, 10.0, 5.0, 1.0];
/// One odd response must not decide, or undo, what is learned.
const CONVINCED: i8 = 2;
const MOST_VOTES: i8 = 6;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Votes(i8);

impl Votes {
    pub fn add(&mut self, votes: i8) {
        self.0 = (self.0 + votes).clamp(-MOST_VOTES, MOST_VOTES);
    }

    pub fn are_against(self) -> bool {
        self.0 < 0
    }

    pub fn are_firmly_against(self) -> bool {
        self.0 <= -CONVINCED
    }

    pub fn convince(self) -> bool {
        self.0 >= CONVINCED
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resets {
    pub are_sent: bool,
    /// For size coming back all at once; against it coming back bit by bit.
    pub restarts: Votes,
    /// For the reset being the time that a steady refill would take.
    pub refills: Votes,
    /// The window, if it is a fixed one, and if it is a token bucket's.
    pub period: Bounds,
    pub refill_period: Bounds,
    /// For a fixed window that sends no reset.
    pub last_restart: Option<Steady>,
    /// The longest gap between readings since `last_restart`. Infinite once `remaining` has risen for no known reason.
    blind_spell: f64,
    anchor: Anchor,
    /// Readings in a row that have moved the reset, and that have not fitted a steady refill.
    pushes: u8,
    misfits: u8,
}

/// The reading that movement is measured from.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Anchor {
    at: Steady,
    reset: Steady,
    remaining: f64,
}

impl Anchor {
    fn new(reading: &Reading) -> Self {
        Self { at: reading.at, reset: reading.reset.unwrap_or(reading.at), remaining: reading.remaining }
    }
}

impl Resets {
    pub fn new(first: &Reading) -> Self {
        Self {
            are_sent: false,
            restarts: Votes::default(),
            refills: Votes::default(),
            period: Bounds::ANY,
            refill_period: Bounds::ANY,
            last_restart: None,
            blind_spell: 0.0,
            anchor: Anchor::new(first),
            pushes: 0,
            misfits: 0,
        }
    }

    /// Takes each reading with the one before it, in order of admission.
    pub fn learn(&mut self, before: &Reading, reading: &Reading, size: f64) {
        let Some(reset) = reading.reset else {
            if !self.are_sent {
                self.watch_for_restart(before, reading, size);
            }
            return;
        };
        self.are_sent = true;
        self.period.narrow(reset - reading.at - ROUNDING, f64::INFINITY);
        self.fit_refill(reading, reset);
        let slop = ROUNDING + if reading.is_reset_firm() { 0.0 } else { UNTIMED_LATENCY };
        if reading.at < self.anchor.reset - slop {
            self.follow_pending(reading, reset, slop);
        } else {
            self.follow_passed(before, reading, reset, size, slop);
        }
    }

    /// In a token bucket, the reset is to the window as the deficit is to the limit.
    fn fit_refill(&mut self, reading: &Reading, reset: Steady) {
        let Some(limit) = reading.limit.filter(|limit| limit - reading.remaining >= 2.0) else { return };
        let (used, after) = (limit - reading.remaining, (reset - reading.at).max(0.0));
        let least = (after - ROUNDING) * limit / (used + 1.0);
        let most = (after + ROUNDING + lateness(reading)) * limit / (used - 1.0);
        self.misfits = if self.refill_period.allows(least, most) { 0 } else { self.misfits.saturating_add(1) };
        if self.misfits > 2 {
            self.refills.add(-CONVINCED);
        }
        if self.misfits == 0 || self.misfits > 2 {
            self.refill_period.narrow(least, most);
        }
    }

    fn follow_pending(&mut self, reading: &Reading, reset: Steady, slop: f64) {
        let moved = reset - self.anchor.reset;
        if moved <= slop {
            self.pushes = 0;
            if moved < -slop || !reading.is_reset_firm() {
                self.anchor.reset = self.anchor.reset.min(reset);
            }
            return;
        }
        // One slow call seems to move the reset too, but the next reading puts it back.
        self.pushes += 1;
        if self.pushes >= if reading.is_reset_firm() { 1 } else { 3 } {
            self.restarts.add(-1);
            self.refills.add(if self.misfits == 0 && reading.limit.is_some() { 1 } else { -1 });
            (self.anchor, self.pushes) = (Anchor::new(reading), 0);
        }
    }

    fn follow_passed(&mut self, before: &Reading, reading: &Reading, reset: Steady, size: f64, slop: f64) {
        let (used, was_used) = (size - reading.remaining, size - before.remaining);
        let (moved, after, gap) = (reset - self.anchor.reset, reset - reading.at, reading.at - before.at);
        let is_fresh_window = moved > 0.0 && after >= self.period.least / 2.0 - gap;
        if used < was_used / 2.0 && is_fresh_window {
            // A token bucket that is nearly full also comes back to the top all the time, but holds little.
            let is_substantial = after > 5.0 * slop || was_used >= size / 10.0;
            let stood_still = self.anchor.remaining - before.remaining >= 2.0;
            let is_refill = self.refills.convince() && self.misfits == 0;
            if is_substantial && stood_still && !is_refill && moved + slop >= self.period.least {
                self.period.narrow(0.0, moved + slop);
                self.restarts.add(CONVINCED);
            }
        } else if reading.at < self.anchor.reset + lateness(reading)
            || moved <= if reading.is_reset_coarse { ROUNDING } else { 0.0 }
        {
            return;
        } else if used >= 5.0 && 2.0 * gap < (self.anchor.reset - self.anchor.at).max(2.0 * ROUNDING) {
            self.restarts.add(-1);
        }
        (self.anchor, self.pushes) = (Anchor::new(reading), 0);
    }

    /// With no reset to go by, a fixed window shows in `remaining` only ever rising to the top.
    fn watch_for_restart(&mut self, before: &Reading, reading: &Reading, size: f64) {
        let (used, was_used) = (size - reading.remaining, size - before.remaining);
        let (gap, fell_for) = (reading.at - before.at, reading.at - self.anchor.at);
        self.blind_spell = self.blind_spell.max(gap);
        if used >= was_used {
            return;
        }
        self.anchor = Anchor::new(reading);
        let blind_spell = self.blind_spell;
        if used < 0.9 * was_used && self.last_restart.is_some_and(|restart| reading.at > restart + UNTIMED_LATENCY) {
            self.blind_spell = f64::INFINITY;
        }
        if used > 0.6 * was_used {
            let may_be_slow_call = !reading.is_timed && used > 0.9 * was_used && self.restarts.0 > 0;
            self.restarts.add(-i8::from(!may_be_slow_call));
        } else if used < was_used / 3.0 && fell_for > 4.0 * gap && was_used >= (size / 20.0).max(5.0) {
            self.restarts.0 = self.restarts.0.max(-1);
            // Where the window is known, one restart is enough to go by.
            self.restarts.add(if reading.window.is_some() { CONVINCED } else { 1 });
            let since = self.last_restart.replace(reading.at - gap / 2.0).map(|restart| reading.at - restart);
            let since = since.filter(|&since| since > 4.0 * blind_spell);
            self.blind_spell = gap;
            // A restart can be missed, so one interval proves nothing, and a much longer one says nothing.
            if let Some(since) = since.filter(|&since| self.period.settled().is_none_or(|window| since < 1.5 * window))
            {
                let error = UNTIMED_LATENCY.max(blind_spell / 2.0);
                let (least, most) = (since - gap - error, since + gap + error);
                let is_confirmed = self.period.most.is_finite() && self.period.allows(least, most);
                self.period.narrow(least, most);
                self.period.is_doubted = !is_confirmed;
            }
        }
    }
}

/// How much earlier than it seems a reading may have been taken, next to its own reset.
fn lateness(reading: &Reading) -> f64 {
    if reading.is_timed || !reading.is_reset_instant { 0.0 } else { UNTIMED_LATENCY }
}

/// What a window can be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bounds {
    pub least: f64,
    most: f64,
    roundest: Option<f64>,
    is_doubted: bool,
}

impl Bounds {
    const ANY: Self = Self { least: 0.0, most: f64::INFINITY, roundest: None, is_doubted: false };

    /// The roundest window within them, once they are close together.
    pub fn settled(&self) -> Option<f64> {
        self.roundest.filter(|_| !self.is_doubted)
    }

    fn allows(&self, least: f64, most: f64) -> bool {
        least <= self.most && most >= self.least
    }

    /// Bounds that contradict the old ones replace them.
    fn narrow(&mut self, least: f64, most: f64) {
        if least <= self.least && most >= self.most {
            return;
        }
        let old = if self.allows(least, most) { *self } else { Self::ANY };
        (self.least, self.most) = (least.max(old.least), most.min(old.most));
        let is_narrow = self.most - self.least <= 0.15 * self.least + 2.0 * UNTIMED_LATENCY;
        let candidates = ROUND_STEPS.iter().map(|step| ((self.least + self.most) / 2.0 / step).round() * step);
        let mut within = candidates.filter(|window| (self.least.max(0.5)..=self.most).contains(window));
        self.roundest = if is_narrow { within.next() } else { None };
    }
}
