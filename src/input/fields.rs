//! The values that every format has in common.

use simdutf8::compat::from_utf8;

use super::flaw::{Flaw, MAX_HEADERS};
use super::json::Json;
use crate::model::{Capture, Header, Text, Wall, instant, number};

const LONGEST_ERROR_CODE: usize = 64;
/// A container's name, a bar and a time.
const PREFIX_WORDS: usize = 3;

/// A field's name without its letter case and separators, so that `durationMs` is `duration_ms`.
pub struct Folded {
    bytes: [u8; 32],
    length: usize,
}

impl Folded {
    /// A name that is longer than any we know folds to nothing.
    #[inline]
    pub fn new(name: &str) -> Self {
        let mut folded = Self { bytes: [0; 32], length: 0 };
        if name.len() < folded.bytes.len() {
            for byte in name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')) {
                folded.bytes[folded.length] = byte.to_ascii_lowercase();
                folded.length += 1;
            }
        }
        folded
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

pub fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Reads a value that may be absent. One that is there and unreadable is a flaw.
#[inline]
pub fn optional<'a, T>(
    value: Json<'a>,
    name: &'static str,
    expected: &'static str,
    read: impl FnOnce(Json<'a>) -> Option<T>,
) -> Result<Option<T>, Flaw> {
    match read(value) {
        None if !value.is_absent() => Err(Flaw::field(name, expected)),
        found => Ok(found),
    }
}

/// `429`, `"429"`, `429.0` or `"429 Too Many Requests"`.
pub fn status(value: Json<'_>) -> Option<u16> {
    status_in(&value.text()?)
}

pub fn status_in(text: &str) -> Option<u16> {
    let code = text.parse().ok().or_else(|| text.split_whitespace().next()?.trim_end_matches(".0").parse().ok());
    code.filter(|code| (100..=999).contains(code))
}

/// From a date or an epoch.
pub fn instant(value: Json<'_>) -> Option<Wall> {
    let text = value.text()?;
    number::parse(&text).map_or_else(|| instant::from_iso(text.trim()), instant::from_epoch)
}

/// For a source that gives the two apart.
pub fn url(host: &str, path: &str) -> Text<'static> {
    const SCHEME: &str = "https://";
    (String::with_capacity(SCHEME.len() + host.len() + path.len()) + SCHEME + host + path).into()
}

/// Adds a header once per value. It stops just past the limit, which is enough for the capture to be refused.
#[inline(always)]
pub fn push_header<'a>(headers: &mut Vec<Header<'a>>, name: Text<'a>, value: Json<'a>) {
    match value {
        Json::Content(_) => push_value(headers, name, value),
        Json::Source(_) => value.items(|value| push_value(headers, name.clone(), value)),
    }
}

#[inline(always)]
fn push_value<'a>(headers: &mut Vec<Header<'a>>, name: Text<'a>, value: Json<'a>) {
    if headers.len() <= MAX_HEADERS
        && let Some(value) = value.any_text()
    {
        headers.push(Header { name, value });
    }
}

/// Adds a `[name, value]` or a `{name, value}`, and says whether it was one.
pub fn push_pair<'a>(headers: &mut Vec<Header<'a>>, pair: Json<'a>) -> bool {
    let [name, value] = if pair.is_array() { pair.first_items() } else { pair.pick(["name", "value"]) };
    let name = name.text().filter(|_| pair.is_array() || pair.is_object());
    name.map(|name| push_header(headers, name, value)).is_some()
}

/// Whether a name is plainly a rate-limit header's. This only tells formats apart; the dialects decide what is read.
pub fn names_a_limit(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    name.contains("ratelimit") || name.contains("retryafter")
}

/// A word such as `insufficient_quota`: neither a number nor a message.
pub fn is_error_code(text: &str) -> bool {
    text.len() <= LONGEST_ERROR_CODE
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'))
}

pub fn bad_headers() -> Flaw {
    Flaw::field("headers", "a map, or a list of [name, value] or {name, value}")
}

/// A redirect that says nothing about limits, on the way to the real response.
pub fn is_redirect_step(capture: &Capture<'_>) -> bool {
    let names = || capture.headers.iter().map(|header| &header.name);
    matches!(capture.status, Some(300..400))
        && names().any(|name| name.eq_ignore_ascii_case("location"))
        && !names().any(|name| names_a_limit(name))
}

/// Whether `ratewatch proxy` has reported this response already, or wrote it itself.
pub fn is_from_our_proxy(headers: &[Header<'_>]) -> bool {
    let mut marks = headers.iter().filter_map(|header| strip_prefix_any_case(&header.name, "ratewatch"));
    marks.any(|mark| matches!(Folded::new(mark).as_bytes(), b"counted" | b"error"))
}

/// The time that kubectl, a container runtime or syslog put before a line.
pub fn time_in_prefix(line: &str) -> Option<Wall> {
    let words = line.split([' ', '\t', '[', ']']).filter(|word| !word.is_empty()).take(PREFIX_WORDS);
    words.filter(|word| word.contains('T')).find_map(instant::from_iso)
}

/// As much of `bytes` as is UTF-8.
pub fn valid_start(bytes: &[u8]) -> &str {
    from_utf8(bytes).or_else(|error| from_utf8(&bytes[..error.valid_up_to()])).unwrap_or_default()
}

/// The most output that a request to a model allows.
pub fn max_tokens(request: Json<'_>) -> Option<f64> {
    request.pick(["max_tokens", "max_completion_tokens", "max_output_tokens"]).into_iter().find_map(Json::amount)
}
