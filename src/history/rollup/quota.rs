//! One quota's level over time.

use super::tallies::Level;
use super::track::{Cell, Second, Track};
use crate::model::{BucketKey, Label, LimiterKind, Unit};
use crate::quota::Limit;

/// With no more than this share left, a quota counts as empty.
pub const EMPTY: f64 = 0.05;
/// With at least this share left, it has not begun to drain.
pub const FULL: f64 = 0.9;

/// Tells a quota from the others of its scope, in every run of the agent. A new limit is a new quota.
pub type QuotaId = u32;

#[derive(Clone, Debug, PartialEq)]
pub struct QuotaTrack {
    pub id: QuotaId,
    /// The name in the headers.
    pub name: Label,
    pub key: BucketKey,
    pub unit: Unit,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    /// It has no `window` because the one that was learned is in doubt, so that one must not fill in for it.
    pub is_window_withdrawn: bool,
    pub limiter: Option<LimiterKind>,
    /// Its latest reset, which shows where fixed windows begin.
    pub resets_at: Option<f64>,
    pub is_declared: bool,
    /// The provider refuses no call for it.
    pub is_advisory: bool,
    pub levels: Track<Level>,
}

impl Default for QuotaTrack {
    fn default() -> Self {
        let (id, name, unit, limit, window, limiter, resets_at, is_declared, is_advisory, levels) = Default::default();
        Self {
            id,
            name,
            key: BucketKey::UNKNOWN,
            unit,
            limit,
            window,
            is_window_withdrawn: false,
            limiter,
            resets_at,
            is_declared,
            is_advisory,
            levels,
        }
    }
}

impl QuotaTrack {
    /// Later news. A window that is merely unknown, as after a restart, leaves the earlier one.
    pub(super) fn note_window(&mut self, window: Option<f64>, is_withdrawn: bool) {
        if window.is_some() || is_withdrawn {
            (self.window, self.is_window_withdrawn) = (window, is_withdrawn);
        }
    }

    /// What to run demand through. Where the kind is not known it is a sliding log, whose size is enough for any.
    pub fn as_limit(&self) -> Option<Limit> {
        let (size, window) = (self.limit?, self.window?);
        let offset = self.resets_at.map(|at| at.rem_euclid(window));
        Some(Limit { kind: self.limiter.unwrap_or(LimiterKind::SlidingLog), size, window, offset })
    }

    /// The share of the limit that was left. With nothing left, the limit need not be known.
    pub fn headroom(&self, level: &Level) -> Option<f64> {
        let share = self.limit.filter(|_| level.low.is_finite()).map(|limit| f64::from(level.low) / limit);
        share.map(|share| share.clamp(0.0, 1.0)).or((level.low == 0.0).then_some(0.0))
    }

    pub fn first_seen(&self) -> Second {
        self.levels.first_second()
    }

    pub fn last_seen(&self) -> Second {
        self.levels.last_second()
    }

    /// The same quota with other cells.
    pub fn with_levels(&self, cells: &[Cell<Level>]) -> Self {
        Self { name: self.name.clone(), key: self.key.clone(), levels: cells.iter().copied().collect(), ..*self }
    }
}
