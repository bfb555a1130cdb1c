//! How far a file has been read, in a form that finds the same file again after a rename, a copy or a restart.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::input::MAX_RECORD_BYTES;
use crate::model::checksum;
use crate::sender::poster::BATCH_BYTES;

/// The most bytes that a fingerprint covers.
pub const FINGERPRINT_BYTES: usize = 1024;

/// A checksum, since a log may hold secrets that the checkpoint must not.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    length: usize,
    checksum: u32,
}

impl Fingerprint {
    fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), checksum: checksum(&[bytes]) }
    }

    pub fn of_first_line(start: &[u8]) -> Self {
        let end = memchr::memchr(b'\n', start).map_or(start.len(), |end| end + 1);
        Self::of(&start[..end.min(FINGERPRINT_BYTES)])
    }

    fn of_end(bytes: &[u8]) -> Self {
        Self::of(&bytes[bytes.len().saturating_sub(FINGERPRINT_BYTES)..])
    }

    /// The fingerprint of nothing matches nothing.
    pub fn starts(self, bytes: &[u8]) -> bool {
        self.length > 0 && bytes.get(..self.length).is_some_and(|start| Self::of(start) == self)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    pub first_line: Fingerprint,
    /// Of the bytes just before `offset`. It shows a truncation even if the file has grown back since.
    last_read: Fingerprint,
}

impl Position {
    /// After the file's last whole line.
    pub fn at_end(file: &File) -> io::Result<Self> {
        let from = file.metadata()?.len().saturating_sub(BATCH_BYTES as u64);
        let end = read_at(file, from, BATCH_BYTES)?;
        let lines = &end[..memchr::memrchr(b'\n', &end).map_or(0, |last| last + 1)];
        let mut position = Self { offset: from + lines.len() as u64, ..Self::default() };
        if position.offset > 0 {
            position.first_line = Fingerprint::of_first_line(&read_at(file, 0, FINGERPRINT_BYTES)?);
            position.last_read = Fingerprint::of_end(lines);
        }
        Ok(position)
    }

    /// In a file of which only the first bytes were seen.
    pub fn at(offset: u64, start: &[u8]) -> Self {
        Self { offset, first_line: Fingerprint::of_first_line(start), ..Self::default() }
    }

    /// The file was empty, so nothing tells it from another.
    pub fn is_blank(&self) -> bool {
        self.first_line.length == 0
    }

    /// Whether the file holds what was read, at the place where it was read.
    pub fn fits(&self, file: &File) -> io::Result<bool> {
        Ok(self.peek(file, 0)?.is_some())
    }

    /// Moves past the next whole records, and returns them. `None` if the file was truncated.
    pub fn read(&mut self, file: &File, takes_unfinished: bool) -> io::Result<Option<Vec<u8>>> {
        let mut wanted = BATCH_BYTES;
        loop {
            let Some(mut bytes) = self.peek(file, wanted)? else { return Ok(None) };
            let is_at_end = bytes.len() < wanted;
            let mut whole = if is_at_end && takes_unfinished { bytes.len() } else { whole_records(&bytes, is_at_end) };
            if whole == 0 && !is_at_end {
                if wanted <= MAX_RECORD_BYTES {
                    wanted *= 2;
                    continue;
                }
                whole = bytes.len();
            }
            bytes.truncate(whole);
            if whole > 0 {
                let first_line = if self.offset == 0 { Fingerprint::of_first_line(&bytes) } else { self.first_line };
                *self = Self { offset: self.offset + whole as u64, first_line, last_read: Fingerprint::of_end(&bytes) };
            }
            return Ok(Some(bytes));
        }
    }

    /// Reads the last bytes again with the new ones, so that no truncation can come between the check and the read.
    fn peek(&self, file: &File, count: usize) -> io::Result<Option<Vec<u8>>> {
        let overlap = self.last_read.length;
        let mut bytes = read_at(file, self.offset.saturating_sub(overlap as u64), overlap + count)?;
        if overlap > 0 && !self.last_read.starts(&bytes) {
            return Ok(None);
        }
        bytes.drain(..overlap);
        Ok(Some(bytes))
    }
}

/// Fewer bytes than `count` mean that the file ends there.
pub fn read_at(mut file: &File, offset: u64, count: usize) -> io::Result<Vec<u8>> {
    let available = file.metadata()?.len().saturating_sub(offset);
    let mut bytes = vec![0; count.min(available as usize)];
    file.seek(SeekFrom::Start(offset))?;
    let length = file.read(&mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}

/// How many bytes hold whole records. A record may span lines, and the last one need not end its line.
fn whole_records(bytes: &[u8], is_at_end: bool) -> usize {
    let mut line_starts = memchr::memrchr_iter(b'\n', bytes).map(|end| end + 1);
    if is_at_end {
        let last = line_starts.next().unwrap_or(0);
        let is_whole = bytes.ends_with(b"}") && serde_json::from_slice::<IgnoredAny>(&bytes[last..]).is_ok();
        return if is_whole { bytes.len() } else { last };
    }
    let is_outermost = |start: &usize| bytes.get(*start).is_some_and(|first| !b" \t}]".contains(first));
    line_starts.find(is_outermost).unwrap_or(0)
}
