//! What is particular to each provider. Header names are read by one grammar, so a row says only what they cannot.

use super::values::is_spelling_of;
use crate::model::LimiterKind::{self, FixedWindow, SlidingLog, TokenBucket};
use crate::model::window::{DAY, HOUR, MINUTE};

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    /// A host may hold one `*`.
    pub hosts: &'static [&'static str],
    /// Hosts that belong to one customer, and so name the account.
    pub tenant_hosts: &'static [&'static str],
    /// Starts of header names that no other provider sends. Senders forward these, so none may hold a secret.
    pub signatures: &'static [&'static str],
    /// How its own rate-limit headers start. Any others are a gateway's, which this row does not describe.
    pub spelling: &'static str,
    /// Documented windows, by bucket; `*` stands for any bucket.
    pub windows: &'static [(&'static str, f64)],
    /// The windows of the positions in a list of limits.
    pub list_windows: &'static [f64],
    pub limiter: Option<LimiterKind>,
    pub bare_reset: BareReset,
    /// The step that counts of tokens are rounded to.
    pub token_rounding: f64,
    /// Tokens are charged on admission, by the prompt and `max_tokens`, and each response shows that charge.
    pub is_prepaid: bool,
    /// A 304 is free under any limit above this one, which is for callers without credentials.
    pub not_modified_is_free_above: Option<f64>,
    /// `tokens` repeats the sum of the input and output buckets, unless a workspace's own limit is tighter.
    pub sums_tokens: bool,
    /// A remaining count of -1 means unknown, and not overdrawn.
    pub minus_one_is_unknown: bool,
    /// A refusal may send a reset alone, in place of Retry-After.
    pub lone_reset_is_wait: bool,
    /// Statuses besides 429 that are always throttles.
    pub throttle_statuses: &'static [u16],
    /// Statuses that are throttles beside an empty bucket or a Retry-After.
    pub doubtful_statuses: &'static [u16],
    /// Error codes that are throttles here, and would mean something else elsewhere.
    pub throttle_codes: &'static [&'static str],
    /// Statuses that mean an unpaid bill or no credit.
    pub billing_statuses: &'static [u16],
    /// Statuses besides 503 and 529 that mean overload.
    pub overload_statuses: &'static [u16],
    pub sends_headers: Sends,
    /// The path segment that comes before the model's name.
    pub model_follows: Option<&'static str>,
    /// Where each endpoint has a quota that no header names: the words of its paths that are not ids.
    pub endpoint_words: &'static [&'static str],
}

/// What a reset means when it is a number too small to be an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BareReset {
    Seconds,
    /// Whichever fits the deficit and the window.
    SecondsOrMilliseconds,
    /// Resets are epochs, so 0 is a zero date.
    Epoch,
}

/// Which successful responses are sure to carry rate-limit headers.
#[derive(Clone, Copy, Debug)]
pub enum Sends {
    Unsure,
    Always,
    PathsEndingIn(&'static [&'static str]),
}

/// An API that has no row.
pub const ANY: Provider = Provider {
    name: "unknown",
    hosts: &[],
    tenant_hosts: &[],
    signatures: &[],
    spelling: "",
    windows: &[],
    list_windows: &[],
    limiter: None,
    bare_reset: BareReset::Seconds,
    token_rounding: 0.0,
    is_prepaid: false,
    not_modified_is_free_above: None,
    sums_tokens: false,
    minus_one_is_unknown: false,
    lone_reset_is_wait: false,
    throttle_statuses: &[],
    doubtful_statuses: &[403],
    throttle_codes: &[],
    billing_statuses: &[402],
    overload_statuses: &[],
    sends_headers: Sends::Unsure,
    model_follows: None,
    endpoint_words: &[],
};

/// A model API, where a 403 is about permissions.
const LLM: Provider = Provider { doubtful_statuses: &[], ..ANY };
const CHAT: Sends = Sends::PathsEndingIn(&["/chat/completions"]);

/// Ranked: where the signatures of two providers appear together, the earlier row wins.
pub static PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        hosts: &["api.anthropic.com"],
        signatures: &["anthropic-"],
        spelling: "anthropic",
        windows: &[("*", MINUTE)],
        limiter: Some(TokenBucket),
        token_rounding: 1000.0,
        sums_tokens: true,
        sends_headers: Sends::PathsEndingIn(&["/v1/messages"]),
        ..LLM
    },
    Provider {
        name: "azure-openai",
        tenant_hosts: &[
            "*.openai.azure.com",
            "*.openai.azure.us",
            "*.openai.azure.cn",
            "*.services.ai.azure.com",
            "*.cognitiveservices.azure.com",
        ],
        signatures: &[
            "x-ratelimit-renewalperiod-",
            "x-ratelimit-abusepenalty-",
            "azureml-model-",
            "x-ms-deployment-name",
        ],
        windows: &[("tokens", MINUTE)],
        bare_reset: BareReset::SecondsOrMilliseconds,
        minus_one_is_unknown: true,
        lone_reset_is_wait: true,
        sends_headers: Sends::PathsEndingIn(&["/chat/completions", "/embeddings"]),
        ..LLM
    },
    Provider {
        name: "groq",
        hosts: &["api.groq.com"],
        signatures: &["x-groq-"],
        spelling: "x-ratelimit",
        windows: &[("requests", DAY), ("tokens", MINUTE)],
        limiter: Some(TokenBucket),
        overload_statuses: &[498],
        sends_headers: CHAT,
        ..LLM
    },
    Provider {
        name: "openai",
        hosts: &["api.openai.com", "*.api.openai.com"],
        signatures: &["openai-organization", "openai-project", "openai-processing-ms", "openai-version"],
        spelling: "x-ratelimit",
        // `requests` is per minute or per day, and only the arithmetic can say which.
        windows: &[("tokens", MINUTE), ("project_tokens", MINUTE)],
        limiter: Some(TokenBucket),
        is_prepaid: true,
        sends_headers: Sends::PathsEndingIn(&["/completions", "/embeddings", "/responses"]),
        ..LLM
    },
    Provider { name: "cerebras", hosts: &["api.cerebras.ai"], sends_headers: CHAT, ..LLM },
    Provider {
        name: "sambanova",
        hosts: &["api.sambanova.ai"],
        windows: &[("requests", MINUTE)],
        sends_headers: CHAT,
        ..LLM
    },
    Provider {
        name: "mistral",
        hosts: &["api.mistral.ai", "codestral.mistral.ai"],
        signatures: &[
            "ratelimitbysize-",
            "x-ratelimitbysize-",
            "mistral-correlation-id",
            "x-ratelimit-tokens-query-cost",
        ],
        sends_headers: CHAT,
        ..LLM
    },
    Provider { name: "xai", hosts: &["api.x.ai", "*.api.x.ai"], sends_headers: CHAT, ..LLM },
    Provider { name: "openrouter", hosts: &["openrouter.ai"], ..LLM },
    Provider { name: "replicate", hosts: &["api.replicate.com"], ..LLM },
    Provider { name: "together", hosts: &["api.together.xyz", "api.together.ai"], ..LLM },
    Provider { name: "fireworks", hosts: &["api.fireworks.ai"], ..LLM },
    // Known by the shape of its policy.
    Provider { name: "huggingface", ..LLM },
    Provider { name: "gemini", hosts: &["generativelanguage.googleapis.com"], model_follows: Some("models"), ..LLM },
    Provider { name: "vertex", hosts: &["*aiplatform.googleapis.com"], model_follows: Some("models"), ..LLM },
    Provider {
        name: "bedrock",
        hosts: &["bedrock-runtime*.amazonaws.com"],
        signatures: &["x-amzn-bedrock-"],
        model_follows: Some("model"),
        ..LLM
    },
    Provider { name: "deepseek", hosts: &["api.deepseek.com"], ..LLM },
    Provider { name: "perplexity", hosts: &["api.perplexity.ai"], ..LLM },
    Provider {
        name: "github",
        hosts: &["api.github.com", "uploads.github.com"],
        tenant_hosts: &["api.*.ghe.com"],
        signatures: &["x-github-request-id", "x-github-media-type", "x-github-api-version"],
        spelling: "x-ratelimit",
        windows: &[("core", HOUR), ("graphql", HOUR), ("search", MINUTE), ("code_search", MINUTE)],
        limiter: Some(FixedWindow),
        bare_reset: BareReset::Epoch,
        not_modified_is_free_above: Some(60.0),
        sends_headers: Sends::Always,
        ..ANY
    },
    Provider { name: "gitlab", hosts: &["gitlab.com"], signatures: &["x-gitlab-meta", "ratelimit-observed"], ..ANY },
    Provider {
        name: "docker-hub",
        hosts: &["registry-1.docker.io", "index.docker.io", "hub.docker.com"],
        signatures: &["docker-ratelimit-source"],
        ..ANY
    },
    Provider {
        name: "reddit",
        hosts: &["oauth.reddit.com", "www.reddit.com"],
        windows: &[("requests", 10.0 * MINUTE)],
        limiter: Some(FixedWindow),
        ..ANY
    },
    Provider {
        name: "twitter",
        hosts: &["api.twitter.com", "upload.twitter.com", "api.x.com", "upload.x.com"],
        signatures: &["x-mediaratelimit-", "x-twitter-response-tags"],
        windows: &[("requests", 15.0 * MINUTE)],
        limiter: Some(FixedWindow),
        bare_reset: BareReset::Epoch,
        throttle_statuses: &[420],
        endpoint_words: TWITTER_WORDS,
        ..ANY
    },
    Provider {
        name: "okta",
        tenant_hosts: &["*.okta.com", "*.oktapreview.com", "*.okta-emea.com", "*.okta-gov.com"],
        signatures: &["x-okta-request-id"],
        windows: &[("requests", MINUTE)],
        limiter: Some(FixedWindow),
        bare_reset: BareReset::Epoch,
        endpoint_words: OKTA_WORDS,
        ..ANY
    },
    Provider { name: "discord", hosts: &["discord.com", "discordapp.com"], ..ANY },
    Provider {
        name: "datadog",
        hosts: &["api.*datadoghq.com", "api.datadoghq.eu", "api.ddog-gov.com"],
        limiter: Some(FixedWindow),
        ..ANY
    },
    Provider {
        name: "zendesk",
        tenant_hosts: &["*.zendesk.com"],
        signatures: &["zendesk-rate", "x-zendesk-api-version"],
        windows: &[("requests", MINUTE)],
        limiter: Some(FixedWindow),
        ..ANY
    },
    Provider {
        name: "strava",
        hosts: &["www.strava.com", "strava.com"],
        signatures: &["x-readratelimit-", "x-ratelimit-usage"],
        list_windows: &[15.0 * MINUTE, DAY],
        limiter: Some(FixedWindow),
        ..ANY
    },
    Provider {
        name: "shopify",
        tenant_hosts: &["*.myshopify.com"],
        signatures: &["x-shopify-shop-api-call-limit", "x-shopify-api-version"],
        // A bucket of 40 leaks 2 a second, and one of 400 leaks 20.
        windows: &[("requests", 20.0)],
        limiter: Some(TokenBucket),
        ..ANY
    },
    Provider {
        name: "salesforce",
        tenant_hosts: &["*.salesforce.com", "*.force.com"],
        signatures: &["sforce-limit-info"],
        spelling: "sforce",
        windows: &[("*", DAY)],
        limiter: Some(SlidingLog),
        ..ANY
    },
    Provider {
        name: "hubspot",
        hosts: &["api*.hubapi.com", "api.hubspot.com"],
        signatures: &["x-hubspot-ratelimit-", "x-hubspot-correlation-id"],
        ..ANY
    },
    Provider {
        name: "linear",
        hosts: &["api.linear.app"],
        windows: &[("requests", HOUR), ("complexity", HOUR)],
        doubtful_statuses: &[400],
        ..ANY
    },
    Provider { name: "sentry", hosts: &["sentry.io", "*.sentry.io"], signatures: &["x-sentry-rate-limit"], ..ANY },
    Provider { name: "atlassian", hosts: &["api.atlassian.com"], tenant_hosts: &["*.atlassian.net"], ..ANY },
    Provider {
        name: "azure-resource-manager",
        hosts: &["management.azure.com"],
        signatures: &["x-ms-ratelimit-remaining-subscription-", "x-ms-ratelimit-remaining-tenant-"],
        ..ANY
    },
    Provider {
        name: "meta",
        hosts: &["graph.facebook.com", "graph.instagram.com"],
        signatures: &["x-app-usage", "x-page-usage", "x-ad-account-usage", "x-business-use-case-usage"],
        windows: &[("app_call_count", HOUR), ("app_total_time", HOUR), ("app_total_cputime", HOUR)],
        doubtful_statuses: &[400, 403],
        throttle_codes: &[
            "4", "17", "32", "341", "613", "80000", "80001", "80002", "80003", "80004", "80005", "80006", "80008",
            "80009", "80014",
        ],
        ..ANY
    },
    Provider {
        name: "binance",
        hosts: &["api*.binance.com", "api.binance.us"],
        signatures: &["x-mbx-used-", "x-mbx-order-", "x-mbx-uuid"],
        spelling: "x-mbx",
        limiter: Some(FixedWindow),
        throttle_statuses: &[418],
        ..ANY
    },
    // Its 402 is a customer's declined card.
    Provider {
        name: "stripe",
        hosts: &["api.stripe.com"],
        signatures: &["stripe-version"],
        billing_statuses: &[],
        ..ANY
    },
];

#[rustfmt::skip]
const TWITTER_WORDS: &[&str] = &[
    "account", "all", "blocking", "blocks", "bookmarks", "by", "compliance", "counts", "create", "destroy",
    "direct_messages", "dm_conversations", "dm_events", "events", "favorites", "followed_lists", "followers",
    "following", "friends", "friendships", "geo", "hidden", "home_timeline", "ids", "jobs", "liked_tweets", "likes",
    "liking_users", "list", "list_memberships", "lists", "lookup", "me", "media", "members", "mentions",
    "mentions_timeline", "messages", "mutes", "muting", "owned_lists", "pinned_lists", "quote_tweets", "recent",
    "retweeted_by", "retweets", "reverse_chronological", "rules", "sample", "search", "settings", "show", "spaces",
    "statuses", "stream", "timelines", "trends", "tweets", "update", "upload", "usage", "user_timeline", "username",
    "users", "verify_credentials", "with",
];

#[rustfmt::skip]
const OKTA_WORDS: &[&str] = &[
    "apps", "authenticators", "authn", "authorizationServers", "authorize", "behaviors", "brands", "clients",
    "credentials", "devices", "domains", "eventHooks", "events", "factors", "features", "groups", "iam", "idps",
    "inlineHooks", "introspect", "keys", "lifecycle", "logs", "mappings", "me", "meta", "oauth2", "org", "policies",
    "revoke", "roles", "rules", "schemas", "sessions", "templates", "token", "trustedOrigins", "userinfo", "users",
    "zones",
];

pub fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|row| is_spelling_of(row.name, name))
}

/// The rank of the provider that alone sends a header of this lower-case name.
pub fn signed_by(header: &str) -> Option<usize> {
    PROVIDERS.iter().position(|row| row.signatures.iter().any(|start| header.starts_with(start)))
}

impl Provider {
    pub fn documented_window(&self, bucket: &str) -> Option<f64> {
        self.windows.iter().find(|(name, _)| *name == bucket || *name == "*").map(|(_, window)| *window)
    }
}
