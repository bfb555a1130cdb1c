//! Real nginx and real logrotate, while the sender and the agent are killed at random.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flate2::read::GzDecoder;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::recorder::{Recorder, State};
use crate::support::{self, Agent, Process, eventually, free_port, tool};
use crate::{await_responses, follow, follow_command};

const ROUNDS: usize = 40;

struct Nginx {
    process: Process,
    folder: TempDir,
    port: u16,
}

impl Nginx {
    fn start(rotation: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let (root, shipped) =
            (folder.path().display(), concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/sources/nginx.conf"));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path t;"));
        let server = format!("listen 127.0.0.1:{port}; access_log {root}/a.log ratewatch; return 204;");
        let http = format!("include {shipped:?}; access_log off; {} server {{ {server} }}", temporary.join(" "));
        let config = format!("daemon off; master_process off; pid nginx.pid; events {{}} http {{ {http} }}");
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let rotation = rotation.replace("PID", &format!("$(cat {root}/nginx.pid)"));
        std::fs::write(folder.path().join("rotate.conf"), format!("{root}/a.log {{\nrotate 99\n{rotation}\n}}\n"))
            .unwrap();
        let mut command = Command::new(tool("nginx"));
        let process =
            Process::listening(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()), port);
        Self { process, folder, port }
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("a.log")
    }

    fn rotate(&self) {
        let mut command = Command::new(tool("logrotate"));
        let output =
            command.args(["-f", "-s", "rotate.state", "rotate.conf"]).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Makes calls whose paths count up, for as long as `meanwhile` runs. Says how many.
    fn call_during(&self, meanwhile: impl FnOnce()) -> u32 {
        let (is_over, http) = (AtomicBool::new(false), support::http());
        std::thread::scope(|scope| {
            let caller = scope.spawn(|| {
                let call = |number: &u32| {
                    let url = format!("http://127.0.0.1:{}/{number}", self.port);
                    assert_eq!(http.get(url).send().unwrap().status(), 204, "{}", self.process.log());
                    std::thread::sleep(Duration::from_millis(1));
                };
                (0..).take_while(|_| !is_over.load(Ordering::Relaxed)).inspect(call).count() as u32
            });
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
            is_over.store(true, Ordering::Relaxed);
            result.unwrap();
            caller.join().unwrap()
        })
    }

    /// The calls whose lines are in the log or in a rotated copy.
    fn calls_on_disk(&self) -> BTreeSet<u32> {
        let paths = std::fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
        let read = |path: PathBuf| match std::fs::read(&path).unwrap() {
            bytes if path.extension().unwrap() == "gz" => std::io::read_to_string(GzDecoder::new(&*bytes)).unwrap(),
            bytes => String::from_utf8(bytes).unwrap(),
        };
        let is_log =
            |path: &PathBuf| path.is_file() && path.file_name().unwrap().to_str().unwrap().starts_with("a.log");
        let text = paths.filter(is_log).map(read).collect::<Vec<_>>().join("\n");
        let number = |line: &str| line.split_once("\"/")?.1.split_once('"')?.0.parse().ok();
        text.lines().filter(|line| line.starts_with('{') && line.ends_with('}')).filter_map(number).collect()
    }
}

fn survives(rotation: &str, kills_agent: bool) {
    let (nginx, mut random) = (Nginx::start(rotation), fastrand::Rng::with_seed(21));
    let mut agent = Agent::start();
    let recorder = Recorder::start(State { agent: Some(agent.url.clone()), ..State::default() });
    let (mut sender, mut said) = (Some(follow(&recorder.url, &nginx.log())), String::new());
    let start_sender = || Process::spawn(&mut follow_command(&recorder.url, &nginx.log()));
    let calls = nginx.call_during(|| {
        for _ in 0..ROUNDS {
            std::thread::sleep(Duration::from_millis(random.u64(..200)));
            match (random.u8(..10), sender.take()) {
                (0..4, running) => {
                    sender = running;
                    nginx.rotate();
                }
                (4..8, Some(running)) => said += &running.log(),
                (_, None) => sender = Some(start_sender()),
                (choice, running) => {
                    sender = running;
                    recorder.state.lock().lost_answers = 1;
                    if kills_agent && choice == 9 {
                        agent.process.signal(Signal::KILL);
                        agent = Agent::start();
                        recorder.state.lock().agent = Some(agent.url.clone());
                    }
                }
            }
        }
        // A line after the last rotation shows when nginx has written them all.
        eventually("a new line", || (nginx.log().metadata().unwrap().len() > 0).then_some(()));
    });
    let mut sender = sender.unwrap_or_else(start_sender);
    // nginx writes a line just after it answers.
    let on_disk =
        eventually("the last line", || Some(nginx.calls_on_disk()).filter(|kept| kept.contains(&(calls - 1))));
    let delivered = || BTreeSet::from_iter(recorder.numbers());
    eventually("the lines", || delivered().is_superset(&on_disk).then_some(()));
    eventually("the last sender to start", || sender.log().contains("following").then_some(()));
    sender.signal(Signal::TERM);
    assert!(sender.wait().success(), "{}", sender.log());
    said += &sender.log();
    assert!(!said.contains("no copy beside it"), "{said}");
    assert_eq!(said.contains("was truncated"), rotation != RENAME, "{said}");
    // Only a truncation destroys lines, and a running sender reads some of those in time.
    recorder.expect(if rotation == RENAME { (0..calls).collect() } else { delivered() });
    if !kills_agent {
        await_responses(&agent, calls);
    }
}

const RENAME: &str = "create\ncompress\ndelaycompress\npostrotate\nkill -USR1 PID\nendscript";

#[test]
fn rotation_by_rename_loses_nothing() {
    survives(RENAME, true);
}

#[test]
fn rotation_by_copytruncate_loses_nothing_that_is_in_a_file() {
    survives("copytruncate\ncompress", true);
}

#[test]
fn the_agent_counts_each_line_once_however_often_the_sender_is_killed() {
    survives(RENAME, false);
}
