//! URLs without their secrets.

use regex::RegexSet;
use serde_json::{Value, json};

use crate::dialect::address::Address;
use crate::dialect::pattern::patterns;
use crate::dialect::providers;

/// Webhooks and bot APIs put their secret in the path. A segment is masked if it matches all the patterns of any row:
/// it is long and in mixed case, long and unbroken, or a UUID.
const SECRET_SEGMENTS: [&[&str]; 3] = [&[".{20}", "[a-z]", "[A-Z]"], &["[A-Za-z0-9]{24}"], &["[0-9a-fA-F-]{36}"]];
/// No row matches anything shorter.
const SHORTEST_SECRET: usize = 20;
/// The segment after one of these names a model, and is never masked.
const BEFORE_A_MODEL: [&str; 3] = ["deployments", "models", "model"];

patterns! {
    SECRET_PATTERNS: RegexSet = SECRET_SEGMENTS.concat();
}

/// Drops the user, password, query and fragment, and masks path segments that may be secret. The scheme is optional.
pub fn safe_url(url: &str) -> String {
    let address = Address::new(url);
    let mut safe = String::with_capacity(url.len());
    safe.extend([address.scheme, if address.scheme.is_empty() { "" } else { "://" }, &address.host]);
    safe.make_ascii_lowercase();
    let is_default = |port: &&str| matches!((address.scheme, *port), ("http", "80") | ("https", "443"));
    if let Some(port) = address.port.filter(|port| !is_default(port)) {
        safe.extend([":", port]);
    }
    let mut before = "";
    for segment in address.path.split('/').skip(1).filter_map(|segment| segment.split(';').next()) {
        safe.extend([
            "/",
            if segment.len() >= SHORTEST_SECRET && !BEFORE_A_MODEL.contains(&before) && is_secret(segment) {
                "_"
            } else {
                segment
            },
        ]);
        before = segment;
    }
    safe
}

fn is_secret(segment: &str) -> bool {
    let matches = SECRET_PATTERNS.matches(segment);
    let mut matched = (0..).map(|index| matches.matched(index));
    SECRET_SEGMENTS.iter().any(|row| matched.by_ref().take(row.len()).filter(|matched| *matched).count() == row.len())
}

/// A pattern for the hosts of the built-in providers.
pub fn known_hosts() -> String {
    let hosts = providers::all().flat_map(|row| row.hosts.iter().chain(row.tenant_hosts));
    let hosts: Vec<_> = hosts.map(|host| host.replace('.', r"\.").replace('*', ".*")).collect();
    format!("^(?:{})$", hosts.join("|"))
}

pub fn rules() -> Value {
    json!({ "secret_segment": SECRET_SEGMENTS, "before_a_model": BEFORE_A_MODEL })
}
