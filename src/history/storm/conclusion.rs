//! A storm in a sentence for each of its largest findings.

use super::summary::{Cause, ClientPart, Kind, Storm};
use crate::model::words::{self, count, percent};
use crate::model::{OVERFLOW, Reason};

const MAX_SENTENCES: usize = 3;

/// Sets a name that came from a capture.
pub(super) type Quote<'a> = &'a dyn Fn(&str) -> String;

pub(super) fn conclusion(storm: &Storm, quote: Quote<'_>) -> String {
    let largest = &storm.each_finding()[..storm.each_finding().len().min(MAX_SENTENCES)];
    let sentence = |finding: &Storm| {
        format!(
            "{}{}; {}.",
            what_happened(finding, quote),
            why(finding, quote).unwrap_or_default(),
            toll(finding, quote)
        )
    };
    let mut sentences: Vec<_> = largest.iter().map(sentence).collect();
    let rest = storm.refused.saturating_sub(largest.iter().map(|finding| finding.refused).sum());
    if rest > 0 {
        sentences.push(format!("Other limits refused {} more.", count(rest as f64)));
    }
    sentences.join(" ")
}

pub(super) fn place(storm: &Storm, quote: Quote<'_>) -> String {
    let model = (!storm.model.is_empty()).then(|| format!(" {}", quote(&storm.model)));
    let owner = storm.quota.as_ref().filter(|quota| !quota.owner.is_empty());
    let owner = owner.map(|quota| format!(" for {}", quote(&quota.owner)));
    quote(&storm.provider) + &model.unwrap_or_default() + &owner.unwrap_or_default()
}

fn what_happened(storm: &Storm, quote: Quote<'_>) -> String {
    let place = place(storm, quote);
    let limit =
        storm.first_bucket.as_ref().map_or("a limit".to_owned(), |bucket| format!("the {} limit", quote(bucket)));
    let quota = storm.quota.clone().unwrap_or_default();
    match (storm.kind, storm.reason, &storm.first_bucket) {
        (Kind::SpendCap, ..) => {
            format!(
                "The spend cap or billing quota at {} was reached, which waiting does not cure",
                quote(&storm.provider)
            )
        }
        (Kind::Overload, ..) => format!("The provider {place} was overloaded, which no limit of yours caused"),
        (Kind::LoweredLimit, _, Some(bucket)) => {
            let (from, to) =
                (count(quota.lowered_from.unwrap_or(0.0)), words::limit(quota.limit.unwrap_or(0.0), quota.window));
            format!("The {} limit at {place} was lowered from {from} to {to}", quote(bucket))
        }
        (_, Some(Reason::TooLarge), _) => {
            let sender = storm.culprit.as_ref().map(|client| format!(" from {}", quote(client))).unwrap_or_default();
            let size = storm
                .largest_call
                .map(|size| format!(" of up to {} {}", count(size), words::unit(storm.spending.unit)));
            let whole = quota.limit.map(|size| format!(" of {}", words::limit(size, quota.window))).unwrap_or_default();
            format!(
                "Calls{}{sender} were too large for {limit}{whole} at {place}, which waiting does not cure",
                size.unwrap_or_default()
            )
        }
        (_, Some(Reason::Concurrency), _) => format!("Too many calls were in flight at {place}"),
        (_, _, Some(bucket)) => format!("The {} limit at {place} ran out", quote(bucket)),
        (_, reason, None) => hidden_limit(storm, reason, &place),
    }
}

fn hidden_limit(storm: &Storm, reason: Option<Reason>, place: &str) -> String {
    let hidden = storm.hidden_limit.clone().unwrap_or_default();
    let seen = match &hidden.tightest {
        Some(left) => {
            format!(
                "No bucket that we can see ran out at {place}: {} {} were left",
                count(left.remaining),
                words::unit(left.unit)
            )
        }
        None => format!("A rate limit at {place} was hit that the headers did not name"),
    };
    seen + &match (reason, hidden.burst) {
        (Some(Reason::Ramp), _) => ", and the provider said that traffic had grown too fast".to_owned(),
        (Some(Reason::Secondary), _) => ", and the provider named a secondary limit".to_owned(),
        (_, Some(burst)) => {
            format!(", and the likely cause is a limit on short bursts, as {} calls came in one second", burst.calls)
        }
        _ if hidden.tightest.is_some() => ", so the likely cause is a limit that the headers do not show".to_owned(),
        _ => String::new(),
    }
}

fn why(storm: &Storm, quote: Quote<'_>) -> Option<String> {
    let (culprit, spending) = (storm.culprit_part(), &storm.spending);
    let about = if spending.estimated { "about " } else { "" };
    let is_named = |part: &&ClientPart| !part.client.is_empty() && part.client != OVERFLOW;
    let coverage = spending.coverage.map(|share| format!("the captures cover {} of the spending", percent(share)));
    Some(match storm.cause {
        Cause::GreedyClient => {
            let (client, spent) = (quote(&culprit?.client), culprit?.share);
            let asked = percent(culprit?.demand_share.unwrap_or(spent));
            let partly =
                coverage.filter(|_| spending.coverage < Some(0.5)).map(|coverage| format!(", though {coverage}"));
            let deed = match storm.reason {
                Some(Reason::Concurrency) => format!("held {asked} of the places"),
                _ if spent > 0.5 => format!("spent {about}{} of it", percent(spent)),
                _ => format!("made {about}{asked} of the demand at its peak"),
            };
            format!(" because {client} {deed}{}", partly.unwrap_or_default())
        }
        Cause::UnseenConsumer => {
            format!(
                " because an unseen consumer, which sends no captures, spent {} of it",
                percent(spending.unseen_share?)
            )
        }
        Cause::RetryLoop => {
            let (client, retries) = (quote(&culprit?.client), culprit?.retries);
            match retries.amplification {
                Some(factor) => {
                    format!(", and a retry loop in {client} made it worse with {factor:.1} attempts per call")
                }
                None => format!(
                    ", and {client} answered with {:.1} times as many calls, which looks like a retry loop",
                    retries.call_rate_growth?
                ),
            }
        }
        Cause::SharedDemand => " under shared demand, with no one client to blame".to_owned(),
        Cause::Unknown if storm.hidden_limit.is_some() => return None,
        Cause::Unknown => {
            let seen: f64 = storm.clients.iter().map(|part| part.spent).sum();
            let leader = storm.clients.first().filter(|part| is_named(part) && part.spent > 0.0);
            let leader = leader.map(|part| (quote(&part.client), percent(part.spent / seen)));
            let most_refused = storm.clients.iter().filter(is_named).max_by_key(|part| part.refused);
            match (coverage, leader) {
                (Some(coverage), Some((client, share))) => {
                    format!(", but {coverage}, and among them {client} leads with {share}")
                }
                (Some(coverage), None) => {
                    let leader =
                        most_refused.map(|part| format!(", and among them {} was refused most", quote(&part.client)));
                    format!(", but {coverage}{}", leader.unwrap_or_default())
                }
                (None, Some((client, share))) if storm.kind == Kind::SpendCap => {
                    format!(", and {share} of the {} seen were by {client}", words::unit(spending.unit))
                }
                (None, _) if storm.kind == Kind::SpendCap => return None,
                (None, _) => ", and the captures cannot show who is to blame".to_owned(),
            }
        }
        Cause::Provider | Cause::OversizedCalls => return None,
    })
}

fn toll(storm: &Storm, quote: Quote<'_>) -> String {
    let were = if storm.refused == 1 { "was" } else { "were" };
    let mut toll = format!("{} {were} refused", words::plural(storm.refused, "call"));
    if storm.end - storm.start >= 1.0 {
        toll += &format!(" in {}", words::duration((storm.end - storm.start).round()));
    }
    if storm.ongoing {
        toll += " so far";
    }
    let bystanders =
        storm.clients.iter().filter(|part| !part.client.is_empty() && Some(&part.client) != storm.culprit.as_ref());
    match bystanders.max_by_key(|part| part.refused) {
        Some(part) if part.refused == storm.refused => toll + &format!(", all from {}", quote(&part.client)),
        Some(part) if part.refused > 0 => {
            toll + &format!(", {} of them from {}", count(part.refused as f64), quote(&part.client))
        }
        _ => toll,
    }
}
