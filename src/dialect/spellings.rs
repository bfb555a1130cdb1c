//! Header names that are outside the common grammar, in lower case and with `-` for `_`.

use super::meaning::{Compound, Context, UNNAMED};

/// A name with one of these in it may be about a rate limit.
pub const LIMIT_WORDS: [&str; 5] = ["limit", "remaining", "quota", "throttl", "retry-after"];

pub const CONTEXTS: &[(&str, Context)] = &[
    ("date", Context::Date),
    ("age", Context::Age),
    ("x-from-cache", Context::FromCache),
    ("retry-after", Context::RetryAfter),
    ("retry-after-ms", Context::RetryAfterMs),
    ("x-ms-retry-after-ms", Context::RetryAfterMs),
    ("x-amz-retry-after", Context::RetryAfterMs),
    ("x-retry-after", Context::VendorRetryAfter),
    ("openai-organization", Context::Account),
    ("anthropic-organization-id", Context::Account),
    ("openai-project", Context::Project),
    ("anthropic-workspace-id", Context::Project),
    ("openai-processing-ms", Context::ProcessingMs),
    ("x-amzn-errortype", Context::ErrorCode),
    ("x-ms-error-code", Context::ErrorCode),
    ("stripe-rate-limited-reason", Context::ErrorCode),
    ("x-ratelimit-scope", Context::LimitScope),
    ("x-ratelimit-global", Context::IsGlobal),
    ("x-amzn-bedrock-input-token-count", Context::InputTokens),
    ("x-amzn-bedrock-output-token-count", Context::OutputTokens),
    ("x-amzn-bedrock-cache-read-input-token-count", Context::CacheReadTokens),
    ("x-amzn-bedrock-cache-write-input-token-count", Context::CacheWriteTokens),
];

/// Whole names, with the quota that each describes or the prefix of those that its value names.
pub const COMPOUNDS: &[(&str, &str, Compound)] = &[
    ("x-shopify-shop-api-call-limit", UNNAMED, Compound::UsedOfLimit),
    ("http-x-shopify-shop-api-call-limit", UNNAMED, Compound::UsedOfLimit),
    ("sforce-limit-info", UNNAMED, Compound::UsedOfLimit),
    ("x-ms-ratelimit-remaining-resource", UNNAMED, Compound::NamedRemaining),
    ("x-app-usage", "app", Compound::Percentages),
    ("x-page-usage", "page", Compound::Percentages),
    ("x-ad-account-usage", "ad_account", Compound::Percentages),
    ("x-business-use-case-usage", "business", Compound::Percentages),
    ("auth0-client-quota-limit", "client", Compound::Periods),
    ("auth0-organization-quota-limit", "organization", Compound::Periods),
    ("x-sentry-rate-limits", "all", Compound::Blocks),
];

/// Starts of names that are outside the grammar, and how the grammar would spell them.
pub const RESPELLINGS: &[(&str, &str)] = &[
    ("anthropic-priority-", "anthropic-ratelimit-priority-"),
    ("anthropic-fast-", "anthropic-ratelimit-fast-"),
    ("ratelimitbysize-", "bysize-ratelimit-tokens-"),
    ("x-ratelimitbysize-", "x-bysize-ratelimit-tokens-"),
    ("x-tokenlimit-", "x-tokenlimit-ratelimit-tokens-"),
    ("x-app-limit-", "x-app-ratelimit-"),
    ("x-user-limit-", "x-user-ratelimit-"),
    ("x-mbx-used-weight-", "x-mbx-ratelimit-used-weight-"),
    ("x-mbx-order-count-", "x-mbx-ratelimit-used-orders-"),
    ("x-ms-user-quota-", "x-ms-user-ratelimit-"),
    ("x-daylimit-", "x-ratelimit-day-"),
    ("x-minlimit-", "x-ratelimit-minute-"),
    ("x-appminlimit-", "x-app-ratelimit-minute-"),
    ("ratelimit-dailylimit", "ratelimit-limit"),
    ("x-ratelimit-endpoint-name", "x-ratelimit-endpoint-requests-name"),
    ("x-codex-primary-", "x-codex-ratelimit-primary-"),
    ("x-codex-secondary-", "x-codex-ratelimit-secondary-"),
    ("x-trial-endpoint-call-", "x-trial-ratelimit-"),
    ("x-endpoint-monthly-call-", "x-trial-ratelimit-monthly-"),
    ("x-ms-throttle-limit-percentage", "x-ms-ratelimit-utilization-resource-units"),
    ("concurrency-limit-", "ratelimit-concurrent-"),
    ("x-concurrency-limit-", "x-ratelimit-concurrent-"),
    ("x-concurrency-", "x-ratelimit-concurrent-"),
    ("x-concurrent-", "x-ratelimit-concurrent-"),
    ("maximum-concurrent-requests", "ratelimit-concurrent-limit"),
    ("current-concurrent-requests", "ratelimit-concurrent-used"),
];

/// Last words of names that describe no bucket.
#[rustfmt::skip]
pub const IGNORED_ENDINGS: &[(&[&str], &str)] = &[
    (&["cost", "currentrequest", "requested"], "the cost of this call, not a bucket"),
    (&["status", "active", "exceeded", "global", "fallback", "threshold", "use"], "a flag, not a count"),
    (&["reason", "problem", "scope", "type", "category", "class", "claim", "source"], "a description, not a count"),
    (&["replenish", "rate", "percentage", "delay"], "a setting of the limiter, not a count"),
];

/// Starts of whole names that describe no bucket.
pub const IGNORED_NAMES: &[(&str, &str)] = &[
    ("x-ms-throttle-scope", "a description, not a count"),
    ("x-ms-throttle-information", "a description, not a count"),
    ("x-codex-primary-over-secondary-", "a setting of the limiter, not a count"),
    ("x-codex-limit-reached", "a flag, not a count"),
    ("x-codex-active-limit", "a description, not a count"),
    ("x-codex-credits-", "a balance, not a rate limit"),
    ("beta-retry-after", "a wait that is not enforced"),
];

/// How the names of quotas start where they do not follow the grammar.
pub fn irregular_starts() -> impl Iterator<Item = &'static str> {
    COMPOUNDS.iter().map(|(name, ..)| *name).chain(RESPELLINGS.iter().map(|(start, _)| *start))
}
