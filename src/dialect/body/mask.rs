//! Hides every word of a text that the agent does not read.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use hashbrown::HashSet;
use regex::Regex;
use serde_json::{Value, json};

use super::parts::COST_MARKER;
use super::words::words;
use super::{causes, figures};
use crate::dialect::pattern::patterns;

const MASK: &str = "*";

patterns! {
    /// Letters with digits, an acronym, one word of camelCase, or anything outside ASCII.
    WORD: Regex = r"[A-Za-z]*[0-9][A-Za-z0-9]*|[A-Z]{2,}|[A-Za-z][a-z]*|[^\x00-\x7f]+";
    /// A count or a duration such as `6m49s`.
    NUMBER: Regex = "^(?:[0-9]{1,4}[dhm]){0,3}[0-9]{1,13}(?:ms|[dhms])?$";
    MASKED_RUN: Regex = r"\*(?:[^A-Za-z0-9*]*\*)+";
    /// In a pattern: a group's name, an escape, a class, or a word whose last letter may be optional.
    PATTERN_PART: Regex = r"\?<\w+>|\\.|\[[^\]]*\]|(?<word>[a-z][a-z0-9]+)(?<optional>\?)?";
}

/// The words of the patterns that read a body.
static VOCABULARY: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let mut vocabulary = HashSet::new();
    for pattern in causes::patterns().into_iter().chain(figures::patterns()).chain([words(COST_MARKER)]) {
        for part in PATTERN_PART.captures_iter(&pattern) {
            let Some(word) = part.name("word").map(|word| word.as_str()) else { continue };
            vocabulary.insert(word.to_owned());
            vocabulary.extend(part.name("optional").map(|_| word[..word.len() - 1].to_owned()));
        }
    }
    vocabulary
});

/// A number is kept only after a word that is, so that the numbers in quoted text are masked with it.
pub fn mask(text: &str) -> String {
    let (mut masked, mut end, mut is_kept) = (String::with_capacity(text.len()), 0, true);
    let mut lower = String::new();
    for word in WORD.find_iter(text) {
        word.as_str().clone_into(&mut lower);
        lower.make_ascii_lowercase();
        is_kept = VOCABULARY.contains(&lower) || (is_kept && NUMBER.is_match(word.as_str()));
        masked.extend([&text[end..word.start()], if is_kept { word.as_str() } else { MASK }]);
        end = word.end();
    }
    MASKED_RUN.replace_all(&(masked + &text[end..]), MASK).into_owned()
}

pub fn rules() -> Value {
    json!({
        "word": WORD.as_str(),
        "number": NUMBER.as_str(),
        "masked_run": MASKED_RUN.as_str(),
        "vocabulary": BTreeSet::from_iter(VOCABULARY.iter()),
    })
}
