//! OTLP/protobuf, on prost's wire functions. Its derived messages would copy every attribute, and take a hundred times
//! the size of a request that is full of empty ones. Field numbers are those of `opentelemetry/proto/trace/v1`.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::attribute::SERVICE_NAME;
use super::span::{Draft, Kind, Span, Unreadable, id_from_bytes, numbered, rejoin};
use crate::input::flaw::{Flaw, Rejection};
use crate::model::Text;

const REQUEST_RESOURCE_SPANS: u32 = 1;
const RESOURCE_SPANS_RESOURCE: u32 = 1;
const RESOURCE_SPANS_SCOPE_SPANS: u32 = 2;
const RESOURCE_ATTRIBUTES: u32 = 1;
const SCOPE_SPANS_SPANS: u32 = 2;
const SPAN_TRACE_ID: u32 = 1;
const SPAN_ID: u32 = 2;
const SPAN_PARENT_ID: u32 = 4;
const SPAN_KIND: u32 = 6;
const SPAN_START: u32 = 7;
const SPAN_END: u32 = 8;
const SPAN_ATTRIBUTES: u32 = 9;
const SPAN_STATUS: u32 = 15;
const STATUS_MESSAGE: u32 = 2;
const KEY_VALUE_KEY: u32 = 1;
const KEY_VALUE_VALUE: u32 = 2;
const VALUE_STRING: u32 = 1;
const VALUE_INT: u32 = 3;
const VALUE_DOUBLE: u32 = 4;
const VALUE_ARRAY: u32 = 5;
const ARRAY_VALUES: u32 = 1;

pub fn read(body: &[u8], each: impl FnMut(Result<Span<'_>, Rejection>)) -> Result<(), Unreadable> {
    let mut each = numbered(each);
    let result = nested(body, REQUEST_RESOURCE_SPANS, |resource_spans| {
        let service = service_name(resource_spans)?;
        nested(resource_spans, RESOURCE_SPANS_SCOPE_SPANS, |scope_spans| {
            nested(scope_spans, SCOPE_SPANS_SPANS, |span| {
                each(
                    draft(span)
                        .ok_or(Flaw::malformed("not valid protobuf"))
                        .and_then(|span| span.finish(service.as_deref())),
                );
                Some(())
            })
        })
    });
    result.ok_or_else(|| Unreadable("not valid protobuf".to_owned()))
}

/// The outer `None` is a broken message, as everywhere in this file.
fn service_name(resource_spans: &[u8]) -> Option<Option<Text<'_>>> {
    let mut name = None;
    nested(resource_spans, RESOURCE_SPANS_RESOURCE, |resource| {
        nested(resource, RESOURCE_ATTRIBUTES, |attribute| {
            if let (SERVICE_NAME, value) = key_value(attribute)? {
                name = text(value);
            }
            Some(())
        })
    })?;
    Some(name)
}

fn draft(mut span: &[u8]) -> Option<Draft<'_>> {
    let mut draft = Draft::default();
    while !span.is_empty() {
        match next_field(&mut span)? {
            (SPAN_TRACE_ID, Field::Bytes(id)) => draft.trace_id = id_from_bytes(id),
            (SPAN_ID, Field::Bytes(id)) => draft.span_id = id_from_bytes(id) as u64,
            (SPAN_PARENT_ID, Field::Bytes(id)) => draft.parent_id = id_from_bytes(id) as u64,
            (SPAN_KIND, Field::Number(kind)) => draft.kind = Kind::from_number(kind),
            (SPAN_START, Field::Number(nanos)) => draft.started = nanos,
            (SPAN_END, Field::Number(nanos)) => draft.ended = nanos,
            (SPAN_STATUS, Field::Bytes(status)) => nested(status, STATUS_MESSAGE, |message| {
                draft.status_message = Some(String::from_utf8_lossy(message));
                Some(())
            })?,
            (SPAN_ATTRIBUTES, Field::Bytes(attribute)) if draft.kind != Kind::Entry => {
                let (key, value) = key_value(attribute)?;
                draft.attribute(key, || text(value));
            }
            _ => {}
        }
    }
    Some(draft)
}

fn key_value(mut message: &[u8]) -> Option<(&str, &[u8])> {
    let (mut key, mut value) = ("", &[][..]);
    while !message.is_empty() {
        match next_field(&mut message)? {
            (KEY_VALUE_KEY, Field::Bytes(bytes)) => key = str::from_utf8(bytes).unwrap_or_default(),
            (KEY_VALUE_VALUE, Field::Bytes(bytes)) => value = bytes,
            _ => {}
        }
    }
    Some((key, value))
}

/// An `AnyValue` that is a scalar, or an array of them.
fn text(value: &[u8]) -> Option<Text<'_>> {
    let (VALUE_ARRAY, Field::Bytes(array)) = next_field(&mut &*value)? else { return scalar(value) };
    let mut joined = None;
    nested(array, ARRAY_VALUES, |item| {
        rejoin(&mut joined, scalar(item));
        Some(())
    })?;
    joined
}

fn scalar(mut value: &[u8]) -> Option<Text<'_>> {
    match next_field(&mut value)? {
        (VALUE_STRING, Field::Bytes(bytes)) => str::from_utf8(bytes).ok().map(Into::into),
        (VALUE_INT, Field::Number(bits)) => Some(itoa::Buffer::new().format(bits as i64).to_owned().into()),
        (VALUE_DOUBLE, Field::Number(bits)) => Some(f64::from_bits(bits).to_string().into()),
        _ => None,
    }
}

enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// Calls `each` for every message in the field with this number.
#[inline]
fn nested<'a>(mut message: &'a [u8], number: u32, mut each: impl FnMut(&'a [u8]) -> Option<()>) -> Option<()> {
    while !message.is_empty() {
        match next_field(&mut message)? {
            (found, Field::Bytes(bytes)) if found == number => each(bytes)?,
            (found, Field::Number(_)) if found == number => return None,
            _ => {}
        }
    }
    Some(())
}

#[inline(always)]
fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (number, wire_type) = decode_key(message).ok()?;
    let field = match wire_type {
        WireType::Varint => Field::Number(decode_varint(message).ok()?),
        WireType::SixtyFourBit => Field::Number(u64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
        WireType::ThirtyTwoBit => Field::Bytes(message.split_off(..4)?),
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(message).ok()?).ok()?;
            Field::Bytes(message.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, field))
}
