//! Real nginx and real logrotate, while the sender and the agent are killed at random.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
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
    /// How many calls it has served. No call is made while this is locked.
    calls: Mutex<u32>,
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
        Self { process, folder, port, calls: Mutex::new(0) }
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
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    let mut calls = self.calls.lock();
                    let url = format!("http://127.0.0.1:{}/{calls}", self.port);
                    assert_eq!(http.get(url).send().unwrap().status(), 204, "{}", self.process.log());
                    *calls += 1;
                    drop(calls);
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
            is_over.store(true, Ordering::Relaxed);
            result.unwrap();
        });
        *self.calls.lock()
    }

    /// A line that is written between the copy and the truncation is in neither file, so no call is made then.
    fn rotate_between_calls(&self) {
        let calls = self.calls.lock();
        let last = format!("\"/{}\"", calls.saturating_sub(1));
        let log = || std::fs::read_to_string(self.log()).unwrap();
        // nginx writes a line just after it answers.
        let _ = (0..50).find(|_| {
            log().contains(&last) || {
                std::thread::sleep(Duration::from_millis(5));
                false
            }
        });
        self.rotate();
    }
}

fn survives(rotation: &str, rotate: fn(&Nginx), kills_agent: bool) {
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
                    rotate(&nginx);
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
    });
    let mut sender = sender.unwrap_or_else(start_sender);
    recorder.expect(0..calls);
    eventually("the last sender to start", || sender.log().contains("following").then_some(()));
    sender.signal(Signal::TERM);
    assert!(sender.wait().success() && !said.contains("no copy beside it"), "{said}{}", sender.log());
    recorder.expect(0..calls);
    if !kills_agent {
        await_responses(&agent, calls);
    }
}

const RENAME: &str = "create\ncompress\ndelaycompress\npostrotate\nkill -USR1 PID\nendscript";

#[test]
fn rotation_by_rename_loses_nothing() {
    survives(RENAME, Nginx::rotate, true);
}

#[test]
fn rotation_by_copytruncate_loses_nothing_that_is_in_a_file() {
    survives("copytruncate\ncompress", Nginx::rotate_between_calls, true);
}

#[test]
fn the_agent_counts_each_line_once_however_often_the_sender_is_killed() {
    survives(RENAME, Nginx::rotate, false);
}
