//! What each finding and failure means, and what to do about it.

use super::{Evidence, Finding, Reason, Verdict};
use crate::model::words::plural;
use crate::model::{Label, number};
use crate::probe::api::Api;
use crate::probe::compare::{Compared, RETRY_HEADERS, State};
use crate::probe::reply::{Attempt, Path, RENAMED_PREFIX};

pub fn absent(headers: &[Compared], has_both_paths: bool) -> Option<Finding> {
    let names = names(headers, |header| header.state == State::Absent);
    let problem = match names.len() {
        0 if headers.iter().any(|header| !RETRY_HEADERS.contains(&header.name.as_str())) => return None,
        0 => "No rate-limit header arrived.".to_owned(),
        count => format!("{} did not arrive.", plural(count as u64, "required header")),
    };
    let blame = if has_both_paths { "The direct path lacks them too, so the gateway is not the cause. " } else { "" };
    let repair = format!("{blame}Check that this endpoint and account send them, and that any proxy allows these:");
    Some(finding(Verdict::HeadersAbsent, problem, &repair, names))
}

pub fn stripped(headers: &[Compared]) -> Option<Finding> {
    let lost = names(headers, |header| matches!(header.state, State::Stripped | State::Renamed));
    let problem = match headers.iter().filter(|header| header.state == State::Renamed).count() {
        _ if lost.is_empty() => return None,
        0 => format!("The gateway drops {}.", plural(lost.len() as u64, "header")),
        renamed => format!(
            "The gateway hides {} from the SDK, {renamed} behind the prefix {RENAMED_PREFIX}.",
            plural(lost.len() as u64, "header")
        ),
    };
    let repair = "Allow these response headers through the gateway, under these names:";
    Some(finding(Verdict::HeadersStripped, problem, repair, lost))
}

pub fn rewritten(headers: &[Compared]) -> Option<Finding> {
    let names = names(headers, |header| header.state == State::Rewritten || header.is_invented);
    let problem = format!("The gateway changes or invents {}.", plural(names.len() as u64, "header"));
    let repair = "Give the gateway's own limits other names, and allow these through as the provider sent them:";
    (!names.is_empty()).then(|| finding(Verdict::HeadersRewritten, problem, repair, names))
}

pub fn reset_in_the_past(path: Path, age: f64) -> Finding {
    let problem = format!(
        "A reset on the {path} path lies {age:.0} s before the call began. A client that waits for it does not wait."
    );
    let repair = "Synchronize this host's clock, and let no proxy cache responses. These need no clock, so allow them:";
    finding(Verdict::ResetInThePast, problem, repair, Vec::new())
}

pub fn clock_skew(path: Path, skew: f64) -> Finding {
    let (seconds, side) = (skew.abs().ceil(), if skew > 0.0 { "ahead of" } else { "behind" });
    let problem = format!(
        "This host's clock is {seconds} s {side} Date on the {path} path, so a wait for a reset is that far off."
    );
    let repair = "Synchronize this host's clock, and the gateway's. These need no clock, so allow them:";
    finding(Verdict::ClockSkew, problem, repair, Vec::new())
}

pub fn failure(evidence: &Evidence<'_>, attempt: &Attempt, reason: Reason) -> String {
    let path = attempt.path;
    let reply = match &attempt.reply {
        Ok(reply) => reply,
        Err(cause) => return format!("Network failure on the {path} path: {cause}."),
    };
    let meaning = match (reason, evidence.reader.provider) {
        (Reason::Throttled, _) => match evidence.reader.read(reply).retry_after {
            Some(wait) => format!("It is throttled, with retry-after {} s.", number::to_millis(wait)),
            None => "It is throttled or out of quota, with no retry-after.".to_owned(),
        },
        (Reason::Unauthorized, Some(_)) if path == Path::Direct => format!("The key was refused. {NAME_THE_KEY}"),
        (Reason::Unauthorized, _) => "The credentials were refused.".to_owned(),
        (Reason::Redirected, _) => "A redirect is not followed, since it would carry the key elsewhere.".to_owned(),
        (_, Some(provider)) if reply.status == 404 => {
            format!("The path or the model is unknown there. {}", Api::of(provider).base_rule)
        }
        _ => "The headers of an error prove nothing.".to_owned(),
    };
    format!("The {path} path answered {}. {meaning}", reply.status)
}

const NAME_THE_KEY: &str = "Name the provider's own key with --direct-key-env (in the config, direct_key).";

/// What the verdict does not cover.
pub fn caveats(evidence: &Evidence<'_>, doubt: Option<Reason>) -> Vec<String> {
    let mut notes = Vec::new();
    if doubt == Some(Reason::NeedsInference) {
        notes.push(
            "The list of models carried none of the provider's rate-limit headers, which is usual. Only a billed \
             request can tell: --inference MODEL (in the config, inference)."
                .to_owned(),
        );
    }
    let account = |path| evidence.reply(path).map(|reply| evidence.reader.read(reply).scope.account);
    let accounts = account(Path::Direct).zip(account(Path::Gateway));
    notes.extend(match &evidence.attempts[..] {
        _ if evidence.spared_gateway => Some(
            "The direct call took the last request that the limit allows. The gateway was not called, so as to \
             provoke no 429. Run it again after the reset."
                .to_owned(),
        ),
        [Attempt { path: Path::Direct, .. }] => {
            Some("No gateway is set, so one path was checked: the probe cannot attribute a loss.".to_owned())
        }
        [_] => Some(format!(
            "No key is known to be the provider's, so only the gateway was called: the probe cannot attribute a loss, \
             or tell whose limits these are. {NAME_THE_KEY}"
        )),
        _ => accounts
            .filter(|(direct, gateway)| direct != gateway && !direct.is_empty() && !gateway.is_empty())
            .map(|_| "The two paths reached different accounts, whose limits may rightly differ.".to_owned()),
    });
    notes
}

fn finding(verdict: Verdict, problem: String, repair: &str, mut allow: Vec<Label>) -> Finding {
    allow.retain(|name| !RETRY_HEADERS.contains(&name.as_str()));
    allow.extend(RETRY_HEADERS.map(Label::fixed));
    Finding { verdict, problem, repair: repair.to_owned(), allow }
}

fn names(headers: &[Compared], is_wanted: impl Fn(&Compared) -> bool) -> Vec<Label> {
    headers.iter().filter(|header| is_wanted(header)).map(|header| header.name.clone()).collect()
}
