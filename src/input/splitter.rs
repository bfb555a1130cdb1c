//! Cuts a stream into records: objects that are alone, in an array, in a HAR file, back to back or behind a prefix.
//! Input of another kind is handed to its own reader.

use std::io;

use super::boundary::{self, Boundary};
use super::fields::{self, valid_start};
use super::flaw::{Flaw, MAX_RECORD_BYTES};
use super::json::Json;
use super::layout::Layout;
use super::object::Object;
use super::output::Output;
use super::record::Format;
use super::table::Table;
use super::text::{self, Progress, Text};
use super::{curl, har};

pub const BOM: &[u8] = b"\xef\xbb\xbf";
/// Enough to see what an opening bracket opens.
const LOOKAHEAD_BYTES: usize = 64;

pub struct Splitter<'e> {
    output: Output<'e>,
    state: State,
    container: Container,
    /// Of the current line.
    indent: usize,
    at_line_start: bool,
}

enum State {
    Between,
    /// Passing over a bad record, or over the end of a HAR file.
    Skipping(Boundary, Option<Flaw>),
    Curl(curl::Responses),
    Table(Table),
    Text(Text),
}

#[derive(Clone, Copy, PartialEq)]
enum Container {
    None,
    Array,
    HarEntries,
}

/// The bytes that one call has yet to use.
struct Chunk<'a> {
    bytes: &'a [u8],
    /// As much of `bytes` as is known to be UTF-8, which spares the parser from checking each string.
    text: &'a str,
    is_last: bool,
    /// A parse has failed. Each later one stops at its record's boundary, or broken input could take quadratic time.
    is_damaged: bool,
    layout: Layout<'a>,
}

impl<'a> Chunk<'a> {
    #[inline]
    fn advance(&mut self, count: usize) {
        self.bytes = &self.bytes[count..];
        self.text = self.text.get(count..).unwrap_or_default();
    }

    #[inline]
    fn text(&mut self) -> &'a str {
        if self.text.is_empty() {
            self.text = valid_start(self.bytes);
        }
        self.text
    }
}

/// How many bytes a step used, or `None` if it needs more.
type Step = io::Result<Option<usize>>;

impl<'e> Splitter<'e> {
    pub fn new(output: Output<'e>) -> Self {
        Self { output, state: State::Between, container: Container::None, indent: 0, at_line_start: true }
    }

    /// Hands on every whole record, and returns how many bytes are done with. The rest must come again, with more.
    pub fn feed(&mut self, bytes: &[u8], is_last: bool) -> io::Result<usize> {
        let mut chunk = Chunk { bytes, text: "", is_last, is_damaged: false, layout: Layout::default() };
        while !chunk.bytes.is_empty() {
            let Some(used) = self.step(&mut chunk)? else { break };
            chunk.advance(used);
        }
        if is_last {
            if matches!(self.state, State::Skipping(..)) {
                self.finish_skipping()?;
            } else if self.container != Container::None {
                self.output.emit(Err(Flaw::malformed("the input ends before its array does")))?;
            }
        }
        Ok(bytes.len() - chunk.bytes.len())
    }

    #[inline]
    fn step(&mut self, chunk: &mut Chunk<'_>) -> Step {
        match &mut self.state {
            State::Between => self.between_records(chunk),
            State::Skipping(boundary, _) => match boundary.find_end(chunk.bytes) {
                Some(end) => self.finish_skipping().map(|()| Some(end)),
                None => Ok(Some(chunk.bytes.len())),
            },
            State::Curl(responses) => match responses.next(chunk.bytes, chunk.is_last) {
                Some((used, Ok(None))) => Ok(Some(used)),
                Some((used, decoded)) => self.output.emit(decoded).map(|()| Some(used)),
                None => Ok(None),
            },
            State::Table(table) => table.next(chunk.bytes, chunk.is_last, &mut self.output),
            State::Text(text) => Ok(match text.next(chunk.bytes, chunk.is_last, &mut self.output)? {
                Progress::NeedsMore => None,
                Progress::Used(used) => Some(used),
                Progress::HasRecords => {
                    self.output.has_records = true;
                    self.enter(State::Between)
                }
            }),
        }
    }

    #[inline]
    fn between_records(&mut self, chunk: &mut Chunk<'_>) -> Step {
        let first = chunk.bytes[0];
        if first.is_ascii_whitespace() {
            self.at_line_start |= first == b'\n';
            self.indent = if first == b'\n' { 0 } else { self.indent + usize::from(self.at_line_start) };
            return Ok(Some(1));
        }
        let used = match first {
            b'{' => self.object(chunk)?,
            b',' => Some(1),
            b']' if self.container != Container::None => {
                if std::mem::replace(&mut self.container, Container::None) == Container::HarEntries {
                    self.state = State::Skipping(Boundary::inside(har::ENTRIES_DEPTH), None);
                }
                Some(1)
            }
            _ => self.no_object(chunk)?,
        };
        self.at_line_start &= used.is_none();
        Ok(used)
    }

    fn no_object(&mut self, chunk: &Chunk<'_>) -> Step {
        let start = &chunk.bytes[..chunk.bytes.len().min(LOOKAHEAD_BYTES)];
        let ends: &[u8] = if start[0] == b'[' { b"]}" } else { b"\n{" };
        let is_in_sight = chunk.is_last || start.len() == LOOKAHEAD_BYTES || start.iter().any(|b| ends.contains(b));
        // An array that starts a line is a new one, even if the last was never closed.
        let may_open = self.container == Container::None || (self.at_line_start && self.indent == 0);
        Ok(if !is_in_sight {
            None
        } else if start.starts_with(BOM) {
            Some(BOM.len())
        } else if may_open && opens_array(start) && !self.is_paste(start) {
            self.container = Container::Array;
            Some(1)
        } else if self.container == Container::None {
            self.line_of_text(chunk)?
        } else {
            self.skip(Flaw::malformed("expected a JSON object"))
        })
    }

    fn line_of_text(&mut self, chunk: &Chunk<'_>) -> Step {
        let line = match memchr::memchr(b'\n', chunk.bytes) {
            Some(end) => &chunk.bytes[..=end],
            None if chunk.is_last || chunk.bytes.len() > MAX_RECORD_BYTES => chunk.bytes,
            None => return Ok(None),
        };
        let Some(is_curl) = curl::starts_with_head(chunk.bytes, chunk.is_last) else { return Ok(None) };
        if is_curl {
            return Ok(self.enter(State::Curl(curl::Responses::default())));
        }
        if !self.output.has_records {
            return Ok(match Table::find(chunk.bytes) {
                Some((table, end)) => self.enter(State::Table(table)).and(Some(end)),
                None => self.enter(State::Text(Text::default())),
            });
        }
        match Object::in_line(valid_start(line)) {
            _ if line.len() > MAX_RECORD_BYTES => Ok(self.skip(Flaw::too_large())),
            Some((prefix, mut object)) if Format::of(&object) != Format::Unknown || object.wrapped_line().is_some() => {
                self.output.emit_object(&mut object, "", fields::time_in_prefix(prefix))?;
                Ok(Some(line.trim_ascii_end().len()))
            }
            _ => Ok(self.skip(text::unreadable(line))),
        }
    }

    /// For input that starts with a bracket.
    fn is_paste(&self, start: &[u8]) -> bool {
        let is_usual = start.starts_with(b"[{\"") && !start.starts_with(b"[{\"name");
        !self.output.has_records && self.container == Container::None && !is_usual && text::is_printed_value(start)
    }

    #[inline]
    fn object(&mut self, chunk: &mut Chunk<'_>) -> Step {
        let valid = chunk.text();
        let end = if chunk.is_damaged { self.boundary().find_end(chunk.bytes) } else { None };
        let text = &valid[..valid.floor_char_boundary(end.unwrap_or(usize::MAX).min(MAX_RECORD_BYTES))];
        if let Some(offset) = har::entries_offset(text) {
            self.container = Container::HarEntries;
            return Ok(Some(offset));
        }
        let mut object = Object::default();
        let error = match object.read(text, &mut chunk.layout) {
            Ok(length) if object.may_be_deep && boundary::nests_too_deep(&chunk.bytes[..length]) => {
                return self.output.emit(Err(Flaw::too_deep())).map(|()| Some(length));
            }
            Ok(length) => return self.output.emit_object(&mut object, &text[..length], None).map(|()| Some(length)),
            Err(error) => error,
        };
        // A character may be split between two reads.
        let stops_at_bad_byte = text.len() == valid.len()
            && end != Some(valid.len())
            && chunk.bytes.len() - valid.len() >= if chunk.is_last { 1 } else { char::MAX_LEN_UTF8 };
        let flaw = if !error.is_eof() {
            Flaw::malformed(format!("not valid JSON: {error} of the record"))
        } else if stops_at_bad_byte {
            Flaw::malformed("not valid UTF-8")
        } else if end.unwrap_or(chunk.bytes.len()) > MAX_RECORD_BYTES {
            Flaw::too_large()
        } else if chunk.is_last || end.is_some() {
            Flaw::malformed("not valid JSON: the record is cut short")
        } else {
            return Ok(None);
        };
        if self.is_paste(chunk.bytes) {
            return Ok(self.enter(State::Text(Text::new(Some(flaw)))));
        }
        chunk.is_damaged = true;
        Ok(self.skip(flaw))
    }

    fn boundary(&self) -> Boundary {
        Boundary::new(self.indent, self.container != Container::None)
    }

    fn skip(&mut self, flaw: Flaw) -> Option<usize> {
        self.enter(State::Skipping(self.boundary(), Some(flaw)))
    }

    /// A step that uses no bytes.
    fn enter(&mut self, state: State) -> Option<usize> {
        self.state = state;
        Some(0)
    }

    fn finish_skipping(&mut self) -> io::Result<()> {
        match std::mem::replace(&mut self.state, State::Between) {
            State::Skipping(boundary, Some(_)) if boundary.is_too_deep() => self.output.emit(Err(Flaw::too_deep())),
            State::Skipping(_, Some(flaw)) => self.output.emit(Err(flaw)),
            _ => Ok(()),
        }
    }
}

/// Lines of text logs start with a bracket too: `[2027-01-01 ...]`, `[error]`.
fn opens_array(start: &[u8]) -> bool {
    let Some(inside) = valid_start(start).strip_prefix('[').map(str::trim_start) else { return false };
    let (first_item, rest) = inside.split_at(inside.find([',', ']']).unwrap_or(inside.len()));
    let is_before_record = rest.strip_prefix(',').is_some_and(|rest| rest.trim_start().starts_with('{'));
    first_item.is_empty()
        || first_item.starts_with(['{', '[', '"'])
        || is_before_record
        || Json::whole(first_item).is_ok()
}
