//! The post-mortem as Markdown, conclusion first.

mod facts;
mod phrases;
mod tables;

use std::fmt::{self, Write};

use self::facts::write_facts;
use self::phrases::{gap, kind, kinds, lasted, name, place};
use self::tables::{write_clients, write_timeline};
use super::advice::advice;
use super::conclusion::conclusion;
use super::order::Order;
use super::summary::{Cause, Listing, Storm};
use crate::model::words::{count, escape_markdown as escape, instant, plural};

/// The largest storms are explained, and the next are listed.
pub const EXPLAINED: usize = 5;
pub const LISTED: usize = 50;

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
