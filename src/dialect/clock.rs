//! Brings the provider's instants onto the sender's clock.

use super::values::{LONGEST_WAIT, Moment};
use crate::model::{Reset, Wall};

/// `Date` has whole seconds and the network takes time, so a smaller disagreement proves nothing.
const TOLERANCE: f64 = 5.0;

pub struct Clock {
    /// When the headers arrived, on the sender's clock.
    pub time: Wall,
    /// The sender's clock minus the provider's, if the capture gave its time.
    pub skew: Option<f64>,
    /// What to add to the provider's instants.
    correction: f64,
}

impl Clock {
    pub fn new(sent_time: Option<Wall>, duration: Option<f64>, date: Option<Wall>, now: Wall) -> Self {
        let backlog = date.filter(|date| now - *date > TOLERANCE);
        let time = sent_time.or(backlog).unwrap_or(now);
        let Some(gap) = date.map(|date| time - date) else { return Self { time, skew: None, correction: 0.0 } };
        // `Date` may have been stamped at any moment of the call.
        let unexplained = gap - gap.clamp(0.0, duration.unwrap_or(0.0));
        let is_off = unexplained.abs() > TOLERANCE;
        Self {
            time,
            skew: sent_time.map(|_| if is_off { gap } else { unexplained }),
            correction: if is_off { gap } else { 0.0 },
        }
    }

    pub fn reset(&self, moment: Moment) -> Option<Reset> {
        let reset = match moment {
            Moment::After(after) | Moment::Bare(after) => Reset { after, at: self.time + after, is_instant: false },
            Moment::At(instant) => {
                let at = instant + self.correction;
                Reset { after: (at - self.time).max(0.0), at, is_instant: true }
            }
            Moment::Never => return None,
        };
        (reset.after <= LONGEST_WAIT).then_some(reset)
    }

    /// A date that has passed, however long ago, asks for no wait.
    pub fn wait(&self, moment: Moment) -> Option<f64> {
        if moment == Moment::Never { Some(0.0) } else { self.reset(moment).map(|reset| reset.after) }
    }
}
