//! Headers that are missing, or that were not understood.

use std::collections::BTreeMap;

use super::notice::{Notice, names};
use crate::engine::{ClientCounts, Snapshot};
use crate::model::words::{count, plural};
use crate::model::{Label, OVERFLOW, Outcome, Steady};

/// A loss is shown for this long after it last happened, so that a repair clears it.
pub const RECENT: f64 = 15.0 * 60.0;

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

pub fn lost_headers(snapshot: &Snapshot, now: Steady) -> Vec<Notice> {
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

pub fn lost_waits(snapshot: &Snapshot, now: Steady) -> Vec<Notice> {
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

pub fn unread_headers(snapshot: &Snapshot) -> Vec<Notice> {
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
