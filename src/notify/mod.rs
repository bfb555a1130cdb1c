//! Posts warnings and storms to webhooks.
