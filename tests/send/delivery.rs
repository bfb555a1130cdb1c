//! Files and pipes that are read to their end.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::recorder::{Recorder, State};
use crate::support::{self, Agent, free_port};
use crate::{LINE, await_responses, send};

fn sent_for(captures: &Value) -> String {
    let recorder = Recorder::start(State { busy_answers: 2, ..State::default() });
    assert!(send(&recorder.url, &["--retry-for", "1m"], captures.to_string()).status.success());
    let sent: String = recorder.state.lock().batches.values().cloned().collect();
    assert!(!sent.contains("CANARY"), "{sent}");
    sent
}

fn normalize(input: &str) -> String {
    let output = support::run(support::ratewatch().args(["normalize", "--raw"]), input);
    assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn what_is_sent_means_the_same_and_holds_no_secret() {
    let message = "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000. \
        Please try again in 2s. CANARY";
    let captures = json!([{
        "url": "https://user:CANARY@api.openai.com/v1/responses?key=CANARY#CANARY", "status": 429, "model": "gpt-4o",
        "time": 1798761600.25, "duration_ms": 20, "client": "checkout", "error_code": "insufficient_quota",
        "account": "sk-CANARY-0123456789", "body": "CANARY",
        "headers": {"Set-Cookie": "CANARY", "Authorization": "CANARY", "Retry-After": "2", "X-RateLimit-Limit-Tokens": 9},
    }, {
        "provider": "openai", "status": 429, "time": 1798761601, "headers": {}, "client": "sk-CANARY-0123456789",
        "body": {"error": {"message": message, "code": "rate_limit_exceeded"}},
    }, {
        "provider": "anthropic", "status": 200, "time": 1798761602, "headers": {}, "priority": "low", "max_tokens": 9,
        "input_tokens": 1, "output_tokens": 2, "cache_read_tokens": 3, "cache_write_tokens": 4,
        "body": {"content": [{"text": "CANARY rate limit exceeded"}]},
    }, {
        "provider": "openai", "status": 401, "time": 1798761603, "headers": {}, "body": "over the limit with key CANARY",
    }]);
    let sent = sent_for(&captures);
    assert_eq!(normalize(&sent), normalize(&captures.to_string()));
    let lines: Vec<Value> = sent.lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines[1]["body"].as_str().unwrap().contains("Limit 30000, Used 29000"), "{sent}");
    assert_eq!([&lines[2]["body"], &lines[3]["body"]], [&Value::Null; 2]);
    for field in ["priority", "max_tokens", "cache_read_tokens", "cache_write_tokens"] {
        let [sent, given] = [&lines[2][field], &captures[2][field]].map(|value| (value.as_f64(), value.as_str()));
        assert_eq!(sent, given, "{field}");
    }
}

#[test]
fn a_secret_in_a_path_is_masked() {
    let sent = sent_for(&json!([
        {"url": "https://hooks.slack.com/services/T0/B0/CANARYaaaabbbbccccdddd12", "status": 200, "headers": {}},
        {"url": "https://api.telegram.org/bot1234:CANARYaaaabbbbccccdddd/sendMessage", "status": 200, "headers": {}},
    ]));
    assert!(sent.contains("hooks.slack.com/services/T0/B0/_") && sent.contains("/_/sendMessage"), "{sent}");
}

#[test]
fn a_batch_whose_answer_is_lost_counts_once_even_if_it_was_split() {
    let agent = Agent::launch().config("capacity: {max_body: 64KiB}").start();
    let recorder = Recorder::start(State { agent: Some(agent.url.clone()), lost_answers: 2, ..State::default() });
    let output = send(&recorder.url, &["--retry-for", "1m"], LINE.repeat(2000));
    assert_eq!(String::from_utf8_lossy(&output.stdout), "sent 2,000 captures\n");
    await_responses(&agent, 2000);
    assert_eq!(agent.scrape().sum("ratewatch_batches_duplicate_total", &[]), 2.0);
}

#[test]
fn a_large_input_fits_a_small_agent_and_bad_lines_are_named() {
    let agent = Agent::launch().config("capacity: {max_body: 64KiB}").start();
    let output = send(&agent.url, &["--json"], LINE.repeat(10_000) + "oops\n" + LINE);
    let totals: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), totals), (Some(1), json!({"accepted": 10_001, "rejected": 1, "dropped": 0})));
    assert!(String::from_utf8_lossy(&output.stderr).contains("record 10001: "));
    await_responses(&agent, 10_001);
}

#[test]
fn an_agent_that_is_down_or_refuses_the_token_is_a_failure() {
    let agent = Agent::launch().env("RATEWATCH_TOKEN", "a-token-of-some-length").start();
    let busy = Recorder::start(State { busy_answers: usize::MAX, ..State::default() });
    for (url, cause) in [(agent.url.clone(), "401"), (busy.url, "503")] {
        let output = send(&url, &["--retry-for", "0s"], LINE);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn a_followed_pipe_is_not_held_up_while_the_agent_is_down() {
    const LINES: usize = 6_000;
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = support::ratewatch();
    command.args(["send", "--follow", "--json", "--retry-for", "1m", "--agent", &address]);
    let mut sender = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let long_line = json!({"url": format!("https://x.test/{}", "x/".repeat(500)), "headers": {}}).to_string();
    sender.stdin.take().unwrap().write_all(long_line.repeat(LINES).as_bytes()).unwrap();

    let agent = Agent::launch().env("RATEWATCH_LISTEN", &address).start();
    let totals: Value = serde_json::from_slice(&sender.wait_with_output().unwrap().stdout).unwrap();
    let [accepted, dropped] = ["accepted", "dropped"].map(|name| totals[name].as_u64().unwrap());
    assert!(accepted > 3_000 && dropped > 0 && accepted + dropped == LINES as u64, "{totals}");
    await_responses(&agent, accepted as u32);
}
