//! Notices when one name and one limit cover several quotas, as with two models behind a log that names neither.
//! The sign is a level that keeps jumping up by more than the limiter can have given back.

use serde::{Deserialize, Serialize};

use super::kinds;
use super::model::Model;
use super::reading::Reading;
use crate::model::Steady;

/// A jump is at least this share of the limit.
const JUMP: f64 = 0.25;
/// How long after its last jump a quota is still taken to be mixed.
const MEMORY: f64 = 300.0;
/// Jumps closer together than this are one event, such as a refund.
const ONE_EVENT: f64 = 0.5;
/// The share of the evidence that is kept after an ordinary reading. A slow call of unknown duration looks like a jump
/// too, so there the jumps must be a large part of all readings.
const KEPT_TIMED: f32 = 0.995;
const KEPT_UNTIMED: f32 = 0.9;
/// More than one jump.
const CONVINCED: f32 = 1.5;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Mixing {
    evidence: f32,
    last_jump: Steady,
    mixed_until: Steady,
}

impl Mixing {
    /// Says whether the reading is to be set aside as another quota's, so that the lowest of them is shown.
    #[inline]
    pub fn sets_aside(&mut self, model: &Model, new: &Reading, kept: &Reading) -> bool {
        let beyond_jump = new.remaining - kept.remaining - JUMP * model.size;
        let is_jump = beyond_jump > 0.0
            && model.is_kind_sure
            && new.at >= kept.at
            && kinds::rules(model.kind).most_returned(model, kept, new.at).is_some_and(|most| beyond_jump > most);
        if !is_jump {
            self.evidence *= if new.is_timed { KEPT_TIMED } else { KEPT_UNTIMED };
            return false;
        }
        if new.at > self.last_jump + ONE_EVENT {
            self.evidence = 1.0 + if new.at < self.last_jump + MEMORY { self.evidence } else { 0.0 };
            self.last_jump = new.at;
        }
        if self.evidence > CONVINCED || self.is_mixed(new.at) {
            self.mixed_until = new.at + MEMORY;
        }
        self.is_mixed(new.at)
    }

    pub fn is_mixed(&self, now: Steady) -> bool {
        now < self.mixed_until
    }
}
