//! The snapshot, and its series. Both exports are a [`Sink`] of the same walk, so they hold the same series.

pub mod catalog;
mod histogram;
mod registry;
mod sink;
mod snapshot;
mod source;

pub use catalog::walk_snapshot;
pub use histogram::{Histogram, WAIT_BOUNDS};
pub use registry::walk_registry;
pub use sink::{Kind, Series, Sink, Value};
pub use snapshot::{ClientCounts, Grades, Refusals, Row, ScopeSnapshot, Snapshot, Spender, Totals};
pub use source::Per;
