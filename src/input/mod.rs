//! Bytes to captures. The format is known by its shape, record by record, so no caller has to name it.

mod access_log;
mod boundary;
mod capture_field;
mod curl;
mod cursor;
mod fields;
mod flaw;
mod har;
mod json;
mod layout;
mod litellm;
pub mod memo;
mod native;
mod object;
pub mod otlp;
mod output;
mod paste;
mod record;
mod splitter;
mod table;
mod text;

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

pub use self::capture_field::Field;
pub use self::fields::{Folded, bad_headers, optional, push_header, push_pair};
pub use self::flaw::{Flaw, MAX_DEPTH, MAX_HEADERS, MAX_RECORD_BYTES, REJECTION_REASONS, Record, Rejection};
pub use self::json::Json;
pub use self::litellm::DEPLOYMENT_HEADER;
use self::output::Output;
pub use self::splitter::BOM;
use self::splitter::Splitter;

const READ_BYTES: usize = 128 * 1024;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Decodes a posted body, which is already decompressed.
pub fn decode(body: &[u8], each: impl FnMut(Record<'_>)) {
    decode_bytes(body, false, each);
}

/// Decodes some whole lines from the middle of a log. Text among them is rejected, and never read as a paste.
pub fn decode_lines(lines: &[u8], each: impl FnMut(Record<'_>)) {
    decode_bytes(lines, true, each);
}

fn decode_bytes(bytes: &[u8], is_log: bool, mut each: impl FnMut(Record<'_>)) {
    let mut each = |record: Record<'_>| {
        each(record);
        Ok(())
    };
    let mut output = Output::new(&mut each);
    output.has_records = is_log;
    // Neither can fail: the bytes are in memory, and `each` has no error to return.
    let _ = match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => read_text(bytes, output),
        _ => Splitter::new(output).feed(bytes, true).map(drop),
    };
}

/// Decodes a file or a pipe in constant memory, handing on each record as soon as it is whole.
pub fn read(reader: impl Read, mut each: impl FnMut(Record<'_>) -> io::Result<()>) -> io::Result<()> {
    let mut reader = BufReader::new(reader);
    match reader.fill_buf()? {
        // A terminal would wait for a second Ctrl-D.
        [] => Ok(()),
        start if start.starts_with(&GZIP_MAGIC) => read_text(MultiGzDecoder::new(reader), Output::new(&mut each)),
        _ => read_text(reader, Output::new(&mut each)),
    }
}

fn read_text(reader: impl Read, output: Output<'_>) -> io::Result<()> {
    let mut reader = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let mut splitter = Splitter::new(output);
    let (mut buffer, mut filled) = (Vec::new(), 0);
    loop {
        // The splitter holds back no more than one record, which bounds this.
        buffer.resize(buffer.len().max(filled + filled.max(READ_BYTES / 2)).max(READ_BYTES), 0);
        let count = match reader.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            count => count?,
        };
        filled += count;
        let used = splitter.feed(&buffer[..filled], count == 0)?;
        if count == 0 {
            return Ok(());
        }
        buffer.copy_within(used..filled, 0);
        filled -= used;
    }
}

#[cfg(test)]
mod tests;
