//! JSON access logs: those of nginx, Caddy, Traefik and Envoy, and any other flat record with a status.

mod attempts;
mod recognize;
mod roles;

use time::OffsetDateTime;
use time::macros::format_description;

use self::attempts::{Lists, last_attempt};
pub use self::recognize::{has_proxy_fields, is_line, is_message, names_status};
use self::roles::{Name, Role, Side};
use super::capture_field::Field;
use super::fields::{self, Folded};
use super::flaw::{Decoded, Flaw};
use super::json::Json;
use super::object::Object;
use crate::model::{Capture, Header, Text, Wall, instant, number};

/// Envoy's `RESPONSE_FLAGS` for a call that it did not send, or could not.
const LOCAL_REPLY_FLAGS: [&str; 9] = ["UH", "UF", "UO", "NR", "NC", "RL", "RLSE", "FI", "UAEX"];

/// One flat object. `earlier` gets the responses of the upstreams that nginx tried before the last.
pub fn capture<'a>(object: &mut Object<'a>, earlier: &mut Vec<Capture<'a>>) -> Decoded<'a> {
    let mut line = Line::default();
    line.capture.headers = std::mem::take(&mut object.headers);
    if line.capture.headers.is_empty() {
        line.other_headers.reserve(object.members.len());
    }
    roles::with_names(|names| {
        object.members.iter().try_for_each(|(field, value)| line.read_field(field, *names.look_up(field), *value))
    })?;
    // In a proxy's log, `body` is the request's.
    if line.capture.body.is_some() && has_proxy_fields(object) {
        line.capture.body = None;
    }
    let (attempts, is_answer) = (line.lists.earlier_attempts()?, line.is_providers_answer());
    let last = line.finish()?;
    earlier.extend(attempts.iter().map(|attempt| attempt.capture(&last)));
    Ok(is_answer.then_some(last))
}

pub fn caddy<'a>(object: &mut Object<'a>) -> Decoded<'a> {
    let [host, uri, request_headers] = object.get("request").pick(["host", "uri", "headers"]);
    let mut line = Line { request_host: host.text(), path: uri.text(), ..Line::default() };
    line.capture.headers = std::mem::take(&mut object.headers);
    request_headers.members(|name, values| line.read_request_header(&name, values));
    roles::with_names(|names| {
        for (field, value) in &object.members {
            let name = *names.look_up(field);
            match name.role {
                Role::BareDuration => line.total = value.amount().or_else(|| go_duration(*value)),
                Role::Header(..) => {}
                _ => line.read_field(field, name, *value)?,
            }
        }
        Ok(())
    })?;
    let is_answer = line.is_providers_answer();
    Ok(Some(line.finish()?).filter(|_| is_answer))
}

/// Durations are seconds.
#[derive(Default)]
struct Line<'a> {
    capture: Capture<'a>,
    /// Those that the proxy passed on, and those under their bare names. The provider's own win.
    other_headers: Vec<Header<'a>>,
    upstream_status: Option<u16>,
    /// The status is 0.
    has_no_response: bool,
    /// The proxy says that it wrote the response itself.
    is_local_reply: bool,
    /// It matters only if no other field has the status.
    unreadable_status: Option<Flaw>,
    upstream_host: Option<Text<'a>>,
    request_host: Option<Text<'a>>,
    path: Option<Text<'a>>,
    started: Option<Wall>,
    logged: Option<Wall>,
    logged_roughly: Option<Wall>,
    total: Option<f64>,
    upstream_total: Option<f64>,
    until_headers: Option<f64>,
    bare_duration: Option<f64>,
    is_traefik: bool,
    lists: Lists<'a>,
}

impl<'a> Line<'a> {
    #[inline(always)]
    fn read_field(&mut self, field: &Text<'a>, name: Name, value: Json<'a>) -> Result<(), Flaw> {
        let seconds = |per_second: f64| Some(last_attempt(value, number::amount)? / per_second);
        self.is_traefik |= name.is_traefik;
        match name.role {
            Role::Status => {
                self.has_no_response = value.text().is_some_and(|text| text.bytes().all(|digit| digit == b'0'));
                if !self.has_no_response {
                    self.unreadable_status = Field::Status.read(value, &mut self.capture).err();
                }
            }
            Role::ResponseDetails => self.is_local_reply |= value.text().is_some_and(|text| is_local_reply(&text)),
            Role::ErrorId => self.is_local_reply = true,
            Role::ResponseFlags => {
                let flags = value.text().unwrap_or_default();
                self.is_local_reply |= flags.split(',').any(|flag| LOCAL_REPLY_FLAGS.contains(&flag));
            }
            Role::Date => match fields::instant(value) {
                Some(shipped) => self.logged_roughly = self.logged_roughly.or(Some(shipped)),
                None => fields::push_header(&mut self.other_headers, "date".into(), value),
            },
            Role::UpstreamStatus => {
                (self.upstream_status, self.lists.statuses) = (last_attempt(value, fields::status_in), Some(value));
            }
            Role::UpstreamHost => self.upstream_host = value.text(),
            Role::RequestHost => self.request_host = value.text(),
            Role::DoubtfulHost => self.request_host = self.request_host.take().or_else(|| value.text()),
            Role::Path => self.path = value.text(),
            Role::RequestLine => self.path = self.path.take().or_else(|| request_line_path(value)),
            Role::Started => self.started = fields::instant(value).or(self.started),
            Role::Logged => self.logged = fields::instant(value),
            Role::LoggedRoughly => {
                self.logged_roughly = fields::instant(value).or_else(|| common_log_time(value)).or(self.logged_roughly);
            }
            Role::Shipped => self.logged_roughly = self.logged_roughly.or_else(|| fields::instant(value)),
            Role::Total(unit) => self.total = seconds(unit),
            Role::UpstreamTotals => (self.upstream_total, self.lists.totals) = (seconds(1.0), Some(value)),
            Role::UntilHeadersEach => (self.until_headers, self.lists.until_headers) = (seconds(1.0), Some(value)),
            Role::UpstreamTotal(unit) => self.upstream_total = seconds(unit),
            Role::UntilHeaders(unit) => self.until_headers = seconds(unit).or(self.until_headers),
            Role::BareDuration => self.bare_duration = seconds(1.0),
            Role::Headers => value.members(|name, value| fields::push_header(&mut self.capture.headers, name, value)),
            Role::Native(native) => native.read(value, &mut self.capture)?,
            Role::Header(side, start) => self.read_header(field, side, start, value),
        }
        Ok(())
    }

    fn read_header(&mut self, field: &Text<'a>, side: Side, start: usize, value: Json<'a>) {
        let headers = match side {
            _ if value.is_object() => return,
            Side::Request => return self.read_request_header(&field[start..], value),
            Side::Upstream => &mut self.capture.headers,
            Side::Downstream => &mut self.other_headers,
        };
        let name = match *field {
            Text::Borrowed(field) => field[start..].into(),
            Text::Owned(ref field) => field[start..].to_owned().into(),
        };
        fields::push_header(headers, name, value);
    }

    /// A proxy does not see the model or the service's name, unless the application puts them in headers.
    fn read_request_header(&mut self, name: &str, values: Json<'a>) {
        let value = || values.first_items::<1>()[0];
        match Folded::new(name).as_bytes() {
            b"ratewatchprovider" => self.capture.provider = value().text(),
            b"ratewatchaccount" => self.capture.account = value().text(),
            b"ratewatchmodel" => self.capture.model = value().text(),
            b"ratewatchclient" => self.capture.client = value().text(),
            b"xstainlessretrycount" => self.capture.retry_count = value().amount().map(|count| count as u32),
            _ => {}
        }
    }

    /// False where there was no response, where a proxy wrote it, or where `ratewatch proxy` has reported it.
    fn is_providers_answer(&self) -> bool {
        let lists = [&self.capture.headers, &self.other_headers];
        let is_own_error = match self.upstream_status {
            Some(status) => matches!(status, 502 | 504) && self.lists.ends_unanswered(),
            None => self.has_no_response || (self.lists.statuses.is_some() && self.capture.status >= Some(400)),
        };
        let has_limits = || lists.into_iter().flatten().any(|header| fields::names_a_limit(&header.name));
        !(self.is_local_reply
            || (is_own_error && !has_limits())
            || lists.iter().any(|it| fields::is_from_our_proxy(it)))
    }

    #[inline(always)]
    fn finish(mut self) -> Result<Capture<'a>, Flaw> {
        if let Some(flaw) = self.unreadable_status.take().filter(|_| self.capture.status.is_none()) {
            return Err(flaw);
        }
        let bare_duration = self.bare_duration.map(|duration| duration / if self.is_traefik { 1e9 } else { 1e3 });
        let upstream_total = self.upstream_total.or(self.total).or(bare_duration);
        let duration = self.until_headers.or(upstream_total);
        // A line is written when the body ends, which for a stream is long after its headers came.
        let body_took = upstream_total.zip(duration).map_or(0.0, |(total, duration)| (total - duration).max(0.0));
        let from_start = self.started.map(|started| started + duration.unwrap_or(0.0));
        let from_end = self.logged.or(self.logged_roughly).map(|logged| logged - body_took);

        let url = self.capture.url.take().filter(|url| !url.starts_with('/')).or_else(|| self.url());
        let mut headers = std::mem::take(&mut self.capture.headers);
        if headers.is_empty() {
            headers = self.other_headers;
        } else {
            self.other_headers.retain(|header| !headers.iter().any(|known| known.name == header.name));
            headers.append(&mut self.other_headers);
        }
        Ok(Capture {
            headers,
            url,
            status: self.upstream_status.or(self.capture.status),
            time: from_start.or(from_end).filter(|time| time.0 >= 0.0),
            duration_ms: duration.map(|seconds| seconds * 1e3),
            ..self.capture
        })
    }

    /// The provider is the upstream, unless that is only an address or a pool's name and the request names a domain.
    fn url(&self) -> Option<Text<'a>> {
        let path = self.path.as_deref().unwrap_or_default();
        if !path.starts_with('/') && path.contains("://") {
            return self.path.clone();
        }
        let hosts = [self.upstream_host.as_deref(), self.request_host.as_deref()].into_iter().flatten();
        let host = hosts.clone().find(|host| is_domain(host)).or(hosts.clone().next())?;
        Some(fields::url(host, if path.starts_with('/') { path } else { "" }))
    }
}

/// Envoy's `RESPONSE_CODE_DETAILS`. A stream that broke after it had started was still the provider's.
fn is_local_reply(details: &str) -> bool {
    !["via_upstream", "upstream_reset_after_response_started", "downstream_", "stream_idle_timeout"]
        .iter()
        .any(|start| details.starts_with(start))
}

fn is_domain(authority: &str) -> bool {
    // No top-level domain is a number.
    let host = authority.as_bytes().split(|&byte| byte == b':').next().unwrap_or_default();
    host.contains(&b'.') && !host.last().is_some_and(u8::is_ascii_digit)
}

fn request_line_path<'a>(value: Json<'_>) -> Option<Text<'a>> {
    Some(value.text()?.split(' ').nth(1)?.to_owned().into())
}

fn common_log_time(value: Json<'_>) -> Option<Wall> {
    let format = format_description!(
        "[day]/[month repr:short]/[year]:[hour]:[minute]:[second] [offset_hour sign:mandatory][offset_minute]"
    );
    OffsetDateTime::parse(&value.text()?, format).ok().map(instant::from_date)
}

/// Caddy's `duration_format string`.
fn go_duration(value: Json<'_>) -> Option<f64> {
    humantime::parse_duration(&value.text()?).ok().map(|duration| duration.as_secs_f64())
}
