//! Why history cannot be kept.

use std::{fmt, io};

use rusqlite::ErrorCode;

/// Every value of the `reason` label of `ratewatch_history_failures_total`.
pub const REASONS: [&str; 5] = ["damaged", "newer_version", "disk_full", "unwritable", OVERLOAD];
/// A backlog held more storms than can be taken at once.
pub const OVERLOAD: &str = "overload";

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the file is damaged ({0})")]
    Damaged(String),
    #[error("the file was written by a newer ratewatch (schema version {0}), and is left as it is")]
    NewerVersion(i32),
    #[error("the disk is full")]
    DiskFull,
    #[error("another agent is using the directory")]
    InUse,
    #[error("{0}")]
    Unwritable(String),
}

impl Fault {
    pub fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Damaged(_) => "damaged",
            Self::NewerVersion(_) => "newer_version",
            Self::DiskFull => "disk_full",
            Self::InUse | Self::Unwritable(_) => "unwritable",
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            // The statements are fixed, so they can fail in other ways only if a table or a value is not what we wrote.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::damaged(error)
            }
            Some(_) => Self::Unwritable(error.to_string()),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Unwritable(error.to_string()),
        }
    }
}
