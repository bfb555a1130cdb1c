//! What a sender may pass on to the agent, and how it reads a call's model and usage.
//!
//! Senders only decide what is safe to send; the agent classifies and prices it. The Python and Node hooks follow the
//! same rules, from the JSON that [`rules_json`] generates.

mod body;
mod headers;
mod request;
mod url;
mod usage;

pub use body::safe_body;
pub use headers::{CREDENTIAL_HEADERS, HeaderRule, IDENTITY_HEADERS};
pub(super) use request::FREE_PATH_ENDINGS;
pub use request::{PROMPT_FIELDS, estimate, model};
pub use url::safe_url;
pub use usage::{BodyEnds, usage, usage_of};

/// The rules as one JSON file. Its patterns use only syntax that Rust, Python and JavaScript read alike.
pub fn rules_json() -> String {
    let rules = serde_json::json!({
        "about": "Generated from src/dialect/sending. Update with: UPDATE_RULES=1 cargo test --test dialect sender_rules",
        "hosts": url::known_hosts(),
        "url": url::rules(),
        "headers": headers::rules(),
        "request": request::rules(),
        "usage": usage::rules(),
        "body": body::rules(),
    });
    format!("{rules:#}\n")
}
