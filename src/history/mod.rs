//! What happened in the past: rollups of each second, the storms in them, and capacity plans.

pub mod plan;
pub mod rollup;
pub mod storm;
