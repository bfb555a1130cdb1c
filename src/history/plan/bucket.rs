//! A bucket as plans know it: the same one through restarts and changes of its limit.

use serde::{Deserialize, Serialize};

use crate::history::rollup::Second;
use crate::model::{Label, LimiterKind, ScopeId, Unit};
use crate::quota::Limit;

pub const HOUR: Second = 3_600;
pub const DAY: Second = 24 * HOUR;
pub const WEEK: Second = 7 * DAY;

/// Demand is kept in steps of this share of the window, within these bounds.
const STEPS_PER_WINDOW: Second = 120;
const LONGEST_STEP: Second = 600;
/// No provider's window is longer than a year.
const LONGEST_WINDOW: Second = 366 * DAY;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BucketId {
    pub scope: ScopeId,
    pub bucket: Label,
    /// The project or workspace that owns it; empty if the whole account shares it.
    pub owner: Label,
}

/// What is known of the limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// When the bucket was last reported.
    pub seen: Second,
    pub unit: Unit,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    pub limiter: Option<LimiterKind>,
    /// Where fixed windows begin; see [`Limit`].
    pub offset: Option<f64>,
    /// Its captures say how long their calls took, so their headers can be put in order.
    pub is_timed: bool,
    /// The buckets of its scope that the same calls spend, itself included.
    pub spent_with: Vec<Label>,
    /// The window that was learned is in doubt, so earlier terms must not fill it in.
    pub is_window_withdrawn: bool,
}

impl Terms {
    /// The later terms count, and the earlier fill in what those do not know.
    pub fn update(&mut self, mut other: Self) {
        if other.seen >= self.seen {
            std::mem::swap(self, &mut other);
        }
        self.limit = self.limit.or(other.limit);
        if self.window.is_none() && !self.is_window_withdrawn {
            (self.window, self.is_window_withdrawn) = (other.window, other.is_window_withdrawn);
        }
        self.limiter = self.limiter.or(other.limiter);
        self.offset = self.offset.or(other.offset);
        if self.spent_with.is_empty() {
            self.is_timed = other.is_timed;
            self.spent_with = other.spent_with;
        }
    }

    /// The window in whole seconds, since samples are no finer.
    pub fn span(&self) -> Option<Second> {
        self.window.map(|window| (window.round() as Second).clamp(1, LONGEST_WINDOW))
    }

    /// How far apart samples are kept. It divides an hour.
    pub fn step(&self) -> Second {
        let longest = (self.span().unwrap_or(0) / STEPS_PER_WINDOW).clamp(1, LONGEST_STEP);
        (1..=longest).rfind(|&step| HOUR.is_multiple_of(step)).unwrap_or(1)
    }

    /// How far before a period its samples must begin, to fill the first window and to learn what calls cost.
    pub fn lead(&self) -> Second {
        (2 * self.span().unwrap_or(0)).next_multiple_of(HOUR).max(HOUR)
    }

    /// An unknown limiter is taken for a sliding log, which refuses the most.
    pub(super) fn limit_of(&self, size: f64) -> Option<Limit> {
        let kind = self.limiter.unwrap_or(LimiterKind::SlidingLog);
        Some(Limit { kind, size, window: self.span()?.into(), offset: self.offset })
    }
}
