//! Keeps an upstream connection's buffer small. hyper doubles it whenever a read fills it, and never shrinks it, so one
//! burst would cost a stream 64 KiB for as long as it is open.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};

/// Just below the size that hyper's buffer starts at.
const MAX_READ_BYTES: usize = 8000;

pub struct ShortReads<Io>(pub Io);

impl<Io: Read + Unpin> Read for ShortReads<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut into: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut space = [MaybeUninit::uninit(); MAX_READ_BYTES];
        let mut short = ReadBuf::uninit(&mut space[..into.remaining().min(MAX_READ_BYTES)]);
        Pin::new(&mut self.0).poll_read(context, short.unfilled()).map_ok(|()| into.put_slice(short.filled()))
    }
}

impl<Io: Write + Unpin> Write for ShortReads<Io> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
