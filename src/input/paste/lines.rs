//! What each line of a paste says, and which lines belong to one response.

use super::pattern::pattern;
use super::status::{self, Kind, Mention};
use super::{clean, headers, url};
use crate::input::flaw::MAX_HEADERS;
use crate::model::Header;

/// Each line is compared with this many earlier ones at most.
const MAX_MENTIONS: usize = 32;

pattern!(STACK_FRAME = r#"^ \s* (?: at\ \S+ (?: \ ?\( | :[0-9] ) | at\ async\ | file\ "[^"]*",\ line\ | raise\ )"#);

#[derive(Default)]
pub struct Line {
    pub headers: Vec<Header<'static>>,
    pub mention: Option<Mention>,
    pub url: Option<String>,
    /// What is left without the headers. It is empty for a line of a stack trace.
    pub prose: String,
}

pub fn read(text: &str) -> Vec<Line> {
    let text = clean::unescaped(text);
    let mut headers = headers::find_all(&text).into_iter().peekable();
    let (mut urls, mut start, mut position) = (url::Finder::default(), 0, 0);
    let read_line = |whole: &str| {
        let (mut line, end) = (Line::default(), start + whole.len());
        while let Some(found) = headers.next_if(|found| found.start < end) {
            if let Some(header_end) = found.end {
                line.prose.extend([&text[position..found.start], " "]);
                position = header_end;
            }
            line.headers.push(found.header);
        }
        // A value may be on the line after its name.
        line.prose.push_str(text.get(position..end).unwrap_or_default());
        (start, position) = (end, position.max(end));
        if STACK_FRAME.is_match(&line.prose) {
            line.prose.clear();
        }
        let prose = line.prose.trim_end();
        Line { mention: status::find(prose), url: urls.url_in(prose), ..line }
    };
    text.split_inclusive('\n').map(read_line).collect()
}

/// How many of the lines belong to the first response. One response is often told several times: by the HTTP client,
/// by the SDK and by an exception. Only what cannot be true of it starts the next.
pub fn first_response(lines: &[Line]) -> usize {
    let mut mentions: Vec<&Mention> = Vec::new();
    let mut known: Vec<&Header<'_>> = Vec::new();
    // Where the latest telling began, which is the next response's start if its headers turn out to differ.
    let mut retold_at = None;
    let mut is_status_first = false;
    for (index, line) in lines.iter().enumerate() {
        if let Some(mention) = &line.mention {
            if mentions.iter().any(|earlier| is_another_response(earlier, mention)) {
                return index;
            }
            if mention.status.is_some() {
                is_status_first |= known.is_empty();
                retold_at = (is_status_first && !known.is_empty()).then_some(index);
            }
            if mentions.len() < MAX_MENTIONS {
                mentions.push(mention);
            }
        }
        let earlier_lines = known.len();
        for header in line.headers.iter().filter(|header| has_one_value(header)).take(MAX_HEADERS) {
            match known[..earlier_lines].iter().find(|known| known.name.eq_ignore_ascii_case(&header.name)) {
                Some(earlier) if earlier.value != header.value => return retold_at.unwrap_or(index),
                Some(_) => retold_at = retold_at.or(Some(index)),
                None if known.len() < MAX_HEADERS => known.push(header),
                None => {}
            }
        }
    }
    lines.len()
}

/// Lists such as `RateLimit-Policy` may be sent as several headers.
fn has_one_value(header: &Header<'_>) -> bool {
    headers::is_about_limits(&header.name) && !header.value.contains([';', '='])
}

fn is_another_response(earlier: &Mention, later: &Mention) -> bool {
    let is_sure = |mention: &Mention| matches!(mention.kind, Kind::StatusLine | Kind::Stated);
    let is_logged_again = || {
        // A chain of exceptions repeats its line exactly, where a log has a new time or count.
        (later.kind == Kind::StatusLine || earlier.prefix != later.prefix) && wording(earlier).eq(wording(later))
    };
    (is_sure(earlier) && is_sure(later) && earlier.status != later.status)
        || (earlier.kind == later.kind && is_logged_again())
}

fn wording(mention: &Mention) -> impl Iterator<Item = u8> {
    mention.prefix.bytes().filter(|byte| !byte.is_ascii_digit())
}
