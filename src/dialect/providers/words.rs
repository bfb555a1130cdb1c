//! The words of each API's paths that are not ids. Only these reach a label.

#[rustfmt::skip]
pub const TWITTER: &[&str] = &[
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
pub const OKTA: &[&str] = &[
    "apps", "authenticators", "authn", "authorizationServers", "authorize", "behaviors", "brands", "clients",
    "credentials", "devices", "domains", "eventHooks", "events", "factors", "features", "groups", "iam", "idps",
    "inlineHooks", "introspect", "keys", "lifecycle", "logs", "mappings", "me", "meta", "oauth2", "org", "policies",
    "revoke", "roles", "rules", "schemas", "sessions", "templates", "token", "trustedOrigins", "userinfo", "users",
    "zones",
];

#[rustfmt::skip]
pub const DISCORD: &[&str] = &[
    "applications", "audit-logs", "bans", "bulk-delete", "callback", "channels", "commands", "crosspost", "emojis",
    "gateway", "guilds", "interactions", "invites", "members", "messages", "oauth2", "permissions", "pins", "reactions",
    "roles", "scheduled-events", "stickers", "thread-members", "threads", "typing", "users", "webhooks",
];

#[rustfmt::skip]
pub const DATADOG: &[&str] = &[
    "aggregate", "analytics", "dashboard", "downtime", "events", "graph", "hosts", "incidents", "logs", "metrics",
    "monitor", "notebooks", "query", "rum", "scalar", "search", "series", "slo", "spans", "synthetics", "tags",
    "timeseries", "usage", "users",
];

#[rustfmt::skip]
pub const SELLING_PARTNER: &[&str] = &[
    "address", "batches", "buyerInfo", "catalog", "competitivePrice", "definitions", "destinations", "documents", "fba",
    "feeds", "fees", "feesEstimate", "finances", "financialEventGroups", "financialEvents", "inbound", "inventory",
    "items", "listings", "marketplaceParticipations", "messaging", "mfn", "notifications", "offers", "orderItems",
    "orderMetrics", "orders", "outbound", "price", "pricing", "productTypes", "products", "reports",
    "restrictedDataToken", "restrictions", "sales", "schedules", "sellers", "shipmentConfirmation", "shipments",
    "shipping", "solicitations", "subscriptions", "summaries", "tokens", "transactions",
];

pub const COHERE: &[&str] = &["chat", "classify", "embed", "embeddings", "generate", "rerank", "tokenize"];
