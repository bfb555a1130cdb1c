//! The part of a body that may be sent: a limit's refusal or a success's cost, with every word masked that the agent
//! does not read. A gateway may quote the prompt in its refusal, so no text is trusted for where it stands.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::dialect::body::parts::{self, Parts};
use crate::dialect::pattern::patterns;

/// These are about a limit whatever their text says.
const LIMIT_STATUSES: [u16; 2] = [402, 429];
const MASK: &str = "*";

const WORDS: &str = "after again available balance billing code cost currently day delay details error errors \
    exceeded exception exhausted for hour id in input insufficient limit limits many maximum message min minute of on \
    output per query quota rate reached request requested requests resource restore retry secondary seconds status \
    throttle throttled throttling token tokens too try type used value overloaded large tpm rpm tpd rpd";

static VOCABULARY: LazyLock<BTreeSet<&str>> = LazyLock::new(|| WORDS.split(' ').collect());

patterns! {
    /// Any other error is not sent. Matched against the text in lower case.
    LIMIT_WORDS: Regex = "limit|quota|throttl|exhaust|exceed|credit|balance|billing|budget|spend|overload|capacity\
        |too.?many|slow.?down|concurren|abuse|blocked|busy|progress";
    /// Letters with digits, an acronym, one word of camelCase, or anything outside ASCII.
    WORD: Regex = r"[A-Za-z]*[0-9][A-Za-z0-9]*|[A-Z]{2,}|[A-Za-z][a-z]*|[^\x00-\x7f]+";
    /// A count or a duration such as `6m49s`.
    NUMBER: Regex = "^(?:[0-9]{1,4}[dhm]){0,3}[0-9]{1,13}(?:ms|[dhms])?$";
    MASKED_RUN: Regex = r"\*(?:[^A-Za-z0-9*]*\*)+";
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

/// A number is kept only after a word that is, so that the numbers in quoted text are masked with it.
fn mask(text: &str) -> String {
    let mut is_kept = true;
    let masked = WORD.replace_all(text, |word: &Captures<'_>| {
        is_kept = VOCABULARY.contains(word[0].to_ascii_lowercase().as_str()) || (is_kept && NUMBER.is_match(&word[0]));
        if is_kept { &word[0] } else { MASK }.to_owned()
    });
    MASKED_RUN.replace_all(&masked, MASK).into_owned()
}

pub fn rules() -> Value {
    let mut rules = parts::rules();
    rules["always_statuses"] = json!(LIMIT_STATUSES);
    rules["vocabulary"] = json!(*VOCABULARY);
    for (key, pattern) in
        [("limit_words", &LIMIT_WORDS), ("word", &WORD), ("number", &NUMBER), ("masked_run", &MASKED_RUN)]
    {
        rules[key] = pattern.as_str().into();
    }
    rules
}
