//! Numbers from text, and as people read them: `30000` rather than `30000.0`, and no float noise.

use serde::Serializer;

use super::text::trim;

/// It may be infinite or NaN.
#[inline]
pub fn parse(text: &str) -> Option<f64> {
    fast_float2::parse(trim(text)).ok()
}

/// Finite and not negative. Senders write -1 for unknown.
pub fn is_amount(number: &f64) -> bool {
    (0.0..f64::INFINITY).contains(number)
}

pub fn amount(text: &str) -> Option<f64> {
    parse(text).filter(is_amount)
}

/// Rounds to three decimals.
pub fn to_millis(value: f64) -> f64 {
    let rounded = (value * 1e3).round() / 1e3;
    if rounded.is_finite() { rounded } else { value }
}

/// `value` as an integer, if it is exactly one.
pub fn as_integer(value: f64) -> Option<i64> {
    let integer = value as i64;
    (integer as f64 == value && integer.unsigned_abs() < 1 << f64::MANTISSA_DIGITS).then_some(integer)
}

/// For `#[serde(serialize_with)]`.
pub fn plain<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match as_integer(*value) {
        Some(integer) => serializer.serialize_i64(integer),
        None => serializer.serialize_f64(*value),
    }
}

/// For `#[serde(serialize_with)]`.
pub fn optional<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => plain(value, serializer),
        None => serializer.serialize_none(),
    }
}
