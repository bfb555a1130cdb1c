//! A request's body for a blocking thread to read as it comes, bounded in size and time.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use bytes::{Buf, Bytes};
use bytesize::ByteSize;
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use crate::server::body::{bad_gzip, cut_short, is_gzip, too_slow};
use crate::server::rejection::RejectedRequest;

/// After decompression. It is 512 records with 8 MiB of prompt each.
const MAX_BYTES: u64 = 4 << 30;
/// Each so many bytes must come within the client's timeout, so a trickle cannot hold a thread.
const BYTES_PER_TIMEOUT: usize = 1 << 20;

/// Once it has failed, every read fails, and [`Self::failure`] says why.
pub struct Streamed {
    source: Box<dyn Read + Send>,
    bytes: u64,
    pub failure: Option<RejectedRequest>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Rejected(RejectedRequest);

impl Streamed {
    /// Call it on a blocking thread of the runtime.
    pub fn new(request: Request, timeout: Duration) -> Result<Self, RejectedRequest> {
        let is_gzip = is_gzip(&request)?;
        let frames = Frames {
            body: request.into_body(),
            runtime: Handle::current(),
            chunk: Bytes::new(),
            timeout,
            deadline: Instant::now() + timeout,
            since_deadline_moved: 0,
        };
        let source: Box<dyn Read + Send> =
            if is_gzip { Box::new(MultiGzDecoder::new(frames)) } else { Box::new(frames) };
        Ok(Self { source, bytes: 0, failure: None })
    }
}

impl Read for Streamed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            self.failure = Some(match self.source.read(buffer) {
                Ok(count) if self.bytes + count as u64 <= MAX_BYTES => {
                    self.bytes += count as u64;
                    return Ok(count);
                }
                Ok(_) => {
                    let message = format!("the body is larger than {}; send smaller batches", ByteSize::b(MAX_BYTES));
                    RejectedRequest::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
                }
                Err(error) => error.downcast().map_or_else(|error| bad_gzip(&error), |Rejected(rejection)| rejection),
            });
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

struct Frames {
    body: Body,
    runtime: Handle,
    chunk: Bytes,
    timeout: Duration,
    deadline: Instant,
    since_deadline_moved: usize,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rejected = |rejection| io::Error::other(Rejected(rejection));
        while self.chunk.is_empty() {
            let frame = self.runtime.block_on(async { timeout_at(self.deadline, self.body.frame()).await });
            let Some(frame) = frame.map_err(|_| rejected(too_slow(self.timeout)))? else { return Ok(0) };
            self.chunk = frame.map_err(|_| rejected(cut_short()))?.into_data().unwrap_or_default();
            self.since_deadline_moved += self.chunk.len();
            if self.since_deadline_moved >= BYTES_PER_TIMEOUT {
                (self.deadline, self.since_deadline_moved) = (Instant::now() + self.timeout, 0);
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
