//! From schema version 1, through any crash.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Agent, Launch};
use crate::{query, storms};

const WAL_HEADER_BYTES: usize = 32;
const WAL_FRAME_BYTES: usize = 24 + 4_096;
pub const CONFIG: &str = "history:\n  retention: 500y\n";

/// As version 1 left it: in WAL mode, with nothing in the WAL.
pub fn version_1() -> TempDir {
    let data = TempDir::new().unwrap();
    let database = Connection::open(data.path().join("history.db")).unwrap();
    database.execute_batch(concat!(include_str!("../version-1.sql"), "PRAGMA journal_mode = WAL;")).unwrap();
    data
}

fn launch(data: &Path) -> Launch {
    Agent::launch().config(CONFIG).env("RATEWATCH_DATA_DIR", data)
}

/// A crash leaves some beginning of what the agent appends to the WAL.
#[test]
fn a_crash_at_any_point_of_the_migration_loses_nothing() {
    let data = version_1();
    let database = fs::read(data.path().join("history.db")).unwrap();
    let mut agent = launch(data.path()).start();
    let expected = storms(&agent);
    assert_eq!(expected.len(), 4);
    agent.process.signal(Signal::KILL);
    agent.process.wait();
    let wal = fs::read(data.path().join("history.db-wal")).unwrap();

    let mut versions = Vec::new();
    for length in (WAL_HEADER_BYTES..wal.len()).step_by(WAL_FRAME_BYTES * 3 / 2) {
        let crashed = TempDir::new().unwrap();
        fs::write(crashed.path().join("history.db"), &database).unwrap();
        fs::write(crashed.path().join("history.db-wal"), &wal[..length]).unwrap();
        let untouched = Connection::open(crashed.path().join("history.db")).unwrap();
        untouched.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        versions.push(untouched.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0)).unwrap());
        drop(untouched);

        let agent = launch(crashed.path()).start();
        assert_eq!(storms(&agent), expected, "after {length} bytes");
        assert_eq!(
            json!([agent.json("/v1/plan")["caveats"], query::<i32>(crashed.path(), "PRAGMA user_version")]),
            json!([null, 2])
        );
        if versions.ends_with(&[2, 2]) {
            break;
        }
    }
    assert!(versions.starts_with(&[1, 1, 1]) && versions.ends_with(&[2]), "{versions:?}");
}
