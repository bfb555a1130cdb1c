//! Records from one sender have the same keys in the same order. Seeing that a key is where it was in the last record
//! costs far less than parsing it.

use smallvec::SmallVec;

use super::cursor::{Cursor, Syntax};
use crate::model::Text;
use crate::model::text::starts_with;

/// Keys past this many in a record are always parsed.
const MAX_KEYS: usize = 256;

#[derive(Default)]
pub struct Layout<'a> {
    keys: SmallVec<[Key<'a>; 32]>,
    /// How many keys of this record have been read.
    position: usize,
}

#[derive(Clone, Copy)]
struct Key<'a> {
    /// All that is between two values, such as `,"status":`.
    source: &'a str,
    name: &'a str,
    is_first: bool,
}

impl<'a> Layout<'a> {
    pub fn start_record(&mut self) {
        self.position = 0;
    }

    /// As [`Cursor::first_key`] or [`Cursor::next_key`].
    #[inline(always)]
    pub fn key(&mut self, cursor: &mut Cursor<'a>, is_first: bool) -> Result<Option<Text<'a>>, Syntax> {
        match self.keys.get(self.position) {
            Some(key) if key.is_first == is_first && starts_with(cursor.rest(), key.source.as_bytes()) => {
                cursor.skip(key.source.len());
                self.position += 1;
                Ok(Some(key.name.into()))
            }
            _ => self.parse(cursor, is_first),
        }
    }

    fn parse(&mut self, cursor: &mut Cursor<'a>, is_first: bool) -> Result<Option<Text<'a>>, Syntax> {
        let start = cursor.offset();
        let name = if is_first { cursor.first_key() } else { cursor.next_key() }?;
        if let Some(Text::Borrowed(name)) = name
            && self.position < MAX_KEYS
        {
            let key = Key { source: cursor.since(start), name, is_first };
            match self.keys.get_mut(self.position) {
                Some(earlier) => *earlier = key,
                None => self.keys.push(key),
            }
            self.position += 1;
        }
        Ok(name)
    }
}
