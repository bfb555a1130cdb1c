//! What is particular to each provider. Header names are read by one grammar, so a row says only what they cannot.

mod model_apis;
mod row;
mod web_apis;
mod words;

pub use row::{ANY, BareReset, Provider, Regions, Routes, Sends};

use super::address::matches_pattern;
use super::values::is_spelling_of;

/// Ranked: where the signatures of two providers appear together, the earlier row wins.
pub fn all() -> impl Iterator<Item = &'static Provider> {
    model_apis::ROWS.iter().chain(web_apis::ROWS)
}

pub fn at_rank(rank: usize) -> &'static Provider {
    model_apis::ROWS.get(rank).unwrap_or_else(|| &web_apis::ROWS[rank - model_apis::ROWS.len()])
}

pub fn named(name: &str) -> Option<&'static Provider> {
    all().find(|row| is_spelling_of(row.name, name))
}

/// The rank of the provider that alone sends a header of this lower-case name.
pub fn signed_by(header: &str) -> Option<usize> {
    all().position(|row| row.signatures.iter().any(|start| header.starts_with(start)))
}

/// The provider whose API has this path.
pub fn serving(path: &str) -> Option<&'static Provider> {
    // All of the patterns have this in common, and most paths do not.
    path.contains("/model").then(|| all().find(|row| row.paths.iter().any(|pattern| matches_pattern(pattern, path))))?
}

/// The provider that an error's text shows it to be from.
pub fn named_in(error: &str) -> Option<&'static Provider> {
    all().find(|row| row.error_signatures.iter().any(|text| error.contains(text)))
}
