//! Capacity plans: which limits demand will outgrow, and what to ask for. `docs/plan.md` has the method.
//!
//! Rollups become [`Samples`] of each bucket. From those, `estimate` works out the `Demand`, and each hour of it gets a
//! [`Summary`], which outlives the samples. The `planner` reads both.

mod advice;
mod backfill;
mod bucket;
mod demand;
mod estimate;
mod hidden;
mod histogram;
mod log_weights;
mod overlaps;
mod past;
mod planner;
mod query;
mod refusals;
pub mod render;
mod report;
mod samples;
mod sentences;
mod shown;
mod steps;
mod summary;
mod timing;
mod trend;
mod what_if;

pub use bucket::{BucketId, DAY, HOUR, Terms, WEEK};
pub use planner::plan;
pub use query::{Backfill, Query, parse_amount, parse_scale};
pub use report::{BucketPlan, Plan};
pub use samples::{Batch, Calls, Count, Samples, Spent};
pub use summary::Summary;
pub use what_if::Records;

#[cfg(test)]
mod tests;
