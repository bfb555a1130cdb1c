//! Shares out the memory for large reads.
//!
//! Large reads cost less CPU. But hyper grows a connection's buffer whenever a read fills it, and never shrinks it, so
//! every open stream would keep a buffer as large as its prompt.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::sync::{Semaphore, SemaphorePermit};

/// What hyper starts with. Each of its larger buffers is a power of two as well.
const FIRST_BUFFER_BYTES: usize = 8 * 1024;
static SPARE_BYTES: Semaphore = Semaphore::const_new(16 << 20);
/// A buffer doubles only if it then takes at most one part in this many of what is spare.
const PARTS: usize = 32;

pub struct ReadLimit<S> {
    stream: S,
    /// Held for as long as the buffer is, which is until the connection closes.
    buffer: Option<SemaphorePermit<'static>>,
}

impl<S> ReadLimit<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, buffer: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ReadLimit<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let size = self.buffer.as_ref().map_or(FIRST_BUFFER_BYTES, SemaphorePermit::num_permits);
        let mut short_of_full = (&mut self.stream).take(size as u64 - 1);
        let result = Pin::new(&mut short_of_full).poll_read(context, buffer);
        if short_of_full.limit() == 0 && SPARE_BYTES.available_permits() / PARTS >= 2 * size {
            self.buffer = SPARE_BYTES.try_acquire_many(2 * size as u32).ok().or(self.buffer.take());
        }
        result
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ReadLimit<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
#[tokio::test]
async fn reads_grow_while_there_is_memory_to_spare() {
    let (mut open, mut sizes, mut buffer) = (Vec::new(), Vec::new(), vec![0; 1 << 20]);
    for _ in 0..2000 {
        let stream = open.push_mut(ReadLimit::new(tokio::io::repeat(0)));
        let mut size = 0;
        for _ in 0..8 {
            size = stream.read(&mut buffer).await.unwrap();
        }
        sizes.push(size + 1);
    }
    assert_eq!((sizes[0], sizes[63], sizes[1999]), (256 << 10, 128 << 10, 8 << 10));
    assert!(sizes.iter().filter(|&&size| size > FIRST_BUFFER_BYTES).sum::<usize>() <= 16 << 20);
    drop(open);
    assert_eq!(SPARE_BYTES.available_permits(), 16 << 20);
}
