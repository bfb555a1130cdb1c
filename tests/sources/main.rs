//! Each source, from the real program to `/metrics`.

#[path = "../support/mod.rs"]
mod support;

mod har;
mod litellm;
mod otlp;
mod pastes;
mod provider;
mod proxies;
mod sdks;

use std::path::{Path, PathBuf};

use support::{Agent, Scrape, eventually};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn start_agent() -> Agent {
    Agent::launch().env("RATEWATCH_LOG", "trace").start()
}

#[track_caller]
fn scrape_after(agent: &Agent, responses: u32) -> Scrape {
    let total = |scrape: &Scrape| scrape.sum("ratelimit_responses_total", &[]);
    let scrape = eventually("the responses", || Some(agent.scrape()).filter(|found| total(found) >= responses.into()));
    assert_eq!(total(&scrape), f64::from(responses));
    scrape
}

/// What [`provider::start`]'s 429 and its retry must show as.
#[track_caller]
fn assert_throttle_and_retry(agent: &Agent, labels: &[(&str, &str)]) -> Scrape {
    let scrape = scrape_after(agent, 2);
    let with = |more| [labels, &[("account", "org-test"), more]].concat();
    assert_eq!(scrape.value("ratelimit_responses_total", &with(("outcome", "ok"))), Some(1.0), "{}", scrape.text);
    assert_eq!(scrape.value("ratelimit_throttled_total", &with(("bucket", "requests"))), Some(1.0));
    assert_eq!(scrape.sum("ratelimit_retry_after_seconds_sum", &[]), 2.0);
    assert_eq!(scrape.value("ratelimit_limit", &[("bucket", "requests")]), Some(500.0));
    assert_eq!(scrape.value("ratelimit_remaining", &[("bucket", "tokens")]), Some(29979.0));
    assert_eq!(scrape.sum("ratewatch_dropped_total", &[]), 0.0);
    scrape
}

/// Stops the agent, so that its history is on disk.
#[track_caller]
fn assert_no_canary(mut agent: Agent) {
    let mut outputs = vec![agent.scrape().text, agent.json("/v1/buckets").to_string()];
    agent.stop();
    outputs.push(agent.process.log());
    for file in std::fs::read_dir(agent.folder.path().join("data")).unwrap() {
        outputs.push(String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned());
    }
    outputs.iter().for_each(|output| assert!(!output.to_uppercase().contains("CANARY"), "{output}"));
}

#[track_caller]
fn normalize(input: impl AsRef<[u8]>) -> Vec<serde_json::Value> {
    let output = support::run(support::ratewatch().args(["normalize", "--raw"]), input);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!text.contains("CANARY"), "{text}");
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
