//! Which response headers may be sent. Patterns are matched against the name in lower case, with `-` for `_`.

use std::borrow::Cow;

use regex::Regex;
use serde_json::{Value, json};

use crate::dialect::meaning::Context;
use crate::dialect::names;
use crate::dialect::pattern::patterns;
use crate::dialect::providers;
use crate::dialect::spellings::{self, CONTEXTS, LIMIT_WORDS};

const MAX_VALUE_BYTES: usize = 1024;
/// A header with one of these shows that a host has rate limits, which `x-pagination-limit` does not.
const LIMIT_SIGNS: [&str; 8] =
    ["ratelimit", "rate-limit", "quota", "throttl", "retry-after", "call-limit", "tokenlimit", "calls-remaining"];
/// Request headers that hold a key. A hook drops any response header that repeats it.
pub const CREDENTIAL_HEADERS: [&str; 4] = ["x-api-key", "api-key", "x-goog-api-key", "authorization"];
/// Other request headers that choose the account.
pub const IDENTITY_HEADERS: [&str; 3] = ["openai-organization", "openai-project", "anthropic-workspace-id"];

patterns! {
    SENT: Regex = format!("{}|^(?:llm-provider-)?(?:{})$", names_with(&LIMIT_WORDS), context_names(|_| true).join("|"));
    /// A header with such a name is sent only if its value is a quantity.
    SECRET_NAME: Regex = "key|secret|auth(?:$|[^0])|cookie|password|credential|signature|session|token(?:$|[^sl])";
    QUANTITY: Regex = "^[0-9.]{1,13}(?:ms|s)?$";
    /// The IETF field's partition key, which may be made from a credential.
    PARTITION_KEY: Regex = r#";\s*pk=(?::[^:]*:|"[^"]*"|[^;,]*)"#;
}

/// How a response header that may be sent is treated. It depends on the name alone, so a sender can remember it.
#[derive(Clone, Copy, Debug)]
pub struct HeaderRule {
    /// It names the account or the project. Refusals often lack it, so a sender repeats the last one.
    pub is_scope: bool,
    sounds_secret: bool,
}

impl HeaderRule {
    /// `None` if the header is never sent. One that the config names always may be.
    pub(crate) fn of(name: &str, is_configured: bool) -> Option<Self> {
        let name = names::canonical(name);
        (is_configured || SENT.is_match(&name)).then(|| Self {
            is_scope: scope_names().contains(&name.strip_prefix("llm-provider-").unwrap_or(&name)),
            sounds_secret: SECRET_NAME.is_match(&name),
        })
    }

    /// The value without its secrets, unless all of it may be one.
    pub fn safe_value(self, value: &str) -> Option<Cow<'_, str>> {
        let may_be_secret = self.sounds_secret && !QUANTITY.is_match(value.trim_ascii());
        let without_keys = || if value.contains(';') { PARTITION_KEY.replace_all(value, "") } else { value.into() };
        (value.len() <= MAX_VALUE_BYTES && !may_be_secret).then(without_keys)
    }
}

fn scope_names() -> Vec<&'static str> {
    context_names(|context| matches!(context, Context::Account | Context::Project))
}

/// A pattern for the names that hold one of these, and for those of irregular quotas and the providers' signatures.
fn names_with(parts: &[&str]) -> String {
    let signatures = providers::all().flat_map(|row| row.signatures).copied();
    let has_no_part = |start: &&str| !parts.iter().any(|part| start.contains(part));
    let starts: Vec<_> = spellings::irregular_starts().chain(signatures).filter(has_no_part).collect();
    format!("{}|^(?:llm-provider-)?(?:{})", parts.join("|"), starts.join("|"))
}

fn context_names(is_wanted: fn(Context) -> bool) -> Vec<&'static str> {
    CONTEXTS.iter().filter(|(_, context)| is_wanted(*context)).map(|(name, _)| *name).collect()
}

pub fn rules() -> Value {
    let scope = scope_names();
    let scope =
        ["", "llm_provider-"].map(|prefix| scope.iter().map(|name| format!("{prefix}{name}")).collect::<Vec<_>>());
    json!({
        "send": SENT.as_str(),
        "limit_sign": names_with(&LIMIT_SIGNS),
        "scope": scope.concat(),
        "secret_name": SECRET_NAME.as_str(),
        "quantity": QUANTITY.as_str(),
        "strip": PARTITION_KEY.as_str(),
        "max_value_bytes": MAX_VALUE_BYTES,
        "credential": CREDENTIAL_HEADERS,
        "identity": IDENTITY_HEADERS,
    })
}
