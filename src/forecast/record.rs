//! How a quota's past risks turned out. Clients that pace themselves, keep a reserve or run a job that fits look as if
//! they will be refused, and are not.

use serde::{Deserialize, Serialize};

use crate::model::Steady;
use crate::quota::{Span, Spending};

/// An alarm begins when demand is set to outrun supply by this many standard deviations, and ends when it would fit.
const ALARM_Z: f64 = 1.5;
/// Levels within this share of the limit count as the same.
const SAME_LEVEL: f64 = 0.035;
/// In windows, or in horizons if those are longer: how long a floor is remembered after the quota was last at it, and
/// how long risk that came to nothing is.
const FLOOR_MEMORY: f64 = 2.2;
const SPARED_MEMORY: f64 = 6.0;

/// Everything in it is since the last refusal.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TrackRecord {
    /// The horizons for which a refusal was expected and did not come, with a fading memory.
    pub spared: f64,
    /// Those for which the quota was all but empty.
    pub empty: f64,
    /// The lowest headroom in the alarm that is on.
    alarm: Option<f64>,
    floor: Option<Floor>,
}

/// The level at which drains have lately stopped by themselves.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Floor {
    pub headroom: f64,
    pub drains: f64,
    until: Steady,
}

impl TrackRecord {
    /// Takes each span as it enters the history, with the shortfall of the current rate at its end.
    pub fn follow(&mut self, span: &Span, spending: &Spending, z: f64, horizon: f64) {
        let (headroom, at) = (spending.headroom(), spending.last.at);
        let (seconds, period) = (f64::from(span.seconds), horizon.max(spending.model.window));
        let (kept, horizons) = ((-seconds / (SPARED_MEMORY * period)).exp(), (seconds / horizon).min(1.0));
        self.spared = kept * self.spared + horizons * (1.0 + z.tanh()) / 2.0;
        let was_empty = spending.last.remaining + f64::from(span.fall) < SAME_LEVEL * spending.model.size;
        self.empty = kept * self.empty + horizons * f64::from(was_empty);

        let until = at + FLOOR_MEMORY * period;
        self.floor.take_if(|floor| at > floor.until || headroom < floor.headroom / 2.0);
        if let Some(floor) = self.floor.as_mut().filter(|floor| headroom < floor.headroom + SAME_LEVEL) {
            floor.until = until;
        }
        if z > ALARM_Z || self.alarm.is_some() {
            self.alarm = Some(self.alarm.map_or(headroom, |lowest| lowest.min(headroom)));
        }
        if let Some(headroom) = self.alarm.take_if(|_| z < 0.0) {
            let earlier = self.floor.unwrap_or(Floor { headroom, drains: 0.0, until });
            self.floor = Some(Floor { headroom: earlier.headroom.min(headroom), drains: earlier.drains + 1.0, until });
        }
    }

    /// The floor, unless the quota has gone through it.
    pub fn floor_under(&self, headroom: f64, now: Steady) -> Option<Floor> {
        self.floor.filter(|floor| now <= floor.until && headroom > floor.headroom - SAME_LEVEL)
    }
}
