//! What is kept on disk, and for how long.

use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

use super::{Invalid, expect};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// Without it, storms are kept in memory and no file is touched.
    #[serde(with = "super::scalar")]
    pub enabled: bool,
    /// From when a record was written, so that an old log that is sent today is kept as long.
    #[serde(with = "super::duration")]
    pub retention: Duration,
    /// Of the summaries of demand that capacity plans read.
    #[serde(with = "super::duration")]
    pub demand_retention: Duration,
    pub max_size: ByteSize,
}

impl Default for History {
    fn default() -> Self {
        Self {
            enabled: true,
            // Incident reviews are held within a sprint.
            retention: Duration::from_secs(14 * 86_400),
            // Thirteen months, so that this month can be compared with the same one last year.
            demand_retention: Duration::from_secs(397 * 86_400),
            // Fits beside the logs on a small node.
            max_size: ByteSize::gib(1),
        }
    }
}

impl History {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        expect(self.retention >= Duration::from_secs(1), "history.retention", "a duration of at least 1s")?;
        expect(
            self.demand_retention >= Duration::from_secs(1),
            "history.demand_retention",
            "a duration of at least 1s",
        )?;
        expect(self.max_size >= ByteSize::mb(1), "history.max_size", "a size of at least 1MB")
    }
}
