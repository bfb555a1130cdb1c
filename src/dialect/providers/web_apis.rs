//! APIs other than those of language models.

use super::row::{ANY, BareReset, Provider, Routes, Sends};
use super::words;
use crate::model::LimiterKind::{FixedWindow, SlidingLog, TokenBucket};
use crate::model::window::{DAY, HOUR, MINUTE};

/// Each route is named as `x-ratelimit-resource` names its bucket.
const GITHUB_ROUTES: &[(&str, &str)] = &[
    ("/search/code", "code_search"),
    ("/search/*", "search"),
    ("/graphql", "graphql"),
    ("/api/v3/search/code", "code_search"),
    ("/api/v3/search/*", "search"),
    ("/api/graphql", "graphql"),
    ("*/scim/v2/*", "scim"),
    ("*/audit-log", "audit_log"),
    ("*/dependency-graph/snapshots", "dependency_snapshots"),
    ("*/dependency-graph/sbom", "dependency_sbom"),
    ("*/code-scanning/sarifs", "code_scanning_upload"),
    ("*/actions/runners/registration-token", "actions_runner_registration"),
    ("*/app-manifests/*/conversions", "integration_manifest"),
    ("*", "core"),
];

pub static ROWS: &[Provider] = &[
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
        error_signatures: &["docs.github.com/"],
        routes: Routes::Patterns(GITHUB_ROUTES),
        has_secondary_limits: true,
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
        routes: Routes::Endpoints(words::TWITTER),
        ..ANY
    },
    Provider {
        name: "okta",
        tenant_hosts: &["*.okta.com", "*.oktapreview.com", "*.okta-emea.com", "*.okta-gov.com"],
        signatures: &["x-okta-request-id"],
        windows: &[("requests", MINUTE)],
        limiter: Some(FixedWindow),
        bare_reset: BareReset::Epoch,
        routes: Routes::Endpoints(words::OKTA),
        zero_limit_is_concurrency: true,
        ..ANY
    },
    Provider {
        name: "discord",
        hosts: &["discord.com", "discordapp.com"],
        routes: Routes::Resources { words: words::DISCORD, owners: &["channels", "guilds", "webhooks"] },
        millisecond_wait_paths: &["/webhooks/", "/v6/", "/v7/"],
        ..ANY
    },
    Provider {
        name: "datadog",
        hosts: &["api.*datadoghq.com", "api.datadoghq.eu", "api.ddog-gov.com"],
        limiter: Some(FixedWindow),
        routes: Routes::Endpoints(words::DATADOG),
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
        routes: Routes::Patterns(&[("*/graphql.json", "graphql"), ("*", "rest")]),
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
        routes: Routes::Patterns(&[("*/search", "search"), ("*", "general")]),
        advisory_buckets: &["requests_second"],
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
        error_signatures: &["fbtrace_id"],
        routes: Routes::Objects("act_"),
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
    // Its one header is a rate per second.
    Provider {
        name: "amazon-sp-api",
        hosts: &["*sellingpartnerapi-*.amazon.com"],
        signatures: &["x-amzn-ratelimit-limit"],
        spelling: "x-amzn",
        windows: &[("*", 1.0)],
        routes: Routes::Endpoints(words::SELLING_PARTNER),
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
