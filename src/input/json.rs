//! JSON values that are parsed only if they are asked for, so that most of a record is skipped and never copied.
//!
//! Nothing here fails on a value of the wrong type: a type error would quote the value, and abandon the parse.

pub use super::cursor::Json;
use super::cursor::{Cursor, Syntax, unquote};
use super::flaw::MAX_DEPTH;
use crate::model::{Text, number};

impl<'a> Json<'a> {
    pub const NULL: Self = Self::Source("null");

    /// The value that `text` starts with.
    pub fn first_in(text: &'a str) -> Result<Self, Syntax> {
        Cursor::new(text).value()
    }

    /// The value that is all of `text`.
    pub fn whole(text: &'a str) -> Result<Self, String> {
        let mut cursor = Cursor::new(text);
        let value = cursor.value().map_err(|error| error.to_string())?;
        if text[cursor.offset()..].trim_ascii().is_empty() {
            Ok(value)
        } else {
            Err("more follows the value".to_owned())
        }
    }

    pub fn is_object(self) -> bool {
        matches!(self, Self::Source(source) if source.starts_with('{'))
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Source(source) if source.starts_with('['))
    }

    /// Whether it is long enough to take a record past the limit on nesting.
    pub fn may_be_deep(self) -> bool {
        matches!(self, Self::Source(source) if source.len() > MAX_DEPTH)
    }

    pub fn is_true(self) -> bool {
        self.any_text().is_some_and(|text| text.trim_ascii().eq_ignore_ascii_case("true"))
    }

    /// A string's content, or a number as it was written.
    #[inline(always)]
    pub fn text(self) -> Option<Text<'a>> {
        match self {
            Self::Source(source) if !matches!(source.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]) => None,
            _ => self.any_text(),
        }
    }

    /// A string's content, or any other value as it was written. `None` for what senders write for an absent value.
    #[inline(always)]
    pub fn any_text(self) -> Option<Text<'a>> {
        match self {
            Self::Content("" | "-") | Self::Source("null" | r#""""# | r#""-""#) => None,
            Self::Source(source) if source.starts_with('"') => unquote(source).map(|text| text.into_string().into()),
            Self::Content(text) | Self::Source(text) => Some(text.into()),
        }
    }

    pub fn is_absent(self) -> bool {
        self.any_text().is_none_or(|text| text.trim().is_empty())
    }

    /// A number, or a string that holds one. It may be infinite or NaN.
    pub fn number(self) -> Option<f64> {
        number::parse(&self.text()?)
    }

    pub fn amount(self) -> Option<f64> {
        number::amount(&self.text()?)
    }

    /// Calls `each` for every member, if this is an object.
    pub fn members(self, each: impl FnMut(Text<'a>, Self)) {
        if let Self::Source(source) = self
            && self.is_object()
        {
            // The value is valid, so only a key with half a surrogate pair can fail, which ends the walk.
            let _ = Cursor::new(source).members(each);
        }
    }

    /// Calls `each` for every item of an array, or once for any other value.
    #[inline]
    pub fn items(self, mut each: impl FnMut(Self)) {
        match self {
            Self::Source(source) if self.is_array() => drop(Cursor::new(source).items(each)),
            _ => each(self),
        }
    }

    /// The members with these names, in any letter case, in one pass. A missing one is null.
    pub fn pick<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        let mut found = [Self::NULL; N];
        self.members(|key, value| {
            if let Some(index) = names.iter().position(|name| name.eq_ignore_ascii_case(&key)) {
                found[index] = value;
            }
        });
        found
    }

    pub fn get(self, name: &str) -> Self {
        self.pick([name])[0]
    }

    /// The first `N` items of an array. A missing one is null.
    pub fn first_items<const N: usize>(self) -> [Self; N] {
        let mut found = [Self::NULL; N];
        let mut slots = found.iter_mut();
        self.items(|item| slots.next().into_iter().for_each(|slot| *slot = item));
        found
    }
}
