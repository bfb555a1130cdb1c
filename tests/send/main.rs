//! `ratewatch send`, and the batch ids that make its resends safe.

#[path = "../support/mod.rs"]
mod support;

mod batch_ids;
mod delivery;
mod follow;
mod nginx;
mod recorder;
#[path = "../proxy/server.rs"]
mod server;

use std::path::Path;
use std::process::{Command, Output};

use support::{Agent, Process, eventually};

const LINE: &str = "{\"provider\":\"p\",\"status\":200,\"headers\":{\"x-ratelimit-remaining\":\"5\"}}\n";

fn send(url: &str, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
    support::run(support::ratewatch().arg("send").args(arguments).env("RATEWATCH_URL", url), stdin)
}

/// The checkpoint is in its default place, under a home beside the file.
fn follow_command(url: &str, file: &Path) -> Command {
    let mut command = support::ratewatch();
    command.args(["send", "--agent", url, "--follow"]).arg(file).env("HOME", file.with_file_name("home"));
    command
}

fn follow(url: &str, file: &Path) -> Process {
    let mut process = Process::spawn(&mut follow_command(url, file));
    eventually("send to open the file", || {
        process.assert_running();
        ["following /", "waiting for /"].iter().any(|sign| process.log().contains(sign)).then_some(())
    });
    process
}

#[track_caller]
fn await_responses(agent: &Agent, expected: u32) {
    let total = || agent.scrape().sum("ratelimit_responses_total", &[]);
    assert_eq!(eventually("the responses", || Some(total()).filter(|n| *n >= expected.into())), f64::from(expected));
}
