//! Captures to observations.
//!
//! `names` gives each header a meaning, `sheet` gathers the values into drafts, `reconcile` leaves one draft per quota,
//! and `report` finishes each by the provider's row in `providers`.

mod address;
mod body;
mod clock;
mod commas;
mod compound;
mod custom;
mod draft;
mod explain;
mod json;
mod meaning;
mod names;
mod outcome;
mod pattern;
mod providers;
mod reconcile;
mod report;
pub mod sending;
mod sheet;
mod site;
mod values;

pub use explain::{Explanation, Verdict};

use std::borrow::Cow;

use self::clock::Clock;
use self::custom::Custom;
use self::draft::{Fate, Flaw};
use self::meaning::{Context, Meaning};
use self::names::{Name, with_names};
use self::providers::{Provider, Sends};
use self::sheet::Sheet;
use self::site::{Site, Sites, given};
use crate::model::{Capture, Label, Observation, Outcome, Phase, ScopeId, window};
use crate::settings::providers::{Providers, may_hold_credential};

/// Reads every dialect, built in and configured.
#[derive(Debug)]
pub struct Dialects {
    sites: Sites,
    customs: Vec<Custom>,
}

impl Default for Dialects {
    fn default() -> Self {
        Self::new(&Providers::default())
    }
}

impl Dialects {
    pub fn new(providers: &Providers) -> Self {
        Self { sites: Sites::new(providers), customs: providers.dialects.iter().map(Custom::new).collect() }
    }

    /// The short names of the built-in providers.
    pub fn provider_names() -> impl Iterator<Item = &'static str> {
        providers::PROVIDERS.iter().map(|row| row.name)
    }

    /// `now` is wall time, and stands in for a capture's missing `time`.
    #[inline]
    pub fn normalize(&self, capture: &Capture<'_>, now: f64) -> Observation {
        self.observe(capture, now, &mut Sheet::default())
    }

    /// The scope that [`Self::normalize`] gives this capture. It needs no headers, so it also serves a planned call.
    pub fn scope(&self, capture: &Capture<'_>) -> ScopeId {
        self.normalize(capture, 0.0).scope
    }

    /// Whether a header of this name, in any letter case, bears on rate limits or their scope. Never a credential.
    pub fn is_relevant(&self, name: &str) -> bool {
        let is_built_in = with_names(|names| match names.look_up(name) {
            Name { meaning: Meaning::Unrelated, signature: None, .. } => false,
            Name { meaning: Meaning::Field(..), .. } => true,
            _ => !may_hold_credential(name),
        });
        is_built_in || self.customs.iter().any(|custom| custom.meaning(name).is_some())
    }

    /// Sets `charge` from `usage`. [`Self::normalize`] does so, and so must whoever changes `usage` afterwards.
    pub fn price(&self, call: &mut Observation) {
        call.charge = call.usage;
    }

    /// What a sender may pass on of this response header, if anything.
    pub fn safe_header<'a>(&self, name: &str, value: &'a str) -> Option<Cow<'a, str>> {
        let is_sent = sending::is_sent(name) || self.customs.iter().any(|custom| custom.meaning(name).is_some());
        is_sent.then(|| sending::safe_value(name, value))?
    }

    fn custom(&self, provider: &Label) -> Option<&Custom> {
        self.customs.iter().find(|custom| custom.provider == *provider)
    }

    fn observe<'a>(&self, capture: &'a Capture<'_>, now: f64, sheet: &mut Sheet<'a>) -> Observation {
        let site = self.sites.locate(capture);
        let custom = self.custom(&site.provider);
        sheet.read(&capture.headers, custom);
        let row = site.dialect(sheet);

        let is_cached = sheet.is_cached();
        let processing_ms = || sheet.first(Context::ProcessingMs).filter(|_| !is_cached).and_then(values::number);
        let duration = capture.duration_ms.or_else(processing_ms).map(|milliseconds| milliseconds / 1e3);
        let duration = duration.filter(|seconds| (0.0..=window::DAY).contains(seconds));
        let date = sheet.text(Context::Date).filter(|_| !is_cached).and_then(values::date);
        let clock = Clock::new(capture.time.filter(|time| time.is_finite()), duration, date, now);

        let mut call = Observation {
            scope: self.sites.scope(capture, &site, row, sheet),
            client: given(&capture.client).map(Label::identity).unwrap_or_default(),
            status: capture.status,
            time: clock.time,
            duration,
            date,
            clock_skew: clock.skew,
            usage: capture.usage,
            charge: capture.usage,
            retry_count: capture.retry_count,
            reservation: given(&capture.reservation).map(Label::new),
            priority: capture.priority,
            phase: capture.phase,
            ..Observation::default()
        };
        if capture.phase == Phase::Usage {
            sheet.drafts.drop_all(Flaw::UsageOnly);
        } else {
            call.retry_after = sheet.retry_after().and_then(|(_, moment)| clock.wait(moment));
            if date.is_none() && !is_cached && sheet.text(Context::Date).is_some() {
                sheet.note_unread("date");
            }
            call.unread_headers = std::mem::take(&mut sheet.unread);
            call.headers_missing = !sheet.has_quota_headers && !is_cached && expects_headers(capture, &site, row);
            if is_cached {
                sheet.drafts.drop_all(Flaw::Cached);
            }
            add_reports(&mut call, sheet, &site, row, &clock);
            call.is_free = call.status == Some(304)
                && (row.not_modified_is_free_above)
                    .is_some_and(|least| call.reports.iter().any(|report| report.limit > Some(least)));
        }

        let code = given(&capture.error_code).or(sheet.text(Context::ErrorCode));
        call.outcome = outcome::outcome(&call, code, row, custom.map_or(&[], |custom| &custom.throttle_statuses));
        if call.outcome == Outcome::Throttled {
            if row.lone_reset_is_wait && call.retry_after.is_none() {
                let resets = sheet.drafts.all.iter().filter(|draft| draft.is_lone_reset());
                call.retry_after = resets.filter_map(|draft| Some(clock.reset(draft.reset?)?.after)).reduce(f64::max);
            }
            call.ran_out = outcome::ran_out(&call, row);
        }
        call
    }
}

fn add_reports(call: &mut Observation, sheet: &mut Sheet<'_>, site: &Site<'_>, row: &Provider, clock: &Clock) {
    reconcile::reconcile(&mut sheet.drafts, row);
    let project = sheet.first(Context::Project);
    for draft in sheet.drafts.all.iter().filter(|draft| draft.fate == Fate::Kept) {
        call.reports.push(report::report(draft, row, &site.address, project, clock));
    }
    if let Some(workspace) = project.filter(|_| row.sums_tokens) {
        report::assign_workspace(&mut call.reports, workspace);
    }
}

/// Refusals and errors often come without rate-limit headers, so only a success can miss them.
fn expects_headers(capture: &Capture<'_>, site: &Site<'_>, row: &Provider) -> bool {
    matches!(capture.status, Some(200..300))
        && match row.sends_headers {
            Sends::Unsure => false,
            // A signature alone may come from the provider's web site, or from a server with no limits set.
            Sends::Always => site.row.is_some(),
            Sends::PathsEndingIn(endings) => endings.iter().any(|ending| site.address.path.ends_with(ending)),
        }
}
