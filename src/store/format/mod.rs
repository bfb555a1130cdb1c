//! Blobs: a byte that gives the format, then postcard records back to back in a zlib stream whose checksum shows damage.

mod stored;
mod upgrade;
mod v1;
pub mod v2;

pub use stored::{Stored, load_all, store_all};
pub use upgrade::Versioned;

use flate2::{Compress, Compression, FlushCompress, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fault::Fault;

/// A blob of format 1 has no such byte, and no zlib stream begins with this one.
const FORMAT: u8 = 2;

/// Holds the compressor's tables, which cost more to make than a small blob does to compress.
pub struct Packer(Compress);

impl Default for Packer {
    fn default() -> Self {
        Self(Compress::new(Compression::fast(), true))
    }
}

impl Packer {
    pub fn pack(&mut self, record: &impl Serialize) -> Vec<u8> {
        self.compress(&append(Vec::new(), record))
    }

    pub fn compress(&mut self, records: &[u8]) -> Vec<u8> {
        self.0.reset();
        let mut blob = vec![FORMAT];
        loop {
            blob.reserve(records.len() / 2 + 64);
            let rest = &records[self.0.total_in() as usize..];
            if self.0.compress_vec(rest, &mut blob, FlushCompress::Finish).expect("any bytes compress")
                == Status::StreamEnd
            {
                blob.shrink_to_fit();
                return blob;
            }
        }
    }
}

pub fn append(records: Vec<u8>, record: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(record, records).expect("a record is plain data")
}

/// Reads a blob of either format.
pub fn unpack<T: Versioned>(blob: &[u8], mut each: impl FnMut(T)) -> Result<(), Fault> {
    match blob {
        [FORMAT, stream @ ..] => decode(stream, each),
        _ => decode(blob, |old| each(T::upgrade(old))),
    }
}

fn decode<T: DeserializeOwned>(stream: &[u8], mut each: impl FnMut(T)) -> Result<(), Fault> {
    let mut records = Vec::new();
    std::io::Read::read_to_end(&mut flate2::bufread::ZlibDecoder::new(stream), &mut records).map_err(Fault::damaged)?;
    let mut rest = records.as_slice();
    while !rest.is_empty() {
        let (record, after) = postcard::take_from_bytes(rest).map_err(Fault::damaged)?;
        each(record);
        rest = after;
    }
    Ok(())
}
