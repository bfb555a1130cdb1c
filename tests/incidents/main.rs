//! Post-mortems of simulated incidents whose truth is known, on the real binary.

mod cases;
mod generator;
mod guide;
mod provider;
mod score;
#[path = "../support/mod.rs"]
mod support;
mod world;

use serde_json::Value;

/// Midnight UTC on 1 January 2026.
const EPOCH: f64 = 1_767_225_600.0;

fn run(arguments: &[&str], captures: &[Value], config: &str) -> String {
    let config_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config_file, config).unwrap();
    let lines: String = captures.iter().map(|capture| format!("{capture}\n")).collect();
    let output = support::run(support::ratewatch().args(arguments).arg("--config").arg(config_file.path()), lines);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn storms_in(captures: &[Value], config: &str) -> Vec<Value> {
    let listing: Value = serde_json::from_str(&run(&["report", "-", "--json"], captures, config)).unwrap();
    listing["storms"].as_array().unwrap().clone()
}

fn findings(storm: &Value) -> &[Value] {
    storm["findings"].as_array().map_or(std::slice::from_ref(storm), Vec::as_slice)
}
