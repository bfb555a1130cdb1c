//! The `provider` label of a name that a user gave.

use super::providers;
use crate::model::Label;

/// A provider has one label, however it is spelled.
pub fn provider_label(name: &str) -> Label {
    providers::named(name.trim()).map_or_else(|| in_lower_case(name), |row| Label::fixed(row.name))
}

/// The label is made first, since a credential is known by its letter case.
pub fn in_lower_case(name: &str) -> Label {
    let label = Label::name(name);
    if label.contains(char::is_uppercase) { Label::new(&label.to_lowercase()) } else { label }
}
