//! What each message says, and its text as a chat service must get it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::engine::Row;
use crate::history::storm::Storm;
use crate::model::Label;
use crate::model::words::{count, duration, instant_near, percent, plural};

const NAMED_CLIENTS: usize = 3;
/// A smaller share is not worth the reader's time.
const SMALLEST_SHARE: f64 = 0.01;
const ENCODED_IN_LINKS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// Plain text, with labels as they came.
    lines: Vec<String>,
    /// The view of the page that shows more: what follows `#/`.
    view: String,
    /// It foretells something, so it is no longer true if it is delivered late.
    pub is_forecast: bool,
}

impl Message {
    /// `others` counts the account's other buckets that are as sure to run out.
    pub(super) fn warning(row: &Row, others: usize) -> Self {
        let when = match row.throttle_eta {
            Some(eta) if eta >= 1.0 => {
                format!("in about {}, at {} UTC", duration(eta.round()), instant_near(row.time + eta, row.time))
            }
            _ => "soon".to_owned(),
        };
        let left = row.headroom.map(|headroom| format!(" {} is left.", percent(headroom))).unwrap_or_default();
        let lines = [
            Some(format!("Warning: {} is likely to run out {when}.{left}", bucket_name(row))),
            spenders(row).map(|spenders| format!("Spending it: {spenders}.")),
            (others > 0).then(|| format!("Also at risk on this account: {}.", plural(others as u64, "other bucket"))),
            Some("Pause or slow the work that can wait.".to_owned()),
        ];
        let focus = encode(&labels(row).map(|label| label.as_str()).join("\n"));
        Self { is_forecast: true, ..Self::new(lines, format!("?focus={focus}")) }
    }

    pub(super) fn storm_began(storm: &Storm) -> Self {
        let since = instant_near(storm.start, storm.end);
        Self::about(storm, format!("Storm: {} began to refuse calls at {since} UTC.", account(storm)))
    }

    pub(super) fn storm_ended(storm: &Storm) -> Self {
        let last = instant_near(storm.end, storm.start);
        let mut message =
            Self::about(storm, format!("Storm over: {} has refused no call since {last} UTC.", account(storm)));
        message.lines.extend(storm.advice.first().map(|step| {
            let more = if step.paste.is_some() { " The storm's report has it ready to paste." } else { "" };
            format!("What to do: {}{more}", step.text)
        }));
        message
    }

    /// For the storms that got no messages of their own.
    pub(super) fn repeats(largest: &Storm, storms: u64, refused: u64) -> Self {
        let (storms, refused) = (plural(storms, "more storm"), plural(refused, "call"));
        let headline = format!("Repeats: {} had {storms}, with {refused} refused. The largest:", account(largest));
        let view = format!("storms?provider={}&account={}", encode(&largest.provider), encode(&largest.account));
        Self::new([Some(headline), Some(largest.conclusion.clone())], view)
    }

    pub(super) fn dropped(messages: u64) -> Self {
        let line = format!("Too much happened at once, so ratewatch left out {}.", plural(messages, "message"));
        Self::new([Some(line)], String::new())
    }

    pub fn test() -> Self {
        let line = "This is a test from ratewatch. Warnings and storms will be posted here.";
        Self::new([Some(line.to_owned())], String::new())
    }

    /// `page_url` ends in a slash.
    pub(super) fn text(&self, page_url: Option<&str>) -> String {
        let link = page_url.map(|page| format!("{page}#/{}", self.view));
        self.lines.iter().map(|line| inert(line)).chain(link).collect::<Vec<_>>().join("\n")
    }

    fn about(storm: &Storm, headline: String) -> Self {
        let lines = [Some(headline), Some(storm.conclusion.clone()), refused_clients(storm)];
        Self::new(lines, format!("storms/{}", encode(&storm.id)))
    }

    fn new(lines: impl IntoIterator<Item = Option<String>>, view: String) -> Self {
        Self { lines: lines.into_iter().flatten().collect(), view, is_forecast: false }
    }
}

/// `nightly-batch 84% (rising), checkout 11%, 5% that no capture accounts for`.
pub fn spenders(row: &Row) -> Option<String> {
    let largest = row.spenders.iter().filter(|spender| spender.share >= SMALLEST_SHARE).take(NAMED_CLIENTS);
    let named = largest.map(|spender| {
        let rising = if spender.rising { " (rising)" } else { "" };
        format!("{} {}{rising}", client(&spender.client), percent(spender.share))
    });
    let unaccounted = row.unaccounted_share.filter(|&share| share >= SMALLEST_SHARE);
    let parts = named.chain(unaccounted.map(|share| format!("{} that no capture accounts for", percent(share))));
    parts.reduce(|list, part| format!("{list}, {part}"))
}

fn refused_clients(storm: &Storm) -> Option<String> {
    let mut refused: Vec<_> = storm.clients.iter().filter(|part| part.refused > 0).collect();
    refused.sort_by_key(|part| std::cmp::Reverse(part.refused));
    refused.truncate(NAMED_CLIENTS);
    let rest = storm.refused.saturating_sub(refused.iter().map(|part| part.refused).sum());
    let named = refused.iter().map(|part| format!("{} {}", client(&part.client), count(part.refused as f64)));
    let named = named.reduce(|list, part| format!("{list}, {part}"))?;
    let rest = if rest > 0 { format!(", and {} more", count(rest as f64)) } else { String::new() };
    Some(format!("Calls refused: {named}{rest}."))
}

fn client(name: &Label) -> &str {
    if name.is_empty() { "unnamed clients" } else { name }
}

pub fn bucket_name(row: &Row) -> String {
    name(&labels(row))
}

fn labels(row: &Row) -> [&Label; 4] {
    [&row.provider, &row.account, &row.model, &row.bucket]
}

fn account(storm: &Storm) -> String {
    name(&[&storm.provider, &storm.account])
}

fn name(labels: &[&Label]) -> String {
    labels.iter().map(|label| label.as_str()).filter(|label| !label.is_empty()).collect::<Vec<_>>().join(" ")
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, ENCODED_IN_LINKS).to_string()
}

/// Text that cannot mention, link or format. Slack has escapes for only three characters, and Mattermost and Discord
/// give others a meaning too, so those become their full-width twins, which look alike and mean nothing.
fn inert(line: &str) -> String {
    const TO_FULL_WIDTH: u32 = 0xfee0;
    let mut text = String::new();
    for (index, character) in line.char_indices() {
        let (before, after) = (&line[..index], &line[index + character.len_utf8()..]);
        let is_inside_word = || before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let is_markup = match character {
            '@' | '*' | '~' | '`' | '[' | ']' | '|' | '#' | '\\' => true,
            '_' => !is_inside_word(),
            ':' => after.starts_with("//"),
            _ => false,
        };
        match character {
            '&' => text.push_str("&amp;"),
            '<' => text.push_str("&lt;"),
            '>' => text.push_str("&gt;"),
            _ if is_markup => text.extend(char::from_u32(u32::from(character) + TO_FULL_WIDTH)),
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Spender;

    #[test]
    fn a_warning_names_the_spenders_and_links_to_the_bucket() {
        let spender = |client, share, rising| Spender { client: Label::new(client), share, rising };
        let row = Row {
            time: 1_798_858_800.0,
            provider: Label::new("openai"),
            model: Label::new("gpt-4o"),
            bucket: Label::new("input_tokens"),
            headroom: Some(0.42),
            throttle_eta: Some(19.6),
            spenders: vec![spender("nightly_batch", 0.8, true), spender("", 0.1, false), spender("tiny", 0.001, false)],
            unaccounted_share: Some(0.099),
            ..Row::default()
        };
        let expected = "Warning: openai gpt-4o input_tokens is likely to run out in about 20 s, at 03:00:19 UTC. 42% is left.\n\
            Spending it: nightly_batch 80% (rising), unnamed clients 10%, 10% that no capture accounts for.\n\
            Pause or slow the work that can wait.\n\
            https://limits.example/#/?focus=openai%0A%0Agpt-4o%0Ainput%5Ftokens";
        assert_eq!(Message::warning(&row, 0).text(Some("https://limits.example/")), expected);
    }

    #[test]
    fn labels_cannot_mention_link_or_format() {
        assert_eq!(
            inert("<!channel> @here *a* _b_ __c__ ~d~ `e` [f](https://g) <@U1|h> & batch_job 03:00"),
            "&lt;!channel&gt; ＠here ＊a＊ ＿b＿ ＿＿c＿＿ ～d～ ｀e｀ ［f］(https：//g) &lt;＠U1｜h&gt; &amp; batch_job 03:00"
        );
    }
}
