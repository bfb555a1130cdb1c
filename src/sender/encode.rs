//! A capture as it may leave this machine. The rules are in `dialect::sending`, which the hooks follow too.

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use crate::dialect::Dialects;
use crate::dialect::sending::{HeaderRule, safe_body, safe_url, usage_of};
use crate::model::{Capture, Label, Phase};

const MAX_REMEMBERED_NAMES: usize = 1024;

pub struct Encoder {
    pub dialects: Dialects,
    /// By header name. Working a rule out costs more than all the rest of the encoding.
    rules: Mutex<HashMap<String, Option<HeaderRule>>>,
}

impl Encoder {
    pub fn new(dialects: Dialects) -> Self {
        Self { dialects, rules: Mutex::default() }
    }

    /// Appends one line of JSON.
    pub fn append(&self, lines: &mut Vec<u8>, capture: &Capture<'_>) {
        self.append_with_body(lines, capture, capture.body.as_deref().unwrap_or_default().as_bytes());
    }

    /// For a body that need not be text.
    pub fn append_with_body(&self, lines: &mut Vec<u8>, capture: &Capture<'_>, body: &[u8]) {
        jiter::serde::write_to_vec(lines, &Outgoing { capture, body, encoder: self }).expect("a capture is plain data");
        lines.push(b'\n');
    }

    /// An acquire names its call with the same fields as a capture.
    pub fn acquire_fields(&self, capture: &Capture<'_>) -> serde_json::Value {
        serde_json::json!(Outgoing { capture, body: &[], encoder: self })
    }

    /// `None` for a header that is never sent.
    pub fn header_rule(&self, name: &str) -> Option<HeaderRule> {
        let mut rules = self.rules.lock();
        if rules.len() >= MAX_REMEMBERED_NAMES {
            rules.clear();
        }
        *rules.entry_ref(name).or_insert_with(|| self.dialects.header_rule(name))
    }
}

struct Outgoing<'a> {
    capture: &'a Capture<'a>,
    body: &'a [u8],
    encoder: &'a Encoder,
}

impl Serialize for Outgoing<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { capture, body, encoder } = self;
        let mut map = serializer.serialize_map(None)?;
        let body = if body.is_empty() { None } else { safe_body(capture.status, body) };
        for (name, text) in [("url", capture.url.as_deref().map(safe_url)), ("body", body)] {
            text.map(|text| map.serialize_entry(name, &text)).transpose()?;
        }
        for (name, text, mask) in [
            ("provider", &capture.provider, Label::name as fn(&str) -> Label),
            ("account", &capture.account, Label::identity),
            ("model", &capture.model, Label::name),
            ("client", &capture.client, Label::identity),
            ("error_code", &capture.error_code, Label::new),
            ("reservation", &capture.reservation, Label::new),
        ] {
            text.as_deref().map(|text| map.serialize_entry(name, &mask(text))).transpose()?;
        }
        let usage = usage_of(capture);
        for (name, number) in [
            ("time", capture.time.map(|time| time.0)),
            ("duration_ms", capture.duration_ms),
            ("tokens", usage.tokens),
            ("input_tokens", usage.input_tokens),
            ("output_tokens", usage.output_tokens),
            ("max_tokens", usage.max_tokens),
            ("cache_read_tokens", usage.cache_read_tokens),
            ("cache_write_tokens", usage.cache_write_tokens),
        ] {
            number.map(|number| map.serialize_entry(name, &number)).transpose()?;
        }
        for (name, count) in [("status", capture.status.map(u32::from)), ("retry_count", capture.retry_count)] {
            count.map(|count| map.serialize_entry(name, &count)).transpose()?;
        }
        capture.priority.map(|priority| map.serialize_entry("priority", &priority)).transpose()?;
        if usage.input_includes_cache {
            map.serialize_entry("input_includes_cache", &true)?;
        }
        if capture.phase != Phase::Complete {
            map.serialize_entry("phase", &capture.phase)?;
        }
        map.serialize_entry("headers", &SafeHeaders(capture, encoder))?;
        map.end()
    }
}

/// A repeated header repeats its key, which the agent reads as two values.
struct SafeHeaders<'a>(&'a Capture<'a>, &'a Encoder);

impl Serialize for SafeHeaders<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(capture, encoder) = self;
        let headers = capture.headers.iter();
        serializer.collect_map(
            headers.filter_map(|header| {
                Some((&header.name, encoder.header_rule(&header.name)?.safe_value(&header.value)?))
            }),
        )
    }
}
