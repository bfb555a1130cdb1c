//! Runs the real binary, and other real programs, on loopback.
#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

mod agent;
pub mod collector;
mod process;
mod scrape;

pub use agent::{Agent, Launch};
pub use process::{Process, free_port, run, tool};
pub use scrape::{Sample, Scrape};

use std::process::Command;
use std::time::{Duration, Instant};

/// The binary, with none of the caller's settings, keys or proxies.
pub fn ratewatch() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ratewatch"));
    command.env_clear();
    command
}

pub fn http() -> reqwest::blocking::Client {
    let builder = ratewatch::outbound::client(Duration::from_secs(60)).no_proxy().tls_certs_only([]);
    reqwest::blocking::ClientBuilder::from(builder).timeout(None).build().unwrap()
}

/// Epoch seconds.
pub fn now() -> f64 {
    ratewatch::agent::wall_time().0
}

/// Polls until `check` gives a value. The deadline is long, so that a busy machine fails nothing.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
