//! What a restart, a crash and an upgrade bring back.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::support::{self, Agent, eventually};
use super::traffic::greedy;
use super::{agent_in, hours_ago, query, refusal, storms};

fn github(remaining: u32, reset: f64) -> Value {
    json!({
        "url": "https://api.github.com/user?token=CANARY", "account": "bot", "client": "sync",
        "status": if remaining == 0 { 403 } else { 200 },
        "headers": {
            "x-ratelimit-limit": 5000, "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset as u64,
            "x-ratelimit-resource": "core", "authorization": "Bearer CANARY", "set-cookie": "CANARY",
        },
    })
}

fn bucket(agent: &Agent) -> Value {
    let row = &agent.json("/v1/buckets")["buckets"][0];
    json!(
        ["provider", "account", "bucket", "limit", "remaining", "reset_at", "headroom", "last_seen", "last_throttled"]
            .map(|key| &row[key])
    )
}

#[test]
fn buckets_and_an_open_storm_survive_a_stop_and_a_kill() {
    for signal in [Signal::TERM, Signal::KILL] {
        let (data, reset) = (TempDir::new().unwrap(), support::now() + 3_000.0);
        let mut agent = agent_in(data.path());
        agent.send(&json!([github(1, reset), github(0, reset), github(0, reset)]));
        let before = bucket(&agent);
        if signal == Signal::KILL {
            // The most that may be lost. Nothing asks for the write: the agent makes it by itself.
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
        agent.process.signal(signal);
        agent.process.wait();

        let agent = agent_in(data.path());
        assert_eq!(bucket(&agent), before);
        let open = storms(&agent).remove(0);
        assert_eq!(json!([open["throttled"], open["ongoing"], open["first_bucket"]]), json!([2, true, "core"]));
        // It names no account, so the agent must remember which one this client used.
        agent.send(&json!({"provider": "github", "client": "sync", "status": 429, "headers": {}}));
        let [storm] = &storms(&agent)[..] else { panic!("the storm was split") };
        assert_eq!(
            json!([storm["id"], storm["throttled"], storm["gaps"][0]["reason"]]),
            json!([open["id"], 3, "agent_down"])
        );
        assert!(storm["unknowns"].to_string().contains("restarted in mid-storm"), "{storm}");
    }
}

#[test]
fn a_storm_is_the_same_in_memory_in_the_log_in_a_snapshot_and_when_filed() {
    let data = TempDir::new().unwrap();
    let mut agent = agent_in(data.path());
    agent.send(&json!(greedy().run(hours_ago(3.0)).captures));
    let path = format!("/v1/storms/{}", storms(&agent)[0]["id"].as_str().unwrap());
    let before = agent.json(&path);
    let restart = |agent: &mut Agent| {
        agent.process.signal(Signal::KILL);
        agent.process.wait();
        *agent = agent_in(data.path());
        assert_eq!((agent.json(&path), storms(agent).len()), (before.clone(), 1));
    };
    restart(&mut agent);

    let (log, mut random) = (|| query::<i64>(data.path(), "SELECT count(*) FROM log"), fastrand::Rng::with_seed(1));
    eventually("the log to be replaced by a snapshot", || {
        let rows = log();
        let client = |_| json!({"provider": "p", "model": format!("m{}", random.u8(..20)), "client": format!("c{}", random.u8(..50)), "tokens": random.u32(..), "status": 200, "headers": {}});
        agent.send(&json!((0..2_000).map(client).collect::<Vec<_>>()));
        storms(&agent);
        (log() < rows).then_some(())
    });
    restart(&mut agent);
    eventually("the storm to be filed", || {
        (query::<i64>(data.path(), "SELECT count(*) FROM storms") == 1).then_some(())
    });
    restart(&mut agent);
}

/// The fixture is a file that version 1 wrote, with a row in each table and a record of each kind. It must never change.
#[test]
fn a_version_1_file_opens_whole() {
    let data = TempDir::new().unwrap();
    rusqlite::Connection::open(data.path().join("history.db"))
        .unwrap()
        .execute_batch(include_str!("version-1.sql"))
        .unwrap();
    let agent = Agent::launch().config("history:\n  retention: 500y\n").env("RATEWATCH_DATA_DIR", data.path()).start();

    let listing = agent.json("/v1/storms");
    assert!(listing["caveats"].is_null() && listing["gaps"][0]["reason"] == "agent_down", "{listing}");
    let summary = |storm: &Value| {
        let points = agent.json(&format!("/v1/storms/{}", storm["id"].as_str().unwrap()))["timeline"]["points"].take();
        let charted: u64 = points.as_array().unwrap().iter().map(|point| point["refused"].as_u64().unwrap()).sum();
        json!([
            storm["provider"],
            storm["start"],
            storm["refused"],
            charted,
            storm["culprit"],
            storm["retries"]["early"],
            storm["waits"]["max"]
        ])
    };
    let expected = [
        ("in-log", 1_760_003_020),
        ("in-snapshot", 1_760_002_020),
        ("released", 1_760_001_020),
        ("filed", 1_760_000_020),
    ];
    assert_eq!(
        listing["storms"].as_array().unwrap().iter().map(summary).collect::<Vec<_>>(),
        expected.map(|(provider, start)| json!([provider, start, 5, 5, "batch", 4, 30.0]))
    );

    let buckets = agent.json("/v1/buckets")["buckets"].take();
    let lasting = buckets.as_array().unwrap().iter().find(|row| row["provider"] == "lasting").unwrap();
    assert_eq!(json!([lasting["account"], lasting["limit"], lasting["remaining"]]), json!(["bot", 5_000, 1_234]));
    let chart = agent.json(
        "/v1/headroom?provider=filed&account=org&model=m&bucket=tokens&since=1759999980&until=1760003580&points=60",
    );
    assert_eq!(chart["points"], json!([[1_759_999_980, 0.0]]));
}

#[test]
fn a_declared_limit_keeps_what_was_spent() {
    let data = TempDir::new().unwrap();
    let config = "limits:\n  - provider: gemini\n    rpd: 100\n";
    let start = || Agent::launch().config(config).env("RATEWATCH_DATA_DIR", data.path()).start();
    let call = json!({"provider": "gemini", "status": 200, "headers": {}});
    let mut agent = start();
    agent.send(&json!(vec![&call; 40]));
    agent.stop();
    let agent = start();
    agent.send(&call);
    assert_eq!(agent.json("/v1/buckets")["buckets"][0]["remaining"], 59);
}

#[test]
fn the_files_are_private_and_hold_no_secret() {
    let home = TempDir::new().unwrap();
    let mut launch = Agent::launch().env("HOME", home.path());
    launch.command.env_remove("RATEWATCH_DATA_DIR");
    let agent = launch.start();
    agent.send(&github(0, support::now() + 60.0));
    storms(&agent);

    let platform = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
    let data = home.path().join(platform).join("ratewatch");
    let files = std::fs::read_dir(&data).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([data.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    let records: Vec<u8> = query(&data, "SELECT records FROM log ORDER BY id DESC LIMIT 1");
    let mut plain = Vec::new();
    std::io::Read::read_to_end(&mut flate2::read::ZlibDecoder::new(&records[1..]), &mut plain).unwrap();
    let plain = String::from_utf8_lossy(&plain);
    assert!(plain.contains("github") && !plain.contains("CANARY"));
}

#[test]
fn an_idle_agent_writes_nothing() {
    let data = TempDir::new().unwrap();
    let agent = agent_in(data.path());
    agent.send(&github(10, support::now() + 600.0));
    storms(&agent);
    let wal = || std::fs::read(data.path().join("history.db-wal")).unwrap();
    let before = wal();
    std::thread::sleep(std::time::Duration::from_secs(3));
    storms(&agent);
    assert!(wal() == before);
}

#[test]
fn with_history_off_storms_work_and_no_file_is_touched() {
    let agent = Agent::launch().config("history:\n  enabled: false\n").start();
    agent.send(&refusal("openai", hours_ago(1.0)));
    assert_eq!(storms(&agent).len(), 1);
    assert!(!agent.folder.path().join("data").exists());
    assert_eq!(agent.scrape().value("ratewatch_history_up", &[]), None);
}
