//! An observation, placed on the agent's own clock.

use std::ops::Deref;

use super::capture::{Phase, Usage};
use super::observation::{Observation, Unit};
use super::priority::Priority;
use super::time::{Steady, Wall};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    observation: &'a Observation,
    /// When its headers arrived.
    pub received: Steady,
    /// Present if the pacer let it go.
    pub reserved: Option<Reserved>,
}

/// What the pacer had set aside for a call.
#[derive(Clone, Copy, Debug)]
pub struct Reserved {
    pub granted: Steady,
    pub estimate: Usage,
    pub priority: Priority,
}

impl<'a> Call<'a> {
    pub fn new(observation: &'a Observation, received: Steady) -> Self {
        Self { observation, received, reserved: None }
    }

    /// No call leaves before its grant, so a sender that says so has a slow clock, and is corrected.
    pub fn with_reservation(self, reserved: Reserved) -> Self {
        let is_early = self.phase != Phase::Usage && self.sent() < reserved.granted;
        let received = if is_early { reserved.granted + self.duration.unwrap_or(0.0) } else { self.received };
        Self { received, reserved: Some(reserved), ..self }
    }

    /// The best estimate of when the provider admitted it, which is the moment that its headers describe.
    pub fn sent(&self) -> Steady {
        self.received - self.duration.unwrap_or(0.0)
    }

    /// Another instant of the sender's clock, such as a reset.
    pub fn instant(&self, wall: Wall) -> Steady {
        self.received + (wall - self.time)
    }

    /// `None` unless its caller paces. This call may still have gone without a grant, as in an outage of the agent.
    pub fn paced_priority(&self) -> Option<Priority> {
        let stated = || self.priority.or(self.reservation.as_ref().map(|_| Priority::default()));
        self.reserved.map(|reserved| reserved.priority).or_else(stated)
    }

    /// Neither a refusal nor a stream's usage.
    pub fn is_served(&self) -> bool {
        self.phase != Phase::Usage && !self.outcome.is_refusal()
    }

    /// What a refused call asked of the bucket that refused it, if that is known.
    pub fn asked(&self, unit: Unit) -> Option<f64> {
        self.requested.filter(|_| unit != Unit::Requests).or(unit.cost(&self.charge))
    }

    /// What it took from a bucket, if the capture says. A stream counts as a request with its headers, and as tokens
    /// with its usage.
    pub fn cost(&self, unit: Unit) -> Option<f64> {
        match unit {
            _ if self.is_free => Some(0.0),
            Unit::Requests => Some(f64::from(self.is_served())),
            _ if self.phase == Phase::Headers || self.outcome.is_refusal() => None,
            _ => unit.cost(&self.charge),
        }
    }
}

impl Deref for Call<'_> {
    type Target = Observation;

    fn deref(&self) -> &Observation {
        self.observation
    }
}
