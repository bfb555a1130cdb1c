//! The post-mortem as Markdown, conclusion first.

use std::fmt::{self, Write};

use strum::VariantArray;

use super::advice::advice;
use super::bins::round_step;
use super::conclusion::conclusion;
use super::order::Order;
use super::summary::{Cause, ClientPart, Gap, GapReason, Kind, Listing, Point, Quota, Retries, Storm, Timeline};
use crate::model::words::{self, count, duration, escape_markdown as escape, instant, instant_near, percent, plural};

/// The largest storms are explained, and the next are listed.
pub const EXPLAINED: usize = 5;
pub const LISTED: usize = 50;
const CLIENT_ROWS: usize = 10;
const TIMELINE_ROWS: usize = 14;
const BAR_WIDTH: usize = 10;
/// A second limit is named if it is under this share of the first.
const NOTABLY_LESS: f64 = 0.9;

/// `period` ends the sentence "There were 3 storms", as in "in the last 12 h".
pub fn report(listing: &Listing, period: &str) -> String {
    let mut out = String::new();
    write_report(&mut out, listing, &escape(period)).expect("a string takes any text");
    out
}

/// One storm as a document of its own.
pub fn storm(storm: &Storm) -> String {
    let mut out = format!("# Rate-limit post-mortem\n\n**{}**\n", conclusion(storm, &name));
    write_storm(&mut out, storm, false).expect("a string takes any text");
    out
}

fn write_report(out: &mut String, listing: &Listing, period: &str) -> fmt::Result {
    let mut storms: Vec<&Storm> = listing.storms.iter().collect();
    storms.sort_by(|a, b| Order::Largest.compare(a, b));
    storms.truncate(LISTED);
    writeln!(out, "# Rate-limit post-mortem\n")?;
    match storms.first() {
        None => writeln!(out, "**No storms {period}.**")?,
        Some(worst) => {
            writeln!(out, "**{}**\n", conclusion(worst, &name))?;
            match listing.total {
                1 => writeln!(out, "That was the only storm {period}.")?,
                total => writeln!(
                    out,
                    "That was the largest of {} {period}, which refused {} in all.",
                    plural(total, "storm"),
                    plural(listing.refused, "call")
                )?,
            }
        }
    }
    for caveat in &listing.caveats {
        writeln!(out, "\n> {}", escape(caveat))?;
    }
    if let Some(longest) = listing.gaps.iter().max_by(|a, b| (a.end - a.start).total_cmp(&(b.end - b.start))) {
        let restarts = plural(listing.gaps.len() as u64, "restart");
        writeln!(
            out,
            "\n> Storms may be missing around {restarts} of the agent. The longest gap: {}.",
            gap(longest, 0.0)
        )?;
    }
    if storms.len() > 1 {
        write_overview(out, &storms, listing.total)?;
    }
    storms.iter().take(EXPLAINED).enumerate().try_for_each(|(rank, storm)| write_storm(out, storm, rank > 0))
}

fn write_overview(out: &mut String, storms: &[&Storm], total: u64) -> fmt::Result {
    writeln!(out, "\n| Start (UTC) | Lasted | Where | Kind | First bucket | Culprit | Refused |")?;
    writeln!(out, "|---|--:|---|---|---|---|--:|")?;
    for storm in storms {
        let [bucket, culprit] = [&storm.first_bucket, &storm.culprit].map(|label| label.as_deref().map(name));
        let unseen = (storm.cause == Cause::UnseenConsumer).then(|| "an unseen consumer".to_owned());
        let (bucket, culprit) = (bucket.unwrap_or_default(), culprit.or(unseen).unwrap_or_default());
        let (start, refused) = (instant(storm.start), count(storm.refused as f64));
        writeln!(
            out,
            "| {start} | {} | {} | {} | {bucket} | {culprit} | {refused} |",
            lasted(storm),
            place(storm),
            kinds(storm)
        )?;
    }
    match total.saturating_sub(storms.len() as u64) {
        0 => Ok(()),
        more => writeln!(out, "\nNot listed: {}.", plural(more, "smaller storm")),
    }
}

fn write_storm(out: &mut String, storm: &Storm, with_conclusion: bool) -> fmt::Result {
    writeln!(out, "\n## {} UTC: {}\n", instant(storm.start), place(storm))?;
    if with_conclusion {
        writeln!(out, "**{}**\n", conclusion(storm, &name))?;
    }
    write_facts(out, storm)?;
    if storm.findings.is_empty() {
        writeln!(out, "\n### Who spent, and who was refused\n")?;
        write_clients(out, storm)?;
    }
    for finding in &storm.findings {
        let bucket = finding.first_bucket.as_ref().map(|bucket| format!(" {}", name(bucket))).unwrap_or_default();
        writeln!(
            out,
            "\n### The {} at {}{bucket}\n\n{}\n",
            kind(finding.kind),
            place(finding),
            conclusion(finding, &name)
        )?;
        write_facts(out, finding)?;
        writeln!(out)?;
        write_clients(out, finding)?;
    }
    if let Some(timeline) = storm.timeline.as_ref().filter(|timeline| timeline.points.len() > 1) {
        write_timeline(out, timeline, storm)?;
    }
    let gaps = storm
        .each_finding()
        .iter()
        .flat_map(|finding| &finding.gaps)
        .map(|each| format!("Gap: {}.", gap(each, storm.start)));
    let unknowns = storm.each_finding().iter().flat_map(|finding| &finding.unknowns).map(|unknown| escape(unknown));
    let mut written = Vec::new();
    for line in gaps.chain(unknowns) {
        if written.is_empty() {
            writeln!(out, "\n### Gaps, and what cannot be known\n")?;
        }
        if !written.contains(&line) {
            writeln!(out, "- {}", written.push_mut(line))?;
        }
    }
    writeln!(out, "\n### What to do")?;
    for (number, step) in (1..).zip(advice(storm, &name)) {
        writeln!(out, "\n{number}. {}", step.text)?;
        if let Some(paste) = step.paste {
            let language = if paste.starts_with("ratewatch") { "sh" } else { "yaml" };
            writeln!(out, "\n    ```{language}\n    {}\n    ```", paste.replace('\n', "\n    "))?;
        }
    }
    Ok(())
}

fn write_facts(out: &mut String, storm: &Storm) -> fmt::Result {
    let mut known = facts(storm).into_iter().filter_map(|(title, text)| Some((title, text?)));
    known.try_for_each(|(title, text)| writeln!(out, "- **{title}:** {text}"))
}

fn facts(storm: &Storm) -> [(&'static str, Option<String>); 11] {
    // A storm with several findings leaves the analysis to them, and a finding leaves the waits to its storm.
    let analysed = storm.findings.is_empty().then_some(storm);
    let quota = analysed.and_then(|storm| storm.quota.as_ref());
    let ending = if storm.ongoing { ", and may not be over" } else { "" };
    let when =
        format!("{} to {} UTC ({}){ending}", instant(storm.start), instant_near(storm.end, storm.start), lasted(storm));
    let outcomes = [
        (storm.throttled, "throttled"),
        (storm.quota_exhausted, "over the spend cap"),
        (storm.overloaded, "overloaded"),
    ];
    let refusals =
        outcomes.iter().filter(|(calls, _)| *calls > 0).map(|(calls, word)| format!("{} {word}", count(*calls as f64)));
    let waits = storm.waits.map_or("no refusal said how long to wait".to_owned(), |waits| {
        let (min, max, refusals) = (duration(waits.min), duration(waits.max), plural(waits.count, "refusal"));
        if min == max {
            format!("{min}, on {refusals}")
        } else {
            format!("{min} to {max}, {} on average, on {refusals}", duration(waits.mean))
        }
    });
    [
        ("When", Some(when)),
        ("Kind", Some(kinds(storm))),
        ("Refusals", list(refusals)),
        (
            if storm.reason.is_some() { "Limit" } else { "Ran out first" },
            quota.and_then(|quota| first_bucket(storm, quota)),
        ),
        ("All that refused", other_buckets(storm)),
        ("Headroom before", quota.and_then(headroom_before)),
        ("Forecast", analysed.and_then(forecast)),
        ("Waits asked for", Some(waits).filter(|_| !storm.id.is_empty())),
        ("Retries", analysed.and_then(|storm| retries(&storm.retries))),
        ("Limit that would have been enough", quota.and_then(needed_limit)),
        (
            "Enough without the culprit",
            quota.and_then(|quota| Some(words::limit(quota.needed_by_others?, quota.window))),
        ),
    ]
}

fn first_bucket(storm: &Storm, quota: &Quota) -> Option<String> {
    let limit = quota.limit.map(|limit| format!("limit {}", words::limit(limit, quota.window)));
    let lowered = (quota.lowered_from.zip(quota.lowered_at))
        .map(|(from, at)| format!("lowered from {} at {}", count(from), instant_near(at, storm.start)));
    let inferred = quota.inferred.then(|| "inferred: no refusal named it, but it was empty".to_owned());
    list([Some(name(storm.first_bucket.as_ref()?)), limit, lowered, inferred].into_iter().flatten())
}

fn other_buckets(storm: &Storm) -> Option<String> {
    let buckets = storm.buckets.iter().take(CLIENT_ROWS).map(|refusing| {
        let model = if refusing.model.is_empty() { String::new() } else { format!(" of {}", name(&refusing.model)) };
        let bucket = if refusing.bucket.is_empty() { "an unnamed limit".to_owned() } else { name(&refusing.bucket) };
        format!(
            "{bucket}{model} ({} from {})",
            count(refusing.refused as f64),
            instant_near(refusing.start, storm.start)
        )
    });
    let more = storm.buckets.len().checked_sub(CLIENT_ROWS + 1).map(|_| "and more".to_owned());
    list(buckets.chain(more)).filter(|_| storm.buckets.len() > 1)
}

fn headroom_before(quota: &Quota) -> Option<String> {
    list(quota.headroom_before.iter().map(|at| format!("{} at -{}", percent(at.headroom), duration(at.seconds.into()))))
}

fn forecast(storm: &Storm) -> Option<String> {
    match storm.warned_at {
        Some(at) => {
            let verb = if storm.backlog { "would have warned" } else { "warned" };
            let lead = duration((storm.model_start.unwrap_or(storm.start) - at).round());
            let of_model = storm.model_start.map(|_| " of this model's first refusal").unwrap_or_default();
            Some(format!("{verb} at {}, {lead} ahead{of_model}", instant_near(at, storm.start)))
        }
        None if matches!(storm.kind, Kind::SpendCap | Kind::Overload) || storm.reason.is_some() => None,
        None => Some(if storm.backlog { "would not have warned" } else { "gave no warning" }.to_owned()),
    }
}

fn retries(retries: &Retries) -> Option<String> {
    if retries.count == Some(0) {
        return Some("none".to_owned());
    }
    let parts = [
        retries.count.map(|retries| format!("{} in all", count(retries as f64))),
        retries.amplification.map(|factor| format!("amplification {factor:.1}× (attempts per call)")),
        retries.early.map(|early| format!("{} sent before Retry-After had passed", count(early as f64))),
        (retries.call_rate_growth.filter(|_| retries.count.is_none()))
            .map(|factor| format!("calls came {factor:.1}× as fast as just before")),
        (retries.sent_during_wait.filter(|_| retries.count.is_none()))
            .map(|calls| format!("{} sent before their client's Retry-After had passed", plural(calls, "call"))),
    ];
    list(parts.into_iter().flatten())
}

fn needed_limit(quota: &Quota) -> Option<String> {
    let Some(needed) = quota.needed_limit else {
        return quota.needed_at_least.map(|least| format!("more than {}", words::limit(least, quota.window)));
    };
    let least = quota.needed_at_least.filter(|&least| least < NOTABLY_LESS * needed);
    let remarks = [
        Some(format!("{} ({:.1}× the limit)", words::limit(needed, quota.window), needed / quota.limit?)),
        quota.needed_limit_is_estimated.then(|| "with the size of refused calls estimated".to_owned()),
        quota.needed_limit_counts_retries.then(|| "or less if refused calls were retries".to_owned()),
        quota
            .culprit_takes_any_limit
            .then(|| "but only for the calls that were sent: the culprit would have sent more".to_owned()),
    ];
    let least =
        least.map(|least| format!(". {} would just have carried this storm, but not a longer one", count(least)));
    Some(list(remarks.into_iter().flatten())? + &least.unwrap_or_default())
}

fn write_clients(out: &mut String, storm: &Storm) -> fmt::Result {
    let spending = &storm.spending;
    let estimated = if spending.estimated { ", estimated" } else { "" };
    let has_spending = spending.total > 0.0;
    let if_spent = |text: String| if has_spending { text } else { String::new() };
    let remark = if has_spending { "" } else { " No spending was seen." };
    writeln!(out, "From {} to the last refusal.{remark}\n", instant_near(spending.since, storm.start))?;
    let titles = if_spent(format!(" Spent ({}{estimated}) | Share |", words::unit(spending.unit)));
    writeln!(out, "| Client |{titles} Served | Refused | Retries | Sent too early |")?;
    writeln!(out, "|---|{}--:|--:|--:|--:|", if_spent("--:|--:|".to_owned()))?;
    let shown: Vec<_> = ClientPart::most_notable(&storm.clients, CLIENT_ROWS).collect();
    for part in &shown {
        let client = if part.client.is_empty() { "(unnamed)".to_owned() } else { name(&part.client) };
        let counts = [
            Some(part.served),
            Some(part.refused),
            part.retries.count,
            if part.retries.count.is_some() { part.retries.early } else { part.retries.sent_during_wait },
        ];
        let counts = counts.map(|calls| calls.map(|calls| count(calls as f64)).unwrap_or_default()).join(" | ");
        let spent = if_spent(format!(" {} | {} |", count(part.spent), percent(part.share)));
        writeln!(out, "| {client} |{spent} {counts} |")?;
    }
    if let Some(share) = spending.unseen_share.filter(|&share| has_spending && share > 0.0) {
        let who = if storm.cause == Cause::UnseenConsumer { "Unseen consumers" } else { "In no capture" };
        writeln!(out, "| {who} | {} | {} | | | | |", count(share * spending.total), percent(share))?;
    }
    match (storm.clients.len() - shown.len()) as u64 + storm.unlisted_clients {
        0 => Ok(()),
        more => writeln!(out, "\nNot listed: {}.", plural(more, "smaller client")),
    }
}

fn write_timeline(out: &mut String, timeline: &Timeline, storm: &Storm) -> fmt::Result {
    let least = timeline.points.len().div_ceil(TIMELINE_ROWS) as u32 * timeline.step;
    let step = round_step(least).next_multiple_of(timeline.step.max(1));
    writeln!(
        out,
        "\n### Timeline\n\n```text\nUTC       headroom         served  refused  (per {})",
        duration(step.into())
    )?;
    for points in timeline.points.chunk_by(|a, b| a.time / step == b.time / step) {
        let time = f64::from(points[0].time / step * step);
        let sum = |value: fn(&Point) -> u64| count(points.iter().map(value).sum::<u64>() as f64);
        let gauge = points.iter().filter_map(|point| point.headroom).reduce(f64::min).map(|headroom| {
            let filled = ((headroom * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
            format!("{}{} {:>4}", "█".repeat(filled), "░".repeat(BAR_WIDTH - filled), percent(headroom))
        });
        let events = [
            (storm.quota.as_ref().and_then(|quota| quota.lowered_at), "limit lowered"),
            (storm.warned_at, "warning"),
            (Some(storm.start), "first refusal"),
            (storm.model_start, "this model's first refusal"),
            (Some(storm.end).filter(|_| storm.refused > 1), "last refusal"),
        ];
        let is_here = |at: f64| (time..time + f64::from(step)).contains(&at);
        let events = list(events.iter().filter(|(at, _)| at.is_some_and(is_here)).map(|(_, event)| event.to_string()));
        let (clock, gauge, events) = (instant_near(time, time), gauge.unwrap_or_default(), events.unwrap_or_default());
        let row = format!(
            "{clock}  {gauge:<15} {:>7} {:>8}  {events}",
            sum(|point| point.served),
            sum(|point| point.refused)
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    writeln!(out, "```")
}

fn gap(gap: &Gap, near: f64) -> String {
    let reason = match gap.reason {
        GapReason::AgentDown => "from the agent's last record until it started again",
        GapReason::NoCaptures => "in which no captures came",
    };
    let (start, end) = (instant_near(gap.start, near), instant_near(gap.end, gap.start));
    format!("{start} to {end} ({}), {reason}", duration(gap.end - gap.start))
}

fn lasted(storm: &Storm) -> String {
    duration((storm.end - storm.start).round())
}

fn place(storm: &Storm) -> String {
    let names = [&storm.provider, &storm.account, &storm.model];
    names.iter().filter(|label| !label.is_empty()).map(|label| name(label)).collect::<Vec<_>>().join(" ")
}

fn kinds(storm: &Storm) -> String {
    let present = Kind::VARIANTS.iter().filter(|&&each| storm.has_kind(each));
    list(present.map(|&each| kind(each).to_owned())).unwrap_or_default()
}

fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::RateLimit => "rate limit",
        Kind::SpendCap => "spend cap",
        Kind::Overload => "overload",
        Kind::LoweredLimit => "lowered limit",
    }
}

fn list(parts: impl Iterator<Item = String>) -> Option<String> {
    Some(parts.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

/// A code span, which no renderer turns into a link or a mention. A name that could break out of one is escaped.
fn name(label: &str) -> String {
    if label.contains(['`', '|', '\\', '<', '>', '[']) { escape(label) } else { format!("`{label}`") }
}
