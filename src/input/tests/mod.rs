mod formats;
mod framing;
mod native;
mod pastes;

use std::io::{self, Read};

use serde_json::{Value, json};

use super::Record;

/// A capture with its absent fields left out, or `{"reason", "error"}`.
fn show(record: Record<'_>) -> Value {
    let capture = match record {
        Ok(capture) => capture,
        Err(rejection) => return json!({"reason": rejection.reason, "error": rejection.to_string()}),
    };
    let headers: Vec<_> = capture.headers.iter().map(|header| format!("{}: {}", header.name, header.value)).collect();
    let millis = |value: Option<f64>| value.map(crate::model::number::to_millis);
    let mut shown = json!({
        "headers": headers, "status": capture.status, "url": capture.url, "provider": capture.provider,
        "account": capture.account, "model": capture.model, "client": capture.client, "time": millis(capture.time.map(|time| time.0)),
        "duration_ms": millis(capture.duration_ms), "tokens": capture.usage.total(), "error_code": capture.error_code,
        "retry_count": capture.retry_count, "reservation": capture.reservation, "body": capture.body,
        "max_tokens": capture.usage.max_tokens, "cache_read_tokens": capture.usage.cache_read_tokens,
        "cache_write_tokens": capture.usage.cache_write_tokens, "priority": capture.priority,
        "phase": Some(capture.phase).filter(|phase| *phase != Default::default()),
    });
    shown.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    shown
}

fn posted(input: impl AsRef<[u8]>) -> Vec<Value> {
    let mut records = Vec::new();
    super::decode(input.as_ref(), |record| records.push(show(record)));
    records
}

/// Read from a pipe that gives `size` bytes at a time.
fn piped(input: impl AsRef<[u8]>, size: usize) -> Vec<Value> {
    struct Trickle<'a>(&'a [u8], usize);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let size = self.1.min(buffer.len());
            self.0.read(&mut buffer[..size])
        }
    }
    let mut records = Vec::new();
    let keep = |record: Record<'_>| {
        records.push(show(record));
        Ok(())
    };
    super::read(Trickle(input.as_ref(), size), keep).unwrap();
    records
}

/// Each record's status or reason, which must be the same however the input arrives.
#[track_caller]
fn outline(input: impl AsRef<[u8]>) -> String {
    let input = input.as_ref();
    let outline = |records: Vec<Value>| {
        let word = |record: &Value| record["reason"].as_str().map_or(record["status"].to_string(), str::to_owned);
        records.iter().map(word).collect::<Vec<_>>().join(" ")
    };
    let whole = outline(posted(input));
    let sizes: &[usize] = if input.len() < 5000 { &[1, 2, 7, 100] } else { &[usize::MAX] };
    for &size in sizes {
        assert_eq!(outline(piped(input, size)), whole, "{size} bytes at a time");
    }
    whole
}

#[track_caller]
fn only(input: impl AsRef<[u8]>) -> Value {
    let mut records = posted(&input);
    assert_eq!(records.len(), 1, "{records:?}");
    assert_eq!(piped(&input, 61), records);
    records.remove(0)
}
