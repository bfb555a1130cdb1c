//! The running agent's shared state: the engine behind its lock, the clock, settings and the agent's own metrics.

mod clock;
mod ingest;
mod instruments;
mod state;

pub use clock::{Clock, wall_time};
pub use ingest::{Batch, Source};
pub use instruments::{Instruments, NO_LABELS};
pub use state::Agent;
