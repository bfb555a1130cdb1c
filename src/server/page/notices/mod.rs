//! Whatever makes the picture incomplete, in plain sentences, each with what to do about it.

mod headers;
mod notice;

pub use notice::Notice;

use std::collections::BTreeSet;

use self::headers::{lost_headers, lost_waits, unread_headers};
use self::notice::names;
use super::sources::OwnMetrics;
use crate::engine::{Row, Snapshot};
use crate::metrics::catalog;
use crate::model::words::{count, plural};
use crate::model::{OVERFLOW, Steady};
use crate::notify::bucket_name;

const MAX_PER_KIND: usize = 5;

/// `caveats` are the history's own words for its troubles.
pub fn find(snapshot: &Snapshot, own: &OwnMetrics, caveats: Vec<String>, now: Steady) -> Vec<Notice> {
    let history = caveats.into_iter().map(|caveat| Notice::new("history", caveat, "Live figures are not affected."));
    let kinds = [
        history.collect(),
        Vec::from_iter(rejected_config(own)),
        unmatched_limits(snapshot),
        mixed_quotas(snapshot),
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

/// Before any capture has come, every row would be listed.
fn unmatched_limits(Snapshot { scopes, totals, .. }: &Snapshot) -> Vec<Notice> {
    if scopes.is_empty() || totals.unmatched_limits.is_empty() {
        return Vec::new();
    }
    let providers: BTreeSet<_> = scopes.iter().map(|scope| scope.id.provider.as_str()).collect();
    let providers = names(&Vec::from_iter(providers));
    let notice = |row| {
        Notice::new(
            "unmatched_limit",
            format!("The config's {row} has matched no call yet. Calls have gone to {providers}."),
            "If it should have, check its names against those that `ratewatch normalize` prints for a capture.",
        )
    };
    totals.unmatched_limits.iter().map(notice).collect()
}

fn mixed_quotas(snapshot: &Snapshot) -> Vec<Notice> {
    let notice = |row: &Row| {
        let advice = if row.model.is_empty() {
            "Send `model` with each capture, and `account` if several keys or projects share it."
        } else {
            "Send a different `account` for each key, project or region."
        };
        let problem = format!(
            "{} stands for several quotas that the captures do not tell apart, so it shows the lowest.",
            bucket_name(row)
        );
        Notice::new("ambiguous", problem, advice)
    };
    snapshot.rows.iter().filter(|row| row.ambiguous).map(notice).collect()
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::headers::RECENT;
    use super::*;
    use crate::dialect::Dialects;
    use crate::engine::Engine;
    use crate::input;
    use crate::model::{Now, Wall};
    use crate::settings::Settings;

    const START: f64 = 1.8e9;

    fn call(client: &str, status: u16, headers: Value) -> Value {
        json!({"url": "https://api.anthropic.com/v1/messages", "client": client, "status": status, "headers": headers})
    }

    fn problems(captures: &[Value], seconds_later: f64) -> Vec<String> {
        let settings = Settings::default();
        let (dialects, mut engine) = (Dialects::new(&settings.providers), Engine::new(settings.into()));
        input::decode(json!(captures).to_string().as_bytes(), |record| {
            engine.apply(&mut dialects.normalize(record.ok().unwrap(), Wall(START)), Now::at(START));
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
