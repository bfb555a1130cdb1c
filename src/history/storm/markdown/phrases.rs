//! Short pieces of Markdown that several parts of a report use.

use strum::VariantArray;

use crate::history::storm::summary::{Gap, GapReason, Kind, Storm};
use crate::model::words::{duration, escape_markdown as escape, instant_near};

pub(super) fn gap(gap: &Gap, near: f64) -> String {
    let reason = match gap.reason {
        GapReason::AgentDown => "from the agent's last record until it started again",
        GapReason::NoCaptures => "in which no captures came",
    };
    let (start, end) = (instant_near(gap.start, near), instant_near(gap.end, gap.start));
    format!("{start} to {end} ({}), {reason}", duration(gap.end - gap.start))
}

pub(super) fn lasted(storm: &Storm) -> String {
    duration((storm.end - storm.start).round())
}

pub(super) fn place(storm: &Storm) -> String {
    let names = [&storm.provider, &storm.account, &storm.model];
    names.iter().filter(|label| !label.is_empty()).map(|label| name(label)).collect::<Vec<_>>().join(" ")
}

pub(super) fn kinds(storm: &Storm) -> String {
    let present = Kind::VARIANTS.iter().filter(|&&each| storm.has_kind(each));
    list(present.map(|&each| kind(each).to_owned())).unwrap_or_default()
}

pub(super) fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::RateLimit => "rate limit",
        Kind::SpendCap => "spend cap",
        Kind::Overload => "overload",
        Kind::LoweredLimit => "lowered limit",
    }
}

pub(super) fn list(parts: impl Iterator<Item = String>) -> Option<String> {
    Some(parts.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

/// A code span, which no renderer turns into a link or a mention. A name that could break out of one is escaped.
pub(super) fn name(label: &str) -> String {
    if label.contains(['`', '|', '\\', '<', '>', '[']) { escape(label) } else { format!("`{label}`") }
}
