//! Written by `benches/forecast/run fit`.

use super::chance::Weights;

pub const FITTED: Weights = Weights {
    current_z: 2.25,
    free_base: 6.22,
    free_empty: -1.86,
    free_floor: -3.38,
    free_reserves: -0.95,
    free_spared: -1.71,
    guide_age: -1.57,
    guide_base: 1.19,
    guide_growth: -2.14,
    guide_refused: -1.56,
    guide_swings: 3.64,
    lasts_age: 3.27,
    lasts_base: 7.18,
    lasts_distance: -3.24,
    lasts_doubt: -8.71,
    lasts_load: -8.21,
    lasts_reserve: -2.16,
    lasts_silence: -11.22,
    rise_lately: 0.38,
    rise_ramp: 0.94,
    usual_age: -1.50,
    usual_base: 0.90,
    usual_bursts: 3.27,
    usual_load: -3.01,
    usual_sliding_log: 2.37,
    usual_windows: 0.31,
    usual_z: 2.05,
};
