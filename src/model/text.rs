//! Quick forms of what every capture's text goes through.

/// As `str::trim`, which decodes both ends even where there is plainly nothing to trim.
#[inline]
pub fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

/// As `==`, which calls the C library. That costs several times as much as comparing a short name a word at a time.
#[inline]
pub fn is_same(a: &str, b: &str) -> bool {
    a.len() == b.len() && starts_with(a.as_bytes(), b.as_bytes())
}

#[inline]
pub fn starts_with(text: &[u8], start: &[u8]) -> bool {
    text.get(..start.len()).is_some_and(|text| match start.len() {
        0 => true,
        4..8 => has_same_ends::<4>(text, start),
        8..16 => has_same_ends::<8>(text, start),
        16..=32 => has_same_ends::<16>(text, start),
        _ => text == start,
    })
}

#[inline]
fn has_same_ends<const LENGTH: usize>(a: &[u8], b: &[u8]) -> bool {
    a.first_chunk::<LENGTH>() == b.first_chunk() && a.last_chunk::<LENGTH>() == b.last_chunk()
}

/// For each byte, whether it is one of `members`.
pub const fn byte_set(mut members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    while let [member, rest @ ..] = members {
        set[*member as usize] = true;
        members = rest;
    }
    set
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_any_one_place_are_not_the_same() {
        for length in 0..70 {
            let text = "a".repeat(length);
            assert!(is_same(&text, &text.clone()) && !is_same(&text, &format!("{text}a")));
            for place in 0..length {
                assert!(!is_same(&text, &format!("{}b{}", &text[..place], &text[place + 1..])), "{place} of {length}");
            }
        }
    }
}
