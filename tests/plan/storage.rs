//! Demand through restarts, old age and a small disk.

use std::path::Path;

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::provider::{Call, Kind, days, play, together, traffic};
use crate::support::{Agent, eventually};
use crate::{assert_near, number};

fn start(data: &Path, config: &str) -> Agent {
    Agent::launch().config(config).env("RATEWATCH_DATA_DIR", data).start()
}

fn tokens(agent: &Agent, question: &str) -> Value {
    agent.json(&format!("/v1/plan?since=0&bucket=tokens&{question}"))["buckets"][0].clone()
}

fn count(data: &Path, rows: &str) -> i64 {
    let database = Connection::open(data.join("history.db")).unwrap();
    database.query_one(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn a_window_that_spans_a_kill_and_an_hours_end_is_whole() {
    let calls = (0..60).map(|call| Call { at: 3_570.0 + f64::from(call), client: "web", tokens: 1_000.0 });
    let captures = play(&calls.collect::<Vec<_>>(), Kind::TokenBucket, 500.0, 100_000.0);
    let data = TempDir::new().unwrap();
    let mut agent = start(data.path(), "");
    agent.send(&json!(captures[20..]));
    eventually("the demand to be queued", || (count(data.path(), "demand_queue") > 0).then_some(()));
    agent.process.signal(Signal::KILL);
    agent.process.wait();

    let agent = start(data.path(), "");
    assert_eq!(tokens(&agent, "")["peak"], 40_000);
    agent.send(&json!(captures[..20]));
    assert_eq!(tokens(&agent, "")["peak"], 60_000);
}

#[test]
fn age_keeps_every_peak_and_then_everything_expires() {
    let data = TempDir::new().unwrap();
    let mut agent = start(data.path(), "");
    agent.send(&json!(days(60, |day| if day == 17.0 { 950_000.0 } else { 400_000.0 + 3_000.0 * day })));
    let fresh = tokens(&agent, "");
    let mut after = |days: u32, config: &str, rows_gone: &str| {
        agent.stop();
        let ageing = format!(
            "UPDATE demand_samples SET needed_until = needed_until - {days} * 86400;
             UPDATE demand_summaries SET recorded = recorded - {days} * 86400"
        );
        Connection::open(data.path().join("history.db")).unwrap().execute_batch(&ageing).unwrap();
        agent = start(data.path(), config);
        eventually(rows_gone, || (count(data.path(), rows_gone) == 0).then_some(()));
        tokens(&agent, "")
    };
    for (days, finer_rows) in [(15, "seconds = 3600"), (375, "seconds = 86400")] {
        let aged = after(days, "", &format!("demand_summaries WHERE {finer_rows}"));
        for field in ["peak", "peak_at", "p99", "needed_limit", "seconds_near_limit", "clients", "since", "trend"] {
            assert_eq!(aged[field], fresh[field], "{field} after {days} days");
        }
    }
    assert_eq!(after(30, "", "demand_buckets"), Value::Null);
}

#[test]
fn summaries_alone_give_cautious_what_ifs() {
    let job = traffic("job", 600.0, 1_800.0, |at| if (900.0..1_140.0).contains(&at) { 3.0 } else { 0.0 });
    let captures =
        play(&together([traffic("web", 1_000.0, 1_800.0, |_| 1.0), job]), Kind::TokenBucket, 900.0, 200_000.0);
    let data = TempDir::new().unwrap();
    let mut agent = start(data.path(), "");
    agent.send(&json!(captures));
    let questions = ["scale=3", "scale=4&client=job", "scale=4&client=web", "backfill=1000000"];
    let replayed = questions.map(|question| tokens(&agent, question));
    agent.stop();
    Connection::open(data.path().join("history.db"))
        .unwrap()
        .execute("UPDATE demand_samples SET needed_until = 0", [])
        .unwrap();

    let agent = start(data.path(), "history:\n  demand_retention: 500y\n");
    eventually("the samples to go", || (count(data.path(), "demand_samples") == 0).then_some(()));
    for (question, replayed) in questions.iter().zip(replayed) {
        let summarized = tokens(&agent, question);
        println!("{question}");
        let needed = number(&replayed["needed_limit"]);
        assert_near(&summarized["needed_limit"], 1.2 * needed, 0.201 * needed);
        assert_near(&summarized["refused_share"], number(&replayed["refused_share"]) + 0.05, 0.051);
        assert_eq!(summarized["backfill_seconds"], replayed["backfill_seconds"]);
    }
}

#[test]
fn a_small_disk_gives_up_samples_and_keeps_the_peak() {
    let agent = Agent::launch().config("history:\n  max_size: 1MB\n").start();
    let calls = (0..20_000).map(|call| Call { at: 30.0 * f64::from(call), client: "web", tokens: 1_000.0 });
    let spike = vec![Call { at: 45.0, client: "web", tokens: 70_000.0 }];
    agent.send(&json!(play(&together([calls.collect(), spike]), Kind::TokenBucket, 500.0, 100_000.0)));
    assert_eq!(tokens(&agent, "")["peak"], 72_000);
    let (data, size) = (agent.folder.path().join("data"), || agent.scrape().value("ratewatch_history_size_bytes", &[]));
    eventually("samples to go", || (count(&data, "demand_summaries WHERE seconds > 3600") > 0).then_some(()));
    eventually("the file to shrink", || size().filter(|&bytes| bytes <= 1e6));
    assert_eq!(tokens(&agent, "")["peak"], 72_000);
}

#[test]
fn a_damaged_summary_is_noticed() {
    let agent = Agent::start();
    agent.send(&json!(days(2, |_| 5_000.0)));
    assert_eq!(tokens(&agent, "")["peak"], 5_000);
    let database = Connection::open(agent.folder.path().join("data/history.db")).unwrap();
    database.execute("UPDATE demand_summaries SET summary = unhex('3d' || substr(hex(summary), 3))", []).unwrap();
    drop(database);
    assert_eq!(agent.get("/v1/plan?since=0").status(), 503);
    assert!(agent.json("/v1/plan")["caveats"].to_string().contains("damaged"));
}
