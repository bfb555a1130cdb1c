//! The parts of a URL that matter here, borrowed: a full parse would cost more than all the rest of a capture.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::model::Label;
use crate::model::text::byte_set;

const PLAIN_HOST_BYTES: [bool; 256] = byte_set(b"abcdefghijklmnopqrstuvwxyz0123456789.-");

/// It never holds the user, the password, the query or the fragment.
#[derive(Default)]
pub struct Address<'a> {
    /// Empty if there is none.
    pub scheme: &'a str,
    /// In lower case; empty if there is none.
    pub host: Cow<'a, str>,
    pub port: Option<&'a str>,
    /// With no slash at its end.
    pub path: &'a str,
}

impl<'a> Address<'a> {
    /// The scheme may be left out.
    pub fn new(url: &'a str) -> Self {
        let url = url.trim_ascii();
        let url = &url[..memchr::memchr2(b'?', b'#', url.as_bytes()).unwrap_or(url.len())];
        let (scheme, rest) = url.strip_prefix("https://").map_or_else(|| split_scheme(url), |rest| ("https", rest));
        let plain = rest.bytes().position(|byte| !PLAIN_HOST_BYTES[usize::from(byte)]).unwrap_or(rest.len());
        let (authority, path) = rest.split_at(plain + first_slash(&rest[plain..]));
        let path = path.trim_end_matches('/');
        if authority.len() == plain {
            return Self { scheme, host: authority.trim_end_matches('.').into(), port: None, path };
        }
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, Some(port)),
            None => (authority, None),
        };
        let host = host.trim_end_matches('.');
        let is_host = host.chars().all(|c| c.is_alphanumeric() || ".-_[]:".contains(c))
            && port.is_none_or(|port| port.bytes().all(|byte| byte.is_ascii_digit()));
        match host {
            _ if !is_host => Self::default(),
            _ if host.contains(char::is_uppercase) => Self { scheme, host: host.to_lowercase().into(), port, path },
            _ => Self { scheme, host: host.into(), port, path },
        }
    }

    /// The deployment of an Azure OpenAI path, on any host.
    pub fn deployment(&self) -> Option<Label> {
        let after = self.path.split_once("/openai/deployments/")?.1;
        decoded(after.split('/').next()?)
    }

    pub fn segment_after(&self, marker: &str) -> Option<&'a str> {
        self.path.split('/').skip_while(|segment| *segment != marker).nth(1)
    }

    /// The model that follows this segment, without a method such as `:generateContent`.
    pub fn model_after(&self, marker: &str) -> Option<Label> {
        let segment = self.segment_after(marker)?;
        let is_method = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
        decoded(segment.rsplit_once(':').filter(|(_, method)| is_method(method)).map_or(segment, |(model, _)| model))
    }
}

fn split_scheme(url: &str) -> (&str, &str) {
    let (scheme, rest) = url.split_at(first_slash(url));
    let is_scheme = |scheme: &&str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    let scheme = scheme.strip_suffix(':').filter(is_scheme).or(scheme.is_empty().then_some(""));
    scheme.zip(rest.strip_prefix("//")).unwrap_or(("", url))
}

fn first_slash(text: &str) -> usize {
    text.bytes().position(|byte| byte == b'/').unwrap_or(text.len())
}

fn decoded(segment: &str) -> Option<Label> {
    Some(Label::new(&percent_decode_str(segment).decode_utf8_lossy())).filter(|label| !label.is_empty())
}

/// Whether `text` matches a pattern with up to two `*`, which stand for any text.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner.is_some_and(|inner| middle.is_empty() || inner.contains(middle))
}
