//! `ratewatch send`, and the batch ids that make its resends safe.

#[path = "../support/mod.rs"]
mod support;

mod batch_ids;

const LINE: &str = "{\"provider\":\"p\",\"status\":200,\"headers\":{\"x-ratelimit-remaining\":\"5\"}}\n";
