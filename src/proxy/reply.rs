//! A reply's body on its way to the caller, read for usage and refusals as it passes.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::http::response::Parts;
use tokio::time::Sleep;

use super::call::Call;
use super::decode::Decoder;
use super::headers::content_type_has;
use super::pool::Lease;

/// How long a response's report waits for its body, which may change what the response means. The caller never waits.
const BODY_WAIT: Duration = Duration::from_millis(500);

pub struct ReplyBody {
    body: Incoming,
    /// Dropped after the body, which tells the connection whether it was read to its end.
    lease: Option<Lease>,
    /// Until the call is reported in full.
    call: Option<Call>,
    decoder: Decoder,
    head_due: Option<Pin<Box<Sleep>>>,
    is_refusal: bool,
}

impl ReplyBody {
    /// With no call, the body only passes.
    pub fn new(head: &Parts, body: Incoming, lease: Option<Lease>, mut call: Option<Call>) -> Self {
        let has = |part| content_type_has(&head.headers, part);
        let is_refusal = head.status.as_u16() >= 400;
        let is_event_stream = !is_refusal && has("event-stream");
        let is_stream = is_event_stream || (!is_refusal && (has("eventstream") || has("ndjson")));
        let may_tell = is_stream || has("json") || has("text/plain") || !head.headers.contains_key(CONTENT_TYPE);
        let (mut decoder, mut head_due) = (Decoder::Unread, None);
        if let Some(open) = &mut call {
            open.responded(head.status.as_u16(), &head.headers);
            if !body.is_end_stream() && (is_refusal || (open.is_post() && may_tell)) {
                decoder = Decoder::new(&head.headers, is_event_stream);
                if is_stream {
                    open.report_head();
                } else {
                    head_due = Some(Box::pin(tokio::time::sleep(BODY_WAIT)));
                }
            }
        }
        let mut reply = Self { body, lease, call, decoder, head_due, is_refusal };
        if let Decoder::Unread = reply.decoder {
            reply.finish();
        }
        reply
    }

    fn finish(&mut self) {
        if let Some(call) = self.call.take() {
            call.finish(self.decoder.ends());
            (self.decoder, self.head_due) = (Decoder::Unread, None);
        }
    }

    fn report_head_if_due(&mut self, context: &mut Context<'_>) {
        if self.head_due.take_if(|due| due.as_mut().poll(context).is_ready()).is_none() {
            return;
        }
        match &mut self.call {
            Some(call) if !self.is_refusal => call.report_head(),
            _ => self.finish(),
        }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let polled = match &mut *self {
            Self { body, lease: Some(lease), .. } => lease.drive(context, |own| Pin::new(&mut *body).poll_frame(own)),
            Self { body, .. } => Pin::new(body).poll_frame(context),
        };
        match &polled {
            Poll::Ready(Some(Ok(frame))) => frame.data_ref().into_iter().for_each(|data| self.decoder.push(data)),
            Poll::Ready(_) => self.finish(),
            Poll::Pending => self.report_head_if_due(context),
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for ReplyBody {
    fn drop(&mut self) {
        self.finish();
    }
}
