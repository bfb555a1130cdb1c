//! The command and the endpoint: their formats, bad input, and the guide.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::provider::{DAY, START, days};
use crate::support::{self, Agent};
use crate::{ndjson, plan, printed};

#[test]
fn every_format_has_the_figures_and_keeps_names_as_text() {
    let mut captures = days(3, |_| 900_000.0);
    captures.iter_mut().for_each(|capture| capture["model"] = "=a,\"b\"|<i>".into());
    let needed = plan(&captures, "")["buckets"][0]["needed_limit"].to_string();

    let csv = printed(&captures, "--csv");
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    let cells = ["model", "bucket", "peak", "needed_limit"].map(|name| rows[0][name].as_str());
    assert_eq!((rows.len(), cells), (2, ["'=a,\"b\"|<i>", "tokens", "900000", &needed]));

    let markdown = printed(&captures, "--markdown");
    assert!(markdown.contains(r#"| openai | =a,"b"\|&lt;i&gt; | tokens | 1,000,000 | 1 min | 90% |"#), "{markdown}");
    assert!(markdown.contains("> Please raise our tokens limit") && !markdown.contains("<i>"));

    let table = printed(&captures, "");
    assert!(table.starts_with("1 of 2 limits should be raised.") && table.contains("Please raise"), "{table}");

    let agent = Agent::start();
    agent.send(&json!(captures));
    assert_eq!(agent.get("/v1/plan?since=0&format=CSV").text().unwrap(), csv);
    assert_eq!(agent.get("/v1/plan?since=0&format=markdown").text().unwrap(), markdown);
    let output = support::run(support::ratewatch().args(["plan", "--since", "0", "--agent", &agent.url]), "");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), table);
}

#[test]
fn bad_questions_are_rejected_by_name() {
    let agent = Agent::start();
    for (name, value) in [
        ("scale", "0"),
        ("scale", "-1"),
        ("scale", "NaN"),
        ("scale", "1,4"),
        ("backfill", "many"),
        ("backfill", "1,5"),
        ("backfill", "1e99"),
        ("since", "soon"),
    ] {
        let response = agent.get(&format!("/v1/plan?{name}={value}"));
        assert_eq!(response.status(), 400);
        assert!(response.json::<Value>().unwrap()["error"].as_str().unwrap().starts_with(name));
        let output = support::run(support::ratewatch().args(["plan", "-", &format!("--{name}"), value]), "");
        assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(name));
    }
    for query in ["format=pdf", "since=1h&until=2h", "charts=21"] {
        assert_eq!(agent.get(&format!("/v1/plan?{query}")).status(), 400);
    }
}

#[test]
fn what_is_unknown_is_left_out_and_said() {
    let agent = Agent::start();
    let empty =
        json!({"buckets": [], "total": 0, "outgrown": 0, "conclusion": "No demand is on record for this period."});
    assert_eq!(agent.json("/v1/plan"), empty);

    agent.send(
        &json!({"provider": "shop", "status": 200, "headers": {"x-ratelimit-limit": 9, "x-ratelimit-remaining": 3}}),
    );
    let bucket = agent.json("/v1/plan")["buckets"][0].take();
    assert!(bucket["limit"] == 9 && bucket["peak"].is_null() && bucket["needed_limit"].is_null(), "{bucket}");
    assert!(bucket["findings"][0].as_str().unwrap().contains("window is not known"));

    let without_history = Agent::launch().config("history:\n  enabled: false\n").start();
    assert!(without_history.get("/v1/plan").text().unwrap().contains("history.enabled"));
}

#[test]
fn the_guides_commands_run() {
    let mut captures = days(20, |day| 500_000.0 + 20_000.0 * day);
    for capture in &mut captures {
        capture["time"] = (capture["time"].as_f64().unwrap() - START + support::now() - 20.0 * DAY).into();
        (capture["client"], capture["model"]) = ("checkout".into(), "gpt-4o".into());
    }
    let agent = Agent::start();
    agent.send(&json!(captures));
    std::fs::write(agent.folder.path().join("captures.jsonl"), ndjson(&captures)).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_ratewatch")).parent().unwrap();
    let commands =
        include_str!("../../docs/guides/capacity.md").lines().filter(|line| line.starts_with("ratewatch plan"));
    assert!(commands.clone().count() >= 5);
    for command in commands {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).current_dir(&agent.folder).env_clear();
        let output = support::run(shell.env("PATH", binaries).env("RATEWATCH_URL", &agent.url), "");
        let saved = command.split_once("> ").map(|(_, file)| std::fs::read(agent.folder.path().join(file)).unwrap());
        let printed = String::from_utf8(saved.unwrap_or(output.stdout)).unwrap();
        assert!(output.status.success() && printed.contains("gpt-4o"), "{command}: {printed}");
    }
}
