//! A storm's clients, and its timeline.

use std::fmt::{self, Write};

use super::phrases::{list, name};
use crate::history::storm::bins::round_step;
use crate::history::storm::summary::{Cause, ClientPart, Point, Storm, Timeline};
use crate::model::words::{self, count, duration, instant_near, percent, plural};

const CLIENT_ROWS: usize = 10;
const TIMELINE_ROWS: usize = 14;
const BAR_WIDTH: usize = 10;

pub(super) fn write_clients(out: &mut String, storm: &Storm) -> fmt::Result {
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

pub(super) fn write_timeline(out: &mut String, timeline: &Timeline, storm: &Storm) -> fmt::Result {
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
