//! A storm in one sentence.

use super::summary::{Cause, Kind, Storm};
use crate::model::words;

/// `quote` sets each name that came from a capture.
pub(super) fn conclusion(storm: &Storm, quote: impl Fn(&str) -> String) -> String {
    let sentence =
        [what_happened(storm, &quote), why(storm, &quote).unwrap_or_default(), "; ".into(), toll(storm, &quote)];
    sentence.concat() + "."
}

fn what_happened(storm: &Storm, quote: impl Fn(&str) -> String) -> String {
    let provider = quote(&storm.provider);
    let place = if storm.model.is_empty() { provider.clone() } else { format!("{provider} {}", quote(&storm.model)) };
    let bucket = storm.first_bucket.as_ref().map(|bucket| quote(bucket));
    let lowered = storm.quota.as_ref().and_then(|quota| Some((quota.lowered_from?, quota.limit?, quota.window)));
    match (storm.kind, bucket, lowered) {
        (Kind::SpendCap, ..) => {
            format!("The spend cap or billing quota at {provider} was reached, which waiting does not cure")
        }
        (Kind::Overload, ..) => format!("The provider {place} was overloaded, which no limit of yours caused"),
        (_, Some(bucket), Some((from, to, window))) => {
            format!(
                "The {bucket} limit at {place} was lowered from {} to {}",
                words::count(from),
                words::limit(to, window)
            )
        }
        (_, Some(bucket), None) => format!("The {bucket} limit at {place} ran out"),
        (_, None, _) => format!("A rate limit at {place} was hit that the headers did not name"),
    }
}

fn why(storm: &Storm, quote: impl Fn(&str) -> String) -> Option<String> {
    let culprit = storm.culprit.as_ref().and_then(|name| storm.clients.iter().find(|part| part.client == *name));
    let whole = match storm.first_bucket {
        Some(_) => "it".to_owned(),
        None => format!("the {} seen", words::unit(storm.spending.unit)),
    };
    let about = if storm.spending.estimated { "about " } else { "" };
    let spent = |share: f64| format!("spent {about}{} of {whole}", words::percent(share));
    Some(match storm.cause {
        Cause::GreedyClient => {
            let link = if storm.first_bucket.is_some() { " because" } else { ", after" };
            format!("{link} {} {}", quote(&culprit?.client), spent(culprit?.share))
        }
        Cause::UnseenConsumer => {
            format!(" because an unseen consumer, which sends no captures, {}", spent(storm.spending.unseen_share?))
        }
        Cause::RetryLoop => {
            let (client, retries) = (quote(&culprit?.client), culprit?.retries);
            match retries.amplification {
                Some(factor) => format!(", and a retry loop in {client} kept it so with {factor:.1} attempts per call"),
                None => format!(
                    ", and {client} answered with {:.1} times as many calls, which looks like a retry loop",
                    retries.call_rate_growth?
                ),
            }
        }
        Cause::SharedDemand => " under shared demand, with no consumer above half".to_owned(),
        Cause::Unknown => {
            let top = storm.clients.first().filter(|part| !part.client.is_empty() && part.share > 0.5)?;
            let (share, unit) = (words::percent(top.share), words::unit(storm.spending.unit));
            format!(
                ", and the captures cannot show who spent it, though {share} of the {unit} seen were by {}",
                quote(&top.client)
            )
        }
        Cause::Provider => return None,
    })
}

fn toll(storm: &Storm, quote: impl Fn(&str) -> String) -> String {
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
            toll + &format!(", {} of them from {}", words::count(part.refused as f64), quote(&part.client))
        }
        _ => toll,
    }
}
