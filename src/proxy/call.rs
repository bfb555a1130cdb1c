//! One call, from its request to the end of its reply, as the agent hears of it.

use std::sync::Arc;
use std::time::Instant;

use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Uri};
use memchr::memmem;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::headers::Caller;
use super::link::{Link, Scope};
use super::request::Reader;
use crate::agent::wall_time;
use crate::dialect::sending::{self, CREDENTIAL_HEADERS, IDENTITY_HEADERS};
use crate::model::{Capture, Header, Phase, Usage, Wall};
use crate::sender::pacer::Lane;

/// Anything shorter is a placeholder, and would match innocent values.
const SHORTEST_KEY: usize = 8;

pub struct Call {
    link: Arc<Link>,
    url: String,
    caller: Caller,
    /// Until the response: the request's body, which may still be on its way.
    reader: Option<Arc<Mutex<Reader>>>,
    /// Until the response: the caller's key, so that a header that repeats it is not sent.
    key: Option<HeaderValue>,
    /// A hash of the headers that choose the account.
    credential: u64,
    max_tokens: Option<f64>,
    retry_count: Option<u32>,
    /// A GET only repeats the usage of some earlier call.
    is_post: bool,
    started: Instant,
    lane: Option<Arc<Mutex<Lane>>>,
    reservation: Option<String>,
    status: Option<u16>,
    /// The response's head, until it is reported.
    head: Option<Head>,
    scope: Option<Scope>,
}

struct Head {
    headers: Vec<(HeaderName, HeaderValue)>,
    time: Wall,
    duration_ms: f64,
}

impl Call {
    pub fn new(
        link: Arc<Link>,
        caller: Caller,
        request: (&Method, &Uri, &HeaderMap),
        body: Arc<Mutex<Reader>>,
    ) -> Self {
        let (method, target, headers) = request;
        let keys = CREDENTIAL_HEADERS.map(|name| headers.get(name));
        let origin = [target.scheme_str(), Some("://"), target.authority().map(|authority| authority.as_str())];
        Self {
            url: origin.into_iter().flatten().chain([target.path()]).collect(),
            caller,
            reader: Some(body),
            key: keys.into_iter().flatten().next().cloned(),
            credential: link.hash((keys, IDENTITY_HEADERS.map(|name| headers.get(name)))),
            max_tokens: None,
            retry_count: headers.get("x-stainless-retry-count").and_then(|count| count.to_str().ok()?.parse().ok()),
            is_post: method == Method::POST,
            started: Instant::now(),
            lane: None,
            reservation: None,
            status: None,
            head: None,
            scope: None,
            link,
        }
    }

    pub async fn pace(&mut self, estimate: Usage) {
        self.read_request();
        self.scope = self.link.scope(self.credential);
        let Caller { client, provider, account, model, priority, max_wait } = &self.caller;
        let lane = self.link.lane((self.credential, client, provider, account, model, *priority as u8));
        let call = Capture { usage: estimate, ..self.capture() };
        self.reservation = self.link.pace(&lane, call, *max_wait).await;
        (self.lane, self.started) = (Some(lane), Instant::now());
    }

    pub fn is_post(&self) -> bool {
        self.is_post
    }

    pub fn responded(&mut self, status: u16, headers: &HeaderMap) {
        let duration_ms = self.started.elapsed().as_micros() as f64 / 1e3;
        self.read_request();
        let (key, _) = (self.key.take(), self.reader.take());
        let secret = key.as_ref().and_then(|key| key.as_bytes().rsplit(|byte| *byte == b' ').next());
        let secret = secret.filter(|secret| secret.len() >= SHORTEST_KEY);
        let repeats_key =
            |value: &[u8]| secret.is_some_and(|key| value.len() >= key.len() && memmem::find(value, key).is_some());
        let (mut kept, mut named) = (Vec::with_capacity(headers.len()), SmallVec::<[_; 2]>::new());
        for (name, value) in headers {
            if let Some(rule) = self.link.encoder.header_rule(name.as_str())
                && !repeats_key(value.as_bytes())
            {
                kept.push((name.clone(), value.clone()));
                named.extend(rule.is_scope.then(|| as_text(name, value)));
            }
        }
        self.scope = match named.is_empty() {
            true => self.link.scope(self.credential).filter(|_| status >= 400),
            false => Some(self.link.remember_scope(self.credential, &named)),
        };
        (self.status, self.head) = (Some(status), Some(Head { headers: kept, time: wall_time(), duration_ms }));
    }

    /// Reports the head ahead of a body that takes a while.
    pub fn report_head(&mut self) {
        if let Some(head) = self.head.take() {
            self.report(&head, Capture { phase: Phase::Headers, ..self.capture() }, &[]);
        }
    }

    /// `body` is as much of the reply as was read.
    pub fn finish(mut self, body: &[u8]) {
        let has_usage = self.is_post && matches!(self.status, Some(200..300));
        let usage = if has_usage { sending::usage(body) } else { Usage::default() };
        let head = self.head.take();
        let capture = Capture { usage: Usage { max_tokens: self.max_tokens, ..usage }, ..self.capture() };
        match head {
            Some(head) => self.report(&head, capture, body),
            None => self.link.report(&Capture { phase: Phase::Usage, time: Some(wall_time()), ..capture }, body),
        }
    }

    fn report(&self, head: &Head, known: Capture<'_>, body: &[u8]) {
        let mut headers: Vec<_> = head.headers.iter().map(|(name, value)| as_text(name, value)).collect();
        let is_absent = |remembered: &Header<'_>| head.headers.iter().all(|(name, _)| name != &*remembered.name);
        headers.extend(known.headers.into_iter().filter(is_absent));
        let (time, duration_ms, retry_count) = (Some(head.time), Some(head.duration_ms), self.retry_count);
        let mut capture = Capture { headers, time, duration_ms, retry_count, ..known };
        self.link.report(&capture, body);
        if let Some(lane) = self.lane.as_ref().filter(|_| self.status >= Some(400)) {
            capture.body = Some(String::from_utf8_lossy(body));
            self.link.note_retry_after(lane, &capture);
        }
    }

    fn read_request(&mut self) {
        if let Some((model, max_tokens)) = self.reader.as_ref().map(|reader| reader.lock().model_and_max_tokens()) {
            self.caller.model = self.caller.model.take().or(model.map(Into::into));
            self.max_tokens = max_tokens;
        }
    }

    /// What the call's acquire and its captures have in common.
    fn capture(&self) -> Capture<'_> {
        let Caller { client, provider, account, model, priority, .. } = &self.caller;
        let [client, provider, account, model] =
            [client, provider, account, model].map(|label| label.as_deref().map(Into::into));
        let scope = self.scope.iter().flat_map(|scope| scope.iter());
        Capture {
            url: Some(self.url.as_str().into()),
            client,
            provider,
            account,
            model,
            headers: scope
                .map(|header| Header { name: (*header.name).into(), value: (*header.value).into() })
                .collect(),
            status: self.status,
            reservation: self.reservation.as_deref().map(Into::into),
            // The agent keeps room for calls that have none, since they do not ask.
            priority: self.link.paces().then_some(*priority),
            ..Capture::default()
        }
    }
}

impl Drop for Call {
    /// Settles the reservation of a call that got no response. Its estimate stands, as the provider may have served it.
    fn drop(&mut self) {
        if self.status.is_none() && self.reservation.is_some() {
            self.link.report(&Capture { phase: Phase::Usage, ..self.capture() }, &[]);
        }
    }
}

fn as_text<'a>(name: &'a HeaderName, value: &'a HeaderValue) -> Header<'a> {
    Header { name: name.as_str().into(), value: String::from_utf8_lossy(value.as_bytes()) }
}
