//! Runs recorded demand through a limiter. Each item is a time and the units asked for then, in order of time.

use super::limit::Limit;
use super::limiter::Limiter;
use crate::model::Steady;

/// The search for a needed size stops within this share of the answer, or within one unit.
const PRECISION: f64 = 1e-3;

/// The units that the limit would refuse. An item is refused whole, and is not retried.
pub fn refused_units(limit: Limit, demand: impl Iterator<Item = (Steady, f64)>) -> f64 {
    let mut limiter = Limiter::new(limit);
    demand.filter(|&(at, units)| !limiter.try_spend(at, units)).map(|(_, units)| units).sum()
}

/// About the smallest whole size at which this kind of limit would refuse nothing. It is never too small.
pub fn needed_size(limit: Limit, demand: impl Iterator<Item = (Steady, f64)> + Clone) -> f64 {
    let is_enough = |size: f64| {
        let mut limiter = Limiter::new(Limit { size, ..limit });
        demand.clone().all(|(at, units)| limiter.try_spend(at, units))
    };
    let (mut too_small, mut enough) = (0.0, limit.size.ceil().max(1.0));
    while enough.is_finite() && !is_enough(enough) {
        (too_small, enough) = (enough, 2.0 * enough);
    }
    while enough - too_small > (enough * PRECISION).max(1.0) {
        let middle = f64::midpoint(too_small, enough).ceil();
        if is_enough(middle) { enough = middle } else { too_small = middle }
    }
    enough
}
