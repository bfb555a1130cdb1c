//! Written by `benches/forecast/run fit`.

use super::chance::Weights;

pub const FITTED: Weights = Weights {
    current_z: 2.18,
    free_base: 5.99,
    free_empty: -2.09,
    free_floor: -2.61,
    free_reserves: -1.33,
    free_spared: -1.79,
    guide_age: -1.11,
    guide_base: 0.99,
    guide_growth: -2.41,
    guide_refused: -1.66,
    guide_swings: 3.73,
    lasts_age: 3.19,
    lasts_base: 8.04,
    lasts_distance: -3.16,
    lasts_doubt: -10.55,
    lasts_load: -8.90,
    lasts_reserve: -1.82,
    lasts_silence: -12.17,
    rise_lately: 0.21,
    rise_ramp: 1.15,
    usual_age: -0.79,
    usual_base: 0.12,
    usual_bursts: 2.93,
    usual_load: -2.70,
    usual_sliding_log: 2.56,
    usual_windows: 0.25,
    usual_z: 2.08,
};
