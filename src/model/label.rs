use std::fmt;
use std::ops::Deref;

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

/// Long enough for a Bedrock model ARN.
pub const MAX_LABEL_BYTES: usize = 256;

#[rustfmt::skip]
const KEY_PREFIXES: &[&str] = &[
    "sk-", "sk_", "rk_", "csk-", "gsk_", "hf_", "fw_", "r8_", "nvapi-", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_",
    "glpat-", "pat-", "xox", "AKIA", "AIza", "eyJ", "shpat_", "lin_api_", "dckr_pat_",
];
/// Anything shorter, such as `sk-billing`, is a name.
const SHORTEST_KEY: usize = 16;
/// Anything shorter with no digit or capital, such as `sk-learn-service`, is a name too.
const SHORTEST_PLAIN_KEY: usize = 20;
/// The characters of the random suffix that Kubernetes gives a pod.
const POD_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
/// Providers' ids for organizations, projects and workspaces. They look random, and are no secret.
const ID_PREFIXES: [&str; 6] = ["org-", "org_", "proj_", "proj-", "wrkspc_", "acct_"];
const GIT_SHA_DIGITS: usize = 40;
/// Keys without a known prefix have at least this many characters. OpenAI's and Anthropic's ids have fewer.
const SHORTEST_BARE_KEY: usize = 32;

/// Text that is safe to keep and export: trimmed, bounded, printable and no credential. Empty means unknown.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "CompactString")]
pub struct Label(CompactString);

impl Label {
    /// Anything shaped like a credential becomes a short digest, which still keeps two of them apart.
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        let is_word = is_word(text);
        if if is_word { is_key(text) } else { holds_credential(text) } {
            Self::redacted(text)
        } else if text.len() <= MAX_LABEL_BYTES && (is_word || text.bytes().all(|byte| (b' '..=b'~').contains(&byte))) {
            Self(text.into())
        } else {
            Self::printable(text)
        }
    }

    /// For an account or a client, where a key is most often pasted by mistake: keys with no prefix are caught too.
    pub fn identity(text: &str) -> Self {
        if text.len() >= SHORTEST_BARE_KEY && holds_bare_key(text.trim()) {
            Self::redacted(text.trim())
        } else {
            Self::new(text)
        }
    }

    /// For a model or a provider. Its name may hold a hash, but one that is nothing else is taken for a key.
    pub fn name(text: &str) -> Self {
        let is_unbroken = || text.trim().bytes().all(|byte| byte.is_ascii_alphanumeric());
        if text.len() >= SHORTEST_BARE_KEY && is_unbroken() { Self::identity(text) } else { Self::new(text) }
    }

    /// For the project's own names.
    pub const fn fixed(text: &'static str) -> Self {
        Self(CompactString::const_new(text))
    }

    /// Whether this is the label that `name` gets, in any letter case. A name that looks like a key is compared by its
    /// digest, so config and flags can still select it.
    pub fn is_named(&self, name: &str) -> bool {
        let spellings = || [name.to_owned(), name.to_lowercase(), name.to_uppercase()];
        self.eq_ignore_ascii_case(name.trim()) || spellings().iter().any(|name| Self::identity(name) == *self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn redacted(text: &str) -> Self {
        Self(format_compact!("redacted-{:08x}", digest(text)))
    }

    fn printable(text: &str) -> Self {
        let reorders_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let shown = |c: char| if c.is_control() || reorders_text(c) { char::REPLACEMENT_CHARACTER } else { c };
        let printable: CompactString = text.chars().take(MAX_LABEL_BYTES + 1).map(shown).collect();
        if printable.len() <= MAX_LABEL_BYTES {
            return Self(printable);
        }
        let suffix = format_compact!("~{:08x}", digest(text));
        let kept = printable.floor_char_boundary(MAX_LABEL_BYTES - suffix.len());
        Self(format_compact!("{}{suffix}", &printable[..kept]))
    }
}

/// Letters, digits, `-` and `_`, as most labels are.
fn is_word(text: &str) -> bool {
    // With no early exit, the loop is unrolled.
    text.bytes().fold(true, |is_word, byte| is_word & WORD_BYTES[usize::from(byte)])
}

const WORD_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || matches!(byte as u8, b'-' | b'_');
        byte += 1;
    }
    table
};

fn is_key(word: &str) -> bool {
    let is_plain = || !word.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    word.len() >= SHORTEST_KEY
        && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && (word.len() >= SHORTEST_PLAIN_KEY || !is_plain())
        && !is_pod_name(word)
}

/// Words and then what Kubernetes adds: `-7d9f8b6c5d-x2k4p`, `-x2k4p` or `-0`.
fn is_pod_name(text: &str) -> bool {
    let is_lower = |part: &str| part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_hash = |part: &str| (6..=10).contains(&part.len()) && part.contains(|c: char| c.is_ascii_digit());
    let parts: Vec<&str> = text.split('-').collect();
    let words = match parts[..] {
        [ref words @ .., hash, suffix] if is_hash(hash) && suffix.len() == 5 => words,
        [ref words @ .., suffix] if suffix.len() == 5 && suffix.chars().all(|c| POD_ALPHABET.contains(c)) => words,
        [ref words @ .., ordinal] if ordinal.len() <= 3 && ordinal.parse::<u8>().is_ok() => words,
        _ => return false,
    };
    let is_word = |word: &&str| word.len() < SHORTEST_KEY && word.bytes().filter(u8::is_ascii_digit).count() <= 2;
    words.len() >= 2 && words.iter().all(is_word) && parts.iter().all(|part| is_lower(part))
}

fn holds_credential(text: &str) -> bool {
    let is_word_break = |c: char| !c.is_ascii() || !WORD_BYTES[c as usize];
    let starts_with = |scheme: &str| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    let has_scheme = text.len() >= SHORTEST_KEY && (starts_with("bearer ") || starts_with("basic "));
    let has_query = text.split_once('?').is_some_and(|(_, query)| query.contains('='));
    // `user:password@host` or `https://token@host`, but not an image's `name:tag@sha256:digest`.
    let has_userinfo =
        text.rsplit_once('@').is_some_and(|(user, host)| user.contains(':') && !host.starts_with("sha256:"));
    has_scheme || has_query || has_userinfo || text.split(is_word_break).any(is_key)
}

/// Whether any part of a name such as `acme/proj_…` or `checkout@<git sha>` may be a key with no prefix.
fn holds_bare_key(text: &str) -> bool {
    let is_digest = |text: &str, digits| text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_version = |version: &str| {
        is_digest(version, GIT_SHA_DIGITS)
            || version.strip_prefix("sha256:").is_some_and(|digest| is_digest(digest, 64))
    };
    let text = text.rsplit_once('@').filter(|(_, version)| is_version(version)).map_or(text, |(name, _)| name);
    let is_id = |part: &str| {
        ID_PREFIXES.iter().any(|prefix| part.strip_prefix(prefix).is_some_and(|id| id.len() < SHORTEST_BARE_KEY))
    };
    let is_suspect = |text: &str| text.len() >= SHORTEST_BARE_KEY && is_bare_key(text);
    if text.split(['/', ':']).any(is_id) {
        text.split(['/', ':']).any(|part| !is_id(part) && is_suspect(part))
    } else {
        is_suspect(text)
    }
}

/// A long unbroken run with a digit (hex, base62), or text that changes letter case too often to be words (base64).
fn is_bare_key(text: &str) -> bool {
    let runs = || text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let kind = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_lowercase());
    let is_random = || {
        let changes: Vec<bool> =
            runs().flat_map(|run| run.windows(2)).map(|pair| kind(pair[0]) != kind(pair[1])).collect();
        changes.len() >= SHORTEST_BARE_KEY - 2
            && changes.iter().filter(|&&is_change| is_change).count() * 5 >= changes.len() * 2
    };
    let has = |case: fn(&u8) -> bool| text.as_bytes().iter().any(case);
    runs().any(|run| run.len() >= SHORTEST_BARE_KEY && run.iter().any(u8::is_ascii_digit))
        || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && !text.contains("org-") && is_random())
}

/// Too short to give a key away.
fn digest(text: &str) -> u32 {
    crate::model::checksum::checksum(&[text.as_bytes()])
}

impl Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<CompactString> for Label {
    fn from(text: CompactString) -> Self {
        Self::new(&text)
    }
}

impl PartialEq<&str> for Label {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn credentials_become_distinct_digests() {
        let keys = [
            "sk-proj-CANARY-0123456789",
            "Bearer CANARY0123456789",
            "key=ghp_CANARY0123456789",
            "https://user:CANARY@example.com",
            "example.com/v1?key=CANARY",
            "0123456789abcdef0123456789CANARY",
            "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",
            "pat-na1-0b5c1d2e-3f40-4a5b-8c6d-7e8f9a0b1c2d",
            "00aB3x-Kq9Lm2Pz8Rt5Vw_1Yb4NcX7dE6fG0hJ-2kL",
            "deploy:CANARY@db.internal",
            "u:pw@host",
            "sk-my-secret-master-key",
            "sk-or-v1-0123456789abcdef0123456789abcdef",
            "sk-lf-0b5c1d2e-3f40-4a5b-8c6d-7e8f9a0b1c2d",
            "acme/proj_Lm3pTn7cYb2WdE4r/0123456789abcdef0123456789abcdef",
            "0123456789abcdef0123456789abcdef01234567",
            "q8Rt5/Vw1Yb4NcX7d+E6fG0hJ2kL/aB3xKq9Lm2P",
        ];
        let labels: std::collections::BTreeSet<_> = keys.iter().map(|key| Label::identity(key)).collect();
        assert_eq!(labels.len(), keys.len());
        assert!(labels.iter().all(|label| label.starts_with("redacted-") && label.len() == 17), "{labels:?}");
    }

    #[test]
    fn ordinary_names_are_kept() {
        for name in [
            "sk-billing",
            "sk-learn-service",
            "sk-agent-7d9f8b6c5d-x2k4p",
            "sk-agent-worker-production-0",
            "0b5c1d2e-3f40-4a5b-8c6d-7e8f9a0b1c2d/wrkspc_01JwQvzr7rXLA5AGx3HKfFUJ",
            "acme/proj_Lm3pTn7cYb2WdE4rZx81kQ0v",
            "checkout@9de98dd0123456789abcdef0123456789abcdef0",
            "ann@example.com",
            "Contoso.OrderProcessing.BackgroundWorker.EastUs2",
            "checkout-worker-7d9f8b6c5d-x2k4p-eu-west-1a",
            "org-Zx81kQ0vLm3pTn7cYb2WdE4r/proj_Lm3pTn7cYb2WdE4rZx81kQ0v",
            "risk-scoring-service-production",
            "org-Zx81kQ0vLm3pTn7cYb2WdE4r",
            "0b5c1d2e-3f40-4a5b-8c6d-7e8f9a0b1c2d",
            "claude-sonnet-4@20250514",
            "équipe <b>paiements</b>",
        ] {
            assert_eq!(Label::identity(name), name);
        }
    }

    #[test]
    fn a_redacted_id_is_still_found_by_its_text() {
        let label = Label::identity("0123456789abcdef0123456789abcdef");
        assert!(label.starts_with("redacted-") && label.is_named(" 0123456789ABCDEF0123456789ABCDEF"));
        assert!(!label.is_named("0123456789abcdef0123456789abcde0"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_bounded_printable_stable_label(text in "(?s).{0,400}") {
            let label = Label::new(&text);
            prop_assert!(label.len() <= MAX_LABEL_BYTES);
            prop_assert!(!label.contains(char::is_control));
            prop_assert_eq!(Label::new(&label), label);
        }
    }
}
