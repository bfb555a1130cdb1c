//! Takes out what terminals, editors and loggers put into text. No step adds or removes a line feed.

use std::borrow::Cow;

use regex::Captures;

use super::pattern::pattern;

/// Errors come as JSON in a string in JSON, three deep at most in practice.
const MAX_ESCAPE_LEVELS: usize = 3;

// A colour, a byte order mark, or the backslash with which an editor marks a wrapped line.
pattern!(MARKUP = r"(?mR) \x1b\[[0-9;]*[a-z] | \x{feff} | \\$");
pattern!(ESCAPE = r#"\\([\\"'/nrt])"#);
// A quoted prompt or completion, with the name before it.
pattern!(
    USER_TEXT = r#"(?m)
    ( (?:^|[{,(]) [\ \t]* ["']?
      (?: (?:reasoning_)?content | (?:output_)?text | prompt | input | system | instructions | arguments | delta
        | partial_json | thinking | completion )
      ["']? [\ \t]* (:|=>|=) [\ \t]* )
    ( "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' )"#
);

/// Without colours, frames and curly quotes.
pub fn plain(text: &str) -> String {
    let plain = |letter| match letter {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '\u{a0}' | '\u{2500}'..='\u{257f}' => ' ',
        other => other,
    };
    MARKUP.replace_all(text, "").chars().map(plain).collect()
}

/// Without backslashes. Prompts and completions are emptied at each level of them, so that nothing in them is taken
/// for the provider's words.
pub fn unescaped(text: &str) -> String {
    let mut text = without_user_text(text);
    for _ in 0..MAX_ESCAPE_LEVELS {
        let Cow::Owned(level) = ESCAPE.replace_all(&text, unescape) else { break };
        text = without_user_text(&level);
    }
    text
}

/// An escaped line break becomes a carriage return, which ends a value and keeps the lines' numbers.
fn unescape(escape: &Captures<'_>) -> String {
    match &escape[1] {
        "n" | "r" => "\r",
        "t" => " ",
        other => other,
    }
    .to_owned()
}

fn without_user_text(text: &str) -> String {
    let emptied = |found: &Captures<'_>| {
        // Python prints a response as `Response(text='{"error": ...}')`.
        let is_body = &found[2] == "=" && found[3][1..].starts_with("{\"error");
        if is_body { found[0].to_owned() } else { format!("{}\"\"", &found[1]) }
    };
    USER_TEXT.replace_all(text, emptied).into_owned()
}
