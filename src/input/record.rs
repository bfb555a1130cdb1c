//! Which format a JSON record is in.

use super::access_log;
use super::flaw::{Decoded, Flaw, MAX_HEADERS};
use super::object::{HeadersField, Object};
use super::{curl, fields, har, litellm, native};
use crate::model::{Capture, Text};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Native,
    Caddy,
    LiteLlm,
    HarEntry,
    CurlHeaders,
    AccessLog,
    /// A program's own message, in the same stream as its access log.
    LogMessage,
    Unknown,
}

impl Format {
    #[inline]
    pub fn of(object: &Object<'_>) -> Self {
        match object.headers_field {
            HeadersField::Native | HeadersField::Invalid => Self::Native,
            HeadersField::Caddy => Self::Caddy,
            HeadersField::Missing if litellm::is_record(object) => Self::LiteLlm,
            HeadersField::Missing if har::is_entry(object) => Self::HarEntry,
            HeadersField::Missing if curl::is_header_json(object) => Self::CurlHeaders,
            HeadersField::Missing if access_log::is_line(object) => Self::AccessLog,
            HeadersField::Missing if access_log::is_message(object) => Self::LogMessage,
            HeadersField::Missing => Self::Unknown,
        }
    }

    /// `earlier` gets the responses that a proxy received, and did not pass on, before the one that it logged.
    #[inline]
    pub fn decode<'a>(self, object: &mut Object<'a>, earlier: &mut Vec<Capture<'a>>) -> Decoded<'a> {
        if object.members.len() > MAX_HEADERS {
            return Err(Flaw::too_many_headers());
        }
        match self {
            Self::Native if object.headers_field == HeadersField::Invalid => Err(fields::bad_headers()),
            Self::Native => native::capture(object, earlier),
            Self::Caddy => access_log::caddy(object),
            Self::LiteLlm => litellm::capture(object),
            Self::HarEntry => har::capture(object),
            Self::CurlHeaders => Ok(Some(curl::header_json(object))),
            Self::AccessLog => access_log::capture(object, earlier),
            Self::LogMessage => Ok(None),
            Self::Unknown => Err(Flaw::malformed("headers: missing, and the record has no `status` either")),
        }
    }
}

/// A logged error has its body under another name, and a pasted body may have a status of its own.
pub fn error_in<'a>(object: &Object<'a>) -> Option<Text<'a>> {
    let names = ["responseBody", "response_body", "error", "errors", "message", "detail", "msg"];
    let parts = names.into_iter().filter_map(|name| object.get(name).any_text());
    parts.reduce(|all, part| format!("{all} {part}").into())
}
