//! A request's body on its way upstream, read for the model as it passes.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Incoming;
use memchr::memmem;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::headers::content_type_has;
use super::outline::Outline;
use crate::dialect::sending::{self, BodyEnds};
use crate::model::Usage;

/// Pacing has to hold a body back, since the model may be at its end. No provider takes a larger prompt.
const MAX_HELD_BYTES: usize = 32 << 20;
/// What all requests together may hold.
static HELD_BYTES: Semaphore = Semaphore::const_new(256 << 20);

pub enum Reader {
    Json(Outline),
    Form(BodyEnds),
}

impl Reader {
    fn push(&mut self, chunk: &[u8]) {
        match self {
            Self::Json(outline) => outline.push(chunk),
            Self::Form(ends) => ends.push(chunk),
        }
    }

    /// The model, and the most tokens that it may answer with.
    pub fn model_and_max_tokens(&self) -> (Option<String>, Option<f64>) {
        let json = match self {
            Self::Json(outline) => outline.json(),
            Self::Form(ends) => serde_json::json!({ "model": form_model(ends.as_bytes()) }).to_string().into(),
        };
        (sending::model(&json), sending::estimate(&json).max_tokens)
    }
}

fn form_model(form: &[u8]) -> Option<&str> {
    let field = &form[memmem::find(form, b"; name=\"model\"\r\n")?..];
    let value = &field[memmem::find(field, b"\r\n\r\n")? + 4..];
    str::from_utf8(&value[..memmem::find(value, b"\r\n")?]).ok()
}

pub struct RequestBody {
    /// Frames that were read ahead. They leave first.
    held: VecDeque<(Frame<Bytes>, Option<SemaphorePermit<'static>>)>,
    rest: Incoming,
    pub reader: Arc<Mutex<Reader>>,
}

impl RequestBody {
    pub fn new(body: Incoming, headers: &HeaderMap) -> Self {
        let is_form = content_type_has(headers, "multipart/form-data");
        let reader = if is_form { Reader::Form(BodyEnds::default()) } else { Reader::Json(Outline::default()) };
        Self { held: VecDeque::new(), rest: body, reader: Arc::new(Mutex::new(reader)) }
    }

    /// Reads ahead as far as memory allows, and estimates the call's tokens. A body that does not fit has no estimate.
    pub async fn hold(&mut self) -> hyper::Result<Usage> {
        let mut held_bytes = 0;
        while let Some(frame) = self.rest.frame().await.transpose()? {
            let data = frame.data_ref().map_or(&[][..], |data| data);
            self.reader.lock().push(data);
            held_bytes += data.len();
            let permit = HELD_BYTES.try_acquire_many(data.len() as u32).ok().filter(|_| held_bytes <= MAX_HELD_BYTES);
            let fits = permit.is_some();
            // A copy, since a short frame would keep all of the connection's buffer alive.
            self.held.push_back((frame.map_data(|data| Bytes::copy_from_slice(&data)), permit));
            if !fits {
                return Ok(Usage::default());
            }
        }
        Ok(sending::estimate(&self.held_data().collect::<Vec<_>>().concat()))
    }

    fn held_data(&self) -> impl Iterator<Item = &[u8]> {
        self.held.iter().filter_map(|(frame, _)| Some(&frame.data_ref()?[..]))
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some((frame, _)) = self.held.pop_front() {
            return Poll::Ready(Some(Ok(frame)));
        }
        let frame = ready!(Pin::new(&mut self.rest).poll_frame(context));
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.reader.lock().push(data);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let held: usize = self.held_data().map(<[u8]>::len).sum();
        self.rest.size_hint().exact().map_or_else(SizeHint::new, |rest| SizeHint::with_exact(rest + held as u64))
    }
}
