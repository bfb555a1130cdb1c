//! One rule for headers, however a language prints them: a name, a separator, perhaps some wrapping, and a value.

use super::pattern::pattern;
use crate::input::fields::names_a_limit;
use crate::model::Header;

/// No value that is read is longer. It bounds the search for a value's end.
const LONGEST_VALUE: usize = 1024;

pattern!(
    NAME = r"(?-u:\b) (?:
        [a-z][a-z0-9]* (?: -[a-z0-9_]+ )+
      | (?: x | anthropic | openai | ratelimit ) (?: _[a-z0-9]+ )+
      | date | age | server | location | ratelimit | authorization | cookie
    ) (?-u:\b)"
);
pattern!(
    SEPARATOR = r#"^ (?:
        ["'] \s*,\s* ["']?value["']? \s*[:=]    # {name: "a", value: "1"}
      | ["'] \s*, \s*                           # ("a", "1")
      | ' : \s*                                 # Node breaks a long line here
      | ["'`*\]]* [\ \t]* (?: => | -> | : | = ) \**
    )"#
);
// Tables and browsers' panels. These are so common in prose that they need a rate-limit header and a number.
pattern!(LOOSE_SEPARATOR = r#"^ [`*]* (?: [\ \t]*[|,;] | [\ \t] )"#);
pattern!(NEXT_LINE = r"^ [\ \t]* :? [\ \t]* \r?\n [\ \t]* (?: -\ )?");
pattern!(
    WRAPPING = r#"^ [\ \t]* (?: (?:
        \[\]string\{ | \[0\]\s*=> | \[ | \s*array\(1\)\s*\{ | (?: array | list | some )? \s*\( | string\([0-9]+\)
      | \{ \s* name: \s* '[^']*', \s* value:
    ) \s* )*"#
);
// A quote ends a value only where something that could follow a value comes next.
pattern!(
    QUOTED = r#"^ [bu]? (?: "([^\r\n]*?)" | '([^\r\n]*?)' | `([^\r\n]*?)` | \{([0-9][^}]*)\} ) (?: [\s,)\]}>] | $ )"#
);
pattern!(NEXT_AFTER_COLON = r"(?: ^ | [,;\s]+ ) (?: [a-z][a-z0-9]*(?:-[a-z0-9_]+)+ | [a-z]+ ) : (?: \s | \[ | $ )");
pattern!(NEXT_AFTER_EQUALS = r"[,;\s]+ [a-z][a-z0-9_.-]* =");
pattern!(NUMBER_AND_REMARK = r#"^ ([0-9][0-9a-z.]*) (?: \s+[^a-z0-9\s] | ,\s*[a-z] | ["'] )"#);
// Any other name with a dash may be a program's, before a line of its log.
pattern!(
    SURELY_A_HEADER =
        r"^ (?: x | access | content | set | cache | strict | alt | user ) - | ^ (?: date | authorization | cookie ) $"
);

// Beside the usual names: Shopify's, Salesforce's, Meta's, Binance's and Codex's, for example.
pattern!(OTHER_LIMIT = r"^ (?: x | sforce ) - .* (?: limit | quota | usage | used | remaining )");

pub fn is_about_limits(name: &str) -> bool {
    names_a_limit(name) || OTHER_LIMIT.is_match(name)
}

pub struct Found {
    pub header: Header<'static>,
    pub start: usize,
    /// Set if the text up to here is surely a header, and so neither a status nor a message.
    pub end: Option<usize>,
}

pub fn find_all(text: &str) -> Vec<Found> {
    let (mut all, mut position) = (Vec::new(), 0);
    while let Some(name) = NAME.find_at(text, position) {
        position = name.end();
        let before = text[..name.start()].trim_end_matches([' ', '\t']);
        let rest = &text[name.end()..text.floor_char_boundary(name.end() + LONGEST_VALUE)];
        let Some((value, length)) = value_after(name.as_str(), rest, before.is_empty() || before.ends_with('\n'))
        else {
            continue;
        };
        let is_sure = !value.contains(' ') || names_a_limit(name.as_str()) || SURELY_A_HEADER.is_match(name.as_str());
        if is_sure {
            position += length;
        }
        let header = Header { name: name.as_str().to_owned().into(), value: value.to_owned().into() };
        all.push(Found { header, start: name.start(), end: is_sure.then_some(position) });
    }
    all
}

/// The value at the start of `rest`, and where it ends.
fn value_after<'a>(name: &str, rest: &'a str, is_line_start: bool) -> Option<(&'a str, usize)> {
    let next_line = NEXT_LINE.find(rest).filter(|_| is_line_start);
    let strict = next_line.or_else(|| SEPARATOR.find(rest));
    let separator = strict.or_else(|| LOOSE_SEPARATOR.find(rest).filter(|_| is_about_limits(name)))?;
    let start = separator.end() + WRAPPING.find(&rest[separator.end()..])?.end();
    let text = &rest[start..];
    let (value, end) = match QUOTED.captures(text).and_then(|quoted| quoted.iter().skip(1).flatten().next()) {
        Some(content) => (content.as_str(), content.end() + 1),
        None => {
            let value = bare_value(text, separator.as_str().ends_with('='))?;
            (value, value.len())
        }
    };
    let is_number = value.starts_with(|first: char| first.is_ascii_digit());
    // A list of names, as in Access-Control-Expose-Headers, has no values.
    let is_next_name = separator.as_str().contains(',') && !is_number && names_a_limit(value);
    // In `rate-limit: too many calls` and `rate-limit 429`, the words are a message.
    let is_message = name.eq_ignore_ascii_case("rate-limit") || (strict.is_none() && !is_number);
    (!value.is_empty() && !is_next_name && !is_message).then_some((value, start + end))
}

/// Up to the end of the line, the next name, or a bracket that the value did not open.
fn bare_value(text: &str, is_after_equals: bool) -> Option<&str> {
    let mut depth = 0;
    let end = text.find(|letter| {
        depth += i32::from(matches!(letter, '(' | '[' | '{')) - i32::from(matches!(letter, ')' | ']' | '}'));
        depth < 0 || matches!(letter, '\r' | '\n' | '\t' | '|')
    });
    let line = &text[..end.unwrap_or(text.len())];
    // A quote that is never closed: the paste was cut, perhaps inside a number.
    if line.starts_with(['"', '\'']) && !line[1..].contains(&line[..1]) {
        return None;
    }
    let next_name = if is_after_equals { &NEXT_AFTER_EQUALS } else { &NEXT_AFTER_COLON };
    let value = &line[..next_name.find(line).map_or(line.len(), |next| next.start())];
    let number = NUMBER_AND_REMARK.captures(value).and_then(|found| found.get(1));
    Some(number.map_or(value, |number| number.as_str()).trim_end_matches([' ', '\t', ',', ';', '.']))
}
