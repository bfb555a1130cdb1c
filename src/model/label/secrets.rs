//! Which text may be a credential.

use crate::model::text::byte_set;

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
pub const SHORTEST_BARE_KEY: usize = 32;

/// Letters, digits, `-` and `_`, as most labels are.
pub fn is_word(text: &str) -> bool {
    // With no early exit, the loop is unrolled.
    text.bytes().fold(true, |is_word, byte| is_word & WORD_BYTES[usize::from(byte)])
}

const WORD_BYTES: [bool; 256] = byte_set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

pub fn is_key(word: &str) -> bool {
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

pub fn holds_credential(text: &str) -> bool {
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
pub fn holds_bare_key(text: &str) -> bool {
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
