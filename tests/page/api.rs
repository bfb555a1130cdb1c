use serde_json::{Value, json};

use crate::support::{Agent, eventually, now};
use crate::tokens;

#[test]
fn a_bad_query_is_rejected_without_being_quoted() {
    let agent = Agent::start();
    let many_words = format!("search={}", "hunter2+".repeat(17));
    for (query, cause) in [
        ("state=hunter2", "state is one of"),
        ("limit=-1", "whole numbers"),
        ("chart=300", "needs a limit"),
        ("chart=0&limit=1", "chart takes"),
        (&many_words, "at most 16 words"),
    ] {
        let response = agent.get(&format!("/v1/status?{query}"));
        assert_eq!(response.status(), 400, "{query}");
        let error = response.text().unwrap();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_page_comes_with_a_policy_that_allows_only_its_own_files() {
    let response = Agent::start().get("/");
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
}

fn kinds_of_notice(agent: &Agent) -> Vec<Value> {
    agent.json("/v1/status")["notices"].as_array().unwrap().iter().map(|notice| notice["kind"].clone()).collect()
}

#[test]
fn buckets_still_show_while_history_is_down() {
    let launch = Agent::launch();
    std::fs::write(launch.folder.path().join("data"), "a file where the folder should be").unwrap();
    let agent = launch.start();
    agent.send(&tokens("gpt-4o", 15_000));
    assert_eq!(agent.json("/v1/status?chart=60&limit=1")["buckets"][0]["remaining"], 15_000);
    assert_eq!(kinds_of_notice(&agent), ["history"]);
}

#[test]
fn a_rejected_reload_and_rejected_records_show() {
    let agent = Agent::launch().config("").start();
    assert_eq!(kinds_of_notice(&agent), [""; 0]);
    std::fs::write(agent.config_path(), "no_such_key: 1").unwrap();
    agent.process.signal(rustix::process::Signal::HUP);
    eventually("the notice", || (kinds_of_notice(&agent) == ["config"]).then_some(()));

    agent.post("/v1/captures", json!([tokens("gpt-4o", 1), {"client": "no status, no headers"}]).to_string());
    let dropped = agent.json("/v1/status")["dropped"].clone();
    assert_eq!(dropped.as_object().unwrap().values().collect::<Vec<_>>(), [1]);
}

#[test]
fn a_probe_that_did_not_pass_shows() {
    let without_limits = Agent::start();
    let agent =
        Agent::launch().config(&format!("probes: [{{name: edge, url: '{}/healthz'}}]", without_limits.url)).start();
    let notice = eventually("the notice", || agent.json("/v1/status")["notices"].get(0).cloned());
    assert_eq!(notice["problem"], "The last verdict of probe edge was headers-absent.");
}

#[test]
fn a_limit_that_matches_no_call_shows_once_calls_have_come() {
    let agent = Agent::launch().config("limits: [{provider: openai, account: shpo, rpm: 5}]").start();
    assert_eq!(kinds_of_notice(&agent), [""; 0]);
    let mut call = tokens("gpt-4o", 29_000);
    agent.send(&call);
    let problem = agent.json("/v1/status")["notices"][0]["problem"].as_str().unwrap().to_owned();
    assert!(
        problem.contains("limits[0]") && problem.ends_with("matched no call yet. Calls have gone to openai."),
        "{problem}"
    );
    call["account"] = json!("shpo");
    agent.send(&call);
    assert_eq!(kinds_of_notice(&agent), [""; 0]);
}

#[test]
fn quotas_that_cannot_be_told_apart_show_the_lowest_and_what_to_send() {
    let (agent, start) = (Agent::start(), now() - 30.0);
    let call = |second: u32| {
        let mut capture = tokens("", if second.is_multiple_of(2) { 900 } else { 29_000 });
        capture["time"] = json!(start + f64::from(second));
        capture
    };
    agent.send(&(0..30).map(call).collect());
    let status = agent.json("/v1/status");
    assert_eq!([&status["buckets"][0]["remaining"], &status["notices"][0]["kind"]], [&json!(900), &json!("ambiguous")]);
    assert!(status["notices"][0]["advice"].as_str().unwrap().starts_with("Send `model`"), "{status}");
}
