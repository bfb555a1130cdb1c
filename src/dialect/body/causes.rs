//! Finds the first rule in `codes` that an error matches.

use std::iter;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::codes::{Cause, RULES, Rule};
use super::words::words;
use crate::dialect::pattern::patterns;

/// An error inside a success may give the status that it stands for.
const INNER_STATUSES: [(&str, Cause); 4] =
    [("429", Cause::Throttle(None)), ("402", Cause::Billing), ("503", Cause::Overload), ("529", Cause::Overload)];
const MAX_CODES: usize = 32;
const MESSAGE_KEYS: &str = "message|detail|description|msg|error|errors";
/// A code of at least this many words is known by its end too, as in `team_spend_limit_exceeded`.
const DISTINCT_WORDS: usize = 3;

patterns! {
    /// A key and its value, in any notation. `occurred` is from boto's "An error occurred (Code)".
    CODE_FIELD: Regex = r#"(?i-u)(?:code|type|status|reason|name|category|error|occurred)[\\"']* *[:=>(] *[\\"']*([a-z0-9*_.#-]+)"#;
    /// Two for each rule: its phrases at the start of a message, and anywhere.
    PHRASES: RegexSet = phrase_patterns();
}

/// A code of a rule, in the forms that are compared.
struct Code {
    /// With no breaks, as in `RATELIMITED`.
    glued: String,
    /// Set if it is known by its end too.
    ending: Option<String>,
}

/// The codes of each rule.
static CODES: LazyLock<Vec<Vec<Code>>> = LazyLock::new(|| {
    let code = |code: &&str| Code {
        glued: code.replace(' ', ""),
        ending: (code.split(' ').count() >= DISTINCT_WORDS).then(|| format!(" {code} ")),
    };
    RULES.iter().map(|rule| rule.codes.iter().map(code).collect()).collect()
});

fn phrase_patterns() -> Vec<String> {
    let patterns = RULES.iter().flat_map(|rule| {
        // No text has a `#`.
        let phrases = if rule.phrases.is_empty() { "#".to_owned() } else { rule.phrases.join("|") };
        [format!("(^| ({MESSAGE_KEYS})) ({phrases}) "), format!(" ({phrases}) ")]
    });
    patterns.collect()
}

/// Everything that is looked for.
pub fn patterns() -> Vec<String> {
    let codes = RULES.iter().flat_map(|rule| rule.codes).flat_map(|code| [code.to_string(), code.replace(' ', "")]);
    codes.chain(phrase_patterns()).chain([CODE_FIELD.as_str().to_owned()]).collect()
}

/// `masked` and `text` are the error before and after `words`.
pub fn cause(masked: &str, text: &str, provider: &str, status: Option<u16>) -> Option<Cause> {
    let (codes, phrases) = (codes(masked), PHRASES.matches(text));
    let is_sent = |status: &str| codes.iter().any(|sent| sent.trim() == status);
    let by_inner_status = INNER_STATUSES.iter().find(|(inner, _)| status < Some(400) && is_sent(inner));
    // Any other error, such as a 400, may quote the request, so a phrase in the middle of it proves nothing.
    let may_be_refusal = matches!(status, None | Some(402 | 403 | 420 | 429 | 502 | 503)) || by_inner_status.is_some();
    let glued: Vec<_> = codes.iter().map(|sent| sent.replace(' ', "")).collect();
    let has_code = |code: &Code| {
        glued.contains(&code.glued)
            || code.ending.as_ref().is_some_and(|ending| codes.iter().any(|sent| sent.ends_with(ending)))
    };
    let matches = |(index, rule): &(usize, &Rule)| {
        (rule.providers.is_empty() || rule.providers.contains(&provider))
            && (phrases.matched(2 * index + usize::from(may_be_refusal)) || CODES[*index].iter().any(has_code))
    };
    RULES.iter().enumerate().find(matches).map(|(_, rule)| rule.cause).or(by_inner_status.map(|(_, cause)| *cause))
}

/// The values of the fields that hold codes, as words. The whole error may be just a code too.
fn codes(masked: &str) -> Vec<String> {
    let mut start = 0;
    let values = iter::from_fn(|| {
        // In `Error: code=x`, the first value is the next key.
        let value = CODE_FIELD.captures_at(masked, start)?.get(1)?;
        start = value.start();
        Some(value.as_str())
    });
    let whole = Some(masked.trim()).filter(|whole| !whole.contains([' ', ':', '<']));
    let without_namespace = |code: &str| words(code.trim_end_matches('.').rsplit(['#', '.']).next().unwrap_or(code));
    values.take(MAX_CODES).chain(whole).map(without_namespace).collect()
}
