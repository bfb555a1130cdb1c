//! Values such as `4,999`, which may be one number or a list of two. The other headers of the quota tell which.

use std::borrow::Cow;

use super::meaning::Field;
use super::values;

/// Whether any item has the shape of a number with thousands separators.
pub fn may_be_thousands(value: &str) -> bool {
    numbers(value).any(is_grouped)
}

/// The value with no doubtful comma left, if it can be read in only one way. Its header was sent `copies` times.
/// `others` has the limit and the remaining count of each draft that the quota's other headers have made.
pub fn disambiguate(value: &str, field: Field, copies: usize, others: &[(Option<f64>, Option<f64>)]) -> Option<String> {
    if !is_no_list(value) && others.len() == copies * value.split(',').count() {
        return Some(as_list(value));
    }
    let number = numbers(value).find(|number| is_grouped(number))?;
    let (whole, first) = (values::number(&number.replace(',', ""))?, values::number(number.split(',').next()?)?);
    let is_one_number = others.first().is_some_and(|(limit, remaining)| match field {
        Field::Limit => remaining.is_some_and(|remaining| first < remaining && remaining <= whole),
        Field::Remaining | Field::Used => limit.is_some_and(|limit| whole <= limit),
        _ => false,
    });
    match (is_one_number, is_repeat(number)) {
        (true, false) => Some(as_number(value)),
        (true, true) => None,
        (false, _) => disambiguate_alone(value),
    }
}

/// For a value that has nothing to be checked against.
pub fn disambiguate_alone(value: &str) -> Option<String> {
    if is_no_list(value) { Some(as_number(value)) } else { numbers(value).all(is_repeat).then(|| as_list(value)) }
}

pub fn as_list(value: &str) -> String {
    value.replace(',', ", ")
}

/// For a value in which no item starts with a digit, so that a comma between digits can only be a separator.
pub fn without_separators(value: &str) -> Cow<'_, str> {
    let bytes = value.as_bytes();
    let is_separator = |at: usize| {
        let digits_after = || bytes[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        bytes[at] == b',' && bytes[..at].last().is_some_and(u8::is_ascii_digit) && digits_after() == 3
    };
    if !memchr::memchr_iter(b',', bytes).any(is_separator) {
        return value.into();
    }
    value.char_indices().filter(|(at, _)| !is_separator(*at)).map(|(_, c)| c).collect()
}

fn as_number(value: &str) -> String {
    without_separators(value).into_owned()
}

/// A comma with a space after it is always a list's.
fn numbers(value: &str) -> impl Iterator<Item = &str> {
    value.split(", ").filter_map(|item| item.split(';').next()).map(values::unquote)
}

fn is_grouped(number: &str) -> bool {
    let Some((first, rest)) = number.split_once(',') else { return false };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (rest, fraction) = rest.split_once('.').unwrap_or((rest, ""));
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && is_digits(first)
        && is_digits(fraction)
        && rest.split(',').all(|group| group.len() == 3 && is_digits(group))
}

/// No item of a list is written as `000` or `050`.
fn is_no_list(value: &str) -> bool {
    numbers(value).any(|number| is_grouped(number) && number.contains(",0"))
}

/// A proxy has joined copies of one header.
fn is_repeat(number: &str) -> bool {
    number.split(',').all(|piece| number.split(',').next() == Some(piece))
}
