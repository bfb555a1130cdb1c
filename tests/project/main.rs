//! The docs, the commands' manners and the layout, checked against the code.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod docs;
mod exposition;
mod guides;
mod layout;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::Agent;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// Every file with this extension, at any depth.
fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files(path, extension) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// A program as a user beside this agent would run it. Requests for HTTPS go to the agent too, and so stay on loopback.
fn beside(agent: &Agent, program: impl AsRef<OsStr>) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_ratewatch")).parent().unwrap();
    let mut command = Command::new(program);
    command.current_dir(&agent.folder).env_clear().env("HOME", agent.folder.path());
    command.env("PATH", format!("{}:/usr/bin:/bin", binaries.display())).env("TERM", "xterm-256color");
    command.env("RATEWATCH_URL", &agent.url).env("HTTPS_PROXY", &agent.url);
    command.env("RATEWATCH_LISTEN", "127.0.0.1:0").env("RATEWATCH_PROXY_LISTEN", "127.0.0.1:0");
    command
}

/// The text of each fenced block in this language.
fn blocks<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = markdown.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}
