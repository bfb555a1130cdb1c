//! Input that does not start with a record: a paste, or a log whose records come later or behind a prefix.

use std::io;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::fields::{self, valid_start};
use super::flaw::Flaw;
use super::object::{HeadersField, Object};
use super::output::Output;
use super::paste;
use super::record::Format;

/// Text is read this much at a time. It is far more than a person pastes.
const WINDOW_BYTES: usize = 1 << 20;
const LONGEST_INDENTED_RECORD: usize = 8 * 1024;

/// The common log format of nginx and Apache, and the default formats of Envoy and Traefik.
static PLAIN_ACCESS_LOG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)\[[0-9][^\]\n]{18,30}\] "[A-Z]+ \S+ HTTP/[0-9.]+" [0-9]{3} "#).expect("a valid pattern")
});
/// How printed headers and errors start, where that is like JSON.
static PRINTED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let object = r#"\{\s*([^"\s]|"((errors?|message|type|detail|date|server)"|\w+-))"#;
    let list = r#"\[\s*(\[\s*)?["'][a-z]+[-"']|\[\s*\{\s*("name"|[a-z'])"#;
    Regex::new(&format!("(?i-u)^({object}|{list})")).expect("a valid pattern")
});

/// Whether text that starts with a bracket is better read as a paste than as records.
pub fn is_printed_value(start: &[u8]) -> bool {
    PRINTED_VALUE.is_match(start)
}

/// A paste may have a few such lines, from the application's own server.
fn is_plain_access_log(text: &[u8]) -> bool {
    2 * PLAIN_ACCESS_LOG.find_iter(text).count() > text.trim_ascii().split(|byte| *byte == b'\n').count()
}

/// Why text that starts like this gave no response, and what to do about it.
pub fn unreadable(start: &[u8]) -> Flaw {
    Flaw::malformed(if is_plain_access_log(start) {
        "this is a plain-text access log, which has no rate-limit headers; for nginx, add `log_format ratewatch` from \
         deploy/sources/nginx.conf, which has the formats of other proxies beside it"
    } else {
        "expected a JSON object, or text with an HTTP status, a rate-limit header or a provider's error in it; \
         `curl -i` prints all three"
    })
}

#[derive(Default)]
pub struct Text {
    /// What is wrong with the text as JSON, if it starts like JSON.
    json_flaw: Option<Flaw>,
    /// How much of the waiting text has been searched for records.
    searched: usize,
    has_one_record: bool,
    has_rejected: bool,
}

pub enum Progress {
    NeedsMore,
    Used(usize),
    /// It is a log of records after all, and must be read again as one.
    HasRecords,
}

impl Text {
    pub fn new(json_flaw: Option<Flaw>) -> Self {
        Self { json_flaw, ..Self::default() }
    }

    pub fn next(&mut self, bytes: &[u8], is_last: bool, output: &mut Output<'_>) -> io::Result<Progress> {
        let is_full = bytes.len() > WINDOW_BYTES;
        let window = &bytes[..bytes.len().min(WINDOW_BYTES)];
        let is_end = is_last && !is_full;
        let whole_lines = memchr::memrchr(b'\n', window).map(|end| end + 1).filter(|_| !is_end);
        let window = &window[..whole_lines.unwrap_or(if is_end || is_full { window.len() } else { 0 })];
        if self.finds_records(window) {
            return Ok(Progress::HasRecords);
        }
        if !is_end && !is_full {
            return Ok(Progress::NeedsMore);
        }
        let is_plain_log = is_plain_access_log(window);
        let mut found = if is_plain_log { Vec::new() } else { paste::responses(&String::from_utf8_lossy(window)) };
        // The last response may go on in the next window.
        let unfinished = found.pop_if(|last| !is_end && last.first_line > 0);
        let next_start = unfinished.and_then(|last| memchr::memchr_iter(b'\n', window).nth(last.first_line - 1));
        output.has_pastes |= !found.is_empty();
        found.into_iter().try_for_each(|pasted| output.emit(Ok(Some(pasted.capture))))?;
        if (is_plain_log || (is_end && !output.has_pastes)) && !std::mem::replace(&mut self.has_rejected, true) {
            output.emit(Err(self.json_flaw.take().unwrap_or_else(|| unreadable(window))))?;
        }
        self.searched = 0;
        Ok(Progress::Used(next_start.map_or(window.len(), |end| end + 1)))
    }

    /// One record that follows an error's text is part of that error. Two are a log.
    fn finds_records(&mut self, window: &[u8]) -> bool {
        for line in window[self.searched.min(window.len())..].split_inclusive(|byte| *byte == b'\n') {
            let before = &window[..self.searched];
            // An object that starts a line may go on over several.
            let ahead = &window[self.searched..window.len().min(self.searched + LONGEST_INDENTED_RECORD)];
            let candidate = if line.trim_ascii_end() == b"{" { ahead } else { line };
            self.searched += line.len();
            if is_record(valid_start(candidate))
                && (std::mem::replace(&mut self.has_one_record, true)
                    || paste::responses(&String::from_utf8_lossy(before)).is_empty())
            {
                return true;
            }
        }
        false
    }
}

/// A status alone is not enough, since a provider's body may have one. Nor are headers, which a request has too.
fn is_record(text: &str) -> bool {
    let Some((_, mut object)) = Object::in_line(text) else { return false };
    if let Some(line) = object.wrapped_line() {
        return is_record(&line);
    }
    let (format, has_headers) = (Format::of(&object), object.headers_field != HeadersField::Missing);
    format.decode(&mut object, &mut Vec::new()).ok().flatten().is_some_and(|capture| {
        let has_limits = capture.headers.iter().any(|header| fields::names_a_limit(&header.name));
        let has_target = capture.url.is_some() || capture.provider.is_some();
        (has_headers && has_limits) || (capture.status.is_some() && (has_headers || has_target))
    })
}
