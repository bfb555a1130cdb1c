//! Masked text as plain words.

/// Lower-case words, numbers and `*`, each with one space before and after it. camelCase is split, `20,000` becomes
/// `20000`, `/` becomes `per`, and other punctuation is dropped. A date or a time of day stays one word, so that
/// no part of it is read as a number.
pub fn words(masked: &str) -> String {
    let bytes = masked.as_bytes();
    let digits_after = |at: usize| bytes[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut words = String::from(" ");
    for (at, &byte) in bytes.iter().enumerate() {
        let before = at.checked_sub(1).map_or(b' ', |before| bytes[before]);
        let is_in_number = |separator| byte == separator && before.is_ascii_digit();
        let starts_word = byte.is_ascii_uppercase() && before.is_ascii_lowercase();
        if is_in_number(b',') && digits_after(at) == 3 {
            continue;
        }
        let is_kept = byte.is_ascii_alphanumeric()
            || (b".-:".iter().any(|&separator| is_in_number(separator)) && digits_after(at) > 0);
        if (starts_word || !is_kept) && !words.ends_with(' ') {
            words.push(' ');
        }
        match byte {
            b'*' if !words.ends_with(" * ") => words.push_str("* "),
            b'/' => words.push_str("per "),
            _ if is_kept => words.push(byte.to_ascii_lowercase().into()),
            _ => {}
        }
    }
    if !words.ends_with(' ') {
        words.push(' ');
    }
    words
}
