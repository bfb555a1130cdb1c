//! Written by `benches/forecast/run fit`.

use super::chance::Weights;

pub const FITTED: Weights = Weights {
    current_z: 2.29,
    free_base: 5.65,
    free_empty: -2.42,
    free_floor: -2.15,
    free_reserves: -1.06,
    free_spared: -2.09,
    guide_age: -0.94,
    guide_base: 1.51,
    guide_bursts: 3.42,
    guide_growth: -2.78,
    guide_refused: -1.44,
    lasts_age: 4.82,
    lasts_base: 2.93,
    lasts_distance: -2.26,
    lasts_doubt: -3.70,
    lasts_load: -7.68,
    lasts_reserve: -2.46,
    lasts_silence: -4.92,
    lasts_staleness: -5.48,
    lasts_swings: 3.72,
    ramp: 1.21,
    usual_age: -1.65,
    usual_bursts: 2.90,
    usual_log: 3.13,
    usual_log_headroom: -2.08,
    usual_windows: 0.40,
    usual_z: 2.15,
};
