use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::agent;
use crate::support::{self, Agent};

/// The exit code, stdout and stderr.
pub fn wait(url: &str, args: &str) -> (i32, String, String) {
    let output = support::run(support::ratewatch().env("RATEWATCH_URL", url).arg("wait").args(args.split(' ')), "");
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn it_is_silent_when_granted_and_exits_1_when_there_is_no_room() {
    let agent = agent();
    assert_eq!(wait(&agent.url, "--provider hourly"), (0, String::new(), String::new()));
    let (code, _, error) = wait(&agent.url, "--provider hourly --max-wait 1m");
    assert!(code == 1 && error.contains("bucket requests_hour"), "{code} {error}");
    let (code, _, error) = wait(&agent.url, "--provider gemini --tokens 1001");
    assert!(code == 1 && error.contains("can never fit"), "{code} {error}");

    let (code, output, _) = wait(&agent.url, "--provider hourly --priority HIGH --fallback gemini,,flash --json");
    let grant: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((code, &grant["provider"], &grant["model"]), (0, &"gemini".into(), &"flash".into()));
}

#[test]
fn its_grants_show_in_the_gauges_and_count_once_when_they_are_captured_too() {
    let agent = Agent::launch().config("limits: [{provider: slack, rph: 10}]").start();
    let labels = [("provider", "slack"), ("account", "#alerts"), ("bucket", "requests_hour")];
    for remaining in [9.0, 8.0] {
        assert_eq!(wait(&agent.url, "--provider slack --account #alerts").0, 0);
        assert_eq!(agent.scrape().value("ratelimit_remaining", &labels), Some(remaining));
    }
    agent.send(&json!({"provider": "slack", "account": "#alerts", "client": "bot", "status": 200, "headers": {}}));
    let row = &agent.json("/v1/buckets")["buckets"][0];
    assert_eq!([&row["remaining"], &row["headroom"], &row["declared"]], [&json!(8), &json!(0.8), &json!(true)]);
}

#[test]
fn it_outwaits_its_health_checks() {
    let agent = Agent::launch().config("limits: [{provider: slow, requests: 1, window: 4s}]").start();
    let began = std::time::Instant::now();
    for _ in 0..2 {
        assert_eq!(wait(&agent.url, "--provider slow"), (0, String::new(), String::new()));
    }
    assert!(began.elapsed().as_secs() >= 4);
}

#[test]
fn it_goes_ahead_when_the_agent_is_down() {
    let mut agent = agent();
    agent.stop();
    let (code, _, error) = wait(&agent.url, "--provider hourly");
    assert!(code == 0 && error.contains("going ahead unpaced"), "{code} {error}");
}

#[test]
fn it_goes_ahead_when_the_agent_hangs_and_sends_a_shard_and_no_secret() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (code, _, error) = wait(&url, "--url https://me:CANARY@example.com/v1?key=CANARY --account #a/b");
    assert!(code == 0 && error.contains("the agent does not answer"), "{code} {error}");

    let mut request = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<String> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head.iter().any(|line| line == "ratewatch-shard: %23a%2Fb"), "{head:?}");
    assert_eq!(serde_json::from_reader::<_, Value>(request).unwrap()["url"], "https://example.com/v1");
}

#[test]
fn a_word_is_no_url() {
    let agent = agent();
    for url in ["nonsense", "slack/chat", "ftp://example.com"] {
        let (code, _, error) = wait(&agent.url, &format!("--url {url}"));
        assert!(code == 2 && error.contains("--url: expected a URL"), "{url}: {code} {error}");
    }
    for url in ["api.example.com/v1", "gateway:8080", "http://gateway/v1"] {
        assert_eq!(wait(&agent.url, &format!("--url {url}")), (0, String::new(), String::new()), "{url}");
    }
}

#[test]
fn a_near_miss_of_a_providers_name_is_pointed_out() {
    let agent = agent();
    let (code, _, error) = wait(&agent.url, "--provider opnai");
    assert!(code == 0 && error.contains("did you mean openai?"), "{code} {error}");
    assert_eq!(wait(&agent.url, "--provider openai"), (0, String::new(), String::new()));
}
