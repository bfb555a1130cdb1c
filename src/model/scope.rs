//! Whose quotas these are, and which of them.

use serde::{Deserialize, Serialize};

use super::label::Label;

/// Whose quotas these are. `account` and `model` are empty when unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScopeId {
    pub provider: Label,
    pub account: Label,
    pub model: Label,
}

/// Stands for every provider or client that there was no room to name.
pub const OVERFLOW: Label = Label::constant("_overflow");

/// A bucket within its scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BucketKey {
    pub bucket: Label,
    /// The project or workspace that owns it; empty if the whole account shares it.
    pub owner: Label,
}

impl BucketKey {
    /// For a refusal whose headers do not say what ran out.
    pub const UNKNOWN: Self = Self { bucket: Label::constant("unknown"), owner: Label::constant("") };

    /// The `account` label of this bucket within an account.
    pub fn account(&self, account: &Label) -> Label {
        match (account.is_empty(), self.owner.is_empty()) {
            (_, true) => account.clone(),
            (true, false) => self.owner.clone(),
            (false, false) => Label::new(&format!("{account}/{}", self.owner)),
        }
    }
}
