//! The part of a body that may be sent: a limit's refusal or a success's cost, with every word masked that the agent
//! does not read. A gateway may quote the prompt in its refusal, so no text is trusted for where it stands.

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::dialect::body::mask::{self, mask};
use crate::dialect::body::parts::{self, Parts};
use crate::dialect::pattern::patterns;

/// These are about a limit whatever their text says.
const LIMIT_STATUSES: [u16; 2] = [402, 429];

patterns! {
    /// Any other error is not sent. Matched against the text in lower case.
    LIMIT_WORDS: Regex = "limit|quota|throttl|exhaust|exceed|credit|balance|billing|budget|spend|insufficient|payment\
        |arrearage|blocked.?api|overload|capacity|unavailable|busy|high.(?:demand|traffic)|too.?many|too.large.for\
        |slow.?down|concurren|abuse|in.?progress|not.?complete|oauthexception|too.quickly|complexity|402|429|503|529";
}

/// What may be sent as a capture's `body`. `body` may be whole, or the bytes of [`super::BodyEnds`].
pub fn safe_body(status: Option<u16>, body: &[u8]) -> Option<String> {
    let Parts { error, cost } = Parts::of(status, body);
    let is_limit_status = status.is_some_and(|status| LIMIT_STATUSES.contains(&status));
    let error =
        error.filter(|text| !text.is_empty() && (is_limit_status || LIMIT_WORDS.is_match(&text.to_lowercase())));
    if cost.is_none() && status.is_none_or(|status| status >= 400) {
        return error.as_deref().map(mask);
    }
    let members = [("error", error), ("extensions", cost)];
    let members: Map<_, _> =
        members.into_iter().filter_map(|(key, text)| Some((key.to_owned(), mask(&text?).into()))).collect();
    (!members.is_empty()).then(|| Value::Object(members).to_string())
}

pub fn rules() -> Value {
    let own = json!({ "always_statuses": LIMIT_STATUSES, "limit_words": LIMIT_WORDS.as_str() });
    [parts::rules(), mask::rules(), own].iter().filter_map(Value::as_object).flat_map(Map::clone).collect()
}
