//! `ratewatch proxy`, between real clients and mock providers.

#[path = "../support/mod.rs"]
mod support;

mod connections;
mod manual;
mod pacing;
mod provider;
mod reading;
mod sdks;
mod server;
mod transparency;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use reqwest::blocking::RequestBuilder;
use rustix::process::Signal;
use support::{Agent, Process, Scrape, eventually, free_port};

struct Proxy {
    url: String,
    process: Process,
    http: reqwest::blocking::Client,
}

impl Proxy {
    fn command(upstream: &str, agent: &str) -> Command {
        let mut command = support::ratewatch();
        command.args(["proxy", "--listen", "127.0.0.1:0", "--upstream", upstream, "--agent", agent]);
        command
    }

    fn spawn(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let url = eventually("the proxy to listen", || {
            process.assert_running();
            Some(process.log().split_once("listening on ")?.1.split_once(' ')?.0.to_owned())
        });
        Self { url, process, http: support::http() }
    }

    fn start(upstream: &str, agent: &Agent, flags: &[&str]) -> Self {
        Self::spawn(Self::command(upstream, &agent.url).args(flags))
    }

    fn without_agent(upstream: &str) -> Self {
        Self::spawn(&mut Self::command(upstream, &nowhere()))
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url))
    }

    fn connect(&self, first_bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.url["http://".len()..]).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        stream.write_all(first_bytes.as_bytes()).unwrap();
        stream
    }

    /// Stops it, so that the agent has every capture. Neither may have kept a secret.
    #[track_caller]
    fn finish(mut self, agent: &Agent) -> Scrape {
        self.process.signal(Signal::TERM);
        assert!(self.process.wait().success());
        let scrape = agent.scrape();
        for output in [self.process.log(), agent.process.log(), scrape.text.clone()] {
            assert!(!output.contains("CANARY"), "{output}");
        }
        assert_eq!(scrape.sum("ratewatch_dropped_total", &[]), 0.0);
        scrape
    }
}

/// A loopback URL that nothing listens on.
fn nowhere() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

/// Everything up to and including `end`, in lower case.
fn read_until(stream: &mut impl Read, end: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&text)));
        text.push(byte[0]);
    }
    String::from_utf8(text).unwrap().to_lowercase()
}
