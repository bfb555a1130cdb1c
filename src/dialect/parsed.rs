//! One pass over a response's headers, which sorts what they say.

use strum::EnumCount;

use super::custom::Custom;
use super::draft::{Draft, Drafts, MAX_DRAFTS};
use super::meaning::{Compound, Context, Field, Meaning, Quota};
use super::names::with_names;
use super::providers::{self, Provider};
use super::values::{self, Moment};
use super::{commas, compound};
use crate::model::{Header, Label, Usage};
use crate::settings::providers::ResetFormat;

const LONGEST_VALUE: usize = 8192;
const MAX_UNREAD: usize = 16;
const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/// Other APIs send `x-ratelimit-resource` too, with other values.
const GITHUB_RESOURCES: [&str; 4] = ["core", "search", "graphql", "code_search"];

#[derive(Default)]
pub struct ParsedHeaders<'a> {
    pub drafts: Drafts,
    pub unread: Vec<Label>,
    /// Some header was about a quota, readable or not.
    pub has_quota_headers: bool,
    /// A gateway passed on the provider's quotas, so those under plain names are its own.
    pub has_upstream_quotas: bool,
    context: [Option<&'a str>; Context::COUNT],
    signature: Option<usize>,
    /// Values whose commas may be thousands separators.
    ambiguous: Vec<(&'a Header<'a>, Meaning)>,
}

impl<'a> ParsedHeaders<'a> {
    pub fn read(&mut self, headers: &'a [Header<'_>], custom: Option<&Custom>) {
        with_names(|names| {
            for header in headers {
                let name = names.look_up(&header.name);
                if let Some(rank) = name.signature {
                    self.signature = Some(self.signature.map_or(rank, |best| best.min(rank)));
                }
                match custom.and_then(|custom| custom.meaning(&header.name)).unwrap_or(&name.meaning) {
                    Meaning::Unrelated | Meaning::Ignored(_) => {}
                    meaning => self.note(header, meaning, name.is_upstream),
                }
            }
        });
        if !self.ambiguous.is_empty() {
            self.read_ambiguous();
        }
    }

    fn note(&mut self, header: &'a Header<'_>, meaning: &Meaning, is_upstream: bool) {
        let Some(value) = present(&header.value) else { return };
        let read = match meaning {
            // Some clients split an HTTP date at its comma. The part after the weekday is enough.
            Meaning::Context(_) if WEEKDAYS.contains(&value) => Some(()),
            Meaning::Context(context) => {
                let kept = &mut self.context[*context as usize];
                *kept = kept.filter(|_| !is_upstream).or(Some(value));
                (!context.is_wait() || wait(*context, value).is_some()).then_some(())
            }
            Meaning::Field(quota, _) | Meaning::Compound(quota, _) if !self.admits(quota, is_upstream) => Some(()),
            _ if value.len() > LONGEST_VALUE => None,
            Meaning::Field(quota, field) => self.drafts.read(quota, *field, value),
            Meaning::Compound(quota, kind) => compound::read(&mut self.drafts, quota, *kind, value),
            _ => None,
        };
        if read.is_none() {
            self.postpone_or_note_unread(header, meaning);
        }
    }

    #[cold]
    fn postpone_or_note_unread(&mut self, header: &'a Header<'_>, meaning: &Meaning) {
        let value = header.value.trim_ascii();
        let is_count = matches!(meaning, Meaning::Field(..) | Meaning::Compound(_, Compound::State));
        let has_room = self.ambiguous.len() < MAX_DRAFTS && value.len() <= LONGEST_VALUE;
        if is_count && has_room && commas::may_be_thousands(value) {
            self.ambiguous.push((header, meaning.clone()));
        } else {
            self.note_unread(&header.name);
        }
    }

    #[cold]
    fn read_ambiguous(&mut self) {
        let mut ambiguous = std::mem::take(&mut self.ambiguous);
        // Limits go first, since the counts are checked against them.
        ambiguous.sort_by_key(|(_, meaning)| match meaning {
            Meaning::Field(_, Field::Limit) | Meaning::Compound(..) => 0,
            Meaning::Field(_, Field::Remaining | Field::Used) => 1,
            _ => 2,
        });
        let sends_lists = self.signed_by().is_some_and(|row| !row.list_windows.is_empty());
        for (header, meaning) in &ambiguous {
            let value = header.value.trim_ascii();
            let copies = ambiguous.iter().filter(|(other, _)| other.name.eq_ignore_ascii_case(&header.name)).count();
            let resolve = |quota: &Quota, field, drafts: &Drafts| {
                let others = drafts.all.iter().filter(|draft| draft.quota.key == quota.key);
                let others: Vec<_> = others.map(|draft| (draft.limit, draft.remaining)).collect();
                commas::disambiguate(value, field, copies, &others).or(sends_lists.then(|| commas::as_list(value)))
            };
            let read = match meaning {
                Meaning::Field(quota, field) => {
                    resolve(quota, *field, &self.drafts).and_then(|value| self.drafts.read(quota, *field, &value))
                }
                Meaning::Compound(quota, kind) => resolve(quota, Field::Limit, &self.drafts)
                    .and_then(|value| compound::read(&mut self.drafts, quota, *kind, &value)),
                _ => None,
            };
            if read.is_none() {
                self.note_unread(&header.name);
            }
        }
    }

    /// Beside the provider's quotas, a gateway's plain names are copies or guesses. Its limits on keys and teams are real.
    fn admits(&mut self, quota: &Quota, is_upstream: bool) -> bool {
        self.has_quota_headers = true;
        if is_upstream && !self.has_upstream_quotas {
            self.forget_gateway_quotas();
        }
        is_upstream == self.has_upstream_quotas || quota.is_gateways
    }

    #[cold]
    fn forget_gateway_quotas(&mut self) {
        self.has_upstream_quotas = true;
        self.drafts.all.retain(|draft| draft.quota.is_gateways);
        self.drafts.policies.clear();
        self.ambiguous.clear();
    }

    #[cold]
    pub fn note_unread(&mut self, name: &str) {
        let name = Label::identity(&name.to_ascii_lowercase());
        if self.unread.len() < MAX_UNREAD && !self.unread.contains(&name) {
            self.unread.push(name);
        }
    }

    /// The provider that these headers can only have come from.
    pub fn signed_by(&self) -> Option<&'static Provider> {
        let is_github = |draft: &Draft| draft.used.is_some() && GITHUB_RESOURCES.contains(&draft.bucket().as_str());
        match self.signature {
            Some(rank) => Some(providers::at_rank(rank)),
            None if self.drafts.all.iter().any(is_github) => providers::named("github"),
            // No other policy field names its limiter.
            None if self.drafts.policies.iter().any(|policy| policy.limiter.is_some()) => {
                providers::named("huggingface")
            }
            None => None,
        }
    }

    pub fn text(&self, context: Context) -> Option<&'a str> {
        self.context[context as usize]
    }

    /// The first of the values that a proxy may have joined.
    pub fn first(&self, context: Context) -> Option<&'a str> {
        let text = self.text(context)?;
        Some(memchr::memchr(b',', text.as_bytes()).map_or(text, |end| text[..end].trim_ascii()))
    }

    pub fn is_cached(&self) -> bool {
        self.first(Context::Age).and_then(values::number).is_some_and(|age| age > 0.0)
            || self.first(Context::FromCache).is_some_and(is_true)
    }

    /// Discord's limit on all of a bot's calls refused this one.
    pub fn is_global(&self) -> bool {
        self.has_scope("global") || self.first(Context::IsGlobal).is_some_and(is_true)
    }

    /// Others have used up a limit on this one resource, which the caller's buckets do not show.
    pub fn is_shared(&self) -> bool {
        self.has_scope("shared")
    }

    fn has_scope(&self, name: &str) -> bool {
        self.first(Context::LimitScope).is_some_and(|scope| scope.eq_ignore_ascii_case(name))
    }

    /// The token counts that Bedrock sends as headers.
    pub fn usage(&self) -> Usage {
        let count = |context| values::number(self.first(context)?).filter(|count| *count >= 0.0);
        Usage {
            input_tokens: count(Context::InputTokens),
            output_tokens: count(Context::OutputTokens),
            cache_read_tokens: count(Context::CacheReadTokens),
            cache_write_tokens: count(Context::CacheWriteTokens),
            ..Usage::default()
        }
    }

    /// The wait that was asked for, and the header that gave it.
    pub fn retry_after(&self) -> Option<(Context, Moment)> {
        let ranked = [Context::RetryAfterMs, Context::RetryAfter, Context::VendorRetryAfter];
        ranked.into_iter().find_map(|context| Some((context, wait(context, self.text(context)?)?)))
    }
}

fn is_true(flag: &str) -> bool {
    flag != "0" && !flag.eq_ignore_ascii_case("false")
}

/// The trimmed value, unless it is empty or an access log's mark for absent.
pub fn present(value: &str) -> Option<&str> {
    Some(value.trim_ascii()).filter(|value| !matches!(*value, "" | "-"))
}

fn wait(context: Context, value: &str) -> Option<Moment> {
    let format = if context == Context::RetryAfterMs { ResetFormat::Milliseconds } else { ResetFormat::Seconds };
    let first = |value: &str| values::moments(value).find_map(|item| values::moment(item, format));
    if commas::may_be_thousands(value) { first(&commas::disambiguate_alone(value)?) } else { first(value) }
}
