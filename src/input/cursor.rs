//! A position in JSON text, from which values are borrowed.

use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::model::Text;

const LOOKAHEAD_BYTES: usize = 512;

/// One valid value.
#[derive(Clone, Copy)]
pub enum Json<'a> {
    /// As it was written.
    Source(&'a str),
    /// What is between the quotes of a string that has no escapes.
    Content(&'a str),
}

/// The text is not JSON. This says what was expected and where, and never quotes it.
#[derive(Debug, thiserror::Error)]
#[error("{kind} at byte {}", offset + 1)]
pub struct Syntax {
    kind: Box<JiterErrorType>,
    offset: usize,
}

impl Syntax {
    /// More text could make it valid.
    pub fn is_eof(&self) -> bool {
        use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
        matches!(
            *self.kind,
            JiterErrorType::JsonError(
                EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
            )
        )
    }
}

pub struct Cursor<'a> {
    source: &'a str,
    /// Where in `source` the parser began.
    base: usize,
    parser: Jiter<'a>,
    /// No string that ends by here has an escape.
    plain_until: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, base: 0, plain_until: 0, parser: Jiter::new(source.as_bytes()) }
    }

    pub fn offset(&self) -> usize {
        self.base + self.parser.current_index()
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.offset()..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.source[start..self.offset()]
    }

    /// Passes over text that is known to be valid.
    #[inline(always)]
    pub fn skip(&mut self, bytes: usize) {
        self.base = self.offset() + bytes;
        self.parser = Jiter::new(&self.source.as_bytes()[self.base..]);
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Result<Peek, Syntax> {
        self.parser.peek().map_err(|error| syntax(error, self.base))
    }

    /// Enters an object, and gives its first key.
    #[inline(always)]
    pub fn first_key(&mut self) -> Result<Option<Text<'a>>, Syntax> {
        let key = self.parser.next_object_bytes().map_err(|error| syntax(error, self.base))?;
        Ok(key.map(|key| span(self.source, key)).map(|span| self.key(span)))
    }

    /// Call it after a member's value.
    #[inline(always)]
    pub fn next_key(&mut self) -> Result<Option<Text<'a>>, Syntax> {
        let key = self.parser.next_key_bytes().map_err(|error| syntax(error, self.base))?;
        Ok(key.map(|key| span(self.source, key)).map(|span| self.key(span)))
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<Json<'a>, Syntax> {
        let (peek, start) = (self.peek()?, self.offset());
        let passed =
            if peek == Peek::String { self.parser.known_bytes().map(drop) } else { self.parser.known_skip(peek) };
        if let Err(error) = passed {
            return self.pass_half_surrogate(start, error);
        }
        let content = start + 1..self.offset() - 1;
        Ok(if peek == Peek::String && !self.has_escape(&content) {
            Json::Content(&self.source[content])
        } else {
            Json::Source(&self.source[start..self.offset()])
        })
    }

    #[inline(always)]
    fn key(&mut self, span: Range<usize>) -> Text<'a> {
        if self.has_escape(&span) {
            return unquote(&self.source[span.start - 1..=span.end]).unwrap_or_default().into_string().into();
        }
        self.source[span].into()
    }

    /// One search covers many strings, which saves a fifth of the work of reading a record.
    #[inline(always)]
    fn has_escape(&mut self, span: &Range<usize>) -> bool {
        if span.end > self.plain_until {
            let ahead = &self.source.as_bytes()[span.start..self.source.len().min(span.end + LOOKAHEAD_BYTES)];
            self.plain_until = span.start + memchr::memchr(b'\\', ahead).unwrap_or(ahead.len());
        }
        span.end > self.plain_until
    }

    /// Calls `each` for every member of the object that comes next.
    #[inline(always)]
    pub fn members(&mut self, mut each: impl FnMut(Text<'a>, Json<'a>)) -> Result<(), Syntax> {
        let mut next = self.first_key()?;
        while let Some(key) = next {
            each(key, self.value()?);
            next = self.next_key()?;
        }
        Ok(())
    }

    /// Calls `each` for every item of the array that comes next.
    pub fn items(&mut self, mut each: impl FnMut(Json<'a>)) -> Result<(), Syntax> {
        let mut next = self.parser.next_array();
        while next.map_err(|error| syntax(error, self.base))?.is_some() {
            each(self.value()?);
            next = self.parser.array_step();
        }
        Ok(())
    }

    /// A prompt that was cut in the middle of an emoji is valid JSON, and must not cost its record. This parser refuses
    /// it, and serde's can pass over it.
    #[cold]
    fn pass_half_surrogate(&mut self, start: usize, error: JiterError) -> Result<Json<'a>, Syntax> {
        use JsonErrorType::{EofWhileParsingValue, LoneLeadingSurrogateInHexEscape, UnexpectedEndOfHexEscape};
        let JiterErrorType::JsonError(LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape) = error.error_type
        else {
            return Err(syntax(error, self.base));
        };
        let mut values = serde_json::Deserializer::from_str(&self.source[start..]).into_iter::<serde::de::IgnoredAny>();
        match values.next() {
            Some(Err(cut)) if cut.is_eof() => {
                Err(Syntax { kind: JiterErrorType::JsonError(EofWhileParsingValue).into(), offset: self.source.len() })
            }
            Some(Ok(_)) => {
                self.base = start + values.byte_offset();
                self.parser = Jiter::new(&self.source.as_bytes()[self.base..]);
                Ok(Json::Source(&self.source[start..self.base]))
            }
            _ => Err(syntax(error, self.base)),
        }
    }
}

/// The string that is all of `quoted`, if it is Unicode.
#[inline(never)]
pub fn unquote(quoted: &str) -> Option<Box<str>> {
    Jiter::new(quoted.as_bytes()).next_str().ok().map(Into::into)
}

#[cold]
fn syntax(error: JiterError, base: usize) -> Syntax {
    Syntax { kind: error.error_type.into(), offset: base + error.index }
}

/// Where `part` lies in `source`. The parser's own borrow lasts only until its next call.
#[inline(always)]
fn span(source: &str, part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - source.as_ptr().addr();
    start..start + part.len()
}
