//! Responses in whatever a person has in hand: `curl -v`, printed headers, an SDK's debug log, an exception.
//!
//! There is no parser for each tool. A few tolerant rules find headers, statuses and addresses in any text. What is
//! left is the body, which the dialects read as text.

mod clean;
mod headers;
mod lines;
mod pattern;
mod status;
mod url;

use self::lines::Line;
use self::status::Kind;
use super::fields;
use super::flaw::MAX_HEADERS;
use crate::model::{Capture, Header};

/// Room for a printed error with all its members.
const LONGEST_PROSE: usize = 64 * 1024;
/// A body may begin some lines above its status or its message.
const LINES_BEFORE: usize = 20;

pub struct Pasted {
    /// Counted from 0.
    pub first_line: usize,
    pub capture: Capture<'static>,
}

pub fn responses(text: &str) -> Vec<Pasted> {
    let text = clean::plain(text);
    let (source, lines): (Vec<_>, _) = (text.split_inclusive('\n').collect(), lines::read(&text));
    let (mut found, mut start, mut request_url) = (Vec::new(), 0, None);
    while start < lines.len() {
        let end = start + lines::first_response(&lines[start..]);
        let own = &lines[start..end];
        let is_redirect = |capture: &Capture<'_>| end < lines.len() && fields::is_redirect_step(capture);
        if let Some(capture) = response(own, &source[start..end], request_url).filter(|found| !is_redirect(found)) {
            found.push(Pasted { first_line: start, capture });
        }
        // The next response's request is printed before its status, and so among these lines.
        let after_response = own.iter().rev().take_while(|line| line.mention.is_none());
        request_url = after_response.filter_map(|line| line.url.as_ref()).next();
        start = end;
    }
    found
}

fn response(lines: &[Line], source: &[&str], request_url: Option<&String>) -> Option<Capture<'static>> {
    let has_limits = |line: &Line| line.headers.iter().any(|header| headers::is_about_limits(&header.name));
    let first = lines.iter().position(|line| line.mention.is_some() || has_limits(line))?;
    let mentions = || lines.iter().filter_map(|line| line.mention.as_ref());
    let status = mentions().filter(|mention| mention.kind != Kind::Hinted).chain(mentions()).find_map(|it| it.status);

    let beside_status = lines.iter().filter(|line| line.mention.is_some()).find_map(|line| line.url.as_ref());
    let before = lines[..first].iter().rev().find_map(|line| line.url.as_ref());
    let url = beside_status.or(before).or(request_url).or_else(|| lines.iter().find_map(|line| line.url.as_ref()));

    let is_success = status.is_some_and(|status| status < 400);
    let body = if is_success { success_body(&source[first..]) } else { mentions().next().map(|_| prose(lines, first)) };
    Some(Capture {
        headers: distinct_headers(lines),
        status,
        url: url.cloned().map(Into::into),
        time: fields::time_in_prefix(source[first]),
        body: body.map(Into::into),
        ..Capture::default()
    })
}

/// A header that is printed twice is one header.
fn distinct_headers(lines: &[Line]) -> Vec<Header<'static>> {
    let mut headers: Vec<Header<'static>> = Vec::new();
    for header in lines.iter().flat_map(|line| &line.headers) {
        let is_same = |known: &Header<'_>| known.name.eq_ignore_ascii_case(&header.name) && known.value == header.value;
        if headers.len() <= MAX_HEADERS && !headers.iter().any(is_same) {
            headers.push(header.clone());
        }
    }
    headers
}

/// A success may hold an error too, but only as JSON or as an event.
fn success_body(source: &[&str]) -> Option<String> {
    let starts_body =
        |line: &&str| ["{\"", "{\n", "{\r", "data:", "event:"].iter().any(|start| line.starts_with(start));
    Some(source[source.iter().skip(1).position(starts_body)? + 1..].concat())
}

/// The text around the line `first` as one line, which mends a message that a terminal has wrapped.
fn prose(lines: &[Line], first: usize) -> String {
    let near = &lines[first.saturating_sub(LINES_BEFORE)..];
    let mut text = near.iter().flat_map(|line| line.prose.split_whitespace()).collect::<Vec<_>>().join(" ");
    text.truncate(text.floor_char_boundary(LONGEST_PROSE));
    text
}
