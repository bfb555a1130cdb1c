//! One response, in plain words.

use serde::Serialize;

use crate::model::window::{HOUR, MINUTE};
use crate::model::{LimiterKind, Observation, Outcome, Reason, Report, Unit, words};

const BACK_OFF: &str = "back off, doubling the wait after each refusal";

#[derive(Serialize)]
pub struct Diagnosis {
    pub verdict: String,
    /// The limit that refused the call, or else all that the response reports.
    pub limits: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

impl Diagnosis {
    pub fn of(call: &Observation) -> Self {
        let blamed = call.ran_out.map(|index| &call.reports[index]).or_else(|| exceeded(call));
        let limits = match blamed {
            Some(report) => vec![figures(report, asked(call, report))],
            None => call.reports.iter().map(|report| figures(report, None)).collect(),
        };
        let who = caller(call);
        let status = call.status.map(|status| format!(" with status {status}")).unwrap_or_default();
        let retry = call.retry_after.map_or(BACK_OFF.to_owned(), |wait| format!("retry in {}", words::duration(wait)));
        let (cause, waiting, advice) = match (call.outcome, call.reason, blamed) {
            (Outcome::Ok | Outcome::Error, ..) => {
                let verdict = match (call.outcome, call.status) {
                    (Outcome::Error, _) => {
                        format!("Not a rate limit: the call to {who} failed{status}, and nothing in it names one.")
                    }
                    (_, Some(_)) => format!("Not refused: {who} answered{status}."),
                    _ => "No refusal found: this has no status, and no error that names a limit.".to_owned(),
                };
                let empty = call.reports.iter().find(|report| !report.is_advisory && report.remaining == Some(0.0));
                let advice = empty.map(|report| format!("Hold the next call: `{}` has nothing left.", report.bucket));
                let wait = call.retry_after.filter(|wait| *wait > 0.0).map(words::duration);
                let waiting = wait.map(|wait| format!("the response asks for {wait}."));
                return Self { verdict, limits, waiting, advice };
            }
            (Outcome::QuotaExhausted, ..) => (
                "the account is out of credit, or has reached a spend cap".to_owned(),
                "does not help. This is billing, not a rate limit.".to_owned(),
                "Stop retrying. Add credit or raise the cap in the provider's billing settings.",
            ),
            (Outcome::Overloaded, ..) => (
                "the provider is overloaded, which is no limit of yours".to_owned(),
                format!("helps: {retry}."),
                "Retry with jitter, or fall back to another model, region or provider.",
            ),
            (_, Some(Reason::Exhausted), Some(report)) => (
                format!("the `{}` limit had too little left", report.bucket),
                wait_for(call, report).unwrap_or(format!("helps: {retry}.")),
                advice_for(report),
            ),
            (_, Some(Reason::TooLarge), None) if call.requested.or(call.charge.total()).is_none() => (
                "the call is larger than a whole limit, or your plan's limit for it is 0".to_owned(),
                "does not help. The same call will always be refused.".to_owned(),
                "Send a smaller call, or move to a plan or model that allows it.",
            ),
            (_, Some(Reason::TooLarge), _) => (
                "the call is larger than the whole limit".to_owned(),
                "does not help. The same call will always be refused.".to_owned(),
                "Split the call or shorten it (max_tokens may count too), or ask for a higher limit.",
            ),
            (_, Some(Reason::Ramp), _) => (
                "traffic grew too fast, which is limited apart from its level".to_owned(),
                format!("helps: {retry}."),
                "Go back to the earlier rate, and raise it in steps over several minutes.",
            ),
            (_, Some(Reason::Secondary), _) => (
                "a secondary limit, which the rate-limit headers do not show".to_owned(),
                format!("helps: {}.", if call.retry_after.is_some() { &retry } else { "wait at least a minute" }),
                "Pause all calls to this provider. Then send them one at a time, and space out writes.",
            ),
            (_, Some(Reason::Concurrency), _) => (
                "too many calls were in flight at once".to_owned(),
                format!(
                    "helps: {}.",
                    if call.retry_after.is_some() { &retry } else { "retry when another call has ended" }
                ),
                "Run fewer calls in parallel.",
            ),
            _ => (
                "a rate limit, but this does not show which".to_owned(),
                format!("probably helps: {retry}."),
                "If you have more of the response (`curl -si` shows it all), paste that. Otherwise, slow down.",
            ),
        };
        let verdict = format!("Refused by {who}: {cause}.");
        Self { verdict, limits, waiting: Some(waiting), advice: Some(advice.to_owned()) }
    }
}

fn caller(call: &Observation) -> String {
    let provider = if call.scope.provider == "unknown" { "the provider" } else { &call.scope.provider };
    let details: Vec<&str> =
        [&*call.scope.account, &*call.scope.model].into_iter().filter(|name| !name.is_empty()).collect();
    if details.is_empty() { provider.to_owned() } else { format!("{provider} ({})", details.join(", ")) }
}

/// What the call asked of this bucket, where its size is not just one request.
fn asked(call: &Observation, report: &Report) -> Option<f64> {
    call.requested.or_else(|| report.unit.cost(&call.charge)).filter(|_| report.unit != Unit::Requests)
}

/// The limit that a call which is too large exceeds.
fn exceeded(call: &Observation) -> Option<&Report> {
    let is_exceeded = |report: &&Report| report.limit.is_some_and(|limit| asked(call, report) > Some(limit));
    call.reports.iter().find(is_exceeded).filter(|_| call.reason == Some(Reason::TooLarge))
}

/// `tokens_day: 100,000 per day; 2,600 left; the call asked for 3,100`.
fn figures(report: &Report, asked: Option<f64>) -> String {
    let amount =
        |amount: f64| if amount < 10.0 { ((amount * 1e4).round() / 1e4).to_string() } else { words::count(amount) };
    let period = words::limit(0.0, report.window);
    let facts = [
        report.limit.map(|limit| format!("{}{}", amount(limit), &period[1..])),
        report.remaining.map(|left| format!("{} left", amount(left))),
        report.used.map(|used| format!("{} used", amount(used))),
        asked.map(|asked| format!("the call asked for {}", amount(asked))),
        report
            .reset
            .filter(|reset| reset.after > 0.0)
            .map(|reset| format!("resets in {}", words::duration(reset.after))),
        report.is_advisory.then(|| "not enforced".to_owned()),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    format!(
        "{}: {}",
        report.bucket,
        if facts.is_empty() { "its size is not given".to_owned() } else { facts.join("; ") }
    )
}

/// What the bucket says of the wait, where the provider gave none or a misleading one.
fn wait_for(call: &Observation, report: &Report) -> Option<String> {
    let reset = report.reset.map(|reset| reset.after).filter(|after| *after > 0.0);
    let is_fixed = report.limiter == Some(LimiterKind::FixedWindow);
    let text = match (call.retry_after, reset, report.window) {
        (Some(wait), Some(reset), _) if is_fixed && reset > wait + MINUTE => format!(
            "helps only when the limit resets, in {}, although the response says to retry in {}.",
            words::duration(reset),
            words::duration(wait)
        ),
        (Some(_), ..) => return None,
        (None, Some(reset), _) if is_fixed => {
            format!("helps: retry in {}, when the limit resets.", words::duration(reset))
        }
        (None, Some(longest), _) | (None, None, Some(longest)) => {
            format!("helps: it takes at most {}.", words::duration(longest))
        }
        (None, None, None) => return None,
    };
    Some(text)
}

fn advice_for(report: &Report) -> &'static str {
    match (report.window > Some(HOUR), report.unit.counts_tokens()) {
        (true, _) => {
            "Spread the work over more time, move some to another model or account, or ask for a higher limit."
        }
        (false, true) => "Pace the calls (`ratewatch proxy --pace`), send fewer tokens, or ask for a higher limit.",
        (false, false) => "Pace the calls (`ratewatch proxy --pace`), batch or cache them, or ask for a higher limit.",
    }
}
