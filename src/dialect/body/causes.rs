//! Error codes and phrases, and what each says about why a call was refused. They are written as `words` gives them.

use regex::RegexSet;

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
            "storage quota exceeded", "too many write operations",
        ],
        phrases: &["another operation ([^ ]+ ){0,6}in progress"],
        ..THROTTLE
    },
    Rule {
        cause: Cause::Billing,
        codes: &[
            "insufficient quota", "insufficient balance", "insufficient credits", "insufficient funds",
            "spend limit exceeded", "spend limit reached", "enforced spend limit reached", "project spend limit exceeded",
            "organization spend limit exceeded", "organization usage limit exceeded", "billing hard limit reached",
            "billing limit exceeded", "billing not active", "billing error", "budget exceeded", "credits exhausted",
            "credit balance exhausted", "blocked api access", "exceeded current quota error", "payment required",
            "arrearage",
        ],
        phrases: &[
            "(your )?credit balance \\* too low", "you have reached your specified (workspace )?api usage limits?",
            "insufficient (account )?(balance|credits?|funds)", "(out of|no|used all available) credits",
            "credits ([^ ]+ ){0,2}(depleted|exhausted)", "budget has been exceeded", "exceeded budget",
            "(reached|exceeded) ([^ ]+ ){0,3}(spend|spending) (limit|cap)", "billing hard limit has been reached",
        ],
        ..THROTTLE
    },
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
        phrases: &["(you have exceeded \\* )?secondary rate limits?", "(you have triggered \\* )?abuse detection", "global true"],
        ..throttle(Reason::Secondary)
    },
    Rule {
        codes: &[
            "concurrency", "concurrent limit exceeded", "concurrency limit exceeded", "too many concurrent requests",
            "concurrent invocation limit exceeded", "global concurrency", "endpoint concurrency",
        ],
        phrases: &[
            "too many (concurrent|parallel|simultaneous)", "(number of )?concurrent ([^ ]+ ){0,4}(exceeded|reached)",
            "(concurrency|parallel request) limit ([^ ]+ ){0,3}(exceeded|reached)", "max parallel requests?",
            "(exceeded|reached|over) ([^ ]+ ){0,5}(concurrency|concurrent)",
        ],
        ..throttle(Reason::Concurrency)
    },
    Rule { codes: &["max cost exceeded"], ..throttle(Reason::TooLarge) },
    Rule {
        cause: Cause::Overload,
        codes: &[
            "overloaded", "overloaded error", "server is overloaded", "engine overloaded", "capacity exceeded",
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
    Rule {
        codes: &[
            "rate limit", "rate limited", "rate limit error", "rate limit exceeded", "rate limit reached",
            "user rate limit exceeded", "daily limit exceeded", "usage limit reached", "request limit exceeded",
            "too many requests", "resource exhausted", "slow down", "throttled", "throttling", "activity limit reached",
            // The rest of what AWS's SDKs retry as throttles.
            "too many requests exception", "throttling exception", "throttled exception", "request throttled",
            "request throttled exception", "ec2 throttled exception", "provisioned throughput exceeded exception",
            "bandwidth limit exceeded", "limit exceeded exception", "prior request not complete",
            "transaction in progress exception",
        ],
        phrases: &[
            "(api )?(rate|request) limit ([^ ]+ ){0,2}(exceeded|reached|hit)", "(exceeded|reached|hit) ([^ ]+ ){0,4}rate limits?",
            "too many (requests|tokens|calls)", "rate exceeded", "(you are )?being rate limited", "(request \\* )?throttled",
            "quota exceeded for", "resource has been exhausted", "request too large for", "would exceed ([^ ]+ ){0,4}limit",
            "(rate limit|throttling|too many requests|resource exhausted) (error|exception)",
        ],
        ..THROTTLE
    },
    Rule { cause: Cause::NoLimit, codes: &["server error", "internal error", "internal server error"], ..THROTTLE },
];

/// What stands before a code. `occurred` is boto's "An error occurred (Code)".
const CODE_KEYS: &str = "code|type|status|reason|name|category|error|occurred";
const MESSAGE_KEYS: &str = "message|detail|description|msg|error|errors";
/// These are kept when masking so that they part a key from a code that is not its value, as in `invalid_rate_limit`.
const SEPARATING_WORDS: &str = "invalid|param|field|path|unknown";

/// For each rule, a pattern for any response and one for a response that may well be a refusal.
pub fn patterns() -> Vec<String> {
    // No text has a `#`.
    let either = |choices: Vec<String>| if choices.is_empty() { "#".to_owned() } else { choices.join("|") };
    let patterns = RULES.iter().flat_map(|rule| {
        // A code may have been written with no breaks, as in `RATELIMITED`.
        let codes = either(rule.codes.iter().flat_map(|code| [code.to_string(), code.replace(' ', "")]).collect());
        let phrases = either(rule.phrases.iter().map(ToString::to_string).collect());
        // A code may have a namespace or an unknown first word.
        let anchored = format!(r"(^| ({CODE_KEYS})| (code|type) \*) ({codes}) |(^| ({MESSAGE_KEYS})) ({phrases}) ");
        [anchored, format!(" ({phrases}) ")]
    });
    patterns.chain([SEPARATING_WORDS.to_owned()]).collect()
}

patterns! {
    PATTERNS: RegexSet = patterns()[..2 * RULES.len()];
}

/// Other errors, such as a 400, may quote the request, so a phrase in the middle of their text proves nothing.
pub fn cause(words: &str, provider: &str, may_be_refusal: bool) -> Option<Cause> {
    let matches = PATTERNS.matches(words);
    let mut rules = matches.iter().filter(|index| index % 2 == 0 || may_be_refusal).map(|index| &RULES[index / 2]);
    rules.find(|rule| rule.providers.is_empty() || rule.providers.contains(&provider)).map(|rule| rule.cause)
}
