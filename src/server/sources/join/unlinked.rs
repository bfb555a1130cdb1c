//! OpenLLMetry makes its span for the Responses API after the call, so the HTTP span is not its child. The two are
//! matched by time, within one batch.

use super::event::Event;
use crate::input::otlp::SpanId;

/// How many spans after a response are searched, which keeps the work linear.
const NEIGHBOURS: usize = 256;
/// What an SDK adds around one attempt, in nanoseconds.
const MAX_OVERHEAD: u64 = 100_000_000;

/// Makes each such response a child of its model's span. `events` are sorted by their end.
pub fn link(events: &mut [Event]) {
    for index in 0..events.len() {
        if let Some(parent) = model_span(&events[index], &events[index + 1..events.len().min(index + NEIGHBOURS)]) {
            events[index].parent = Some(parent);
        }
    }
}

fn model_span(event: &Event, later: &[Event]) -> Option<SpanId> {
    let response = event.response.as_ref().filter(|response| response.may_be_unlinked)?;
    let around = later.iter().filter_map(|other| {
        let call = other.model_call.as_ref().filter(|call| call.client == response.call.client)?;
        let is_around = other.parent == event.parent && other.response.is_none() && other.started <= event.started;
        is_around.then_some((other, &call.model))
    });
    let overhead = |other: &Event| (event.started - other.started).saturating_add(other.ended - event.ended);
    let (closest, model) = around.clone().min_by_key(|(other, _)| overhead(other))?;
    // A wrong model would put one model's numbers in another's buckets.
    let is_clear = overhead(closest) <= MAX_OVERHEAD || around.clone().all(|(_, other)| other == model);
    closest.id.filter(|_| is_clear)
}
