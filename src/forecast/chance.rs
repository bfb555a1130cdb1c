//! The chance of a refusal within the horizon.
//!
//! Demand either goes on at its current rate or behaves as usual. Each case has a chance of outrunning the supply, from
//! its shortfall in standard deviations. The two are averaged, and scaled down if the clients are holding back.

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::supply::Flow;

/// The fitted numbers. Most are log-odds for each unit of the [`Evidence`] that they are named after.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Weights {
    // How much of a ramp is taken to go on.
    pub ramp: f64,
    // That the current rate outruns the supply,
    pub current_z: f64,
    // and that it lasts long enough to.
    pub lasts_base: f64,
    pub lasts_age: f64,
    pub lasts_distance: f64,
    pub lasts_load: f64,
    pub lasts_doubt: f64,
    pub lasts_silence: f64,
    pub lasts_staleness: f64,
    pub lasts_swings: f64,
    pub lasts_reserve: f64,
    // That usual demand outruns the supply.
    pub usual_z: f64,
    pub usual_windows: f64,
    pub usual_log: f64,
    pub usual_log_headroom: f64,
    pub usual_bursts: f64,
    pub usual_age: f64,
    // That the current rate is the better guide of the two.
    pub guide_base: f64,
    pub guide_bursts: f64,
    pub guide_age: f64,
    pub guide_growth: f64,
    pub guide_refused: f64,
    // That the clients are not holding back.
    pub free_base: f64,
    pub free_spared: f64,
    pub free_empty: f64,
    pub free_floor: f64,
    pub free_reserves: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Risk {
    pub chance: f64,
    /// Until the likeliest moment.
    pub seconds: f64,
}

impl Weights {
    pub fn risk(&self, seen: &Evidence) -> Risk {
        let ramp = seen.ramp_rise * chance(seen.ramp_evidence / 2.0);
        let rate = seen.current.rate + self.ramp * ramp;
        let current = seen.supply.shortfall(Flow { rate, ..seen.current });
        let lasts = self.lasts_base
            + self.lasts_age * seen.age
            + self.lasts_distance * seen.distance
            + self.lasts_load * seen.load
            + self.lasts_doubt * seen.doubt
            + self.lasts_silence * seen.silence
            + self.lasts_staleness * seen.staleness
            + self.lasts_swings * seen.swings
            + self.lasts_reserve * seen.reserve;
        let if_current = chance(self.current_z * heavy_tailed(current.z)) * chance(lasts);

        let if_usual = chance(
            self.usual_z * heavy_tailed(seen.usual.z)
                + self.usual_windows * seen.supply.windows.ln()
                + seen.is_sliding_log * (self.usual_log + self.usual_log_headroom * seen.headroom)
                + self.usual_bursts * seen.bursts
                + self.usual_age * seen.age,
        );

        let guide = chance(
            self.guide_base
                + self.guide_bursts * seen.bursts
                + self.guide_age * seen.age
                + self.guide_growth * seen.growth
                + self.guide_refused * seen.refused,
        );
        let free = self.free_base
            + self.free_spared * seen.spared
            + self.free_empty * seen.empty
            + self.free_floor * seen.has_floor
            + self.free_reserves * seen.reserve * seen.drains;
        let (by_current, by_usual) = (guide * if_current, (1.0 - guide) * if_usual);
        Risk {
            chance: (by_current + by_usual) * chance(free),
            seconds: if by_current > by_usual { current.seconds } else { seen.usual.seconds },
        }
    }
}

fn chance(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Real demand is far from its mean much more often than a normal curve allows.
fn heavy_tailed(z: f64) -> f64 {
    z.clamp(-1e6, 1e6).asinh()
}
