//! `notify:` and `ratewatch notify`, on the real binary and a webhook on loopback.

#[path = "../support/mod.rs"]
mod support;

mod command;
mod delivery;
mod storm;
mod webhook;

use serde_json::{Value, json};

/// A 429 that names no bucket.
fn refusal(account: &str, client: &str) -> Value {
    json!({"provider": "shop", "account": account, "client": client, "status": 429, "headers": {}})
}
