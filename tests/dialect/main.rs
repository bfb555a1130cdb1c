//! Headers in, observations out.

mod agent;
mod cases;
mod command;
mod config;
mod observations;
mod prices;
mod properties;
mod sending;
#[path = "../support/mod.rs"]
mod support;
mod why;

use ratewatch::model::{Capture, Header, Wall};
use serde_json::Value;

/// 2027-01-01T00:00:00Z.
const NOW: Wall = Wall(1_798_761_600.0);

fn capture<'a>(url: &'a str, status: u16, headers: &[(&'a str, &'a str)]) -> Capture<'a> {
    Capture {
        url: Some(url.into()),
        status: Some(status),
        time: Some(NOW),
        headers: headers.iter().map(|&(name, value)| Header { name: name.into(), value: value.into() }).collect(),
        ..Capture::default()
    }
}

/// What `ratewatch normalize` prints for these captures.
fn normalize<'a>(flags: &[&str], captures: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let input: String = captures.into_iter().map(|capture| format!("{capture}\n")).collect();
    let output = support::run(support::ratewatch().arg("normalize").args(flags), input);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
