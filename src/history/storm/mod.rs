//! Storms: finding them in rollups, explaining them, and writing that up. The agent and `report FILE` share all of it.

mod advice;
mod analysis;
mod bins;
mod conclusion;
mod evidence;
mod headroom;
pub mod markdown;
mod order;
mod query;
mod summary;
mod tracker;
mod unsaved;

pub use evidence::{ModelEvidence, StormEvidence};
pub use headroom::{BucketName, Headroom, HeadroomChart};
pub use order::{Order, Position};
pub use query::{Query, parse_instant};
pub use summary::*;
pub use tracker::{RecentActivity, Tracker};
pub use unsaved::UnsavedStorms;

#[cfg(test)]
mod tests;
