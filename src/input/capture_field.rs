//! The fields of a capture, by name. Logs and `/v1/acquire` read theirs by the same rules.

use super::fields::{self, Folded, optional};
use super::flaw::Flaw;
use super::json::Json;
use crate::model::{Capture, Phase, number};

#[derive(Clone, Copy)]
pub enum Field {
    Url,
    Provider,
    Account,
    Model,
    Client,
    ErrorCode,
    Body,
    Reservation,
    Priority,
    Status,
    Time,
    DurationMs,
    Tokens,
    InputTokens,
    OutputTokens,
    MaxTokens,
    CacheReadTokens,
    CacheWriteTokens,
    InputIncludesCache,
    RetryCount,
    Phase,
}

impl Field {
    /// As the name is documented, or as it is folded.
    #[inline]
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"url" => Self::Url,
            b"provider" => Self::Provider,
            b"account" => Self::Account,
            b"model" => Self::Model,
            b"client" => Self::Client,
            b"error_code" | b"errorcode" => Self::ErrorCode,
            b"reservation" => Self::Reservation,
            b"body" => Self::Body,
            b"priority" => Self::Priority,
            b"status" | b"statuscode" | b"httpstatus" => Self::Status,
            b"time" => Self::Time,
            b"duration_ms" | b"durationms" => Self::DurationMs,
            b"tokens" => Self::Tokens,
            b"input_tokens" | b"inputtokens" => Self::InputTokens,
            b"output_tokens" | b"outputtokens" => Self::OutputTokens,
            b"max_tokens" | b"maxtokens" => Self::MaxTokens,
            b"cache_read_tokens" | b"cachereadtokens" => Self::CacheReadTokens,
            b"cache_write_tokens" | b"cachewritetokens" => Self::CacheWriteTokens,
            b"input_includes_cache" | b"inputincludescache" => Self::InputIncludesCache,
            b"retry_count" | b"retrycount" => Self::RetryCount,
            b"phase" => Self::Phase,
            _ => return None,
        })
    }

    #[inline]
    pub fn read<'a>(self, value: Json<'a>, capture: &mut Capture<'a>) -> Result<(), Flaw> {
        let text =
            |name| Ok(optional(value, name, "a string", Json::text)?.filter(|text| !text.trim_ascii().is_empty()));
        // A negative or infinite amount is unknown. It costs nothing else, least of all a throttle.
        let amount = |name| Ok(optional(value, name, "a number", Json::number)?.filter(number::is_amount));
        match self {
            Self::Url => capture.url = text("url")?,
            Self::Provider => capture.provider = text("provider")?,
            Self::Account => capture.account = text("account")?,
            Self::Model => capture.model = text("model")?,
            Self::Client => capture.client = text("client")?,
            Self::ErrorCode => capture.error_code = text("error_code")?,
            Self::Reservation => capture.reservation = text("reservation")?,
            Self::Body => capture.body = value.any_text(),
            // Log records have a `priority` of their own, which must not cost the capture.
            Self::Priority => capture.priority = value.text().and_then(|text| text.trim().parse().ok()),
            Self::Status => {
                let status = optional(value, "status", "an HTTP status, such as 429", fields::status)?;
                capture.status = status.or(capture.status);
            }
            Self::Time => {
                let time = optional(value, "time", "epoch seconds or RFC 3339 with an offset", fields::instant)?;
                // Go writes the year 1 for a time that was never set.
                capture.time = time.filter(|time| time.0 >= 0.0);
            }
            Self::DurationMs => capture.duration_ms = amount("duration_ms")?,
            Self::Tokens => capture.usage.tokens = amount("tokens")?,
            Self::InputTokens => capture.usage.input_tokens = amount("input_tokens")?,
            Self::OutputTokens => capture.usage.output_tokens = amount("output_tokens")?,
            Self::MaxTokens => capture.usage.max_tokens = amount("max_tokens")?,
            Self::CacheReadTokens => capture.usage.cache_read_tokens = amount("cache_read_tokens")?,
            Self::CacheWriteTokens => capture.usage.cache_write_tokens = amount("cache_write_tokens")?,
            Self::InputIncludesCache => capture.usage.input_includes_cache = value.is_true(),
            Self::RetryCount => capture.retry_count = amount("retry_count")?.map(|count| count as u32),
            Self::Phase => capture.phase = optional(value, "phase", "headers or usage", phase)?.unwrap_or_default(),
        }
        Ok(())
    }
}

fn phase(value: Json<'_>) -> Option<Phase> {
    match Folded::new(&value.text()?).as_bytes() {
        b"complete" => Some(Phase::Complete),
        b"headers" => Some(Phase::Headers),
        b"usage" => Some(Phase::Usage),
        _ => None,
    }
}
