//! Gradual starts, so that the provider is not met by a herd. None of them makes a call miss its deadline.

use crate::model::Steady;
use crate::quota::{Hold, Limit};

/// Between the first calls after a Retry-After. The gap then halves again and again.
const FIRST_GAP: f64 = 0.1;
const LONGEST_HALVING: f64 = 1.0;
/// After this many the gap is too short to matter.
const HALVINGS: f64 = 8.0;

/// With no limit known, this many calls go at once. The number doubles this often, and with each round of responses.
const FIRST_CALLS: f64 = 8.0;
const DOUBLING: f64 = 2.0;
/// After this long with no such call, the next ones start slowly again.
const COLD_AGAIN: f64 = 60.0;

/// When the next call should follow the last after a hold. A short hold gathers a small crowd, so it is let go sooner.
pub fn release_after(hold: Hold, last_grant: Steady) -> Steady {
    let length = if hold.until > hold.since { hold.until - hold.since } else { LONGEST_HALVING };
    let halvings = (last_grant - hold.until) / length.clamp(FIRST_GAP, LONGEST_HALVING);
    if (0.0..HALVINGS).contains(&halvings) { last_grant + FIRST_GAP * (-halvings).exp2() } else { hold.until }
}

/// The calls that go to a target while none of its limits is known.
#[derive(Default)]
pub struct ColdStart {
    since: Steady,
    last_grant: Steady,
    /// Granted, less two for each that has been served.
    unproven: f64,
}

impl ColdStart {
    pub fn next_release(&self) -> Steady {
        if self.unproven < FIRST_CALLS {
            return Steady::LONG_AGO;
        }
        self.since + DOUBLING * ((self.unproven + 1.0) / FIRST_CALLS).log2()
    }

    /// Calls that were waiting at another agent are known to be at a limit, so they start with one.
    pub fn note_grant(&mut self, now: Steady, was_waiting: bool) {
        if now > self.last_grant + COLD_AGAIN {
            (self.since, self.unproven) = (now, if was_waiting { FIRST_CALLS - 1.0 } else { 0.0 });
        }
        (self.last_grant, self.unproven) = (now, self.unproven + 1.0);
    }

    pub fn note_served(&mut self) {
        self.unproven -= 2.0;
    }
}

/// What a cold start finds left in a quota is let out over some seconds, while the other callers become known.
#[derive(Clone, Copy)]
pub struct FirstLook {
    pub since: Steady,
    pub remaining: f64,
    pub stated_window: Option<f64>,
}

impl FirstLook {
    /// The share that is held back at first, and for how long at most.
    const HELD: f64 = 0.8;
    const LONGEST: f64 = 10.0;
    const LONGEST_IF_BUSY: f64 = 30.0;

    /// `reset` is that of a limiter whose kind is unproven.
    pub fn held_back(&self, limit: Limit, reset: Option<Steady>, now: Steady) -> f64 {
        let seconds = if self.remaining <= limit.size / 2.0 {
            // Whoever spent the rest may be back at any time, so this is let out over longer, even if a reset loses some.
            (limit.window / 2.0).min(Self::LONGEST_IF_BUSY)
        } else {
            (reset.map_or(limit.window, |reset| reset - self.since) / 2.0).min(Self::LONGEST)
        };
        let progress = (now - self.since) / seconds.max(f64::MIN_POSITIVE);
        Self::HELD * self.remaining * (1.0 - progress).clamp(0.0, 1.0)
    }
}
