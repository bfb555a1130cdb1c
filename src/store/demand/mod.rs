//! Demand on disk, for capacity plans.
//!
//! Each round's samples are appended to a `queue`, which costs the same however many buckets there are. Now and then
//! one shard of the queue is sorted into `hours` and summarized. With age, `expiry` leaves only coarser summaries.

mod expiry;
mod hours;
mod queue;
mod tables;

pub use queue::DemandWriter;
pub use tables::Tables;
