//! Nothing is known of how capacity comes back, so only the net fall of `remaining` is used.

use super::interface::{Checkpoint, Checkpoints, Rules, steps};
use crate::quota::spending::Spending;

pub struct Unknown;

impl Rules for Unknown {
    fn open_spent(&self, spending: &Spending) -> (f64, f64) {
        spending.with_known_costs(spending.open.spent.max(0.0), f64::INFINITY)
    }

    fn time_to_empty(&self, spending: &Spending, rate: f64, _: f64) -> Option<f64> {
        Some(spending.last.remaining / rate)
    }

    fn checkpoints(&self, spending: &Spending, reach: f64) -> Checkpoints {
        steps(reach).map(|seconds| Checkpoint::new(seconds, spending.last.remaining)).collect()
    }
}
