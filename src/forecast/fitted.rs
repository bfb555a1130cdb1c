//! Written by `benches/forecast/run fit`.

use super::chance::Weights;

#[allow(clippy::approx_constant, reason = "a weight may come out as 3.14")]
pub const FITTED: Weights = Weights {
    current_z: 2.28,
    free_base: 5.98,
    free_empty: -1.67,
    free_floor: -2.63,
    free_reserves: -0.79,
    free_spared: -2.40,
    guide_age: -0.76,
    guide_base: 1.53,
    guide_bursts: 3.32,
    guide_growth: -2.53,
    guide_refused: -1.56,
    lasts_age: 4.78,
    lasts_base: 3.81,
    lasts_distance: -2.20,
    lasts_doubt: -3.50,
    lasts_load: -8.39,
    lasts_reserve: -2.43,
    lasts_silence: -5.06,
    lasts_staleness: -5.11,
    lasts_swings: 3.14,
    ramp: 1.19,
    usual_age: -1.53,
    usual_bursts: 3.02,
    usual_log: 2.88,
    usual_log_headroom: -1.80,
    usual_windows: 0.45,
    usual_z: 2.17,
};
