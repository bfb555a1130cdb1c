//! OTLP/JSON. It also takes what a plain protobuf-to-JSON printer writes: snake case, enum names and base64 ids.

use super::attribute::SERVICE_NAME;
use super::span::{Draft, Kind, Span, Unreadable, id_from_bytes, numbered, rejoin};
use crate::input::boundary;
use crate::input::fields::Folded;
use crate::input::flaw::{Flaw, Rejection};
use crate::input::json::Json;
use crate::model::Text;

pub fn read(body: &[u8], each: impl FnMut(Result<Span<'_>, Rejection>)) -> Result<(), Unreadable> {
    let unreadable = |cause: &str| Unreadable(cause.to_owned());
    let text = str::from_utf8(body).map_err(|_| unreadable("not valid UTF-8"))?.trim_start_matches('\u{feff}');
    let request = Json::whole(text).map_err(|error| Unreadable(format!("not valid JSON: {error}")))?;
    let all = member(request, b"resourcespans");
    if !request.is_object() || !(all.is_array() || all.is_absent()) {
        return Err(unreadable("expected an object with an array in resourceSpans"));
    }
    if boundary::nests_too_deep(text.trim_start().as_bytes()) {
        return Err(unreadable("it is nested too deep"));
    }
    let mut each = numbered(each);
    all.items(|resource_spans| {
        let [resource, camel, snake] = resource_spans.pick(["resource", "scopeSpans", "scope_spans"]);
        let mut service = None;
        attributes(resource.get("attributes"), |key, value| {
            if key == SERVICE_NAME {
                service = text_of(value);
            }
        });
        (if camel.is_array() { camel } else { snake }).items(|scope_spans| {
            let spans = scope_spans.get("spans");
            if spans.is_array() {
                spans.items(|span| each(draft(span).and_then(|span| span.finish(service.as_deref()))));
            }
        });
    });
    Ok(())
}

fn member<'a>(object: Json<'a>, folded_name: &[u8]) -> Json<'a> {
    let mut found = Json::NULL;
    object.members(|name, value| {
        if Folded::new(&name).as_bytes() == folded_name {
            found = value;
        }
    });
    found
}

fn draft(span: Json<'_>) -> Result<Draft<'_>, Flaw> {
    if !span.is_object() {
        return Err(Flaw::malformed("expected a span"));
    }
    let nanos = |value: Json<'_>| value.text()?.parse().ok().or(value.amount().map(|nanos| nanos as u64));
    let (mut draft, mut all) = (Draft::default(), Json::NULL);
    span.members(|name, value| match Folded::new(&name).as_bytes() {
        b"traceid" => draft.trace_id = id(value),
        b"spanid" => draft.span_id = id(value) as u64,
        b"parentspanid" => draft.parent_id = id(value) as u64,
        b"kind" => draft.kind = kind(value),
        b"starttimeunixnano" => draft.started = nanos(value).unwrap_or(0),
        b"endtimeunixnano" => draft.ended = nanos(value).unwrap_or(0),
        b"status" => draft.status_message = value.get("message").text(),
        b"attributes" => all = value,
        _ => {}
    });
    if draft.kind != Kind::Entry {
        attributes(all, |key, value| draft.attribute(key, || text_of(value)));
    }
    Ok(draft)
}

fn id(value: Json<'_>) -> u128 {
    let text = value.text().unwrap_or_default();
    u128::from_str_radix(&text, 16).unwrap_or_else(|_| {
        let folded = id_from_bytes(text.as_bytes());
        folded ^ (folded >> 64)
    })
}

fn kind(value: Json<'_>) -> Kind {
    match value.text().as_deref() {
        Some("SPAN_KIND_CLIENT") => Kind::Client,
        Some("SPAN_KIND_SERVER" | "SPAN_KIND_CONSUMER") => Kind::Entry,
        _ => Kind::from_number(value.amount().unwrap_or(0.0) as u64),
    }
}

fn attributes<'a>(all: Json<'a>, mut each: impl FnMut(&'a str, Json<'a>)) {
    all.items(|attribute| {
        let [key, value] = attribute.pick(["key", "value"]);
        // No key that is read needs an escape.
        if let Some(Text::Borrowed(key)) = key.text() {
            each(key, value);
        }
    });
}

/// An `AnyValue` that is a scalar, or an array of them.
fn text_of(value: Json<'_>) -> Option<Text<'_>> {
    let mut joined = None;
    value.members(|_, content| {
        rejoin(&mut joined, content.text());
        content.get("values").items(|item| item.members(|_, scalar| rejoin(&mut joined, scalar.text())));
    });
    joined
}
