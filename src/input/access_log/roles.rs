//! What each field of a log line holds. nginx and Envoy let the user name them, so each is known by the names in common use.

use std::cell::RefCell;

use crate::input::capture_field::Field;
use crate::input::fields::Folded;
use crate::input::memo::Memo;

#[derive(Clone, Copy)]
pub enum Role {
    Status,
    UpstreamStatus,
    /// Envoy's two ways to say who wrote the response.
    ResponseDetails,
    ResponseFlags,
    /// Caddy gives one to each failure of its own.
    ErrorId,
    UpstreamHost,
    RequestHost,
    /// A log shipper may add its own machine's name as `host`.
    DoubtfulHost,
    Path,
    /// `GET /v1/models HTTP/1.1`.
    RequestLine,
    Started,
    Logged,
    /// In whole seconds.
    LoggedRoughly,
    /// When a log shipper read the line.
    Shipped,
    /// Fluent Bit's name for that, or else the `Date` header.
    Date,
    /// Each duration comes with its units per second.
    Total(f64),
    /// nginx lists these two for each attempt.
    UpstreamTotals,
    UntilHeadersEach,
    UpstreamTotal(f64),
    UntilHeaders(f64),
    /// Envoy's is in milliseconds, and Traefik's in nanoseconds.
    BareDuration,
    Headers,
    /// As in a capture.
    Native(Field),
    /// Its name starts at this offset.
    Header(Side, usize),
}

/// Whose header a field holds.
#[derive(Clone, Copy)]
pub enum Side {
    /// What the provider sent.
    Upstream,
    /// What the proxy passed on.
    Downstream,
    /// What the application sent, which may hold its key.
    Request,
}

#[derive(Clone, Copy)]
pub struct Name {
    pub role: Role,
    pub is_traefik: bool,
}

/// The first that fits wins. They come after the names below, since they also start names such as `response_code`.
const PREFIXES: [(&str, Side); 11] = [
    ("upstream_http_", Side::Upstream),
    ("origin_", Side::Upstream),
    ("downstream_", Side::Downstream),
    ("sent_http_", Side::Downstream),
    ("request_", Side::Request),
    ("req_", Side::Request),
    ("http_", Side::Request),
    ("response_header_", Side::Downstream),
    ("response_", Side::Downstream),
    ("resp_header_", Side::Downstream),
    ("resp_", Side::Downstream),
];

/// Traefik writes `origin_Status` for a header, and `OriginStatus` for the status.
const HEADER_ONLY_PREFIXES: [&str; 2] = ["origin_", "downstream_"];

pub fn with_names<T>(work: impl FnOnce(&mut Memo<Name>) -> T) -> T {
    thread_local!(static NAMES: RefCell<Memo<Name>> = RefCell::new(Memo::new(name)));
    NAMES.with_borrow_mut(work)
}

/// Whether only a proxy writes this field.
pub fn is_proxy_field(name: &str) -> bool {
    name.starts_with("upstream_http_")
        || name.starts_with("sent_http_")
        || matches!(
            Folded::new(name).as_bytes(),
            b"upstreamstatus" | b"msec" | b"requesturi" | b"responsecode" | b"downstreamstatus" | b"originstatus"
        )
}

/// Exports flatten nested fields into names such as `@http.response.status_code`, of which the last part says what it is.
fn name(whole: &str) -> Name {
    let start = whole.rfind(['.', '@']).map_or(0, |at| at + 1);
    let (parents, field) = whole.split_at(start);
    let Name { role, is_traefik } = flat_name(field);
    let role = match role {
        Role::Header(..) if parents.contains("request") => Role::Header(Side::Request, start),
        Role::Header(side, prefix) => Role::Header(side, start + prefix),
        // `user.status` and `kubernetes.host` are about something else.
        _ if start > 1 && !["http", "url", "res", "req"].iter().any(|word| parents.contains(word)) => {
            Role::Header(Side::Request, 0)
        }
        role => role,
    };
    Name { role, is_traefik }
}

fn flat_name(field: &str) -> Name {
    let is_header = HEADER_ONLY_PREFIXES.iter().any(|prefix| field.starts_with(prefix));
    let folded = Folded::new(if is_header { "" } else { field });
    let is_traefik = matches!(
        folded.as_bytes(),
        b"startutc" | b"startlocal" | b"downstreamstatus" | b"originstatus" | b"serviceaddr" | b"routername"
    );
    let role = by_folded_name(folded.as_bytes()).unwrap_or_else(|| {
        let (prefix, side) =
            PREFIXES.into_iter().find(|(prefix, _)| field.starts_with(prefix)).unwrap_or(("", Side::Downstream));
        Role::Header(side, prefix.len())
    });
    Name { role, is_traefik }
}

fn by_folded_name(name: &[u8]) -> Option<Role> {
    Some(match name {
        b"status" | b"statuscode" | b"responsecode" | b"responsestatus" | b"downstreamstatus" | b"httpstatus"
        | b"httpstatuscode" => Role::Status,
        b"responsecodedetails" => Role::ResponseDetails,
        b"responseflags" => Role::ResponseFlags,
        b"errid" => Role::ErrorId,
        b"date" => Role::Date,
        b"upstreamstatus" | b"originstatus" => Role::UpstreamStatus,
        b"proxyhost" | b"upstreamhost" | b"serviceaddr" => Role::UpstreamHost,
        b"authority" | b"requesthost" | b"httphost" => Role::RequestHost,
        b"host" | b"servername" => Role::DoubtfulHost,
        b"uri" | b"requesturi" | b"path" | b"requestpath" => Role::Path,
        b"request" => Role::RequestLine,
        b"starttime" | b"startutc" | b"startlocal" => Role::Started,
        b"msec" | b"ts" => Role::Logged,
        b"time" | b"timeiso8601" | b"timelocal" => Role::LoggedRoughly,
        b"timestamp" => Role::Shipped,
        b"requesttime" => Role::Total(1.0),
        b"durationms" => Role::Total(1e3),
        b"upstreamresponsetime" => Role::UpstreamTotals,
        b"upstreamheadertime" => Role::UntilHeadersEach,
        b"originduration" => Role::UpstreamTotal(1e9),
        b"responseduration" | b"upstreamservicetime" => Role::UntilHeaders(1e3),
        b"duration" => Role::BareDuration,
        b"responseheaders" => Role::Headers,
        _ => Role::Native(Field::named(name)?),
    })
}
