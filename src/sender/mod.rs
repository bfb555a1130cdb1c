//! The sending side of the agent's API, which `send` and `proxy` share.
//!
//! `encode` decides what may leave the machine. Its lines wait in an `outbox` in memory, or for a followed log on disk,
//! until `poster` has delivered them. `pacer` asks the agent when a call may go.

mod encode;
pub mod follow;
mod outbox;
pub mod pacer;
mod poster;
mod remote;

pub use encode::Encoder;
pub use outbox::{Outbox, WhenFull};
pub use poster::{Poster, Tally};
pub use remote::Remote;
