//! Webhooks that are told of warnings and storms.

use serde::Deserialize;

use super::Invalid;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Notify {}

impl Notify {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        Ok(())
    }
}
