//! Written by `benches/forecast/run fit`.

use super::chance::Weights;

pub const FITTED: Weights = Weights {
    current_z: 2.26,
    free_base: 5.80,
    free_empty: -1.64,
    free_floor: -2.63,
    free_reserves: -0.81,
    free_spared: -2.30,
    guide_age: -0.74,
    guide_base: 1.57,
    guide_bursts: 3.21,
    guide_growth: -2.57,
    guide_refused: -1.51,
    lasts_age: 4.76,
    lasts_base: 3.72,
    lasts_distance: -2.29,
    lasts_doubt: -3.57,
    lasts_load: -8.40,
    lasts_reserve: -2.34,
    lasts_silence: -5.18,
    lasts_staleness: -5.09,
    lasts_swings: 3.33,
    ramp: 1.18,
    usual_age: -1.42,
    usual_bursts: 2.93,
    usual_log: 2.93,
    usual_log_headroom: -1.85,
    usual_windows: 0.49,
    usual_z: 2.18,
};
