//! What this bucket's clients have done before without being refused: jobs that come round, and reserves that they keep.

use serde::{Deserialize, Serialize};

use crate::model::LimiterKind;
use crate::quota::{Shadow, Span};

/// A burst is over once it has given back this share of its excess, or made no headway for this share of its length.
const BURST_EBB: f64 = 0.08;
const BURST_STALL: f64 = 0.5;
/// A burst is remembered if its excess is this many standard deviations.
const BURST_SIGNIFICANCE: f64 = 3.0;
/// Seconds by which the start or the end of a burst may be misjudged.
const BLUR: f64 = 3.0;
/// How much two runs of one job may differ: in size beyond chance, in length, and in the time between them.
const JOB_GROWTH: f64 = 0.2;
const JOB_SLOWNESS: f64 = 1.0;
const JOB_JITTER: f64 = 0.15;
/// A much smaller burst within this many of a job's lengths is only a flurry in its wake.
const JOB_WAKE: f64 = 20.0;
/// Clients that hold back touch their reserve at least once in this many windows.
const RESERVE_MEMORY: f64 = 1.3;
/// The share of the limit by which calls in flight may overshoot a reserve.
const RESERVE_MARGIN: f64 = 0.035;
/// A drain that stops with less headroom than this was lucky, and with more it was never a threat.
const LEAST_RESERVE: f64 = 0.12;
const LARGEST_RESERVE: f64 = 0.75;
/// A token bucket has no reset or expiry to be lucky with.
const LEAST_REFILLED_RESERVE: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    running: Option<Running>,
    /// The latest bursts that fitted, newest first.
    jobs: [Option<Burst>; 3],
    reserve: Option<Reserve>,
}

/// A run of spending above the rate that the limit sustains.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Burst {
    began: f64,
    /// Until its excess was greatest, and that excess.
    seconds: f64,
    excess: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Running {
    burst: Burst,
    excess_now: f64,
    least_headroom: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Reserve {
    headroom: f64,
    until: f64,
}

impl Reserve {
    fn new(headroom: f64, shadow: &Shadow) -> Self {
        Self { headroom, until: shadow.spending.last.at.0 + RESERVE_MEMORY * shadow.spending.model.window }
    }
}

impl Habits {
    /// Takes each span as it closes.
    pub fn follow(&mut self, span: &Span, shadow: &Shadow) {
        let headroom = shadow.spending.headroom();
        self.reserve =
            self.reserve.filter(|_| self.keeps_reserve(headroom, shadow.spending.last.at.0)).map(|reserve| {
                if headroom < reserve.headroom + RESERVE_MARGIN {
                    Reserve::new(reserve.headroom, shadow)
                } else {
                    reserve
                }
            });
        self.follow_burst(span, shadow);
    }

    /// If a job is due or under way, how much it has yet to spend beyond the sustained rate.
    pub fn job_excess_left(&self, shadow: &Shadow) -> Option<f64> {
        let at = shadow.spending.last.at.0;
        let (began, excess) = self.running.map_or((at, 0.0), |running| (running.burst.began, running.burst.excess));
        let last = self.jobs[0]?;
        let is_alike = |other: &&Burst| other.excess < 2.0 * last.excess && last.excess < 2.0 * other.excess;
        let earlier = self.jobs[1..].iter().flatten().find(is_alike)?;
        let (period, largest) = (last.began - earlier.began, last.excess.max(earlier.excess));
        let is_due = (began - last.began - period).abs() <= JOB_JITTER * period + BLUR;
        let most = (1.0 + JOB_GROWTH) * largest + 2.0 * (shadow.spending.noise.dispersion() * largest).sqrt();
        let is_usual = excess < most && at - began < (1.0 + JOB_SLOWNESS) * last.seconds + BLUR;
        (is_due && is_usual).then_some((largest - excess).max(0.0))
    }

    /// Whether a drain has lately stopped short of empty, and the bucket has not been lower since.
    pub fn keeps_reserve(&self, headroom: f64, now: f64) -> bool {
        self.reserve.is_some_and(|reserve| now < reserve.until && headroom > reserve.headroom - RESERVE_MARGIN)
    }

    pub fn assume_reserve(&mut self, headroom: f64, shadow: &Shadow) {
        self.reserve = (headroom > 0.0).then(|| Reserve::new(headroom, shadow));
    }

    /// A refusal shows that whatever was going on does not fit.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    fn follow_burst(&mut self, span: &Span, shadow: &Shadow) {
        let (at, sustained, seconds) =
            (shadow.spending.last.at.0, shadow.spending.model.sustained_rate(), f64::from(span.seconds));
        let excess = f64::from(span.demand(&shadow.spending.model)) - sustained * seconds;
        if self.running.is_none() && excess > 0.0 {
            let burst = Burst { began: at - seconds, seconds: 0.0, excess: 0.0 };
            self.running = Some(Running { burst, excess_now: 0.0, least_headroom: 1.0 });
        }
        let Some(running) = &mut self.running else { return };
        running.excess_now += excess;
        running.least_headroom = running.least_headroom.min(shadow.spending.headroom());
        if running.excess_now > running.burst.excess {
            (running.burst.seconds, running.burst.excess) = (at - running.burst.began, running.excess_now);
            return;
        }

        let Running { burst, excess_now, least_headroom } = *running;
        let noise = |seconds: f64| (shadow.spending.noise.dispersion() * sustained * seconds).sqrt();
        let since_peak = (at - burst.began - burst.seconds).max(0.0);
        let has_ebbed = burst.excess - excess_now > BURST_EBB * burst.excess + noise(since_peak);
        let has_stalled = since_peak > BURST_STALL * burst.seconds + BLUR;
        if !(has_ebbed || has_stalled || excess_now <= 0.0) {
            return;
        }
        self.running = None;
        let is_significant = burst.excess > BURST_SIGNIFICANCE * noise(burst.seconds);
        // One that levels off without ebbing is being held back, and is no job that ran to its end.
        if is_significant && (has_ebbed || sustained == 0.0) {
            self.remember(burst);
        }
        let is_refilled = shadow.spending.model.kind == Some(LimiterKind::TokenBucket);
        let least = if is_refilled { LEAST_REFILLED_RESERVE } else { LEAST_RESERVE };
        if let Some(reserve) = &mut self.reserve {
            reserve.headroom = reserve.headroom.min(least_headroom.max(least));
        } else if is_significant && (least..LARGEST_RESERVE).contains(&least_headroom) {
            self.reserve = Some(Reserve::new(least_headroom, shadow));
        }
    }

    fn remember(&mut self, burst: Burst) {
        let is_flurry = self.jobs[0]
            .is_some_and(|last| 3.0 * burst.excess < last.excess && burst.began - last.began < JOB_WAKE * last.seconds);
        if !is_flurry {
            self.jobs.rotate_right(1);
            self.jobs[0] = Some(burst);
        }
    }
}
