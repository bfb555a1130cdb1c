//! Where the evidence has holes, and what it cannot tell.

use super::group::Group;
use super::spending::{Breakdown, Stated};
use crate::history::rollup::Second;
use crate::history::storm::summary::{Cause, Gap, GapReason, Kind, Storm};
use crate::model::{Unit, words};

/// Gaps count from this long before the storm, or from the start of the drain.
const LEAD_UP: Second = 300;
/// A silence is a gap if it lasts this long, and this many times the usual time between captures.
const SHORTEST_SILENCE: f64 = 30.0;
const SILENCE_FACTOR: f64 = 20.0;
const MAX_GAPS: usize = 10;

pub(super) fn gaps(group: &Group<'_>, downtime: &[Gap]) -> Vec<Gap> {
    let first = group.since.min(group.onset.saturating_sub(LEAD_UP));
    let overlaps = |gap: &Gap, start: f64, end: f64| gap.end >= start && gap.start <= end;
    let down = downtime.iter().filter(|gap| overlaps(gap, first.into(), group.aftermath().into()));
    let mut gaps: Vec<Gap> = down.copied().collect();
    let silences = silences(group, first);
    gaps.extend(silences.into_iter().filter(|gap| !downtime.iter().any(|down| overlaps(down, gap.start, gap.end))));
    gaps.sort_by(|a, b| a.start.total_cmp(&b.start));
    gaps.split_off(gaps.len().saturating_sub(MAX_GAPS))
}

/// Only before the storm: within it, a silent client is one that waits as it was told.
fn silences(group: &Group<'_>, first: Second) -> Vec<Gap> {
    let callers = group.evidence.activity.callers.iter();
    let cells = callers.flat_map(|caller| caller.served.within(first, group.onset));
    let mut spans: Vec<_> =
        cells.map(|cell| (cell.first, cell.last, cell.seconds().min(cell.tally.calls.into()))).collect();
    spans.push((group.onset, group.onset, 0.0));
    spans.sort_by_key(|span| span.0);
    let (began, mut until, mut busy_seconds) = (spans[0].0, spans[0].0, 0.0);
    let mut gaps = Vec::new();
    for (start, end, busy) in spans {
        let silence = f64::from(start.saturating_sub(until));
        let steady = f64::from(until - began);
        if silence >= SHORTEST_SILENCE
            && steady >= SHORTEST_SILENCE
            && silence >= SILENCE_FACTOR * steady / busy_seconds
        {
            gaps.push(Gap { start: f64::from(until) + 1.0, end: start.into(), reason: GapReason::NoCaptures });
        }
        (until, busy_seconds) = (until.max(end), busy_seconds + busy);
    }
    gaps
}

pub(super) fn list(storm: &Storm, group: &Group<'_>, breakdown: &Breakdown, has_restart: bool) -> Vec<String> {
    let (spending, quota) = (&storm.spending, storm.quota.as_ref().filter(|_| storm.reason.is_none()));
    let counts_requests = group.quota.as_ref().is_some_and(|quota| quota.track.unit == Unit::Requests);
    let is_declared = group.quota.as_ref().is_some_and(|quota| quota.track.is_declared);
    let has_unseen = spending.unseen_share.is_some_and(|share| share >= 0.05);
    let lacks_usage = quota.is_some() && !counts_requests && (spending.estimated || spending.unit == Unit::Requests);
    let spent_earlier = format!(
        "About {} {} were already spent when captures began, and by whom cannot be known.",
        words::count(breakdown.spent_earlier.map_or(0.0, |(_, gone)| gone)),
        words::unit(spending.unit)
    );
    let unknowns = [
        (breakdown.spent_earlier.is_some(), spent_earlier.as_str()),
        (
            storm.hidden_limit.is_some(),
            "No refusal named a bucket and none was seen to be empty, so the limit that was hit and the limit that would have been enough cannot be known.",
        ),
        (
            storm.kind == Kind::SpendCap,
            "Headers show neither a spend cap's size nor what counted against it. Shares are of the captures seen, not of the bill.",
        ),
        (
            storm.clients.iter().any(|part| part.client.is_empty()),
            "Captures without a client field cannot be traced to a service.",
        ),
        (
            breakdown.stated == Stated::Corrected,
            "The bucket fell in step with the calls, but not by what they reported, as when a provider charges for max_tokens or not for cached input. Shares are estimates of what was charged, and an unseen consumer that kept the same pace cannot be told apart.",
        ),
        (
            breakdown.stated == Stated::Disproved,
            "The bucket fell by far less than calls reported, as when a provider does not charge for cached input or for output. Shares are of what was reported, and not of what was charged.",
        ),
        (
            lacks_usage && breakdown.stated == Stated::Believed,
            "Some captures did not say what their calls cost, so shares are estimates or count calls, and unseen consumers cannot be told apart. Send tokens with each capture.",
        ),
        (
            quota.is_some() && !lacks_usage && spending.unseen_share.is_none(),
            if is_declared {
                "The limit comes from the config and not from headers, so what unseen consumers spent cannot be known."
            } else {
                "The headers do not show what unseen consumers spent."
            },
        ),
        (
            has_unseen,
            if storm.cause == Cause::UnseenConsumer {
                "Who the unseen consumers are, and how often they were refused, cannot be known."
            } else {
                "The headers show more spending than the captures do. The captures may be a sample, some may be lost, or a consumer may send none."
            },
        ),
        (
            has_unseen && !counts_requests,
            "A provider that charges more than a call reports, such as for max_tokens, also looks like an unseen consumer.",
        ),
        (
            has_restart,
            "The agent restarted in mid-storm and forgot who had been asked to wait, so it cannot tell how many calls were sent too early.",
        ),
        (
            !has_restart
                && storm.clients.iter().map(|part| part.retries).any(|retries| {
                    retries.count.is_some() && retries.sent_during_wait.is_some() && retries.early.is_none()
                }),
            "Some captures may be missing, so it cannot be told whether every client waited as long as it was asked to.",
        ),
        (
            storm.retries.count.is_none() && storm.refused > 1,
            "The captures carry no retry_count, so retries cannot be told from new calls.",
        ),
        (
            quota.is_some_and(|quota| quota.needed_limit.is_none()),
            "The limit that would have been enough cannot be known: the limit, its window, the size of the refused calls or much of the demand was not seen.",
        ),
    ];
    unknowns.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()).collect()
}
