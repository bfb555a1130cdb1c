//! Posts warnings and storms to webhooks, for teams that run no Alertmanager.
//!
//! `watch` polls the agent, `incidents` decides what is worth a message, `message` words it, and `webhook` delivers it.

mod incidents;
mod message;
mod watch;
mod webhook;

pub use message::{Message, bucket_name, spenders};
pub use watch::Notifier;
pub use webhook::{Webhook, webhooks};

#[cfg(test)]
mod tests;
