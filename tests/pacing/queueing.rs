use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::Agent;
use crate::{LIMITS, acquire, agent, await_depth, granted, queue, queue_by_hand, queue_depth, settle, tokens};

#[test]
fn a_channel_lets_messages_out_at_its_rate_and_the_waits_show() {
    let agent = Agent::launch().config(LIMITS).env("RATEWATCH_LOG", "debug").start();
    let message = || granted(&agent, json!({"provider": "slack", "account": "#alerts", "max_wait_ms": 60_000}));
    let began = Instant::now();
    std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(message))));
    assert!(began.elapsed() >= Duration::from_millis(1500));
    granted(&agent, json!({"provider": "slack", "account": "#other", "max_wait_ms": 0}));

    let scrape = agent.scrape();
    assert_eq!(scrape.value("ratelimit_acquire_wait_seconds_count", &[("provider", "slack")]), Some(7.0));
    assert!(scrape.sum("ratelimit_acquire_wait_seconds_sum", &[]) > 0.0);
    let log = agent.process.log();
    assert!(log.contains("requests_300ms 1/1 per 0.3s"), "{log}");
    let waits = log.lines().filter(|line| line.contains("a call waited") && line.contains("for bucket requests_300ms"));
    assert!((1..=1 + began.elapsed().as_secs() as usize / 10).contains(&waits.count()), "{log}");
}

#[test]
fn a_capture_wakes_the_queue_with_high_priority_first() {
    let agent = agent();
    let first = granted(&agent, tokens(1000));
    let normal = queue(&agent, tokens(600));
    let high =
        queue(&agent, json!({"provider": "gemini", "tokens": 600, "priority": "high", "max_wait_ms": 3_600_000}));
    settle(&agent, &first, 0);
    let (status, grant) = high.join().unwrap();
    assert_eq!((status, queue_depth(&agent)), (200, 1.0));
    settle(&agent, &grant, 400);
    assert_eq!(normal.join().unwrap().0, 200);
}

#[test]
fn a_waiter_that_hangs_up_frees_its_place() {
    let agent = agent();
    granted(&agent, tokens(900));
    let large = queue_by_hand(&agent, tokens(500));
    let small = queue(&agent, tokens(100));
    drop(large);
    assert_eq!(small.join().unwrap().0, 200);
    await_depth(&agent, 0.0);
    assert_eq!(agent.scrape().value("ratelimit_acquires_total", &[("result", "abandoned")]), Some(1.0));
}

#[test]
fn a_retry_after_holds_everybody_back() {
    let agent = Agent::start();
    agent.send(&json!({"provider": "p", "status": 429, "client": "a", "headers": {"retry-after": "900"}}));
    let (status, answer) = acquire(&agent, json!({"provider": "p", "client": "b", "priority": "high"}));
    assert_eq!(status, 429);
    assert!(answer["error"].as_str().unwrap().ends_with("the provider's Retry-After"), "{answer}");
}

#[test]
fn a_full_queue_is_a_counted_503() {
    let agent = Agent::launch().config(&format!("{LIMITS}pacing: {{max_waiters: 1}}")).start();
    granted(&agent, tokens(1000));
    let _waiter = queue_by_hand(&agent, tokens(1));
    let response = agent.post("/v1/acquire", tokens(1).to_string());
    assert_eq!(response.status(), 503);
    assert!(response.headers().contains_key("retry-after"));
    assert!(response.text().unwrap().contains("pacing.max_waiters"));
    assert_eq!(agent.scrape().value("ratewatch_requests_refused_total", &[("reason", "pacing_full")]), Some(1.0));
    granted(&agent, json!({"provider": "hourly"}));
}

#[test]
fn stopping_hands_every_waiter_back_with_its_turn() {
    let mut agent = agent();
    granted(&agent, tokens(1000));
    let waiters = [(); 3].map(|()| queue(&agent, tokens(1)));
    assert!(agent.stop().success());
    let answers = waiters.map(|waiter| waiter.join().unwrap());
    assert!(answers.iter().all(|(status, answer)| *status == 503 && answer["error"].to_string().contains("stopping")));
    let turns = answers.map(|(_, answer)| answer["retry_after"].as_f64().unwrap());
    assert!(turns[0] > 500.0 && turns[0] < turns[1] && turns[1] < turns[2], "{turns:?}");
}

#[test]
fn a_reload_applies_to_those_who_wait() {
    let agent = agent();
    granted(&agent, tokens(1000));
    let waiter = queue(&agent, tokens(500));
    std::fs::write(agent.config_path(), LIMITS.replace("1000", "1500")).unwrap();
    agent.process.signal(rustix::process::Signal::HUP);
    assert_eq!(waiter.join().unwrap().0, 200);
    assert_eq!(acquire(&agent, json!({"provider": "gemini", "tokens": 1, "max_wait_ms": 0})).0, 429);
}
