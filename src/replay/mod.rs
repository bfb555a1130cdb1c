//! Drives an engine on the clock of a file of captures. Captures are fed in order of time; one that is not counts as late.

mod review;
mod rollups;
mod rows;
mod ticker;

pub use review::Review;
pub use rollups::Rollups;
pub use rows::Replay;

#[cfg(test)]
mod tests;
