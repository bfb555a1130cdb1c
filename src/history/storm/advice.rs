//! What to do about a storm.

use super::conclusion::{Quote, place};
use super::summary::{Cause, Kind, Quota, Step, Storm};
use crate::model::words::{self, count};
use crate::model::{Reason, Unit};

/// The most of a bucket that is advised to be kept for other clients.
const MOST_RESERVED: f64 = 0.9;

pub(super) fn advice(storm: &Storm, quote: Quote<'_>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for step in storm.each_finding().iter().flat_map(|finding| Adviser { finding, quote }.steps()).flatten() {
        if !steps.contains(&step) {
            steps.push(step);
        }
    }
    steps
}

struct Adviser<'a> {
    finding: &'a Storm,
    quote: Quote<'a>,
}

impl Adviser<'_> {
    fn steps(&self) -> Vec<Option<Step>> {
        let (finding, place) = (self.finding, self.place());
        let culprit = finding.culprit.as_ref().map(|client| (self.quote)(client));
        match (finding.kind, finding.cause, finding.reason) {
            (Kind::SpendCap, ..) => vec![say(format!(
                "Raise the spend cap or add credit at {}. A higher rate limit does not lift it, and neither do retries.",
                (self.quote)(&finding.provider)
            ))],
            (Kind::Overload, ..) => vec![say(format!(
                "While {place} is overloaded, retry with growing pauses or use another model. A higher limit does not help."
            ))],
            (_, _, Some(Reason::TooLarge)) if finding.kind == Kind::RateLimit => {
                vec![self.shrink_calls(culprit)]
            }
            (Kind::LoweredLimit, ..) => vec![
                say(format!(
                    "Ask the provider why the limit at {place} was lowered, and check whether an administrator did it."
                )),
                self.raise_limit(),
                self.pace_all(),
            ],
            (_, _, Some(Reason::Concurrency)) => vec![paste(
                format!(
                    "Run fewer calls at once{}. Declare the provider's figure in place of N, and pace the clients.",
                    culprit.map(|client| format!(" in {client}")).unwrap_or_default()
                ),
                self.declared_limit("concurrency: N"),
            )],
            (_, Cause::RetryLoop, _) => vec![
                say(format!(
                    "Make {} wait as long as Retry-After asks, and give up after a few attempts.",
                    culprit.unwrap_or_default()
                )),
                self.pace_culprit(),
                self.raise_limit(),
            ],
            _ if finding.first_bucket.is_none() => vec![self.meet_hidden_limit()],
            (_, Cause::GreedyClient, _) => vec![self.pace_culprit(), self.reserve_for_others(), self.raise_limit()],
            (_, Cause::UnseenConsumer, _) => vec![paste(
                format!(
                    "Find what else calls {place} on this account. Give it a quota of its own, or let the agent see its calls."
                ),
                "ratewatch proxy --upstream URL --client NAME".to_owned(),
            )],
            (_, Cause::Unknown, _) => vec![self.capture_more(), self.raise_limit(), self.pace_all()],
            _ => vec![self.raise_limit(), self.pace_all()],
        }
    }

    fn shrink_calls(&self, culprit: Option<String>) -> Option<Step> {
        let size = self.quota().and_then(|quota| quota.limit);
        let size = size.map_or("the limit".to_owned(), |size| {
            format!("{} {}", count(size), words::unit(self.finding.spending.unit))
        });
        let caller = culprit.map(|client| format!(" of {client}")).unwrap_or_default();
        say(format!(
            "Keep each call{caller} under {size}: split its input, or lower its max_tokens. Retrying it cannot help."
        ))
    }

    fn raise_limit(&self) -> Option<Step> {
        let (quota, bucket) = (self.quota()?, (self.quote)(self.finding.first_bucket.as_ref()?));
        if quota.culprit_takes_any_limit {
            let others = quota.needed_by_others.filter(|&needed| Some(needed) > quota.limit)?;
            return say(format!(
                "The other clients alone need a {bucket} limit of {}. Ask for that.",
                words::limit(others, quota.window)
            ));
        }
        let needed = words::limit(quota.needed_limit?, quota.window);
        let caution =
            if quota.needed_limit_counts_retries { ", or less if the refused calls include retries" } else { "" };
        say(format!(
            "To serve all of this demand at once, ask for a {bucket} limit of {needed} at {}{caution}.",
            self.place()
        ))
    }

    fn pace_culprit(&self) -> Option<Step> {
        let client = self.finding.culprit_part()?;
        let name = (self.quote)(&client.client);
        let why = match self.quota() {
            Some(quota) if quota.culprit_takes_any_limit => {
                "It sends as fast as it is served and would use up any limit, so pacing is the cure."
            }
            _ => "It then waits for room and is not refused.",
        };
        let size = (self.finding.spending.unit == Unit::Tokens && client.served > 0)
            .then(|| format!(" --tokens {:.0}", client.spent / client.served as f64));
        let flags = format!(" --client {} --priority low{}", word(&client.client), size.unwrap_or_default());
        paste(
            format!("Pace {name}. {why} Turn on pacing in its hooks or proxy, or run this before each call."),
            self.wait(&flags),
        )
    }

    fn reserve_for_others(&self) -> Option<Step> {
        let (quota, bucket) = (self.quota()?, self.finding.first_bucket.as_ref()?);
        let (needed, limit) = (quota.needed_by_others?, quota.limit?);
        let share = Some((needed / limit * 20.0).ceil() / 20.0).filter(|&share| share <= MOST_RESERVED)?;
        paste(
            format!(
                "The other clients need {}, which fits in today's limit. Keep that much free for them.",
                words::limit(needed, quota.window)
            ),
            format!(
                "pacing:\n  high_priority:\n    - {{{}, bucket: \"{}\", share: {share}}}",
                self.selector(),
                word(bucket)
            ),
        )
    }

    fn pace_all(&self) -> Option<Step> {
        paste(
            format!(
                "To stay within today's limit, pace every client of {}. Turn on pacing in their hooks or proxy, or run this before each call.",
                self.place()
            ),
            self.wait(""),
        )
    }

    fn capture_more(&self) -> Option<Step> {
        say(match self.finding.spending.coverage {
            Some(_) => "To find who spent the rest, report on the whole log, unsampled and with its served calls. If this is the whole log, look for another user of the account.",
            None => "To find who is to blame next time, give every capture its client, tokens and retry_count.",
        }.to_owned())
    }

    fn meet_hidden_limit(&self) -> Option<Step> {
        match (self.finding.reason, self.finding.hidden_limit.as_ref().and_then(|hidden| hidden.burst)) {
            (Some(Reason::Ramp), _) => {
                say(format!("Raise traffic to {} gradually, over minutes. A higher limit does not help.", self.place()))
            }
            (_, Some(burst)) => paste(
                format!(
                    "Spread the calls out. The provider served {} in one second, so declare half of that and pace the clients.",
                    burst.served
                ),
                self.declared_limit(&format!("rps: {}", (burst.served / 2).max(1))),
            ),
            _ => paste(
                "The body of a refusal often names the limit. Save one whole response, and have it explained."
                    .to_owned(),
                "ratewatch why response.txt".to_owned(),
            ),
        }
    }

    fn quota(&self) -> Option<&Quota> {
        self.finding.quota.as_ref()
    }

    fn place(&self) -> String {
        place(self.finding, self.quote)
    }

    /// The names that are known, of those that select its calls.
    fn names(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Storm { provider, account, model, .. } = self.finding;
        let names = [("provider", provider), ("account", account), ("model", model)].into_iter();
        names.filter(|(_, name)| !name.is_empty()).map(|(key, name)| (key, word(name)))
    }

    fn wait(&self, flags: &str) -> String {
        format!(
            "ratewatch wait{}{flags}",
            self.names().map(|(key, name)| format!(" --{key} {name}")).collect::<String>()
        )
    }

    fn selector(&self) -> String {
        self.names().map(|(key, name)| format!("{key}: \"{name}\"")).collect::<Vec<_>>().join(", ")
    }

    fn declared_limit(&self, limit: &str) -> String {
        format!("limits:\n  - {{{}, {limit}}}", self.selector())
    }
}

fn say(text: String) -> Option<Step> {
    Some(Step { text, paste: None })
}

fn paste(text: String, paste: String) -> Option<Step> {
    Some(Step { text, paste: Some(paste) })
}

/// A name comes from a capture. One that a shell, YAML or Markdown could read as more than a word is left to the reader.
fn word(name: &str) -> &str {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte));
    if is_plain && !name.starts_with('-') { name } else { "NAME" }
}
