//! Request bodies, bounded in size, time and total memory.

use std::io::{self, Read};
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use bytes::Bytes;
use bytesize::ByteSize;
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;

use super::rejection::RejectedRequest;
use crate::agent::Agent;
use crate::settings::capacity::Capacity;

/// All requests together may hold this many bodies of the largest size.
const BODIES_IN_FLIGHT: usize = 8;
/// A millisecond or two of decoding. More would hold up the other requests on its thread.
const LARGEST_INLINE_BYTES: usize = 1 << 20;
const USUAL_INFLATION: usize = 16;
const INFLATE_STEP_BYTES: u64 = 256 * 1024;

static BYTES_IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

/// A whole, decompressed body.
pub struct Payload {
    bytes: Bytes,
    reserved: Reserved,
}

impl Payload {
    pub async fn read(agent: &Agent, mut request: Request) -> Result<Self, RejectedRequest> {
        let Capacity { max_body, client_timeout, .. } = agent.settings().capacity;
        let reserved = Reserved { bytes: 0, max_body: max_body.as_u64() as usize };
        let Ok(collected) = tokio::time::timeout(client_timeout, Self::collect(request.body_mut(), reserved)).await
        else {
            return Err(too_slow(client_timeout));
        };
        match collected {
            Ok(payload) if is_gzip(&request)? => payload.gunzip(0),
            Ok(payload) => Ok(payload),
            Err(rejection) => {
                discard(request);
                Err(rejection)
            }
        }
    }

    /// Inflates what follows the first `skip` bytes, within the same limits.
    pub fn gunzip(&self, skip: usize) -> Result<Self, RejectedRequest> {
        off_the_runtime_if(self.len() * USUAL_INFLATION > LARGEST_INLINE_BYTES, || self.inflate(skip))
    }

    /// Runs `decode` on the body.
    pub fn decode<T>(&self, decode: impl FnOnce(&[u8]) -> T) -> T {
        off_the_runtime_if(self.len() > LARGEST_INLINE_BYTES, || decode(self))
    }

    fn inflate(&self, skip: usize) -> Result<Self, RejectedRequest> {
        let mut reserved = Reserved { bytes: 0, max_body: self.reserved.max_body };
        let mut decoder = MultiGzDecoder::new(self.bytes.get(skip..).unwrap_or_default());
        let mut bytes = Vec::new();
        loop {
            match decoder.by_ref().take(INFLATE_STEP_BYTES).read_to_end(&mut bytes) {
                Ok(0) => return Ok(Self { bytes: bytes.into(), reserved }),
                Ok(count) => reserved.grow(count)?,
                Err(error) => return Err(bad_gzip(&error)),
            }
        }
    }

    async fn collect(body: &mut Body, mut reserved: Reserved) -> Result<Self, RejectedRequest> {
        let announced = hyper::body::Body::size_hint(body).lower() as usize;
        if announced > reserved.max_body {
            return Err(reserved.too_large());
        }
        let mut joined = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| cut_short())?;
            let Ok(bytes) = frame.into_data() else { continue };
            reserved.grow(bytes.len())?;
            if joined.is_empty() && announced > 0 && bytes.len() == announced {
                return Ok(Self { bytes, reserved });
            }
            joined.reserve(announced.min(LARGEST_INLINE_BYTES).saturating_sub(joined.len()));
            joined.extend_from_slice(&bytes);
        }
        Ok(Self { bytes: joined.into(), reserved })
    }
}

impl Deref for Payload {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

pub fn is_gzip(request: &Request) -> Result<bool, RejectedRequest> {
    let encoding = request.headers().get(header::CONTENT_ENCODING).map_or(&[][..], |value| value.as_bytes());
    let is_gzip = encoding.eq_ignore_ascii_case(b"gzip");
    if is_gzip || encoding.is_empty() || encoding.eq_ignore_ascii_case(b"identity") {
        return Ok(is_gzip);
    }
    let message = "the only Content-Encoding that is read is gzip";
    Err(RejectedRequest::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "bad_encoding", message))
}

pub fn too_slow(timeout: Duration) -> RejectedRequest {
    let message = format!("the body took more than {timeout:?} to arrive");
    RejectedRequest::new(StatusCode::REQUEST_TIMEOUT, "slow_client", message)
}

pub fn cut_short() -> RejectedRequest {
    RejectedRequest::bad_request("the body was cut short")
}

pub fn bad_gzip(error: &io::Error) -> RejectedRequest {
    RejectedRequest::new(StatusCode::BAD_REQUEST, "bad_encoding", format!("the body is not valid gzip: {error}"))
}

/// Moves the thread's other requests to another thread first, if `work` will take a while.
fn off_the_runtime_if<T>(is_slow: bool, work: impl FnOnce() -> T) -> T {
    if is_slow { tokio::task::block_in_place(work) } else { work() }
}

/// Reads on for a moment through a rejected request. Many clients send the whole body before they look for an answer,
/// and would see only a broken pipe.
pub fn discard(request: Request) {
    if !request.headers().contains_key(header::EXPECT) {
        let mut body = request.into_body();
        let draining = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(Duration::from_secs(2), draining));
    }
}

/// A body's share of [`BYTES_IN_FLIGHT`].
struct Reserved {
    bytes: usize,
    max_body: usize,
}

impl Reserved {
    fn grow(&mut self, bytes: usize) -> Result<(), RejectedRequest> {
        self.bytes += bytes;
        let in_flight = BYTES_IN_FLIGHT.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if self.bytes > self.max_body {
            Err(self.too_large())
        } else if in_flight > self.max_body * BODIES_IN_FLIGHT {
            Err(RejectedRequest::busy("bodies_in_flight", "too many large bodies are being read at once; try again"))
        } else {
            Ok(())
        }
    }

    fn too_large(&self) -> RejectedRequest {
        let limit = ByteSize::b(self.max_body as u64);
        let message = format!("the body is larger than {limit} (capacity.max_body); send smaller batches");
        RejectedRequest::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        BYTES_IN_FLIGHT.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
