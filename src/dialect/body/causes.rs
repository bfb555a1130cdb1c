//! Error codes and phrases, and what each says about why a call was refused. They are written as `words` gives
//! them, so `*` is a word that is masked.

use std::iter;

use regex::{Regex, RegexSet};

use super::words::words;
use crate::dialect::pattern::patterns;
use crate::model::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A rate limit, and which kind if the text says.
    Throttle(Option<Reason>),
    /// No credit, or a spend cap.
    Billing,
    Overload,
    /// A lock conflict or a server's fault, even if it comes with a 429.
    NoLimit,
}

struct Rule {
    cause: Cause,
    /// Only at these providers; at all if empty.
    providers: &'static [&'static str],
    /// Values of a field such as `code` or `type`. They count on any status.
    codes: &'static [&'static str],
    /// Patterns. They count where a message starts with them, and anywhere in a response that may well be a refusal.
    phrases: &'static [&'static str],
}

const THROTTLE: Rule = Rule { cause: Cause::Throttle(None), providers: &[], codes: &[], phrases: &[] };

const fn throttle(reason: Reason) -> Rule {
    Rule { cause: Cause::Throttle(Some(reason)), ..THROTTLE }
}

/// The first row that matches wins.
#[rustfmt::skip]
const RULES: &[Rule] = &[
    Rule {
        cause: Cause::NoLimit,
        codes: &[
            "retryable error due to another operation", "another operation in progress", "lock timeout",
            "resource locked", "lock conflict", "storage quota exceeded", "too many write operations",
        ],
        phrases: &["another operation ([^ ]+ ){0,6}in progress", "(resource|object) ([^ ]+ ){0,2}locked"],
        ..THROTTLE
    },
    Rule {
        cause: Cause::Billing,
        codes: &[
            "insufficient quota", "insufficient balance", "insufficient credits", "insufficient funds",
            "spend limit exceeded", "spend limit reached", "organization usage limit exceeded", "billing hard limit reached",
            "billing limit exceeded", "billing not active", "billing error", "budget exceeded", "credits exhausted",
            "credit balance exhausted", "blocked api access", "exceeded current quota error", "payment required",
            "arrearage",
        ],
        phrases: &[
            "(your )?credit balance [^ ]+ too low", "you have reached your specified (workspace )?api usage limits?",
            "insufficient (account )?(balance|credits?|funds)", "(out of|no|used all available) credits",
            "credits ([^ ]+ ){0,2}(depleted|exhausted)", "budget has been exceeded", "exceeded budget",
            "(reached|exceeded) ([^ ]+ ){0,3}(spend|spending) (limit|cap)", "billing hard limit has been reached",
        ],
        ..THROTTLE
    },
    Rule { phrases: &["exceeded for metric ([^ ]+ ){0,12}limit 0"], codes: &["max cost exceeded"], ..throttle(Reason::TooLarge) },
    // Google words its rate limits as OpenAI words its billing errors, so its own marks come first.
    Rule { providers: &["gemini", "vertex"], phrases: &["you exceeded your current quota"], ..THROTTLE },
    Rule { phrases: &["you exceeded your current quota .*(resource exhausted|quota id|for metric|rate limits)"], ..THROTTLE },
    Rule { phrases: &["resource exhausted .*you exceeded your current quota"], ..THROTTLE },
    Rule { cause: Cause::Billing, phrases: &["you exceeded your current quota"], ..THROTTLE },
    Rule {
        codes: &["ramp limit exceeded", "limit burst rate"],
        phrases: &["maximum usage increase rate", "acceleration limits?", "(increased|increasing) too (quickly|fast)"],
        ..throttle(Reason::Ramp)
    },
    Rule { providers: &["openai"], codes: &["slow down"], ..throttle(Reason::Ramp) },
    Rule {
        phrases: &["(you have exceeded [^ ]+ )?secondary rate limits?", "(you have triggered [^ ]+ )?abuse detection", "global true",
            "was submitted too quickly"],
        ..throttle(Reason::Secondary)
    },
    Rule {
        codes: &[
            "concurrency", "concurrent limit exceeded", "concurrency limit exceeded", "too many concurrent requests",
            "concurrent invocation limit exceeded", "global concurrency", "endpoint concurrency",
        ],
        phrases: &[
            "too many (concurrent|parallel|simultaneous)", "(number of )?concurrent ([^ ]+ ){0,4}(exceeded|reached)",
            "concurrency limit ([^ ]+ ){0,3}(exceeded|reached)", "limit type max parallel requests",
            "(exceeded|reached|over) ([^ ]+ ){0,5}(concurrency|concurrent)",
        ],
        ..throttle(Reason::Concurrency)
    },
    Rule {
        cause: Cause::Overload,
        codes: &[
            "overloaded", "overloaded error", "server * overloaded", "engine overloaded", "capacity exceeded",
            "service tier capacity exceeded", "model capacity exhausted", "no capacity", "system busy", "queue exceeded",
            "resource unavailable", "service unavailable", "model not ready exception",
        ],
        phrases: &["overloaded", "(service tier )?capacity exceeded", "no capacity", "at capacity", "high (demand|traffic)"],
        ..THROTTLE
    },
    Rule {
        providers: &["meta"],
        codes: &[
            "4", "17", "32", "341", "613", "80000", "80001", "80002", "80003", "80004", "80005", "80006", "80007", "80008",
            "80009", "80014", "130429", "131048", "131056",
        ],
        ..THROTTLE
    },
    Rule { providers: &["bedrock"], codes: &["service quota exceeded exception"], ..THROTTLE },
    Rule {
        codes: &[
            "resource temporarily exhausted", "complexity budget exhausted", "complexity exception", "over query limit",
            "rate limit", "rate limited", "rate limit error", "rate limit exceeded", "rate limit reached",
            "daily limit exceeded", "usage limit reached", "request limit exceeded",
            "too many requests", "resource exhausted", "slow down", "throttled", "throttling", "activity limit reached",
            // The rest of what AWS's SDKs retry as throttles.
            "too many requests exception", "throttling exception", "throttled exception", "request throttled",
            "request throttled exception", "ec2 throttled exception", "provisioned throughput exceeded exception",
            "bandwidth limit exceeded", "limit exceeded exception", "prior request not complete",
            "transaction in progress exception",
        ],
        phrases: &[
            "(api )?(rate|request) limit ([^ ]+ ){0,2}(exceeded|reached|hit)", "(exceeded|reached|hit) ([^ ]+ ){0,4}rate limits?",
            "too many (requests|tokens|calls)", "rate exceeded", "(you are being )?rate limited", "(request [^ ]+ )?throttled",
            "quota exceeded for", "(reason|code|type) quota exceeded",
            "resource has been exhausted", "request too large for", "would exceed ([^ ]+ ){0,4}limit",
            "(you have )?exceeded your ([^ ]+ ){0,3}(quota|rate limit)", "out of (call volume|bandwidth) quota",
            "(rate limit|throttling|too many requests|resource exhausted) (error|exception)",
        ],
        ..THROTTLE
    },
    Rule { cause: Cause::NoLimit, codes: &["server error", "internal error", "internal server error"], ..THROTTLE },
];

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

fn phrase_patterns() -> Vec<String> {
    let patterns = RULES.iter().flat_map(|rule| {
        // No text has a `#`.
        let phrases = if rule.phrases.is_empty() { "#".to_owned() } else { rule.phrases.join("|") };
        [format!("(^| ({MESSAGE_KEYS})) ({phrases}) "), format!(" ({phrases}) ")]
    });
    patterns.collect()
}

/// Everything that is looked for. A code may be written with no breaks, as in `RATELIMITED`.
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
    let matches = |(index, rule): &(usize, &Rule)| {
        (rule.providers.is_empty() || rule.providers.contains(&provider))
            && (phrases.matched(2 * index + usize::from(may_be_refusal))
                || codes.iter().any(|sent| rule.codes.iter().any(|code| is_code(sent, code))))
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

fn is_code(sent: &str, code: &str) -> bool {
    let letters = |text| str::bytes(text).filter(|byte| *byte != b' ');
    let has_prefix = || sent.trim_end().strip_suffix(code).is_some_and(|prefix| prefix.ends_with(' '));
    letters(sent).eq(letters(code)) || (has_prefix() && code.split(' ').count() >= DISTINCT_WORDS)
}
