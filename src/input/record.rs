//! One JSON object, and which format it is in.

use jiter::Peek;
use smallvec::SmallVec;

use super::access_log::Attempt;
use super::cursor::{Cursor, Syntax};
use super::flaw::{Flaw, MAX_HEADERS};
use super::json::Json;
use super::{access_log, curl, fields, har, litellm, native};
use crate::model::{Capture, Header, Text};

/// Enough for most captures, and small enough for the allocator's fastest path.
const USUAL_HEADERS: usize = 16;

/// `None` is a record that describes no response, such as a proxy's own start-up message.
pub type Decoded<'a> = Result<Option<Capture<'a>>, Flaw>;

#[derive(Default)]
pub struct Object<'a> {
    /// Every member but the headers.
    pub members: SmallVec<[(Text<'a>, Json<'a>); 32]>,
    /// Most of a record is its headers, so they are read in the same pass.
    pub headers: Vec<Header<'a>>,
    pub headers_field: HeadersField,
    /// Decoding a proxy's line leaves here the responses that came before the one it gives.
    pub earlier_attempts: Vec<Attempt>,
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
    pub fn read(&mut self, text: &'a str) -> Result<usize, Syntax> {
        let mut cursor = Cursor::new(text);
        let mut next = cursor.first_key()?;
        while let Some(key) = next {
            if key.eq_ignore_ascii_case("headers") {
                self.headers_field = self.read_headers(&mut cursor, HeadersField::Native)?;
            } else if key == "resp_headers" {
                self.headers_field = self.read_headers(&mut cursor, HeadersField::Caddy)?;
            } else {
                let value = cursor.value()?;
                self.may_be_deep |= value.may_be_deep();
                if self.members.len() <= MAX_HEADERS {
                    self.members.push((key, value));
                }
            }
            next = cursor.next_key()?;
        }
        Ok(cursor.offset())
    }

    /// Gives `field` if the value is a map or a list of headers.
    fn read_headers(&mut self, cursor: &mut Cursor<'a>, mut field: HeadersField) -> Result<HeadersField, Syntax> {
        self.headers = Vec::with_capacity(USUAL_HEADERS);
        match cursor.peek()? {
            Peek::Object => cursor.members(|name, value| {
                self.may_be_deep |= value.may_be_deep();
                fields::push_header(&mut self.headers, name, value);
            })?,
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

    #[inline]
    pub fn decode(&mut self) -> Decoded<'a> {
        if self.members.len() > MAX_HEADERS {
            return Err(Flaw::too_many_headers());
        }
        match self.headers_field {
            HeadersField::Native => native::capture(self),
            HeadersField::Caddy => access_log::caddy(self),
            HeadersField::Invalid => Err(native::bad_headers()),
            HeadersField::Missing if litellm::is_record(self) => litellm::capture(self),
            HeadersField::Missing if har::is_entry(self) => har::capture(self),
            HeadersField::Missing if curl::is_header_json(self) => Ok(Some(curl::header_json(self))),
            HeadersField::Missing if access_log::is_line(self) => access_log::capture(self),
            HeadersField::Missing if native::status(self).is_some() => native::capture(self),
            HeadersField::Missing if access_log::is_proxy_message(self) => Ok(None),
            HeadersField::Missing => Err(Flaw::malformed("headers: missing, and the record has no `status` either")),
        }
    }

    /// The line inside the envelope that Vector, Fluent Bit and Docker put around text that they have not parsed.
    #[inline]
    pub fn wrapped_line(&self) -> Option<Text<'a>> {
        if self.headers_field != HeadersField::Missing {
            return None;
        }
        ["message", "log"].iter().find_map(|name| self.get(name).text().filter(|line| line.starts_with('{')))
    }
}
