//! The numbers and codes that are taken from a body. None of its text is kept.

use super::causes;
use super::codes::Cause;
use super::figures::{self, NamedLimit};
use super::mask::mask;
use super::parts::Parts;
use super::words::words;

/// No real error code is longer.
const LONGEST_CODE: usize = 256;

#[derive(Default)]
pub struct BodyFacts {
    /// There is an error code, or text that calls itself an error.
    pub is_error: bool,
    /// There is text that is no success's.
    pub has_text: bool,
    pub cause: Option<Cause>,
    /// The limits that the error names.
    pub limits: Vec<NamedLimit>,
    /// In seconds.
    pub wait: Option<f64>,
    /// A bucket that the body reports whether or not the call succeeded.
    pub cost: Option<NamedLimit>,
}

impl BodyFacts {
    /// `code` is an error code that came apart from the body.
    pub fn read(parts: &Parts, code: Option<&str>, status: Option<u16>, provider: &str) -> Self {
        let cost = parts.cost.as_deref().and_then(|cost| figures::cost(&words(&mask(cost))));
        if code.is_none() && parts.error.is_none() {
            return Self { cost, ..Self::default() };
        }
        // AWS appends a colon and a URL to its code.
        let code = code.and_then(|code| code.split(':').next()).filter(|code| code.len() <= LONGEST_CODE);
        let code = code.map(|code| format!("code: {code}, message: ")).unwrap_or_default();
        let masked = mask(&(code.clone() + parts.error.as_deref().unwrap_or_default()));
        let words = words(&masked);
        let cause = causes::cause(&masked, &words, provider, status);
        let is_limit = status == Some(429) || matches!(cause, Some(Cause::Throttle(_)));
        Self {
            is_error: !code.is_empty() || words.contains(" error ") || words.contains(" exception "),
            has_text: !words.trim().is_empty(),
            cause,
            limits: if is_limit { figures::named_limits(&words) } else { Vec::new() },
            wait: (is_limit || cause == Some(Cause::Overload)).then(|| figures::wait(&words)).flatten(),
            cost,
        }
    }
}
