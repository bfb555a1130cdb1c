//! Written by `benches/forecast/run fit`.

use super::chance::Weights;

pub const FITTED: Weights = Weights {
    current_z: 2.27,
    free_base: 5.94,
    free_empty: -1.66,
    free_floor: -2.62,
    free_reserves: -0.81,
    free_spared: -2.37,
    guide_age: -0.76,
    guide_base: 1.57,
    guide_bursts: 3.26,
    guide_growth: -2.58,
    guide_refused: -1.55,
    lasts_age: 4.82,
    lasts_base: 3.77,
    lasts_distance: -2.19,
    lasts_doubt: -3.47,
    lasts_load: -8.36,
    lasts_reserve: -2.40,
    lasts_silence: -5.01,
    lasts_staleness: -5.16,
    lasts_swings: 3.16,
    ramp: 1.19,
    usual_age: -1.51,
    usual_bursts: 2.96,
    usual_log: 2.89,
    usual_log_headroom: -1.82,
    usual_windows: 0.46,
    usual_z: 2.17,
};
