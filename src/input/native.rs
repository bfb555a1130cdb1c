//! The agent's own capture format.

use super::access_log;
use super::capture_field::Field;
use super::fields::{self, Folded};
use super::flaw::Decoded;
use super::object::Object;
use crate::model::Capture;

/// A proxy's log line may have `headers` too, and is then read as one.
#[inline]
pub fn capture<'a>(object: &mut Object<'a>, earlier: &mut Vec<Capture<'a>>) -> Decoded<'a> {
    let mut capture = Capture::default();
    let mut may_be_log = true;
    for (name, value) in &object.members {
        if Field::named(name.as_bytes()).is_some_and(|field| field.read(*value, &mut capture).is_ok()) {
            continue;
        }
        // A log has fields of its own, and its own rules for those that it shares with a capture.
        if std::mem::take(&mut may_be_log) && object.get("url").is_absent() && access_log::has_proxy_fields(object) {
            return access_log::capture(object, earlier);
        }
        match Field::named(Folded::new(name).as_bytes()) {
            // A logger may write `"status": "error"` beside `"status_code": 429`.
            Some(Field::Status) if let Some(status) = status(object) => capture.status = Some(status),
            Some(field) => field.read(*value, &mut capture)?,
            None => {}
        }
    }
    capture.headers = std::mem::take(&mut object.headers);
    Ok(Some(capture))
}

/// The first HTTP status under any of the field's names.
fn status(object: &Object<'_>) -> Option<u16> {
    let is_status = |name| matches!(Field::named(Folded::new(name).as_bytes()), Some(Field::Status));
    object.members.iter().filter(|(name, _)| is_status(name)).find_map(|(_, value)| fields::status(*value))
}
