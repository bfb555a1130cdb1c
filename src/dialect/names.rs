//! Header names to meanings. Nearly every API follows one grammar, in which the words may come in any order:
//! `[x-][VENDOR-]rate[-]limit-FIELD[-QUOTA][-WINDOW]`. The rest are rows in `spellings`.

use std::cell::RefCell;
use std::sync::Arc;

use super::meaning::{Compound, Context, Field, Meaning, Quota, UNNAMED, bucket_name};
use super::spellings::{COMPOUNDS, CONTEXTS, IGNORED_ENDINGS, IGNORED_NAMES, LIMIT_WORDS, RESPELLINGS};
use super::{providers, values};
use crate::input::memo::Memo;
use crate::model::window::MINUTE;
use crate::settings::providers::{ResetFormat, may_hold_credential};

/// A number up to this in a name may only tell quotas apart.
const LARGEST_ORDINAL: u32 = 4;
/// LiteLLM puts this before each of the provider's headers.
const UPSTREAM_PREFIX: &str = "llm-provider-";

/// Words before `ratelimit` that name a quota. Any other word there is taken for a vendor.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "account", "app", "application", "burst", "client", "concurrent", "endpoint", "global", "ip", "media", "method",
    "org", "organization", "post", "project", "read", "search", "tenant", "tokens", "user", "workspace", "write",
];

/// Ranked: in `quota-remaining` or `limit-period`, the word of the earlier row is the field.
const FIELD_WORDS: &[(&[&str], Field)] = &[
    (&["resettime"], Field::ResetTime(ResetFormat::Auto)),
    (&["resetafter"], Field::ResetAfter(ResetFormat::Auto)),
    (&["reset", "resets"], Field::Reset(ResetFormat::Auto)),
    (&["remaining", "remain", "left", "available"], Field::Remaining),
    (&["utilization"], Field::Utilization(1.0)),
    (&["used", "usage", "observed", "consumed", "count"], Field::Used),
    (&["window", "period", "interval", "renewalperiod", "duration"], Field::Window(1.0)),
    (&["limit", "max", "total", "quota", "allowed", "capacity"], Field::Limit),
];

const MAIN_FIELDS: [&str; 3] = ["limit", "remaining", "reset"];
const FILLERS: [&str; 5] = ["per", "time", "timestamp", "at", "x"];
const ADVERBS: [(&str, &str); 7] = [
    ("secondly", "second"),
    ("minutely", "minute"),
    ("hourly", "hour"),
    ("daily", "day"),
    ("weekly", "week"),
    ("monthly", "month"),
    ("yearly", "year"),
];

#[derive(Clone, Debug)]
pub struct Name {
    pub meaning: Meaning,
    /// A gateway marked it as the provider's.
    pub is_upstream: bool,
    /// The rank of the only provider that sends it.
    pub signature: Option<usize>,
}

pub fn with_names<T>(work: impl FnOnce(&mut Memo<Name>) -> T) -> T {
    thread_local!(static NAMES: RefCell<Memo<Name>> = RefCell::new(Memo::new(Name::new)));
    NAMES.with_borrow_mut(work)
}

impl Name {
    fn new(name: &str) -> Self {
        let name = canonical(name);
        let upstream = name.strip_prefix(UPSTREAM_PREFIX);
        let name = upstream.unwrap_or(&name);
        Self { meaning: meaning(name), is_upstream: upstream.is_some(), signature: providers::signed_by(name) }
    }
}

/// Lower case, and with dashes where logs and spans put underscores.
pub fn canonical(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('_', "-")
}

fn meaning(name: &str) -> Meaning {
    if let Some((_, context)) = CONTEXTS.iter().find(|(known, _)| *known == name) {
        return Meaning::Context(*context);
    }
    if let Some((_, stem, compound)) = COMPOUNDS.iter().find(|(known, ..)| *known == name) {
        return Meaning::Compound(Arc::new(Quota::new(name, stem, (*stem).into())), *compound);
    }
    if let Some((_, reason)) = IGNORED_NAMES.iter().find(|(start, _)| name.starts_with(start)) {
        return Meaning::Ignored(reason);
    }
    let respelled = RESPELLINGS.iter().find_map(|(start, new)| Some(format!("{new}{}", name.strip_prefix(start)?)));
    let name = respelled.as_deref().unwrap_or(name);
    let marker = ["ratelimit", "rate-limit"].iter().find_map(|marker| Some((name.find(marker)?, marker.len())));
    match marker {
        Some((start, length)) => {
            let (spelling, rest) = name.split_at(start + length);
            by_grammar(spelling, &name[..start], rest).unwrap_or(Meaning::Unknown)
        }
        None if name == "x-mbx-used-weight" => Meaning::Ignored("a copy of the header that names its window"),
        None if resembles_rate_limit(name) => Meaning::Unknown,
        None => Meaning::Unrelated,
    }
}

fn resembles_rate_limit(name: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    has(&LIMIT_WORDS) && !has(&["page", "pagina", "size", "delimit"]) && !may_hold_credential(name)
}

fn by_grammar(spelling: &str, prefix: &str, rest: &str) -> Option<Meaning> {
    if matches!(rest, "ed" | "-over-limit" | "-nearlimit") {
        return Some(Meaning::Ignored("a flag, not a count"));
    }
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if !(rest.is_empty() || rest.starts_with('-')) || !is_plain(spelling) || !is_plain(rest) {
        return None;
    }
    let rest = &rest.replace("timeremaining", "resetafter").replace("time-remaining", "resetafter");
    let mut words: Vec<&str> = rest.split('-').flat_map(unglue).filter(|word| !word.is_empty()).collect();
    if !words.iter().any(|word| MAIN_FIELDS.contains(word)) {
        let ignored =
            IGNORED_ENDINGS.iter().find(|(endings, _)| words.last().is_some_and(|last| endings.contains(last)));
        let reason = ignored.map(|(_, reason)| *reason);
        if let Some(reason) = reason.or(may_hold_credential(rest).then_some("it may hold a credential")) {
            return Some(Meaning::Ignored(reason));
        }
    }
    let quota = |words: &[&str]| quota(spelling, prefix, words).map(Arc::new);
    Some(match words[..] {
        ["retry", "after"] | ["retry", "after", "seconds"] => Meaning::Context(Context::VendorRetryAfter),
        ["retry", "after", "ms"] => Meaning::Context(Context::RetryAfterMs),
        ["fillrate"] => Meaning::Field(quota(&[])?, Field::FillRate),
        ["policy"] => Meaning::Compound(quota(&[])?, Compound::Policy),
        ["resource" | "bucket"] => Meaning::Field(quota(&[])?, Field::Name),
        [ref named @ .., "name"] => Meaning::Field(quota(named)?, Field::Name),
        _ => match take_field(&mut words) {
            Some(field) => Meaning::Field(quota(&words)?, field),
            None => Meaning::Compound(quota(&words)?, Compound::State),
        },
    })
}

/// `userremaining` and `perday` are two words each.
fn unglue(word: &str) -> [&str; 2] {
    let field = MAIN_FIELDS.iter().find_map(|field| word.strip_suffix(field));
    let per = word.strip_prefix("per").filter(|unit| values::unit_seconds(unit).is_some()).map(|_| "per");
    word.split_at(field.or(per).map_or(0, str::len)).into()
}

/// Removes the words that say which field this is, and its unit of time.
fn take_field(words: &mut Vec<&str>) -> Option<Field> {
    let first_field = |words: &[&str]| {
        FIELD_WORDS
            .iter()
            .find_map(|(known, field)| Some((words.iter().position(|word| known.contains(word))?, *field)))
    };
    let (mut index, mut field) = first_field(words)?;
    // In `limit-tokens-usage-based` and `window-limit`, the lesser word is part of the quota's name.
    let limit = words.iter().position(|word| *word == "limit");
    if let Some(limit) = limit.filter(|limit| matches!(field, Field::Used | Field::Window(_)) && index != limit + 1) {
        (index, field) = (limit, Field::Limit);
    }
    words.remove(index);
    // In `quota-remaining` and `remaining-count`, it adds nothing.
    if index > 0 && first_field(&words[index - 1..index]).is_some() {
        index -= 1;
    }
    if words.get(index).is_some_and(|word| first_field(&[word]).is_some()) {
        words.remove(index);
    }
    // Only words right after the field count: `reset-seconds` is a unit, and `reset-audio-seconds` a quota.
    let mut take = |wanted: &[&str]| {
        let is_next = words.get(index).is_some_and(|word| wanted.contains(word));
        is_next.then(|| words.remove(index)).is_some()
    };
    if matches!(field, Field::Reset(_)) && take(&["after", "in"]) {
        field = Field::ResetAfter(ResetFormat::Auto);
    } else if matches!(field, Field::Reset(_)) && take(&["time", "date"]) {
        field = Field::ResetTime(ResetFormat::Auto);
    }
    if field == Field::Used && take(&["percent"]) {
        field = Field::Utilization(100.0);
    } else if matches!(field, Field::Window(_)) && take(&["minutes"]) {
        field = Field::Window(MINUTE);
    }
    let units: [(&[&str], _, _); 2] = [
        (&["ms", "millis", "milliseconds"], ResetFormat::Milliseconds, 1e-3),
        (&["seconds", "secs", "sec"], ResetFormat::Seconds, 1.0),
    ];
    match &mut field {
        Field::Reset(format) | Field::ResetAfter(format) | Field::ResetTime(format) => {
            *format = units.iter().find(|(words, ..)| take(words)).map_or(*format, |(_, format, _)| *format);
        }
        Field::Window(unit) => *unit = units.iter().find(|(words, ..)| take(words)).map_or(*unit, |(.., unit)| *unit),
        _ => {}
    }
    Some(field)
}

fn quota<'a>(spelling: &str, prefix: &'a str, words: &[&'a str]) -> Option<Quota> {
    let is_word = |word: &&str| !word.is_empty() && !FILLERS.contains(word);
    let names_quota = |word: &&'a str| QUALIFIERS.contains(word) || named_window(&[as_noun(word)]).is_some();
    let (mut all, vendor): (Vec<&str>, Vec<&str>) = prefix.split('-').filter(is_word).partition(names_quota);
    all.extend(words.iter().copied().filter(is_word));

    // Kong names a window such as 30 s by its bare seconds.
    let is_seconds = matches!(all[..], [word] if word.parse().is_ok_and(|number: u32| number > LARGEST_ORDINAL));
    let seconds = is_seconds.then(|| format!("{}s", all[0]));
    let mut all = seconds.as_deref().map_or(all, |seconds| vec![seconds]);

    let nouns: Vec<&str> = all.iter().copied().map(as_noun).collect();
    let window = (0..nouns.len()).find_map(|start| {
        let (length, seconds) = named_window(&nouns[start..])?;
        Some((start..start + length, seconds))
    });
    let span = window.as_ref().map_or(0..0, |(span, _)| span.clone());
    all.drain(span.clone());
    let stem = if all.is_empty() { UNNAMED.to_owned() } else { all.join("_") };
    let bucket = bucket_name(&[&[stem.as_str()], &nouns[span]].concat().join("_"))?;
    let window = window.map(|(_, seconds)| seconds);
    Some(Quota { vendor: vendor.join("_"), window, ..Quota::new(spelling, &stem, bucket) })
}

fn as_noun(word: &str) -> &str {
    ADVERBS.iter().find(|(adverb, _)| *adverb == word).map_or(word, |(_, noun)| noun)
}

/// The window that these words start with (`10-second`, `5h`, `day`), and how many words it takes.
fn named_window(words: &[&str]) -> Option<(usize, f64)> {
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    match *words {
        [count, unit, ..] if is_number(count) => Some((2, values::window(&format!("{count}{unit}"), 1.0)?)),
        [word @ ("second" | "sec" | "minute" | "min" | "hour" | "day" | "week" | "month" | "year"), ..] => {
            Some((1, values::unit_seconds(word)?))
        }
        [word, ..] if values::duration(word).is_some() => Some((1, values::window(word, 1.0)?)),
        _ => None,
    }
}
