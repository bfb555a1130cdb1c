//! The limit that a refusal names, its amounts and the wait. The patterns are written as `words` gives text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::dialect::pattern::patterns;
use crate::dialect::values;
use crate::model::window::{DAY, HOUR, MINUTE};

/// Gemini lists every limit that a call broke.
const MAX_LIMITS: usize = 8;

/// What the words in capitals stand for in the patterns below.
const PLACEHOLDERS: [(&str, &str); 5] = [
    (
        "UNIT",
        "(?<unit>((input|output|prompt|completion) )?(tokens?|images)|requests?|calls?|queries|models|seconds of audio)",
    ),
    (
        "PERIOD",
        "(?<period>([0-9]+ )?(seconds?|sec|minutes?|min|hours?|day|week|month)|[0-9]+[smhd]|hourly|daily|weekly|monthly)",
    ),
    ("DURATION", "([0-9][0-9.dhms]*( (ms|milliseconds?|seconds?|secs?|minutes?|mins?|hours?|days?))? ?){1,3}"),
    ("NUMBER", "[0-9]+(\\.[0-9]+)?"),
    ("ANY", "([^ ]+ )"),
];

struct Form {
    /// It may set `unit` and `period` or an `acronym` for both, `limit`, and LiteLLM's `holder`.
    pattern: &'static str,
    /// The provider says that the limit was passed, and not only that this call would pass it.
    is_used_up: bool,
}

/// The ways to name a limit. The first that matches wins.
#[rustfmt::skip]
const FORMS: &[Form] = &[
    // Google: `quotaId: GenerateContentInputTokensPerModelPerMinute`.
    Form { pattern: "quota (id|limit value|limit) ANY{0,4}?UNIT ANY{0,6}?per PERIOD", is_used_up: true },
    // Azure: `Rate limit of 10 per 60s exceeded for UserByModelByMinuteOutputTokens`.
    Form { pattern: "limit of (?<limit>NUMBER) per PERIOD exceeded for ANY{0,7}?((uncached )?UNIT)", is_used_up: true },
    Form { pattern: "(limit of|limit exceeded) (?<limit>NUMBER) per PERIOD", is_used_up: true },
    // LiteLLM: `exceeded for api_key: x. Limit type: requests`.
    Form { pattern: "for (?<holder>api key|model per key|team|end user|user) ANY{0,12}?limit type UNIT", is_used_up: false },
    // Anthropic, Cohere and many others: `of 20,000 input tokens per minute`.
    Form { pattern: "(of|to|the|limit|maximum|max|exceeded) (?<limit>NUMBER) (api )?UNIT per PERIOD", is_used_up: false },
    // OpenAI, Groq, xAI, Cerebras and Bedrock: `tokens per day`.
    Form { pattern: "UNIT (usage based |limit )?per PERIOD", is_used_up: false },
    Form { pattern: "(reached|exceeded) ANY{0,4}?(?<acronym>rpm|rpd|tpm|tpd|itpm|otpm)( (?<limit>NUMBER))?", is_used_up: false },
    Form { pattern: "UNIT has exceeded your (per )?PERIOD", is_used_up: false },
    Form { pattern: "(your|reason|code|exceeded|the|maximum) (per )?PERIOD (UNIT )?(rate )?(limit|quota)", is_used_up: false },
    // These limits are per minute: Azure's `token rate limit`, and Bedrock's `Too many tokens`.
    Form { pattern: "exceeded (the )?UNIT rate limit", is_used_up: false },
    Form { pattern: "too many (?<unit>tokens) please wait", is_used_up: false },
];

/// Amounts that follow a limit's name. For each, the first that matches wins.
const AMOUNTS: [&str; 5] = [
    "actual per limit (?<used>NUMBER) per (?<limit>NUMBER)",
    "(quota value|limit value( value)?|limit) (?<limit>NUMBER)",
    "(used|current) (?<used>NUMBER)",
    "remaining (?<remaining>NUMBER)",
    "requested (?<requested>NUMBER)",
];

/// A text that lists two limits does not say which one refused the call.
const TWO_LIMITS: &str = "UNIT (per PERIOD )?and NUMBER";

/// The first that matches wins. A bare number is seconds, or milliseconds after `ms`.
const WAITS: [&str; 4] = [
    "retry after (?<ms>ms|millis) (?<wait>NUMBER)",
    "retry (delay|after) ([*] )?(seconds |secs? )?(?<wait>DURATION)",
    "(try again|again|retry|available|resets?) (in|after) (about |seconds )?(?<wait>DURATION)",
    "wait (for )?(?<wait>DURATION)",
];

/// Shopify's `extensions.cost`.
const COSTS: [&str; 4] = [
    "maximum available (?<limit>NUMBER)",
    "currently available (?<remaining>NUMBER)",
    "restore rate (?<rate>NUMBER)",
    "requested query cost (?<requested>NUMBER)",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedLimit {
    /// A bucket's name without its window, such as `input_tokens`. `None` if the text gives only the window.
    pub stem: Option<String>,
    /// It is a gateway's limit on one of its keys or teams, which the gateway's headers report too.
    pub is_gateways: bool,
    pub window: f64,
    pub limit: Option<f64>,
    pub remaining: Option<f64>,
    pub requested: Option<f64>,
}

fn expand(pattern: &str) -> String {
    let expanded = PLACEHOLDERS.iter().fold(pattern.to_owned(), |pattern, (name, text)| pattern.replace(name, text));
    format!(" {expanded} ")
}

fn compile<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Vec<Regex> {
    patterns.into_iter().map(|pattern| Regex::new(&expand(pattern)).expect("built-in patterns are valid")).collect()
}

pub fn patterns() -> impl Iterator<Item = String> {
    let forms = FORMS.iter().map(|form| form.pattern);
    forms.chain(AMOUNTS).chain([TWO_LIMITS]).chain(WAITS).chain(COSTS).map(expand)
}

static FORM_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(FORMS.iter().map(|form| form.pattern)));
static AMOUNT_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(AMOUNTS));
static WAIT_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(WAITS));
static COST_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(COSTS));
patterns! {
    TWO_LIMITS_PATTERN: Regex = expand(TWO_LIMITS);
}

pub fn named_limits(words: &str) -> Vec<NamedLimit> {
    let found = FORM_PATTERNS.iter().enumerate().find(|(_, pattern)| pattern.is_match(words));
    let Some((rank, pattern)) = found.filter(|_| !TWO_LIMITS_PATTERN.is_match(words)) else { return Vec::new() };
    // In prose, any later limit is one that a higher plan would have.
    let names: Vec<_> = pattern.captures_iter(words).take(if rank == 0 { MAX_LIMITS } else { 1 }).collect();
    let spans: Vec<_> = names.iter().map(|name| name.get_match().range()).collect();
    let read = |(index, name): (usize, &Captures<'_>)| {
        let end = spans.get(index + 1).map_or(words.len(), |next| next.start + 1);
        // Google's one limit may have its value before its name.
        let start = if rank == 0 && spans.len() == 1 { 0 } else { spans[index].end - 1 };
        named_limit(&FORMS[rank], name, &words[start..end])
    };
    names.iter().enumerate().filter_map(read).collect()
}

fn named_limit(form: &Form, name: &Captures<'_>, following: &str) -> Option<NamedLimit> {
    let text = |group| name.name(group).map(|found| found.as_str());
    let amount = |group| find_number(&AMOUNT_PATTERNS, following, group);
    let limit = text("limit").and_then(values::number).or_else(|| amount("limit"));
    let (unit, period_text) = match text("acronym") {
        Some(acronym) => (Some(acronym), acronym.ends_with('d').then_some("day")),
        None => (text("unit"), text("period")),
    };
    // A limit that has a size and no unit counts requests.
    let stem = unit.or(text("limit").map(|_| "requests")).map(stem);
    let is_empty = form.is_used_up || stem.as_deref() == Some("requests");
    let remaining =
        amount("remaining").or_else(|| Some((limit? - amount("used")?).max(0.0))).or(is_empty.then_some(0.0));
    let holder = text("holder").map(|holder| holder.replace(" per ", " ").replace(' ', "_"));
    Some(NamedLimit {
        is_gateways: holder.is_some(),
        stem: stem.map(|stem| holder.map_or(stem.clone(), |holder| format!("{holder}_{stem}"))),
        window: period_text.map_or(Some(MINUTE), period)?,
        limit,
        remaining: remaining.filter(|remaining| limit.is_none_or(|limit| *remaining <= limit)),
        requested: amount("requested"),
    })
}

fn stem(unit: &str) -> String {
    match unit.trim_end_matches('s') {
        "token" | "tpm" | "tpd" => "tokens",
        "input token" | "prompt token" | "itpm" => "input_tokens",
        "output token" | "completion token" | "otpm" => "output_tokens",
        "seconds of audio" => "audio_seconds",
        images if images.ends_with("image") => return unit.replace(' ', "_"),
        _ => "requests",
    }
    .to_owned()
}

fn period(text: &str) -> Option<f64> {
    match text {
        "hourly" => Some(HOUR),
        "daily" => Some(DAY),
        _ => values::window(text.trim_end_matches("ly"), 1.0),
    }
}

fn find_number(patterns: &[Regex], words: &str, group: &str) -> Option<f64> {
    let mut with_group = patterns.iter().filter(|pattern| pattern.capture_names().any(|name| name == Some(group)));
    with_group.find_map(|pattern| values::number(&pattern.captures(words)?[group]))
}

/// In seconds.
pub fn wait(words: &str) -> Option<f64> {
    let found = WAIT_PATTERNS.iter().find_map(|pattern| pattern.captures(words))?;
    let text = found["wait"].trim();
    let seconds = values::duration(text).or_else(|| values::number(text.split(' ').next()?))?;
    Some(if found.name("ms").is_some() { seconds / 1e3 } else { seconds }).filter(|wait| *wait <= values::LONGEST_WAIT)
}

/// The token bucket that a GraphQL cost object describes.
pub fn cost(words: &str) -> Option<NamedLimit> {
    let amount = |group| find_number(&COST_PATTERNS, words, group);
    let limit = amount("limit").filter(|limit| *limit >= 1.0)?;
    Some(NamedLimit {
        stem: Some("graphql".to_owned()),
        is_gateways: false,
        window: Some(limit / amount("rate")?).filter(|window| (1e-3..=values::LONGEST_WAIT).contains(window))?,
        limit: Some(limit),
        remaining: amount("remaining").filter(|remaining| *remaining <= limit),
        requested: amount("requested"),
    })
}
