//! Error codes and phrases, and what each says about why a call was refused. They are written as `words` gives
//! them, so `*` is a word that is masked.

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

pub struct Rule {
    pub cause: Cause,
    /// Only at these providers; at all if empty.
    pub providers: &'static [&'static str],
    /// Values of a field such as `code` or `type`. They count on any status.
    pub codes: &'static [&'static str],
    /// Patterns. They count where a message starts with them, and anywhere in a response that may well be a refusal.
    pub phrases: &'static [&'static str],
}

const THROTTLE: Rule = Rule { cause: Cause::Throttle(None), providers: &[], codes: &[], phrases: &[] };

const fn throttle(reason: Reason) -> Rule {
    Rule { cause: Cause::Throttle(Some(reason)), ..THROTTLE }
}

/// The first row that matches wins.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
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
            "exceeded [0-9]+ (calls|requests) per",
            "(rate limit|throttling|too many requests|resource exhausted) (error|exception)",
        ],
        ..THROTTLE
    },
    Rule { cause: Cause::NoLimit, codes: &["server error", "internal error", "internal server error"], ..THROTTLE },
];
