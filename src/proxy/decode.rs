//! The ends of a reply's body, decompressed as it passes.

use std::io::{self, Write};

use brotli_decompressor::{BrotliDecoderParameter, DecompressorWriter};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::header::{CONTENT_ENCODING, HeaderMap};
use memchr::memmem;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::dialect::sending::BodyEnds;

/// Decompressing more would hold up other calls, so such a reply's usage is not read.
const MAX_DECOMPRESSED_BYTES: usize = 256 << 20;
/// The most that RFC 9659 lets a server use.
const MAX_ZSTD_WINDOW: u64 = 8 << 20;
/// Of a stream, only its start and its last events tell anything. Thousands may be open, so little else is kept.
const STREAM_START_BYTES: usize = 1024;
const LAST_EVENTS: usize = 5;
const STREAM_SLACK_BYTES: usize = 2048;

#[derive(Default)]
pub struct Kept {
    ends: BodyEnds,
    is_event_stream: bool,
    written: usize,
}

impl Kept {
    fn push(&mut self, chunk: &[u8]) {
        self.ends.push(chunk);
        let bytes = self.ends.as_bytes();
        if self.is_event_stream
            && bytes.len() > STREAM_START_BYTES + STREAM_SLACK_BYTES
            && let Some(cut) = memmem::rfind_iter(bytes, b"\ndata:").nth(LAST_EVENTS - 1)
            && cut > STREAM_START_BYTES + STREAM_SLACK_BYTES / 2
        {
            let mut shorter = BodyEnds::default();
            // No JSON holds a NUL, so nothing parses across the cut.
            [&bytes[..STREAM_START_BYTES], b"\0", &bytes[cut..]].into_iter().for_each(|part| shorter.push(part));
            self.ends = shorter;
        }
    }
}

impl Write for Kept {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.written += chunk.len();
        if self.written > MAX_DECOMPRESSED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.push(chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub enum Decoder {
    Plain(Kept),
    Gzip(Box<MultiGzDecoder<Kept>>),
    Deflate(Box<ZlibDecoder<Kept>>),
    Brotli(Box<DecompressorWriter<Kept>>),
    Zstd(Box<Zstd>),
    /// The body is not of interest, or cannot be decoded. It still passes.
    Unread,
}

impl Decoder {
    pub fn new(headers: &HeaderMap, is_event_stream: bool) -> Self {
        let kept = Kept { is_event_stream, ..Kept::default() };
        let Some(encoding) = headers.get(CONTENT_ENCODING) else { return Self::Plain(kept) };
        match encoding.as_bytes().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Self::Plain(kept),
            b"gzip" | b"x-gzip" => Self::Gzip(Box::new(MultiGzDecoder::new(kept))),
            b"deflate" => Self::Deflate(Box::new(ZlibDecoder::new(kept))),
            b"br" => {
                let mut decoder = DecompressorWriter::new(kept, 4096);
                decoder.set_parameter(BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
                Self::Brotli(Box::new(decoder))
            }
            b"zstd" => Self::Zstd(Box::new(Zstd { kept, ..Zstd::default() })),
            _ => Self::Unread,
        }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let result = match self {
            Self::Plain(kept) => return kept.push(chunk),
            Self::Gzip(decoder) => decoder.write_all(chunk).and_then(|()| decoder.flush()),
            Self::Deflate(decoder) => decoder.write_all(chunk).and_then(|()| decoder.flush()),
            Self::Brotli(decoder) => decoder.write_all(chunk),
            Self::Zstd(decoder) => decoder.push(chunk),
            Self::Unread => return,
        };
        if result.is_err() {
            *self = Self::Unread;
        }
    }

    pub fn ends(&self) -> &[u8] {
        let kept = match self {
            Self::Plain(kept) => kept,
            Self::Gzip(decoder) => decoder.get_ref(),
            Self::Deflate(decoder) => decoder.get_ref(),
            Self::Brotli(decoder) => decoder.get_ref(),
            Self::Zstd(decoder) => &decoder.kept,
            Self::Unread => return &[],
        };
        kept.ends.as_bytes()
    }
}

/// The library pulls its input, so this holds bytes back until they make a whole block.
#[derive(Default)]
pub struct Zstd {
    frame: FrameDecoder,
    checksum_bytes: usize,
    pending: Vec<u8>,
    kept: Kept,
}

impl Zstd {
    const LONGEST_FRAME_HEADER: usize = 18;

    fn push(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.pending.extend_from_slice(chunk);
        let mut input = &self.pending[..];
        loop {
            if self.frame.is_finished() {
                if input.len() < Self::LONGEST_FRAME_HEADER {
                    break;
                }
                self.checksum_bytes = if input[4] & 0b100 == 0 { 0 } else { 4 };
                self.frame.set_max_window_size(MAX_ZSTD_WINDOW);
                self.frame.reset(&mut input).map_err(io::Error::other)?;
            }
            if self.block_length(input).is_none_or(|length| input.len() < length) {
                break;
            }
            self.frame.decode_blocks(&mut input, BlockDecodingStrategy::UptoBlocks(1)).map_err(io::Error::other)?;
            self.frame.collect_to_writer(&mut self.kept)?;
        }
        self.pending.drain(..self.pending.len() - input.len());
        Ok(())
    }

    /// From the block's header (RFC 8878, 3.1.1.2). The last block is followed by the frame's checksum.
    fn block_length(&self, input: &[u8]) -> Option<usize> {
        let [low, middle, high] = *input.first_chunk()?;
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let (is_last, repeats_one_byte) = (header & 1 == 1, header >> 1 & 0b11 == 1);
        Some(3 + if repeats_one_byte { 1 } else { header >> 3 } + if is_last { self.checksum_bytes } else { 0 })
    }
}
