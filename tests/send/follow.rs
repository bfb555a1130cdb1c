//! A followed file, through each kind of rotation and restart.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::recorder::{Recorder, State};
use crate::support::{self, Agent, Process, eventually};
use crate::{LINE, await_responses, follow, follow_command};

struct Log {
    folder: TempDir,
    recorder: Recorder,
}

fn lines(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("{{\"url\":\"https://x.test/{number}\",\"status\":200,\"headers\":{{}}}}\n")).collect()
}

impl Log {
    fn new() -> Self {
        let log = Self { folder: TempDir::new().unwrap(), recorder: Recorder::start(State::default()) };
        log.append("a.log", 0..0);
        log
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn open(&self, name: &str) -> File {
        File::options().create(true).append(true).open(self.path(name)).unwrap()
    }

    fn append(&self, name: &str, numbers: Range<u32>) {
        self.open(name).write_all(lines(numbers).as_bytes()).unwrap();
    }

    fn shell(&self, script: &str) {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&self.folder).status().unwrap().success());
    }

    fn follow(&self) -> Process {
        follow(&self.recorder.url, &self.path("a.log"))
    }

    fn spooled_lines(&self) -> usize {
        let checkpoint = fs::read_dir(self.path("home/.local/state/ratewatch/send")).unwrap().next().unwrap().unwrap();
        let files = fs::read_dir(checkpoint.path()).unwrap().map(|file| file.unwrap().path());
        let batches = files.filter(|path| path.extension().unwrap() == "jsonl");
        batches.map(|path| fs::read_to_string(path).unwrap().lines().count()).sum()
    }
}

#[track_caller]
fn stop(mut sender: Process, code: i32) -> String {
    sender.signal(Signal::TERM);
    assert_eq!(sender.wait().code(), Some(code), "{}", sender.log());
    sender.log()
}

#[test]
fn a_file_is_followed_through_rotation_and_truncation() {
    let (agent, folder) = (Agent::start(), TempDir::new().unwrap());
    let path = folder.path().join("access.log");
    let open = || File::options().create(true).append(true).open(&path).unwrap();
    let mut old = open();
    old.write_all(LINE.repeat(50).as_bytes()).unwrap();
    let mut sender = follow(&agent.url, &path);
    old.write_all((LINE.to_owned() + &LINE[..20]).as_bytes()).unwrap();
    await_responses(&agent, 1);

    fs::rename(&path, folder.path().join("access.log.1")).unwrap();
    let mut new = open();
    old.write_all(&LINE.as_bytes()[20..]).unwrap();
    await_responses(&agent, 2);
    new.write_all(LINE.repeat(3).as_bytes()).unwrap();
    await_responses(&agent, 5);

    fs::write(&path, LINE).unwrap();
    await_responses(&agent, 6);
    sender.signal(Signal::TERM);
    assert!(sender.wait().success());
    assert!(sender.log().ends_with("sent 6 captures, through 1 truncation of the log\n"), "{}", sender.log());
}

#[test]
fn bad_lines_of_a_followed_file_are_counted_when_it_is_stopped() {
    let agent = Agent::start();
    let path = agent.folder.path().join("access.log");
    let mut sender = follow(&agent.url, &path);
    fs::write(&path, "oops\n".to_owned() + LINE).unwrap();
    await_responses(&agent, 1);
    sender.signal(Signal::TERM);
    assert_eq!(sender.wait().code(), Some(1));
    assert!(sender.log().ends_with("sent 1 capture, 1 rejected\n"), "{}", sender.log());
}

#[test]
fn what_was_written_and_rotated_while_it_was_down_is_sent_once() {
    let rotations = [
        "true",
        "mv a.log a.log.1",
        "mv a.log a-2027-01-02T03-04-05.000.log",
        "cp a.log a.log-20270102; : > a.log",
        "mv a.log a.log.1; gzip a.log.1",
        "cp a.log a.log.1; : > a.log; gzip a.log.1",
    ];
    let cases = rotations.into_iter().flat_map(|rotation| [(rotation, 0), (rotation, 10)]);
    for (rotation, read_before) in cases.chain([("mv a.log elsewhere", 10)]) {
        let log = Log::new();
        log.append("a.log.7", 900..910);
        let sender = log.follow();
        log.append("a.log", 0..read_before);
        log.recorder.expect(0..read_before);
        drop(sender);
        log.append("a.log", read_before..20);
        log.shell(&format!("{rotation}; gzip a.log.7"));
        log.append("a.log", 20..60);
        let sender = log.follow();
        log.recorder.expect(0..60);
        stop(sender, 0);
        stop(log.follow(), 0);
        log.recorder.expect(0..60);
    }
}

#[test]
fn whole_files_that_came_and_went_while_it_was_down_are_sent() {
    let log = Log::new();
    log.append("a.log", 900..910);
    drop(log.follow());
    for (numbers, name) in [(0..10, "a.log.3"), (10..20, "a.log.2"), (20..30, "a.log.1")] {
        log.append("a.log", numbers);
        fs::rename(log.path("a.log"), log.path(name)).unwrap();
    }
    log.shell("gzip a.log.3 a.log.2");
    log.append("a-2.log", 800..810);
    log.append("a.log", 30..40);
    let sender = log.follow();
    log.recorder.expect(0..40);
    assert!(stop(sender, 0).ends_with("sent 40 captures\n"));
}

#[test]
fn a_second_writer_that_keeps_the_renamed_file_is_followed() {
    let log = Log::new();
    let (sender, mut stale) = (log.follow(), log.open("a.log"));
    log.append("a.log", 0..10);
    log.shell("mv a.log a.log.1");
    log.append("a.log", 10..20);
    log.recorder.expect(0..20);
    stale.write_all(lines(20..30).as_bytes()).unwrap();
    log.recorder.expect(0..30);
    drop(sender);
    stale.write_all(lines(30..40).as_bytes()).unwrap();
    let _sender = log.follow();
    log.recorder.expect(0..40);
    log.shell("gzip a.log.1");
    stale.write_all(lines(40..50).as_bytes()).unwrap();
    log.recorder.expect(0..50);
}

#[test]
fn a_truncation_is_seen_even_if_the_file_has_grown_back() {
    let log = Log::new();
    let sender = log.follow();
    log.append("a.log", 0..10);
    log.recorder.expect(0..10);
    sender.signal(Signal::STOP);
    log.append("a.log", 10..20);
    log.shell("cp a.log a.log.1; : > a.log");
    log.append("a.log", 20..90);
    sender.signal(Signal::CONT);
    log.recorder.expect(0..90);
    stop(sender, 0);
}

#[test]
fn lines_that_were_read_while_the_agent_was_down_outlive_the_log_and_the_sender() {
    let log = Log::new();
    log.recorder.state.lock().busy_answers = usize::MAX;
    let sender = log.follow();
    // More than fits in memory.
    log.append("a.log", 0..90_000);
    eventually("the lines to be read", || (log.spooled_lines() == 90_000).then_some(()));
    let said = stop(sender, 0);
    assert!(said.contains("the next run will send the rest"), "{said}");
    log.shell("rm a.log");
    log.recorder.state.lock().busy_answers = 0;
    let _sender = log.follow();
    log.recorder.expect(0..90_000);
}

#[test]
fn a_file_that_is_gone_without_a_copy_is_reported_once_as_a_gap() {
    let log = Log::new();
    let sender = log.follow();
    log.append("a.log", 0..10);
    log.recorder.expect(0..10);
    drop(sender);
    log.append("a.log", 10..20);
    log.shell(": > a.log");
    log.append("a.log", 20..30);
    let sender = log.follow();
    log.recorder.expect((0..10).chain(20..30));
    let said = stop(sender, 1);
    assert!(said.contains(&format!("any lines after byte {} of it are lost", lines(0..10).len())), "{said}");
    assert!(said.ends_with(", 1 gap where lines may be lost, through 1 truncation of the log\n"), "{said}");
    stop(log.follow(), 0);
}

#[test]
fn a_checkpoint_has_one_user_and_outranks_from_start() {
    let log = Log::new();
    log.append("a.log", 0..10);
    let command = || {
        let mut command = follow_command(&log.recorder.url, &log.path("a.log"));
        command.args(["--from-start", "--checkpoint"]).arg(log.path("state"));
        command
    };
    let sender = Process::spawn(&mut command());
    log.recorder.expect(0..10);
    let second = support::run(&mut command(), "");
    assert!(String::from_utf8_lossy(&second.stderr).contains("another `ratewatch send` is using it"), "{second:?}");
    stop(sender, 0);
    log.append("a.log", 10..20);
    let sender = Process::spawn(&mut command());
    log.recorder.expect(0..20);
    stop(sender, 0);

    fs::write(log.path("state/positions.json"), "{").unwrap();
    let sender = Process::spawn(&mut command());
    eventually("the start", || sender.log().contains("following").then_some(()));
    log.append("a.log", 20..30);
    log.recorder.expect(0..30);
    assert!(stop(sender, 1).contains("is damaged"));
}

#[test]
fn records_need_not_be_tidy_lines() {
    let log = Log::new();
    let sender = log.follow();
    let pretty = |number| format!("{:#}\r\n\r\n", lines(number..number + 1).parse::<serde_json::Value>().unwrap());
    let text = "\u{feff}".to_owned() + &(0..9000).map(pretty).collect::<String>() + lines(9000..9001).trim_end();
    log.open("b").write_all(text.as_bytes()).unwrap();
    log.shell("mv b a.log");
    log.recorder.expect(0..9001);
    stop(sender, 0);
}
