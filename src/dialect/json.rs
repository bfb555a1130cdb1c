//! Finding values in JSON that may be cut short, or be one event of a stream.

use memchr::memmem;
use serde_json::Value;

/// The value at a dotted path, such as `response.error`.
pub fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, key| value.get(key))
}

pub fn parse(text: &[u8]) -> Option<Value> {
    serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)).ok()
}

/// The objects that stand under this key at any depth, last first. A key inside a JSON string does not match, since
/// its quotes are escaped.
pub fn objects_under<'a>(text: &'a [u8], key: &'a str) -> impl Iterator<Item = Value> + 'a {
    const LONGEST_OBJECT: usize = 4096;
    memmem::rfind_iter(text, key).filter_map(move |start| {
        text[..start].strip_suffix(b"\"")?;
        let after_key = text[start + key.len()..].strip_prefix(b"\"")?;
        let value = after_key.trim_ascii_start().strip_prefix(b":")?;
        let value = &value[..value.len().min(LONGEST_OBJECT)];
        serde_json::Deserializer::from_slice(value).into_iter().next()?.ok().filter(Value::is_object)
    })
}
