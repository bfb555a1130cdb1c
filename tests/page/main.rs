//! The page in Chromium, `ratewatch status` and `ratewatch demo`, all on the real binary.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod demo;
mod status;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::tool;

/// A capture of a bucket of 30,000 tokens a minute.
fn tokens(model: &str, remaining: u32) -> Value {
    let reset = format!("{}ms", (30_000 - remaining) * 2);
    json!({
        "url": "https://api.openai.com/v1/chat/completions", "status": 200, "model": model, "account": "shop",
        "headers": {
            "x-ratelimit-limit-tokens": 30_000, "x-ratelimit-remaining-tokens": remaining,
            "x-ratelimit-reset-tokens": reset,
        },
    })
}

/// The scenarios are in `browser/*.test.cjs`. They run in one process, so that they share a browser.
#[test]
fn chromium_drives_the_page() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/page/browser");
    let output = Command::new(tool("node"))
        .arg("--test-reporter=spec")
        .arg(folder.join("all.cjs"))
        .env("NODE_PATH", tool("page/node_modules"))
        .env("CHROMIUM", tool("chromium"))
        .env("RATEWATCH", env!("CARGO_BIN_EXE_ratewatch"))
        .output()
        .unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && report.contains("skipped 0"), "{report}{errors}");
}
