//! One capture, from its URL, headers and body to an observation.

use std::borrow::Cow;

use super::body::BodyFacts;
use super::body::parts::Parts;
use super::clock::Clock;
use super::custom::Custom;
use super::draft::DropReason;
use super::matcher::{ProviderMatch, ProviderMatcher, given};
use super::meaning::{Context, Meaning};
use super::names::{Name, with_names};
use super::parsed::ParsedHeaders;
use super::price::Prices;
use super::provider_label::provider_label;
use super::providers::{self, ANY, Provider, Sends};
use super::route::Route;
use super::{blame, named_limit, outcome, reconcile, report, sending, values, wait};
use crate::model::{Capture, Label, Observation, Outcome, Phase, ScopeId, Usage, Wall, window};
use crate::settings::providers::{Providers, may_hold_credential};

/// Reads every dialect, built in and configured.
#[derive(Debug)]
pub struct Dialects {
    pub(super) matcher: ProviderMatcher,
    customs: Vec<Custom>,
    prices: Prices,
    /// The providers that the config's hosts and dialects define.
    configured: Vec<Label>,
}

impl Default for Dialects {
    fn default() -> Self {
        Self::new(&Providers::default())
    }
}

impl Dialects {
    pub fn new(providers: &Providers) -> Self {
        let of_hosts = providers.hosts.iter().filter_map(|host| host.provider.as_deref());
        let of_dialects = providers.dialects.iter().map(|dialect| dialect.provider.as_str());
        Self {
            matcher: ProviderMatcher::new(providers),
            customs: providers.dialects.iter().map(Custom::new).collect(),
            prices: Prices::new(&providers.prices),
            configured: of_hosts.chain(of_dialects).map(provider_label).collect(),
        }
    }

    /// The short names of the built-in providers.
    pub fn provider_names() -> impl Iterator<Item = &'static str> {
        providers::all().map(|row| row.name)
    }

    /// The provider that a name probably means, if it is a typo or a host of one. `None` for a provider's own name.
    pub fn near_miss(&self, name: &str) -> Option<&str> {
        let name = provider_label(name);
        let known = || self.configured.iter().map(Label::as_str).chain(providers::all().map(|row| row.name));
        if name.contains(['*', '?']) || known().any(|known| name == known) {
            return None;
        }
        let by_host = self.matcher.known_host(&name).map(|(row, _)| row.name);
        let most_edits = if name.len() < 7 { 1 } else { 2 };
        let edits = known().map(|known| (strsim::damerau_levenshtein(&name, known), known));
        by_host.or(edits.filter(|(edits, _)| *edits <= most_edits && name.len() > 3).min().map(|(_, known)| known))
    }

    /// `now` stands in for a capture's missing `time`. A planned call is a capture with no status.
    #[inline]
    pub fn normalize(&self, capture: &Capture<'_>, now: Wall) -> Observation {
        self.observe(capture, now, &mut ParsedHeaders::default())
    }

    /// The scope that [`Self::normalize`] gives this capture.
    pub fn scope(&self, capture: &Capture<'_>) -> ScopeId {
        self.normalize(capture, Wall::default()).scope
    }

    /// Sets `charge` from `usage`. [`Self::normalize`] does so, and so must whoever changes `usage` afterwards.
    pub fn price(&self, call: &mut Observation) {
        self.prices.charge(providers::named(&call.dialect).unwrap_or(&ANY), call);
    }

    /// Whether a header of this name, in any letter case, bears on rate limits or their scope. Never a credential.
    pub fn is_relevant(&self, name: &str) -> bool {
        let is_built_in = with_names(|names| match names.look_up(name) {
            Name { meaning: Meaning::Unrelated, signature: None, .. } => false,
            Name { meaning: Meaning::Field(..), .. } => true,
            _ => !may_hold_credential(name),
        });
        is_built_in || self.is_configured(name)
    }

    /// What a sender may pass on of this response header, if anything.
    pub fn safe_header<'a>(&self, name: &str, value: &'a str) -> Option<Cow<'a, str>> {
        self.header_rule(name)?.safe_value(value)
    }

    /// `None` if a sender never passes on a response header of this name.
    pub fn header_rule(&self, name: &str) -> Option<sending::HeaderRule> {
        sending::HeaderRule::of(name, self.is_configured(name))
    }

    fn is_configured(&self, header: &str) -> bool {
        self.customs.iter().any(|custom| custom.meaning(header).is_some())
    }

    pub(super) fn custom(&self, provider: &Label) -> Option<&Custom> {
        self.customs.iter().find(|custom| custom.provider == *provider)
    }

    pub(super) fn observe<'a>(
        &self,
        capture: &'a Capture<'_>,
        now: Wall,
        parsed: &mut ParsedHeaders<'a>,
    ) -> Observation {
        let matched = self.matcher.locate(capture);
        let custom = self.custom(&matched.provider);
        parsed.read(&capture.headers, custom);
        // A call that produced output succeeded, even if the capture has no status.
        let status = capture.status.or((capture.usage.output_tokens > Some(0.0)).then_some(200));
        let parts = capture.body.as_deref().map(|body| Parts::of(status, body.as_bytes())).unwrap_or_default();
        let row = matched.dialect(parsed, parts.error.as_deref());

        let is_cached = parsed.is_cached();
        let processing_ms = || parsed.first(Context::ProcessingMs).filter(|_| !is_cached).and_then(values::number);
        let duration = capture.duration_ms.or_else(processing_ms).map(|milliseconds| milliseconds / 1e3);
        let duration = duration.filter(|seconds| (0.0..=window::DAY).contains(seconds));
        let date = parsed.text(Context::Date).filter(|_| !is_cached).and_then(values::date);
        let clock = Clock::new(capture.time.filter(|time| time.0.is_finite()), duration, date, now);

        let Route { name: route, resource } = Route::of(row, &matched.address);
        let mut usage = sending::usage_of(capture);
        if usage.total().is_none() && capture.phase == Phase::Complete {
            usage = Usage { max_tokens: usage.max_tokens, ..parsed.usage() };
        }
        let mut call = Observation {
            scope: self.matcher.scope(capture, &matched, row, parsed),
            dialect: Label::fixed(row.name),
            client: given(&capture.client).map(Label::identity).unwrap_or_default(),
            project: parsed.first(Context::Project).map(Label::identity).unwrap_or_default(),
            route,
            status: capture.status,
            time: clock.time,
            duration,
            date,
            clock_skew: clock.skew,
            usage,
            is_free: sending::FREE_PATH_ENDINGS.iter().any(|ending| matched.address.path.ends_with(ending)),
            retry_count: capture.retry_count,
            reservation: given(&capture.reservation).map(Label::new),
            phase: capture.phase,
            priority: capture.priority,
            ..Observation::default()
        };
        if capture.phase == Phase::Usage {
            parsed.drafts.drop_all(DropReason::UsageOnly);
        } else {
            call.retry_after = parsed.retry_after().and_then(|(_, moment)| clock.wait(moment));
            if date.is_none() && !is_cached && parsed.text(Context::Date).is_some() {
                parsed.note_unread("date");
            }
            call.unread_headers = std::mem::take(&mut parsed.unread);
            call.headers_missing = !parsed.has_quota_headers && !is_cached && expects_headers(capture, &matched, row);
            if is_cached {
                parsed.drafts.drop_all(DropReason::Cached);
            }
            add_reports(&mut call, parsed, row, &resource, &clock);
        }

        let code = given(&capture.error_code).or(parsed.text(Context::ErrorCode));
        let body = BodyFacts::read(&parts, code, capture.status, row.name);
        let cost = body.cost.as_ref().filter(|_| !is_cached).map(|cost| named_limit::cost_report(cost, call.time));
        if let Some(cost) = cost.filter(|cost| call.reports.iter().all(|report| report.bucket != cost.bucket)) {
            call.reports.push(cost);
        }
        call.outcome = outcome::outcome(&call, &body, row, custom.map_or(&[], |custom| &custom.throttle_statuses));
        self.prices.charge(row, &mut call);
        if call.outcome.is_refusal() {
            call.retry_after = wait::wait(&call, body.wait, parsed, row, &matched.address, &clock);
        }
        if call.outcome == Outcome::Throttled {
            let price = self.prices.of(row, &call.scope);
            blame::blame(&mut call, &body, parsed, row, price);
        }
        call
    }
}

fn add_reports(
    call: &mut Observation,
    parsed: &mut ParsedHeaders<'_>,
    row: &Provider,
    resource: &Label,
    clock: &Clock,
) {
    reconcile::reconcile(&mut parsed.drafts, row, resource);
    for draft in parsed.drafts.all.iter().filter(|draft| draft.is_kept()) {
        let report = report::report(draft, row, call, resource, clock);
        call.reports.push(report);
    }
    if row.sums_tokens && !call.project.is_empty() {
        report::assign_workspace(&mut call.reports, &call.project);
    }
    call.is_free |= call.status == Some(304)
        && (row.not_modified_is_free_above)
            .is_some_and(|least| call.reports.iter().any(|report| report.limit > Some(least)));
}

/// Refusals and errors often come without rate-limit headers, so only a success can miss them.
fn expects_headers(capture: &Capture<'_>, matched: &ProviderMatch<'_>, row: &Provider) -> bool {
    matches!(capture.status, Some(200..300))
        && match row.sends_headers {
            Sends::Unsure => false,
            // A signature alone may come from the provider's web site, or from a server with no limits set.
            Sends::Always => matched.row.is_some(),
            Sends::PathsEndingIn(endings) => endings.iter().any(|ending| matched.address.path.ends_with(ending)),
        }
}
