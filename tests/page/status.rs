use std::process::Command;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{Agent, Process, eventually, now, ratewatch, tool};
use crate::tokens;

fn status(agent: &Agent, args: &[&str]) -> String {
    let output = ratewatch().args(["status", "--agent", &agent.url]).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `status` on a terminal of 80 columns and 16 lines.
fn on_terminal(agent: &Agent, args: &str) -> Command {
    let mut command = Command::new(tool("script"));
    let line = format!("stty cols 80 rows 16 && exec \"$RATEWATCH\" status {args}");
    command.args(["-qefc", &line, "/dev/null"]).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("TERM", "xterm").env("RATEWATCH", env!("CARGO_BIN_EXE_ratewatch")).env("RATEWATCH_URL", &agent.url);
    command
}

/// A bucket whose window ends in an hour, so that it reads the same however slowly the test runs.
fn hourly(model: &str, status: u16, remaining: u32) -> Value {
    json!({
        "provider": "shop", "account": "a-rather-long-account-name", "model": model, "status": status,
        "headers": {"ratelimit-limit": "5000;w=3600", "ratelimit-remaining": remaining, "ratelimit-reset": 3600},
    })
}

#[test]
fn the_table_is_worst_first() {
    let agent = Agent::start();
    assert!(status(&agent, &[]).contains("| ratewatch send"));
    let mut refused = hourly("hot", 429, 0);
    refused["headers"]["retry-after"] = json!(3600);
    agent.send(&json!([hourly("calm", 200, 4_000), refused, hourly("low", 200, 400)]));

    let text = status(&agent, &[]);
    let rows: Vec<_> =
        text.lines().filter_map(|line| line.strip_prefix("shop      a-rather-long-account-name  ")).collect();
    let expected = [
        "hot    requests  ░░░░░░░░░░   0%  0/5,000 per h      60m    throttled",
        "low    requests  █░░░░░░░░░   8%  400/5,000 per h    60m    -",
        "calm   requests  ████████░░  80%  4,000/5,000 per h  60m    -",
    ];
    assert_eq!(rows.join("\n").replace("59m", "60m"), expected.join("\n"), "{text}");
    assert!(text.lines().next().unwrap().ends_with("UTC: 1 throttled, 1 low, 1 ok"), "{text}");
    assert!(status(&agent, &["nothing"]).starts_with("Nothing matches among 3 live buckets."));
}

#[test]
fn json_holds_every_bucket_that_matches() {
    let agent = Agent::start();
    agent.send(&(0..300).map(|index| hourly(&format!("m{index}"), 200, 1_000 + index)).collect());
    agent.send(&tokens("gpt-4o", 29_000));
    let buckets = |args: &[&str]| {
        let answer: Value = serde_json::from_str(&status(&agent, &[&["--json"], args].concat())).unwrap();
        answer["buckets"].as_array().unwrap().clone()
    };
    assert_eq!([buckets(&[]).len(), buckets(&["--provider", ""]).len()], [301; 2]);
    assert_eq!(buckets(&["--provider", "OpenAI"])[0]["remaining"], 29_000);
    let found = buckets(&["M29", "requests", "--limit", "2"]);
    assert_eq!(found.iter().map(|row| &row["model"]).collect::<Vec<_>>(), ["m29", "m290"]);
}

#[test]
fn refusals_that_name_no_bucket_still_show() {
    let agent = Agent::start();
    agent.send(
        &(0..20).map(|_| json!({"provider": "gemini", "client": "chat", "status": 429, "headers": {}})).collect(),
    );
    let text = status(&agent, &[]);
    assert!(text.starts_with("No live buckets: 20 captures came, but no recent one had rate-limit headers."), "{text}");
    assert!(text.contains("Storm: ") && text.contains("20 calls were refused"), "{text}");
    assert!(text.contains("20 of 20 throttled responses from gemini to chat had no retry-after"), "{text}");
}

#[test]
fn it_fits_a_terminal_in_colour() {
    let agent = Agent::start();
    let model = |index| format!("a-model-with-a-very-long-name-\u{1b}[2J-日本語-{index:02}");
    agent.send(&(0..40).map(|index| hourly(&model(index), 200, 1_000 + index)).collect());
    let output = on_terminal(&agent, "").output().unwrap();
    let coloured = String::from_utf8(output.stdout).unwrap();
    assert!(coloured.contains("\u{1b}[32m█░") && !coloured.contains("\u{1b}[2J"), "{coloured:?}");
    let text = anstream::adapter::strip_str(&coloured).to_string();
    assert!(text.lines().count() < 16 && text.lines().all(|line| line.width() <= 80), "{text}");
    assert!(
        text.contains("-00 requests")
            && text.contains("1k/5k/h")
            && text.contains("RESET")
            && text.contains("and 29 more"),
        "{text}"
    );
}

#[test]
fn a_watch_redraws_and_outlasts_the_agent() {
    let mut agent = Agent::start();
    let watch = Process::spawn(&mut on_terminal(&agent, "--watch --every 100ms"));
    let shows = |text: &str| eventually(text, || watch.log().rsplit("\u{1b}[H").next()?.contains(text).then_some(()));
    shows("No live buckets");
    agent.stop();
    shows("cannot reach the agent");
    let restarted = Agent::launch().env("RATEWATCH_LISTEN", agent.address()).start();
    restarted.send(&hourly("back", 200, 2_500));
    shows("50%");
}

#[test]
fn words_choose_storms_too_and_a_storm_names_its_account() {
    let agent = Agent::start();
    let refusal = |provider: &str| json!({"provider": provider, "account": "team-a", "status": 429, "headers": {}});
    agent.send(&["hook", "p1", "p2", "p3", "p4", "p5", "p6"].map(refusal).into_iter().collect());
    let text = status(&agent, &["HOOK"]);
    let storms: Vec<_> = text.lines().filter(|line| line.starts_with("Storm")).collect();
    assert!(storms.len() == 1 && storms[0].starts_with("Storm in account team-a: A rate limit at hook"), "{text}");
}

#[test]
fn a_bucket_in_trouble_names_its_spenders_and_search_finds_a_client() {
    let (agent, start) = (Agent::start(), now() - 10.0);
    let call = |index: u32| {
        let mut capture = hourly("hot", if index < 100 { 200 } else { 429 }, 99_u32.saturating_sub(index));
        capture["client"] = if index.is_multiple_of(4) { "web" } else { "nightly-batch" }.into();
        capture["time"] = (start + f64::from(index) / 10.0).into();
        capture["headers"]["ratelimit-reset"] = (3_600 - index / 10).into();
        capture
    };
    agent.send(&(0..=100).map(call).chain([hourly("calm", 200, 4_000)]).collect());
    let text = status(&agent, &["NIGHTLY"]);
    assert!(text.contains("Spending shop a-rather-long-account-name hot requests: nightly-batch 7"), "{text}");
    assert!(text.contains("TOP SPENDER") && !text.contains("calm"), "{text}");
}

#[test]
fn a_whole_name_is_told_from_one_that_begins_with_it() {
    let agent = Agent::start();
    let in_account = |account| json!({"provider": "shop", "account": account, "headers": {"x-ratelimit-remaining": 5}});
    agent.send(&["acct-4", "acct-402"].map(in_account).into_iter().collect());
    let found = |args: &[&str]| status(&agent, args).matches("acct-4").count();
    let searches = [&["acct-4"][..], &["\"acct-4"], &["\"ACCT-4\""], &["“acct-4”", "sho"], &["--account", "acct-4"]];
    assert_eq!(searches.map(found), [2, 2, 1, 1, 1]);
}
