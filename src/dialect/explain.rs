//! What each rate-limit header was read as, or why it was ignored.

use std::slice;

use serde::Serialize;

use super::commas;
use super::dialects::Dialects;
use super::draft::{Draft, DraftState};
use super::meaning::{Compound, Context, Field, Meaning};
use super::names::with_names;
use super::parsed::{ParsedHeaders, present};
use super::reconcile::policy_of;
use super::values::{self, Moment};
use crate::model::{Capture, Header, Label, Observation, Wall};
use crate::settings::providers::may_hold_credential;

const WITHHELD: &str = "[withheld]";

/// One header that bears on rate limits. Nothing in it is secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// As it was sent.
    pub header: Label,
    /// As it was sent, but for credentials and partition keys.
    pub value: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// It is about a quota or a wait, and not about the account, the clock or a cache.
    #[serde(skip)]
    pub is_rate_limit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    ReadAs(String),
    Ignored(String),
}

impl Dialects {
    /// The observation, and how each relevant header went into it, in the order sent.
    pub fn explain(&self, capture: &Capture<'_>, now: Wall) -> (Observation, Vec<Explanation>) {
        let mut parsed = ParsedHeaders::default();
        let call = self.observe(capture, now, &mut parsed);
        let custom = self.custom(&self.matcher.locate(capture).provider);
        let explain = |header: &Header<'_>| {
            let name = with_names(|names| names.look_up(&header.name).clone());
            let meaning = custom.and_then(|custom| custom.meaning(&header.name)).unwrap_or(&name.meaning);
            let listed = Header { name: header.name.clone(), value: commas::as_list(&header.value).into() };
            let mut alone = ParsedHeaders::default();
            alone.read(slice::from_ref(header), custom);
            // Commas that are ambiguous in one header may have been resolved by the others.
            let was_resolved =
                |name| commas::may_be_thousands(header.value.trim_ascii()) && !call.unread_headers.contains(name);
            if alone.unread.iter().any(was_resolved) {
                alone = ParsedHeaders::default();
                alone.read(slice::from_ref(&listed), custom);
            }
            let verdict = match meaning {
                Meaning::Unrelated => return None,
                Meaning::Ignored(reason) => ignored(reason),
                Meaning::Unknown => ignored("its name is not understood"),
                _ if present(&header.value).is_none() => ignored("it is empty"),
                Meaning::Context(context) if alone.unread.is_empty() => {
                    context_verdict(*context, &alone, &parsed, &call)
                }
                Meaning::Field(quota, _) | Meaning::Compound(quota, _)
                    if parsed.has_upstream_quotas && !name.is_upstream && !quota.is_gateways =>
                {
                    ignored("it is the gateway's own, and the llm_provider- headers are the provider's")
                }
                _ if alone.unread.is_empty() => quota_verdict(meaning, &alone, &parsed, &call),
                _ if alone.drafts.all.iter().any(|draft| draft.has_count() || draft.reset.is_some()) => {
                    match quota_verdict(meaning, &alone, &parsed, &call) {
                        Verdict::ReadAs(meaning) => Verdict::ReadAs(format!("{meaning}; the rest cannot be read")),
                        ignored => ignored,
                    }
                }
                _ => ignored("its value cannot be read"),
            };
            let is_rate_limit = !matches!(meaning, Meaning::Context(context) if !context.is_wait() && !matches!(context, Context::LimitScope | Context::IsGlobal));
            let is_understood =
                alone.unread.is_empty() && matches!(meaning, Meaning::Field(..) | Meaning::Compound(..));
            let value = shown(header, is_understood);
            Some(Explanation { header: Label::identity(&header.name), value, verdict, is_rate_limit })
        };
        let explanations = capture.headers.iter().filter_map(explain).collect();
        (call, explanations)
    }
}

fn ignored(reason: impl ToString) -> Verdict {
    Verdict::Ignored(reason.to_string())
}

fn context_verdict(
    context: Context,
    alone: &ParsedHeaders<'_>,
    parsed: &ParsedHeaders<'_>,
    call: &Observation,
) -> Verdict {
    let is_account = || parsed.first(context).is_some_and(|account| Label::identity(account) == call.scope.account);
    let read_as = match context {
        _ if alone.text(context) != parsed.text(context) => return ignored("another value of this header was used"),
        Context::Date if call.date.is_some() => "the provider's clock",
        Context::Date => return ignored("it is no date, or the response is cached"),
        Context::Age | Context::FromCache if alone.is_cached() => "a cached response",
        Context::Age | Context::FromCache => "a fresh response",
        Context::Account if is_account() => "the account",
        Context::Account => return ignored("the capture or the config names the account"),
        Context::Project => "the owner of any project or workspace bucket",
        Context::ProcessingMs => "the call's duration, if the capture gives none",
        Context::ErrorCode => "the error code, if the capture gives none",
        Context::LimitScope | Context::IsGlobal if alone.is_global() => "a limit on all of the account's calls",
        Context::LimitScope if alone.is_shared() => "a limit on this resource, which others spend too",
        Context::LimitScope | Context::IsGlobal => return ignored("a description, not a count"),
        Context::InputTokens | Context::OutputTokens | Context::CacheReadTokens | Context::CacheWriteTokens => {
            "the call's usage, if the capture gives none"
        }
        _ => match parsed.retry_after() {
            Some((winner, _)) if winner != context => return ignored("a more exact header gives the wait"),
            _ if call.retry_after.is_some() => "retry_after",
            _ => return ignored("it is no believable wait"),
        },
    };
    Verdict::ReadAs(read_as.to_owned())
}

fn quota_verdict(
    meaning: &Meaning,
    alone: &ParsedHeaders<'_>,
    parsed: &ParsedHeaders<'_>,
    call: &Observation,
) -> Verdict {
    let all = &parsed.drafts.all;
    let is_source = |draft: &&Draft| match meaning {
        Meaning::Compound(_, Compound::Policy) => {
            policy_of(draft, &alone.drafts.policies).is_some()
                || alone.drafts.policies.iter().any(|policy| policy.name == draft.name && policy.limit == draft.limit)
        }
        _ => alone.drafts.all.iter().any(|own| own.quota.key == draft.quota.key && own.is_item == draft.is_item),
    };
    let mut verdict = ignored("it describes no quota that this response reports");
    let mut buckets: Vec<&str> = Vec::new();
    for source in all.iter().filter(is_source) {
        let mut draft = source;
        while let DraftState::Merged(into) = draft.state {
            draft = &all[usize::from(into)];
        }
        if let DraftState::Dropped(reason) = draft.state {
            let is_wait = parsed.retry_after().is_none() && call.retry_after.is_some() && draft.is_lone_reset();
            verdict = if is_wait { Verdict::ReadAs("retry_after".to_owned()) } else { ignored(reason) };
            continue;
        }
        let place = all.iter().take_while(|other| !std::ptr::eq(*other, draft)).filter(|other| other.is_kept()).count();
        let report = &call.reports[place];
        let sent_reset = alone.drafts.all.get(usize::from(source.position)).and_then(|own| own.reset);
        match meaning {
            Meaning::Field(_, Field::Limit) if source.limit.is_none() && source.window.is_none() => {
                verdict = ignored("it stands for unknown");
            }
            Meaning::Field(_, Field::Remaining) if report.remaining.is_none() => {
                verdict = ignored("it stands for unknown, or is above the limit")
            }
            Meaning::Field(..) if sent_reset.is_some() && sent_reset != draft.reset => {
                verdict = ignored("another header gives the reset");
            }
            Meaning::Field(..) if sent_reset.is_some() && report.reset.is_none() => {
                verdict = ignored("it is a zero date, or over a year away");
            }
            _ if buckets.contains(&report.bucket.as_str()) => {}
            _ => buckets.push(&report.bucket),
        }
    }
    if buckets.is_empty() {
        verdict
    } else {
        Verdict::ReadAs(format!("{} of {}", role(meaning, alone), buckets.join(", ")))
    }
}

fn role(meaning: &Meaning, alone: &ParsedHeaders<'_>) -> &'static str {
    let sent = alone.drafts.all.first();
    match meaning {
        Meaning::Field(_, Field::Window(_)) => "window",
        Meaning::Field(_, Field::Limit) if sent.is_some_and(|draft| draft.limit.is_none()) => "window",
        Meaning::Field(_, Field::Limit) => "limit",
        Meaning::Field(_, Field::Remaining) | Meaning::Compound(_, Compound::NamedRemaining) => "remaining",
        Meaning::Field(_, Field::Used) => "amount used",
        Meaning::Field(_, Field::Utilization(_)) => "fraction used",
        Meaning::Field(_, Field::FillRate) => "refill",
        Meaning::Field(_, Field::Name) => "name",
        Meaning::Field(..) if matches!(sent.and_then(|draft| draft.reset), Some(Moment::At(_))) => "reset (an instant)",
        Meaning::Field(..) => "reset (a duration)",
        Meaning::Compound(_, Compound::Policy) => "limit and window",
        Meaning::Compound(_, Compound::UsedOfLimit) => "amount used and limit",
        Meaning::Compound(_, Compound::Percentages) => "percentage used",
        _ if sent.is_some_and(|draft| draft.remaining.is_none() && draft.reset.is_none()) => "limit",
        _ => "state",
    }
}

/// In a value that was not understood, any long run of letters and digits may be a key.
fn shown(header: &Header<'_>, is_understood: bool) -> String {
    let value = without_partition_keys(&header.value);
    let screen = if is_understood { Label::new } else { Label::identity };
    let is_secret = (!is_understood && may_hold_credential(&header.name)) || screen(&value).starts_with("redacted-");
    if is_secret { WITHHELD.to_owned() } else { value }
}

fn without_partition_keys(value: &str) -> String {
    let mut shown = value.to_owned();
    for part in values::split(value, ',').flat_map(|item| values::split(item, ';')) {
        // Looking inside each part also covers a key behind an unclosed quote.
        let lower = part.to_ascii_lowercase();
        if let Some(start) = lower.find("pk=").or_else(|| lower.find("pk =")) {
            shown = shown.replacen(part, &format!("{}pk={WITHHELD}", &part[..start]), 1);
        }
    }
    shown
}
