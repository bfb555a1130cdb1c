//! Disks that fail, files that are damaged, and a second agent.

mod migration;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::support::{self, Agent, Launch, eventually};
use super::traffic::greedy;
use super::{agent_in, hours_ago, query, refusal, storms, wait_for_metric};

const UP: &str = "ratewatch_history_up";

fn failures(agent: &Agent, reason: &str) -> f64 {
    agent.scrape().sum("ratewatch_history_failures_total", &[("reason", reason)])
}

/// Metrics flow, a new storm is found, and the log and the API both own up.
fn assert_carries_on(agent: &Agent, complaint: &str) {
    agent.send(&refusal("after-the-fault", hours_ago(1.0)));
    let listing = agent.json("/v1/storms?provider=after-the-fault");
    assert_eq!(agent.scrape().sum("ratelimit_throttled_total", &[("provider", "after-the-fault")]), 1.0);
    assert_eq!(listing["total"], 1);
    assert!(listing["caveats"].to_string().contains(complaint), "{listing}");
    assert!(agent.process.log().contains("cannot keep history"));
}

/// A directory that an agent has left one storm in.
fn history() -> TempDir {
    let data = TempDir::new().unwrap();
    let mut agent = agent_in(data.path());
    agent.send(&json!(greedy().run(hours_ago(3.0)).captures));
    agent.stop();
    data
}

fn files_set_aside(data: &Path) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(data).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().contains(".damaged-")).map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn a_second_agent_is_refused() {
    let data = TempDir::new().unwrap();
    let first = agent_in(data.path());
    let second = support::run(&mut Agent::launch().env("RATEWATCH_DATA_DIR", data.path()).command, "");
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains("another agent is using"));
    assert_eq!(first.scrape().value(UP, &[]), Some(1.0));
}

/// A limit on the size of files fills the disk for any user, and can be lifted again.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_nothing_once_there_is_room_again() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let data = history();
    let mut agent = agent_in(data.path());
    let (pid, unlimited) = (Pid::from_raw(agent.process.id() as i32), getrlimit(Resource::Fsize));
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(4_096), ..unlimited }).unwrap();
    assert_carries_on(&agent, "History is not being written");
    assert_eq!(agent.scrape().value(UP, &[]), Some(0.0));
    assert_eq!(storms(&agent).len(), 2);

    prlimit(pid, Resource::Fsize, unlimited).unwrap();
    wait_for_metric(&agent, UP, 1.0);
    agent.stop();
    assert_eq!(storms(&agent_in(data.path())).len(), 2);
    assert!(files_set_aside(data.path()).is_empty());
}

/// Permissions do not bind root, so root runs a copy of the binary as `nobody`.
fn unprivileged_launch(data: &Path) -> Launch {
    const NOBODY: u32 = 65_534;
    let mut launch = Agent::launch();
    if rustix::process::getuid().is_root() {
        let binary = launch.folder.path().join("ratewatch");
        // Copied by another process, since a file that this one has open for writing cannot be run.
        assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_ratewatch")).arg(&binary).status().unwrap().success());
        fs::set_permissions(launch.folder.path(), Permissions::from_mode(0o755)).unwrap();
        for path in [data.to_owned(), data.join("history.db")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        launch.command = Command::new(binary);
        launch.command.env_clear().env("RATEWATCH_LISTEN", "127.0.0.1:0").uid(NOBODY).gid(NOBODY);
    }
    launch.env("RATEWATCH_DATA_DIR", data)
}

#[test]
fn a_read_only_history_is_still_read() {
    let data = history();
    let set_modes = |file: u32, folder: u32| {
        fs::set_permissions(data.path().join("history.db"), Permissions::from_mode(file)).unwrap();
        fs::set_permissions(data.path(), Permissions::from_mode(folder)).unwrap();
    };
    set_modes(0o400, 0o500);
    let agent = unprivileged_launch(data.path()).start();
    assert_eq!(storms(&agent)[0]["culprit"], "batch");
    assert_carries_on(&agent, "History is not being written");
    assert!(failures(&agent, "unwritable") >= 1.0);

    set_modes(0o600, 0o700);
    wait_for_metric(&agent, UP, 1.0);
    assert_eq!(storms(&agent).len(), 2);
}

#[test]
fn an_old_history_that_cannot_be_migrated_is_still_read_and_is_migrated_later() {
    let data = migration::version_1();
    fs::set_permissions(data.path().join("history.db"), Permissions::from_mode(0o400)).unwrap();
    let agent = unprivileged_launch(data.path()).config(migration::CONFIG).start();
    assert_eq!(storms(&agent).len(), 4);
    assert!(agent.json("/v1/plan")["caveats"].to_string().contains("not being written"));
    assert!(files_set_aside(data.path()).is_empty());

    for name in fs::read_dir(data.path()).unwrap() {
        fs::set_permissions(name.unwrap().path(), Permissions::from_mode(0o600)).unwrap();
    }
    wait_for_metric(&agent, UP, 1.0);
    assert_eq!((storms(&agent).len(), query::<i32>(data.path(), "PRAGMA user_version")), (4, 2));
}

#[test]
fn a_directory_that_cannot_be_made_does_not_stop_the_agent() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let agent = agent_in(&file.path().join("data"));
    assert_carries_on(&agent, "History is not being written");
    assert_eq!(agent.scrape().value(UP, &[]), Some(0.0));
}

#[test]
fn a_damaged_file_is_set_aside_as_it_was() {
    /// The second argument is how a blob of the log begins.
    type Damage = fn(&mut Vec<u8>, &[u8]);
    let damages: [Damage; 4] = [
        |bytes, _| bytes.fill(b'x'),
        |bytes, _| bytes.truncate(bytes.len() / 2),
        |bytes, _| bytes[8_192..16_384].fill(0xff),
        // Within a blob, where SQLite cannot see it.
        |bytes, blob| {
            while let Some(start) = memchr::memmem::find(bytes, blob) {
                bytes[start + 8..start + 16].iter_mut().for_each(|byte| *byte ^= 0x55);
            }
        },
    ];
    for damage in damages {
        let data = history();
        let blob: Vec<u8> =
            query(data.path(), "SELECT substr(records, 1, 16) FROM log ORDER BY length(records) DESC LIMIT 1");
        let mut bytes = fs::read(data.path().join("history.db")).unwrap();
        damage(&mut bytes, &blob);
        fs::write(data.path().join("history.db"), &bytes).unwrap();

        let mut agent = agent_in(data.path());
        assert_carries_on(&agent, "A damaged history was set aside");
        assert_eq!((failures(&agent, "damaged"), agent.scrape().value(UP, &[])), (1.0, Some(1.0)));
        assert!(files_set_aside(data.path()).contains(&bytes));
        agent.stop();
        assert_eq!(storms(&agent_in(data.path())).len(), 1);
    }
}

#[test]
fn damage_that_is_found_later_is_set_aside_too() {
    let data = history();
    let agent = agent_in(data.path());
    eventually("the storm to be filed", || {
        (query::<i64>(data.path(), "SELECT count(*) FROM storms") == 1).then_some(())
    });
    let database = rusqlite::Connection::open(data.path().join("history.db")).unwrap();
    database.execute("UPDATE storms SET summary = 'garbage'", []).unwrap();
    drop(database);
    assert!(storms(&agent).is_empty());
    assert_carries_on(&agent, "A damaged history was set aside");
    wait_for_metric(&agent, UP, 1.0);
}

#[test]
fn a_newer_versions_file_is_left_alone() {
    let data = history();
    let path = data.path().join("history.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 3).unwrap();
    let before = fs::read(&path).unwrap();
    let mut agent = agent_in(data.path());
    assert_carries_on(&agent, "newer ratewatch");
    assert_eq!(failures(&agent, "newer_version"), 1.0);
    agent.stop();
    assert!(fs::read(&path).unwrap() == before && files_set_aside(data.path()).is_empty());
}
