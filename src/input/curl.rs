//! What curl prints: `-i` and `-D -`, and `-w '%{header_json}'`.

use memchr::memmem;

use super::fields::{self, strip_prefix_any_case, valid_start};
use super::flaw::{Decoded, Flaw, MAX_HEADERS, MAX_RECORD_BYTES};
use super::json::Json;
use super::object::Object;
use crate::model::{Capture, Header};

const VERSION_PREFIX: &str = "HTTP/";
const LONGEST_STATUS_LINE: usize = 256;
/// Of a longer body, only this much is read.
const LONGEST_BODY: usize = 1 << 20;

pub fn is_header_json(object: &Object<'_>) -> bool {
    let is_header = |name| matches!(name, "date" | "content-type" | "content-length") || fields::names_a_limit(name);
    object.members.iter().all(|(_, values)| values.is_array()) && object.members.iter().any(|(name, _)| is_header(name))
}

pub fn header_json<'a>(object: &mut Object<'a>) -> Capture<'a> {
    let mut capture = Capture::default();
    object.members.drain(..).for_each(|(name, values)| fields::push_header(&mut capture.headers, name, values));
    capture
}

/// Whether `bytes` start with a head as curl prints it, and not as a paste has mangled it. `None` until enough has come.
pub fn starts_with_head(bytes: &[u8], is_last: bool) -> Option<bool> {
    if !starts_response(bytes) {
        return Some(false);
    }
    let start = &bytes[..bytes.len().min(4 * LONGEST_STATUS_LINE)];
    let is_in_sight = is_last || start.len() < bytes.len();
    let mut lines = start.split_inclusive(|byte| *byte == b'\n').filter(|line| is_in_sight || line.ends_with(b"\n"));
    let is_header = |line: &[u8]| {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_ ".contains(byte);
        line.iter().find(|byte| !is_in_name(byte)) == Some(&b':') && !line.ends_with(b":")
    };
    // Where line breaks were lost, the headers are on the status line.
    if lines.next()?.contains(&b':') {
        return Some(false);
    }
    match lines.enumerate().find(|(_, line)| !line.trim_ascii().is_empty()) {
        Some((0, line)) => Some(is_header(line.trim_ascii())),
        // `100 Continue` and a proxy's answer have no headers.
        Some((_, line)) => Some(starts_response(line)),
        None => is_in_sight.then_some(false),
    }
}

fn starts_response(bytes: &[u8]) -> bool {
    status_of(bytes).is_some()
}

/// The status in a line such as `HTTP/2 429`. httparse reads only HTTP/1's.
fn status_of(bytes: &[u8]) -> Option<u16> {
    let line = valid_start(&bytes[..bytes.len().min(LONGEST_STATUS_LINE)]).lines().next()?;
    let (version, status) = strip_prefix_any_case(line, VERSION_PREFIX)?.split_once(' ')?;
    version.parse::<f32>().ok().and(fields::status_in(status))
}

/// Reads responses that follow one another, with or without their bodies.
#[derive(Default)]
pub struct Responses {
    in_body: bool,
    /// Then a status line that ends in a bare line feed is only text in a body.
    uses_crlf: bool,
}

impl Responses {
    /// How many bytes were used and the response in them, if any; or `None` until there are more bytes.
    pub fn next(&mut self, bytes: &[u8], is_last: bool) -> Option<(usize, Decoded<'static>)> {
        if self.in_body {
            return self.skip_body(bytes, is_last).map(|used| (used, Ok(None)));
        }
        let (head, rest) = match head_length(bytes) {
            Some(length) => bytes.split_at(length),
            None if is_last || bytes.len() > MAX_RECORD_BYTES => (bytes, &[][..]),
            None => return None,
        };
        let uses_crlf = head.ends_with(b"\r\n");
        let decoded = match parse_head(head) {
            Ok(capture) => Ok(with_what_follows(capture, rest.trim_ascii_start(), uses_crlf, is_last)?),
            Err(flaw) => Err(flaw),
        };
        *self = Self { in_body: true, uses_crlf };
        Some((head.len(), decoded))
    }

    fn skip_body(&mut self, bytes: &[u8], is_last: bool) -> Option<usize> {
        let (length, is_whole) = body_length(bytes, self.uses_crlf, is_last);
        self.in_body = !is_whole;
        (is_whole || length > 0).then_some(length)
    }
}

/// How many bytes are surely a body's, and whether it ends there. `Content-Length` is no guide: curl leaves out some
/// bodies, and decompresses others.
fn body_length(bytes: &[u8], uses_crlf: bool, is_last: bool) -> (usize, bool) {
    for start in memmem::find_iter(bytes, VERSION_PREFIX.as_bytes()) {
        let candidate = &bytes[start..bytes.len().min(start + LONGEST_STATUS_LINE)];
        match memchr::memchr(b'\n', candidate).map(|end| &candidate[..end]) {
            Some(line) if starts_response(line) && (line.ends_with(b"\r") || !uses_crlf) && !line.contains(&b'"') => {
                return (start, true);
            }
            None if !is_last && candidate.len() < LONGEST_STATUS_LINE => return (start, false),
            _ => {}
        }
    }
    if is_last { (bytes.len(), true) } else { (bytes.len().saturating_sub(VERSION_PREFIX.len()), false) }
}

/// Up to and with the blank line, or up to a JSON body where a paste has lost that line.
fn head_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 0;
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if line.trim_ascii_start().starts_with(b"{") {
            return Some(length);
        }
        length += line.len();
        if line.ends_with(b"\n") && line.trim_ascii().is_empty() {
            return Some(length);
        }
    }
    None
}

fn parse_head(head: &[u8]) -> Result<Capture<'static>, Flaw> {
    if head.len() > MAX_RECORD_BYTES {
        return Err(Flaw::too_large());
    }
    if head.trim_ascii().windows(2).any(|pair| pair[0] == b'\r' && !matches!(pair[1], b'\r' | b'\n')) {
        return Err(Flaw::malformed("not a valid HTTP response: a line ends in a bare carriage return"));
    }
    // Pasted output may be indented, and may lack its blank line.
    let lines = head.split(|byte| *byte == b'\n').skip(1).map(<[u8]>::trim_ascii);
    let mut message = b"HTTP/1.1 200 OK\n".to_vec();
    lines.chain([&[][..]]).for_each(|line| message.extend(line.iter().chain(b"\n")));

    let mut headers = vec![httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let mut parser = httparse::ParserConfig::default();
    parser.allow_spaces_after_header_name_in_responses(true).ignore_invalid_headers_in_responses(true);
    parser.parse_response(&mut response, &message).map_err(|error| match error {
        httparse::Error::TooManyHeaders => Flaw::too_many_headers(),
        error => Flaw::malformed(format!("not a valid HTTP response: {error}")),
    })?;
    let owned = |header: &httparse::Header<'_>| Header {
        name: header.name.to_owned().into(),
        value: String::from_utf8_lossy(header.value).into_owned().into(),
    };
    Ok(Capture { status: status_of(head), headers: response.headers.iter().map(owned).collect(), ..Capture::default() })
}

/// Drops a step on the way to the real response, and gives a response its body. `None` until enough has come.
fn with_what_follows(
    mut capture: Capture<'static>,
    rest: &[u8],
    uses_crlf: bool,
    is_last: bool,
) -> Option<Option<Capture<'static>>> {
    let status = capture.status.unwrap_or_default();
    if status < 200 && status != 101 {
        return Some(None);
    }
    let content_type = capture.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-type"));
    let has_limits = capture.headers.iter().any(|header| fields::names_a_limit(&header.name));
    let is_from_tunnel = !has_limits && (status == 407 || (status == 200 && content_type.is_none()));
    if is_from_tunnel || fields::is_redirect_step(&capture) {
        if !is_last && rest.len() < LONGEST_STATUS_LINE && !rest.contains(&b'\n') {
            return None;
        }
        if starts_response(rest) {
            return Some(None);
        }
    }
    // A 200 may be a refusal too, in GraphQL or in the middle of a stream.
    if status < 400 && content_type.is_some_and(|kind| !kind.value.contains("json") && !kind.value.contains("stream")) {
        return Some(Some(capture));
    }
    let (start, is_last) = (&rest[..rest.len().min(LONGEST_BODY)], is_last || rest.len() > LONGEST_BODY);
    let json = Json::first_in(valid_start(start)).ok().filter(|value| value.is_object() || value.is_array());
    let body = match (json, body_length(start, uses_crlf, is_last)) {
        (Some(json), _) => json.any_text()?,
        (None, (length, true)) => String::from_utf8_lossy(start[..length].trim_ascii()),
        (None, (_, false)) => return None,
    };
    capture.body = (!body.is_empty()).then(|| body.into_owned().into());
    Some(Some(capture))
}
