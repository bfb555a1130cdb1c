//! Captures to observations.
//!
//! `matcher` finds the provider's row in `providers`. `names` gives each header a meaning, `parsed` gathers the values
//! into drafts, `reconcile` leaves one draft per quota, and `report` finishes each. `body` reads a refusal's text,
//! `outcome` and `blame` say what became of the call and why, and `price` says what it costs.

mod address;
mod blame;
mod body;
mod clock;
mod commas;
mod compound;
mod custom;
mod dialects;
mod draft;
mod explain;
mod json;
mod matcher;
mod meaning;
mod named_limit;
mod names;
mod outcome;
mod parsed;
mod pattern;
mod price;
mod provider_label;
mod providers;
mod reconcile;
mod report;
mod route;
pub mod sending;
mod spellings;
mod values;
mod wait;

pub use dialects::Dialects;
pub use explain::{Explanation, Verdict};
