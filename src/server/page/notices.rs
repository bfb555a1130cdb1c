//! Whatever makes the picture incomplete, in plain sentences, each with what to do about it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sources::OwnMetrics;
use crate::engine::{ClientCounts, Snapshot};
use crate::metrics::catalog;
use crate::model::words::{count, plural};
use crate::model::{Label, Outcome};
use crate::model::{OVERFLOW, Steady};

/// A loss is shown for this long after it last happened, so that a repair clears it.
const RECENT: f64 = 15.0 * 60.0;
const MAX_PER_KIND: usize = 5;
const MAX_NAMES: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: String,
    pub problem: String,
    pub advice: String,
}

impl Notice {
    fn new(kind: &str, problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), problem: problem.into(), advice: advice.into() }
    }
}

/// `caveats` are the history's own words for its troubles.
pub fn find(snapshot: &Snapshot, own: &OwnMetrics, caveats: Vec<String>, now: Steady) -> Vec<Notice> {
    let history = caveats.into_iter().map(|caveat| Notice::new("history", caveat, "Live figures are not affected."));
    let kinds = [
        history.collect(),
        Vec::from_iter(rejected_config(own)),
        Vec::from_iter(overflow(snapshot)),
        Vec::from_iter(failed_notifications(own)),
        failed_probes(own),
        lost_headers(snapshot, now),
        lost_waits(snapshot, now),
        unread_headers(snapshot),
    ];
    kinds.into_iter().flat_map(shorten).collect()
}

fn shorten(mut notices: Vec<Notice>) -> Vec<Notice> {
    if notices.len() > MAX_PER_KIND + 1 {
        let more = count((notices.len() - MAX_PER_KIND) as f64);
        notices.truncate(MAX_PER_KIND);
        notices.push(Notice::new(&notices[0].kind, format!("And {more} more like that."), "/metrics has them all."));
    }
    notices
}

fn rejected_config(own: &OwnMetrics) -> Option<Notice> {
    own.all(catalog::CONFIG_OK).iter().any(|ok| ok.value == 0.0).then(|| {
        let problem = "The last reload was rejected, so the old config is in force.";
        Notice::new("config", problem, "`ratewatch check-config` names the mistake.")
    })
}

fn overflow(Snapshot { totals, .. }: &Snapshot) -> Option<Notice> {
    (totals.overflows > 0).then(|| {
        let (times, used, max) = (plural(totals.overflows, "time"), totals.series as f64, totals.max_series as f64);
        let problem = format!(
            "There was no room for a name or a bucket {times}; such calls count as {OVERFLOW}. {} of {} series are in use.",
            count(used),
            count(max)
        );
        Notice::new("overflow", problem, "Keep ids out of account, model and client, or raise `capacity.max_series`.")
    })
}

fn failed_notifications(own: &OwnMetrics) -> Option<Notice> {
    let failed = own.all(catalog::NOTIFICATIONS).iter().find(|sample| sample.label("result") == "failed")?.value;
    (failed > 0.0).then(|| {
        let problem = format!("{} could not be posted to a webhook.", plural(failed as u64, "message"));
        Notice::new("notify", problem, "The agent's log says why, and `ratewatch notify` sends a test.")
    })
}

fn failed_probes(own: &OwnMetrics) -> Vec<Notice> {
    let verdicts = own.all(catalog::PROBE_VERDICT).iter().filter(|verdict| verdict.value == 1.0);
    let failed = verdicts.filter(|verdict| verdict.label("verdict") != "headers-intact").map(|verdict| {
        let problem = format!("The last verdict of probe {} was {}.", verdict.label("probe"), verdict.label("verdict"));
        Notice::new("probe", problem, "The agent's log says why, and gives the repair.")
    });
    failed.collect()
}

/// One client's responses from one provider, over all accounts and models.
#[derive(Default)]
struct Losses {
    lost: u64,
    out_of: u64,
    is_recent: bool,
}

type LossesByClient<'a> = BTreeMap<(&'a Label, &'a Label), Losses>;

/// `read` gives `None` for a client that says nothing either way.
fn count_losses(snapshot: &Snapshot, read: impl Fn(&ClientCounts) -> Option<Losses>) -> LossesByClient<'_> {
    let mut by_client = LossesByClient::new();
    for scope in snapshot.scopes.iter().filter(|scope| scope.id.provider != OVERFLOW) {
        for (counts, more) in scope.clients.iter().filter_map(|counts| Some((counts, read(counts)?))) {
            let sum = by_client.entry((&scope.id.provider, &counts.client)).or_default();
            sum.lost += more.lost;
            sum.out_of += more.out_of;
            sum.is_recent |= more.is_recent;
        }
    }
    by_client
}

/// The recent losses, largest first.
fn recent_losses<'a>(by_client: &'a LossesByClient<'a>) -> Vec<(&'a Label, &'a str, &'a Losses)> {
    let recent = by_client.iter().filter(|(_, loss)| loss.is_recent);
    let mut losses: Vec<_> = recent.map(|((provider, client), loss)| (*provider, client_name(client), loss)).collect();
    losses.sort_by_key(|(.., loss)| std::cmp::Reverse(loss.lost));
    losses
}

fn lost_headers(snapshot: &Snapshot, now: Steady) -> Vec<Notice> {
    let by_client = count_losses(snapshot, |counts| {
        let has_seen_buckets = !counts.throttled.is_empty();
        (has_seen_buckets || counts.headers_missing > 0).then(|| Losses {
            lost: counts.headers_missing,
            out_of: counts.responses[Outcome::Ok as usize],
            is_recent: now - counts.last_headers_missing <= RECENT,
        })
    });
    let mut intact = BTreeMap::<&Label, Vec<&str>>::new();
    for ((provider, client), _) in by_client.iter().filter(|(_, loss)| !loss.is_recent) {
        intact.entry(provider).or_default().push(client_name(client));
    }
    let notice = |(provider, client, loss): (&Label, &str, &Losses)| {
        let (lost, out_of) = (count(loss.lost as f64), plural(loss.out_of, "response"));
        let problem = format!("{lost} of {out_of} from {provider} to {client} had no rate-limit headers");
        let (problem, advice) = match intact.get(provider) {
            Some(others) => (
                format!("{problem}, though those to {} have them.", names(others)),
                "A gateway on that client's path probably strips them. `ratewatch probe` proves it and gives the repair.",
            ),
            None => (
                format!("{problem}."),
                "A gateway may strip them, or the captures leave them out. `ratewatch probe` tests the gateway.",
            ),
        };
        Notice::new("headers_missing", problem, advice)
    };
    recent_losses(&by_client).into_iter().map(notice).collect()
}

fn lost_waits(snapshot: &Snapshot, now: Steady) -> Vec<Notice> {
    let by_client = count_losses(snapshot, |counts| {
        let out_of = counts.responses[Outcome::Throttled as usize];
        let is_recent = now - counts.last_retry_after_missing <= RECENT;
        (out_of > 0).then_some(Losses { lost: counts.retry_after_missing, out_of, is_recent })
    });
    let notice = |(provider, client, loss): (&Label, &str, &Losses)| {
        let (lost, out_of) = (count(loss.lost as f64), plural(loss.out_of, "throttled response"));
        Notice::new(
            "retry_after_missing",
            format!("{lost} of {out_of} from {provider} to {client} had no retry-after."),
            "The client has to guess how long to wait. If the provider sends that header, allow it at the gateway.",
        )
    };
    recent_losses(&by_client).into_iter().map(notice).collect()
}

fn unread_headers(snapshot: &Snapshot) -> Vec<Notice> {
    let mut by_provider = BTreeMap::<&Label, Vec<&str>>::new();
    for scope in &snapshot.scopes {
        for (header, _) in &scope.unread_headers {
            by_provider.entry(&scope.id.provider).or_default().push(header);
        }
    }
    let notice = |(provider, mut headers): (&Label, Vec<&str>)| {
        headers.sort_unstable();
        headers.dedup();
        Notice::new(
            "unread_headers",
            format!("Headers from {provider} looked like rate limits but were not understood: {}.", names(&headers)),
            "Map them under `providers` in the config. `ratewatch normalize --explain` shows how a response is read.",
        )
    };
    by_provider.into_iter().map(notice).collect()
}

fn client_name(client: &Label) -> &str {
    if client.is_empty() { "an unnamed client" } else { client }
}

fn names(all: &[&str]) -> String {
    match all.split_at(all.len().saturating_sub(1).min(MAX_NAMES)) {
        ([], only) => only.concat(),
        (first, [last]) => format!("{} and {last}", first.join(", ")),
        (first, rest) => format!("{} and {} more", first.join(", "), count(rest.len() as f64)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::dialect::Dialects;
    use crate::engine::Engine;
    use crate::input;
    use crate::model::Now;
    use crate::settings::Settings;

    const START: f64 = 1.8e9;

    fn call(client: &str, status: u16, headers: Value) -> Value {
        json!({"url": "https://api.anthropic.com/v1/messages", "client": client, "status": status, "headers": headers})
    }

    fn problems(captures: &[Value], seconds_later: f64) -> Vec<String> {
        let settings = Settings::default();
        let (dialects, mut engine) = (Dialects::new(&settings.providers), Engine::new(settings.into()));
        input::decode(json!(captures).to_string().as_bytes(), |record| {
            engine.apply(&mut dialects.normalize(record.ok().unwrap(), START), Now::at(START));
        });
        let now = START + seconds_later;
        let notices = find(&engine.snapshot(Now::at(now)), &OwnMetrics::default(), Vec::new(), Steady(now));
        notices.into_iter().map(|notice| notice.problem).collect()
    }

    #[test]
    fn a_loss_names_its_client_and_clears_once_it_stops() {
        let intact = json!({"anthropic-ratelimit-requests-limit": 50, "anthropic-ratelimit-requests-remaining": 49});
        let mut spend_cap = call("direct", 429, json!({}));
        spend_cap["error_code"] = json!("enforced_spend_limit_reached");
        let captures = [
            call("direct", 200, intact),
            call("direct", 429, json!({"retry-after": 3})),
            spend_cap,
            call("never-served", 401, json!({})),
            call("proxied", 200, json!({})),
            call("proxied", 429, json!({})),
        ];
        let expected = [
            "1 of 1 response from anthropic to proxied had no rate-limit headers, though those to direct have them.",
            "1 of 1 throttled response from anthropic to proxied had no retry-after.",
        ];
        assert_eq!(problems(&captures, RECENT - 1.0), expected);
        assert_eq!(problems(&captures, RECENT + 1.0), [""; 0]);
    }

    #[test]
    fn a_fleet_that_lost_its_headers_makes_a_short_list() {
        let captures: Vec<_> = (0..50).map(|pod| call(&format!("pod-{pod:02}"), 200, json!({}))).collect();
        let problems = problems(&captures, 0.0);
        assert_eq!(problems[0], "1 of 1 response from anthropic to pod-00 had no rate-limit headers.");
        assert_eq!(problems[MAX_PER_KIND..], ["And 45 more like that."]);
    }
}
