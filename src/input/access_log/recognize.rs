//! Whether a record is a line of an access log.

use super::roles::{self, Role};
use crate::input::fields;
use crate::input::object::Object;

pub fn has_proxy_fields(object: &Object<'_>) -> bool {
    object.members.iter().any(|(name, _)| roles::is_proxy_field(name))
}

pub fn is_line(object: &Object<'_>) -> bool {
    let has_status = || object.members.iter().any(|(name, value)| names_status(name) && !value.is_absent());
    has_proxy_fields(object)
        || object.get("response_headers").is_object()
        || object.members.iter().any(|(name, value)| fields::names_a_limit(name) && !value.is_object())
        || (has_status() && !is_status_a_word(object))
}

pub fn names_status(field: &str) -> bool {
    roles::with_names(|names| matches!(names.look_up(field).role, Role::Status | Role::UpstreamStatus))
}

/// As in `{"status": "error", "message": ...}`, which is a body or a log's message.
fn is_status_a_word(object: &Object<'_>) -> bool {
    let mut statuses = object.members.iter().filter(|(name, _)| names_status(name));
    statuses.all(|(_, value)| fields::status(*value).is_none())
        && ["message", "msg", "error"].iter().any(|name| !object.get(name).is_absent())
}

/// Caddy and Traefik write their own messages to the same stream as their access logs.
pub fn is_message(object: &Object<'_>) -> bool {
    let has = |name| object.get(name).text().is_some();
    has("level") && (has("msg") || has("message")) && (has("ts") || has("time"))
}
