use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::priority::Priority;
use super::time::Wall;

/// Text borrowed from the input wherever it needed no unescaping.
pub type Text<'a> = Cow<'a, str>;

/// One response as a source reported it. It may hold secrets, so it has no `Debug` and is never kept.
#[derive(Clone, Default, PartialEq)]
pub struct Capture<'a> {
    /// As sent: any letter case, untrimmed, and a repeated header appears once per value.
    pub headers: Vec<Header<'a>>,
    pub status: Option<u16>,
    pub url: Option<Text<'a>>,
    pub provider: Option<Text<'a>>,
    pub account: Option<Text<'a>>,
    pub model: Option<Text<'a>>,
    pub client: Option<Text<'a>>,
    /// When the headers arrived.
    pub time: Option<Wall>,
    /// From sending the request to `time`.
    pub duration_ms: Option<f64>,
    pub usage: Usage,
    pub error_code: Option<Text<'a>>,
    /// The response's body, as JSON or as text, or the message of an error.
    pub body: Option<Text<'a>>,
    /// 0 on a first attempt, 1 on the first retry.
    pub retry_count: Option<u32>,
    /// The id that `/v1/acquire` gave this call.
    pub reservation: Option<Text<'a>>,
    pub priority: Option<Priority>,
    pub phase: Phase,
}

#[derive(Clone, PartialEq)]
pub struct Header<'a> {
    pub name: Text<'a>,
    pub value: Text<'a>,
}

/// What a call used, where its sender knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub tokens: Option<f64>,
    pub input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    /// The most output that the request allowed.
    pub max_tokens: Option<f64>,
    pub cache_read_tokens: Option<f64>,
    pub cache_write_tokens: Option<f64>,
    /// The source adds cache reads and writes to `input_tokens` and `tokens`, whatever the provider does. Otherwise the
    /// amounts are as the provider's response gave them.
    pub input_includes_cache: bool,
}

impl Usage {
    /// Without amounts that no call can have used, whose sums would stop being numbers.
    pub fn believable(self) -> Self {
        let believable = |amount: Option<f64>| amount.filter(|amount| *amount < 1e12);
        Self {
            tokens: believable(self.tokens),
            input_tokens: believable(self.input_tokens),
            output_tokens: believable(self.output_tokens),
            max_tokens: believable(self.max_tokens),
            cache_read_tokens: believable(self.cache_read_tokens),
            cache_write_tokens: believable(self.cache_write_tokens),
            ..self
        }
    }

    /// `tokens`, or else the sum of whichever parts are known.
    pub fn total(&self) -> Option<f64> {
        let parts = [self.input_tokens, self.output_tokens];
        self.tokens.or_else(|| parts.into_iter().flatten().reduce(|sum, part| sum + part))
    }
}

/// A stream's usage is known long after its headers, so it is reported in two captures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Complete,
    /// Counts as the response; its usage follows.
    Headers,
    /// Adds usage to a response that was already counted, and describes no bucket.
    Usage,
}
