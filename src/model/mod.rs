//! The vocabulary that every other module shares. Durations are seconds and instants are epoch seconds.

mod call;
mod capture;
pub mod instant;
mod label;
pub mod number;
mod observation;
mod priority;
mod time;
pub mod window;
pub mod words;

pub use call::{Call, Reserved};
pub use capture::{Capture, Header, Phase, Text, Usage};
pub use label::{Label, MAX_LABEL_BYTES};
pub use observation::{LimiterKind, Observation, Outcome, Reason, Report, Reset, Unit};
pub use priority::Priority;
pub use time::{Steady, Wall};

use serde::{Deserialize, Serialize};

/// CRC-32 of the parts back to back. It is the same in every release, so stored ids may be made from it.
pub fn checksum(parts: &[&[u8]]) -> u32 {
    let mut crc = flate2::Crc::new();
    parts.iter().for_each(|part| crc.update(part));
    crc.sum()
}

/// As `str::trim`, which decodes both ends even where there is plainly nothing to trim.
#[inline]
fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

/// Whose quotas these are. `account` and `model` are empty when unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScopeId {
    pub provider: Label,
    pub account: Label,
    pub model: Label,
}

/// Stands for every provider or client that there was no room to name.
pub const OVERFLOW: Label = Label::fixed("_overflow");

/// A bucket within its scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BucketKey {
    pub bucket: Label,
    /// The project or workspace that owns it; empty if the whole account shares it.
    pub owner: Label,
}

impl BucketKey {
    /// For a refusal whose headers do not say what ran out.
    pub const UNKNOWN: Self = Self { bucket: Label::fixed("unknown"), owner: Label::fixed("") };

    /// The `account` label of this bucket within an account.
    pub fn account(&self, account: &Label) -> Label {
        match (account.is_empty(), self.owner.is_empty()) {
            (_, true) => account.clone(),
            (true, false) => self.owner.clone(),
            (false, false) => Label::new(&format!("{account}/{}", self.owner)),
        }
    }
}

/// One moment on two clocks. State is kept on `steady`, so that a step in the wall clock breaks no wait or expiry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Now {
    /// Monotonic, and equal to `wall` until the wall clock steps.
    pub steady: Steady,
    pub wall: f64,
}

impl Now {
    /// A moment at which both clocks agree, as in a replay.
    pub fn at(time: f64) -> Self {
        Self { steady: Steady(time), wall: time }
    }

    pub fn to_wall(self, steady: Steady) -> f64 {
        steady.0 + (self.wall - self.steady.0)
    }

    pub fn to_steady(self, wall: f64) -> Steady {
        Steady(wall - (self.wall - self.steady.0))
    }
}
