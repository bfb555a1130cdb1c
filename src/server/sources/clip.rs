//! Shortens the long strings of a JSON stream, so that a record with a prompt of any size is small.

use std::io::{self, BufRead, Read};

/// No string that is read is longer, an error's message included.
const LONGEST_STRING: usize = 16 * 1024;

pub struct ClipStrings<R> {
    source: R,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Outside,
    /// In a string that has been this long so far, and whether just after a backslash.
    Keeping(usize, bool),
    Dropping(bool),
}

impl<R: BufRead> ClipStrings<R> {
    pub fn new(source: R) -> Self {
        Self { source, place: Place::Outside }
    }
}

impl<R: BufRead> Read for ClipStrings<R> {
    /// Fills `output` unless the stream ends, so that a long record is not parsed again for each piece that comes.
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written < output.len() {
            let input = match self.source.fill_buf() {
                Ok([]) => break,
                Ok(input) => &input[..input.len().min(output.len() - written)],
                // The whole records that came are handed on first. The source fails again at the next read.
                Err(_) if written > 0 => break,
                Err(error) => return Err(error),
            };
            let mut rest = input;
            while !rest.is_empty() {
                let (length, is_kept) = self.place.advance(rest);
                if is_kept {
                    output[written..written + length].copy_from_slice(&rest[..length]);
                    written += length;
                }
                rest = &rest[length..];
            }
            let used = input.len();
            self.source.consume(used);
        }
        Ok(written)
    }
}

impl Place {
    /// Moves over the start of `bytes`, and says how many bytes that was and whether they are kept.
    fn advance(&mut self, bytes: &[u8]) -> (usize, bool) {
        let plain = || memchr::memchr3(b'"', b'\\', b'\n', bytes).unwrap_or(bytes.len());
        let (next, length, is_kept) = match (*self, bytes[0]) {
            (Self::Outside, _) => match memchr::memchr(b'"', bytes) {
                Some(quote) => (Self::Keeping(0, false), quote + 1, true),
                None => (Self::Outside, bytes.len(), true),
            },
            (Self::Keeping(length, true), _) => (Self::Keeping(length + 1, false), 1, true),
            (Self::Dropping(true), _) => (Self::Dropping(false), 1, false),
            // No string has a line feed in it, so one ends a string that was cut short.
            (_, b'"' | b'\n') => (Self::Outside, 1, true),
            (Self::Dropping(_), b'\\') => (Self::Dropping(true), 1, false),
            (Self::Dropping(_), _) => (*self, plain(), false),
            (Self::Keeping(length, _), first) if may_cut(length, first) => (Self::Dropping(false), 0, false),
            (Self::Keeping(length, _), b'\\') => (Self::Keeping(length + 1, true), 1, true),
            (Self::Keeping(length, _), _) => {
                let run = plain().min(LONGEST_STRING.saturating_sub(length).max(1));
                (Self::Keeping(length + run, false), run, true)
            }
        };
        *self = next;
        (length, is_kept)
    }
}

/// Neither inside a character nor among the four digits of a `\u` escape. Any other byte would have been a place to
/// cut, so a few bytes past the limit there is no such escape.
fn may_cut(length: usize, next: u8) -> bool {
    let is_in_escape = next.is_ascii_hexdigit() && length < LONGEST_STRING + 5;
    length >= LONGEST_STRING && !is_in_escape && !matches!(next, 0x80..0xc0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_string_keeps_its_start_and_the_json_stays_valid() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let pieces = ["a", "0", " ", "é", "😀", "\\\"", "\\\\", "\\n", "\\u00e9"];
            let among = &pieces[rng.usize(..pieces.len())..];
            let long: String =
                (0..LONGEST_STRING + rng.usize(..999)).map(|_| among[rng.usize(..among.len())]).collect();
            let json = format!(r#"["{}{long}", "after \" it", 7]"#, "x".repeat(rng.usize(..6)));
            let mut clipped = Vec::new();
            let source = io::BufReader::with_capacity(rng.usize(1..300), json.as_bytes());
            ClipStrings::new(source).read_to_end(&mut clipped).unwrap();
            let [whole, read] = [json.as_bytes(), &clipped].map(serde_json::from_slice::<(String, String, u8)>);
            let (whole, read) = (whole.unwrap(), read.unwrap());
            assert!(whole.0.starts_with(&read.0) && (read.1, read.2) == (whole.1, whole.2));
            assert!((LONGEST_STRING..LONGEST_STRING + 40).contains(&clipped.len()), "{}", clipped.len());
        }
    }
}
