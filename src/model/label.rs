mod secrets;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

use self::secrets::{SHORTEST_BARE_KEY, holds_bare_key, holds_credential, is_key, is_word};
use super::text::{is_same, trim};

/// Long enough for a Bedrock model ARN.
pub const MAX_LABEL_BYTES: usize = 256;

/// Text that is safe to keep and export: trimmed, bounded, printable and no credential. Empty means unknown.
#[derive(Clone, Default, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "CompactString")]
pub struct Label(CompactString);

impl Label {
    /// Anything shaped like a credential becomes a short digest, which still keeps two of them apart.
    pub fn new(text: &str) -> Self {
        let text = trim(text);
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
    pub fn fixed(text: &'static str) -> Self {
        Self(text.into())
    }

    /// The same for a constant. At run time it is slower.
    pub const fn constant(text: &'static str) -> Self {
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

/// Too short to give a key away.
fn digest(text: &str) -> u32 {
    crate::model::checksum::checksum(&[text.as_bytes()])
}

impl Deref for Label {
    type Target = str;

    #[inline]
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

impl PartialEq for Label {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        is_same(self, other)
    }
}

impl Hash for Label {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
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
