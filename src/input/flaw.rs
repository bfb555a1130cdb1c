//! The limits on a record, and what can be wrong with one.

use std::borrow::Cow;

use crate::model::{Capture, MAX_LABEL_BYTES};

/// LiteLLM records and HAR entries carry whole prompts and bodies.
pub const MAX_RECORD_BYTES: usize = 8 << 20;
pub const MAX_DEPTH: usize = 128;
/// Counted by value. Real responses have under 60.
pub const MAX_HEADERS: usize = 512;

const MALFORMED: &str = "malformed";
const INVALID_FIELD: &str = "invalid_field";
const TOO_LARGE: &str = "record_too_large";
const TOO_DEEP: &str = "nested_too_deep";
const TOO_MANY_HEADERS: &str = "too_many_headers";
const LABEL_TOO_LONG: &str = "label_too_long";

/// Every value that [`Rejection::reason`] takes.
pub const REJECTION_REASONS: &[&str] =
    &[MALFORMED, INVALID_FIELD, TOO_LARGE, TOO_DEEP, TOO_MANY_HEADERS, LABEL_TOO_LONG];

/// Why one record was rejected. It never quotes the input, which may hold secrets.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("record {record}: {cause}")]
pub struct Rejection {
    /// Counted from 1.
    pub record: u64,
    /// A value of the `reason` label of `ratewatch_dropped_total`.
    pub reason: &'static str,
    pub cause: String,
}

pub type Record<'a> = Result<&'a Capture<'a>, Rejection>;

/// `None` is a record that describes no response, such as a proxy's own start-up message.
pub type Decoded<'a> = Result<Option<Capture<'a>>, Flaw>;

/// A [`Rejection`] that does not yet know its record's number.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    reason: &'static str,
    cause: Cow<'static, str>,
}

impl Flaw {
    pub(super) fn malformed(cause: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: MALFORMED, cause: cause.into() }
    }

    pub fn field(name: &'static str, expected: &'static str) -> Self {
        Self { reason: INVALID_FIELD, cause: format!("{name}: expected {expected}").into() }
    }

    pub(super) fn too_large() -> Self {
        Self { reason: TOO_LARGE, cause: format!("larger than {} MiB", MAX_RECORD_BYTES >> 20).into() }
    }

    pub(super) fn too_deep() -> Self {
        Self { reason: TOO_DEEP, cause: format!("nested more than {MAX_DEPTH} levels deep").into() }
    }

    pub(super) fn too_many_headers() -> Self {
        Self { reason: TOO_MANY_HEADERS, cause: format!("more than {MAX_HEADERS} headers or fields").into() }
    }

    pub fn into_cause(self) -> String {
        self.cause.into_owned()
    }

    pub(super) fn in_record(self, record: u64) -> Rejection {
        Rejection { record, reason: self.reason, cause: self.into_cause() }
    }

    /// Holds a capture from any source to the same limits.
    #[inline]
    pub fn check(capture: &Capture<'_>) -> Result<(), Self> {
        if capture.headers.len() > MAX_HEADERS {
            return Err(Self::too_many_headers());
        }
        let labels = [
            ("provider", &capture.provider),
            ("account", &capture.account),
            ("model", &capture.model),
            ("client", &capture.client),
            ("reservation", &capture.reservation),
        ];
        let too_long =
            labels.into_iter().find(|(_, text)| text.as_ref().is_some_and(|text| text.len() > MAX_LABEL_BYTES));
        too_long.map_or(Ok(()), |(name, _)| Err(Self::label_too_long(name)))
    }

    #[cold]
    fn label_too_long(name: &str) -> Self {
        Self { reason: LABEL_TOO_LONG, cause: format!("{name}: longer than {MAX_LABEL_BYTES} bytes").into() }
    }
}
