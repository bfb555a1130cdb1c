//! One notice, and how it lists names.

use serde::{Deserialize, Serialize};

use crate::model::words::count;

const MAX_NAMES: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: String,
    pub problem: String,
    pub advice: String,
}

impl Notice {
    pub(super) fn new(kind: &str, problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), problem: problem.into(), advice: advice.into() }
    }
}

/// `a, b and c`, or `a, b, c, d and 9 more`.
pub fn names(all: &[&str]) -> String {
    match all.split_at(all.len().saturating_sub(1).min(MAX_NAMES)) {
        ([], only) => only.concat(),
        (first, [last]) => format!("{} and {last}", first.join(", ")),
        (first, rest) => format!("{} and {} more", first.join(", "), count(rest.len() as f64)),
    }
}
