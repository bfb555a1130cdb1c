//! The top level of one JSON record.

use jiter::Peek;
use smallvec::SmallVec;

use super::cursor::{Cursor, Syntax};
use super::flaw::MAX_HEADERS;
use super::json::Json;
use super::layout::Layout;
use super::{boundary, fields};
use crate::model::{Header, Text, Wall};

/// Enough for most captures, and small enough for the allocator's fastest path.
const USUAL_HEADERS: usize = 16;

#[derive(Default)]
pub struct Object<'a> {
    /// Every member but the headers.
    pub members: SmallVec<[(Text<'a>, Json<'a>); 32]>,
    /// Most of a record is its headers, so they are read in the same pass.
    pub headers: Vec<Header<'a>>,
    pub headers_field: HeadersField,
    /// Some value holds others, so its depth needs checking.
    pub may_be_deep: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum HeadersField {
    #[default]
    Missing,
    Invalid,
    Native,
    Caddy,
}

impl<'a> Object<'a> {
    /// Reads the object that `text` starts with, and returns its length.
    #[inline]
    pub fn read(&mut self, text: &'a str, layout: &mut Layout<'a>) -> Result<usize, Syntax> {
        let mut cursor = Cursor::new(text);
        let mut is_first = true;
        layout.start_record();
        while let Some(key) = layout.key(&mut cursor, std::mem::take(&mut is_first))? {
            if key.eq_ignore_ascii_case("headers") {
                self.headers_field = self.read_headers(&mut cursor, layout, HeadersField::Native)?;
            } else if key == "resp_headers" {
                self.headers_field = self.read_headers(&mut cursor, layout, HeadersField::Caddy)?;
            } else {
                let value = cursor.value()?;
                self.may_be_deep |= value.may_be_deep();
                if self.members.len() <= MAX_HEADERS {
                    self.members.push((key, value));
                }
            }
        }
        Ok(cursor.offset())
    }

    /// The object that ends a line, and the prefix that kubectl, a container runtime, syslog or grep put before it.
    pub fn in_line(line: &'a str) -> Option<(&'a str, Self)> {
        let (prefix, json) = line.split_at(line.find('{')?);
        let mut object = Self::default();
        let length = object.read(json, &mut Layout::default()).ok()?;
        let is_whole = json[length..].lines().next().is_none_or(|rest| rest.trim_ascii().is_empty());
        (is_whole && !boundary::nests_too_deep(&json.as_bytes()[..length])).then_some((prefix, object))
    }

    /// When the envelope says that its line was written.
    pub fn envelope_time(&self) -> Option<Wall> {
        ["time", "timestamp", "@timestamp", "_time", "date"].iter().find_map(|name| fields::instant(self.get(name)))
    }

    /// Gives `field` if the value is a map or a list of headers.
    fn read_headers(
        &mut self,
        cursor: &mut Cursor<'a>,
        layout: &mut Layout<'a>,
        mut field: HeadersField,
    ) -> Result<HeadersField, Syntax> {
        self.headers = Vec::with_capacity(USUAL_HEADERS);
        match cursor.peek()? {
            Peek::Object => {
                let mut is_first = true;
                while let Some(name) = layout.key(cursor, std::mem::take(&mut is_first))? {
                    let value = cursor.value()?;
                    self.may_be_deep |= value.may_be_deep();
                    fields::push_header(&mut self.headers, name, value);
                }
            }
            Peek::Array => cursor.items(|pair| {
                self.may_be_deep |= pair.may_be_deep();
                if !fields::push_pair(&mut self.headers, pair) {
                    field = HeadersField::Invalid;
                }
            })?,
            other => {
                cursor.value()?;
                field = if other == Peek::Null { HeadersField::Missing } else { HeadersField::Invalid };
            }
        }
        Ok(field)
    }

    /// The member with this name, in any letter case, or null.
    pub fn get(&self, name: &str) -> Json<'a> {
        self.members.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(Json::NULL, |(_, value)| *value)
    }

    /// The line inside the envelope that Vector, Fluent Bit or Docker put around it, if it may hold a record.
    #[inline]
    pub fn wrapped_line(&self) -> Option<Text<'a>> {
        if self.headers_field != HeadersField::Missing {
            return None;
        }
        let mut lines = self.members.iter().filter(|(name, _)| is_line_field(name));
        lines.find_map(|(_, line)| line.text().filter(|line| line.contains('{')))
    }
}

/// Where log shippers and log exports put a line that they have not parsed.
pub fn is_line_field(name: &str) -> bool {
    matches!(name, "message" | "Message" | "MESSAGE" | "@message" | "log" | "_raw" | "line" | "Line" | "textPayload")
}
