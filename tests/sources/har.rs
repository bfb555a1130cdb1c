//! A HAR file from a real Chromium.

use std::process::Command;

use axum::routing::get;
use tempfile::TempDir;

use crate::support::tool;
use crate::{normalize, provider, repository, start_agent};

#[test]
fn a_failed_request_and_a_cache_hit_are_no_responses() {
    let page = async || axum::response::Html("<link rel=icon href=data:,>");
    let cached = async || ([("cache-control", "max-age=600"), ("x-ratelimit-remaining", "7")], "text");
    let routes = provider::routes().route("/page", get(page)).route("/cached", get(cached));
    let url = provider::serve(routes.route("/hang", get(std::future::pending::<()>)));
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("session.har");
    let mut command = Command::new(tool("node"));
    command.arg(repository("tests/sources/programs/record_har.cjs")).arg(tool("chromium")).arg(url).arg(&path);
    let output = command.env("NODE_PATH", tool("sources-node/node_modules")).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let har = std::fs::read_to_string(path).unwrap();
    let entries = serde_json::from_str::<serde_json::Value>(&har).unwrap()["log"]["entries"].take();
    assert_eq!(entries.as_array().unwrap().len(), 6, "the page, two calls, one file twice, and the failure");
    let lines = normalize(&har);
    assert_eq!(lines.iter().map(|line| &line["status"]).collect::<Vec<_>>(), [200, 429, 200, 200]);
    let agent = start_agent();
    agent.post("/v1/captures", har);
    assert_eq!(agent.scrape().value("ratelimit_tokens_total", &[("model", "gpt-4o")]), Some(21.0));
    assert_eq!([&lines[1]["model"], &lines[1]["outcome"]], ["gpt-4o", "throttled"]);
}
