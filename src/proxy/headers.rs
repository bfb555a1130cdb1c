//! The headers that do not pass: those of one hop, and the `Ratewatch-*` headers that speak to the proxy.

use std::time::Duration;

use compact_str::CompactString;
use hyper::header::{
    CONNECTION, CONTENT_LENGTH, COOKIE, HeaderMap, HeaderName, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION,
    TE, TRANSFER_ENCODING, UPGRADE,
};
use smallvec::SmallVec;

use super::failure::Failure;
use crate::model::{MAX_LABEL_BYTES, Priority};
use crate::settings::duration;

pub const COUNTED_HEADER: HeaderName = HeaderName::from_static("ratewatch-counted");
const OWN_PREFIX: &str = "ratewatch-";

/// Who makes a call. Flags give the defaults, and a request's own headers override them.
#[derive(Clone, Default)]
pub struct Caller {
    pub client: Option<CompactString>,
    pub provider: Option<CompactString>,
    pub account: Option<CompactString>,
    pub model: Option<CompactString>,
    pub priority: Priority,
    pub max_wait: Duration,
}

impl Caller {
    /// Removes the `Ratewatch-*` headers, known or not.
    pub(super) fn take_from(&self, headers: &mut HeaderMap) -> Result<Self, Failure> {
        let mut caller = self.clone();
        for name in names(headers, |name| name.as_str().starts_with(OWN_PREFIX)) {
            let Some(value) = headers.remove(&name) else { continue };
            let text = String::from_utf8_lossy(value.as_bytes());
            let bad = |expected: &str| Failure::bad_request(format!("{name}: expected {expected}"));
            match (&name.as_str()[OWN_PREFIX.len()..], text.trim()) {
                (_, "") => {}
                (_, text) if text.len() > MAX_LABEL_BYTES => {
                    return Err(bad(&format!("at most {MAX_LABEL_BYTES} bytes")));
                }
                ("client", text) => caller.client = Some(text.into()),
                ("provider", text) => caller.provider = Some(text.into()),
                ("account", text) => caller.account = Some(text.into()),
                ("model", text) => caller.model = Some(text.into()),
                ("priority", text) => caller.priority = text.parse().map_err(|_| bad("low, normal or high"))?,
                ("max-wait", text) => {
                    caller.max_wait = duration::parse(text).map_err(|_| bad("a duration, such as 30s"))?
                }
                _ => {}
            }
        }
        Ok(caller)
    }
}

pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    lists(headers, UPGRADE, "websocket")
}

/// `Transfer-Encoding` stays, since without it hyper would send no body on a GET.
pub fn prepare_request(headers: &mut HeaderMap, is_websocket: bool) {
    let takes_trailers = lists(headers, TE, "trailers");
    remove_hop_by_hop(headers, is_websocket);
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
}

/// HTTP/2 may send each cookie in a header of its own, and HTTP/1.1 may not.
pub fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if let (2.., Ok(joined)) = (cookies.len(), HeaderValue::from_bytes(&cookies.join(&b"; "[..]))) {
        headers.insert(COOKIE, joined);
    }
}

pub fn prepare_response(headers: &mut HeaderMap, is_websocket: bool) {
    if headers.remove(TRANSFER_ENCODING).is_some() {
        headers.remove(CONTENT_LENGTH);
    }
    remove_hop_by_hop(headers, is_websocket);
}

fn remove_hop_by_hop(headers: &mut HeaderMap, is_websocket: bool) {
    let listed: SmallVec<[&str; 2]> = items(headers, CONNECTION).collect();
    let is_hop_by_hop = |name: &HeaderName| {
        [CONNECTION, UPGRADE, TE, PROXY_AUTHORIZATION, PROXY_AUTHENTICATE].contains(name)
            || matches!(name.as_str(), "keep-alive" | "proxy-connection")
            || listed.iter().any(|item| item.eq_ignore_ascii_case(name.as_str()))
    };
    let removed = names(headers, is_hop_by_hop);
    drop(listed);
    for name in removed {
        headers.remove(name);
    }
    if is_websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
}

fn names(headers: &HeaderMap, is_wanted: impl Fn(&HeaderName) -> bool) -> SmallVec<[HeaderName; 2]> {
    headers.keys().filter(|name| is_wanted(name)).cloned().collect()
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim_ascii)
}

fn lists(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    items(headers, name).any(|item| item.eq_ignore_ascii_case(wanted))
}

/// Whether the `Content-Type` has this text in it, in any letter case.
pub fn content_type_has(headers: &HeaderMap, part: &str) -> bool {
    let value = headers.get(hyper::header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    value.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}
