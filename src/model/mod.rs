//! The vocabulary that every other module shares. Durations are seconds and instants are epoch seconds.

mod call;
mod capture;
mod checksum;
pub mod instant;
mod label;
pub mod number;
mod observation;
mod priority;
mod scope;
pub mod text;
mod time;
pub mod window;
pub mod words;

pub use call::{Call, Reserved};
pub use capture::{Capture, Header, Phase, Text, Usage};
pub use checksum::checksum;
pub use label::{Label, MAX_LABEL_BYTES};
pub use observation::{LimiterKind, Observation, Outcome, Reason, Report, Reset, Unit};
pub use priority::Priority;
pub use scope::{BucketKey, OVERFLOW, ScopeId};
pub use time::{Now, Steady, Wall};
