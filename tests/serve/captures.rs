use serde_json::{Value, json};

use crate::support::{Agent, now};
use crate::{gzip, openai, openai_429};

#[test]
fn health_checks_answer() {
    let agent = Agent::start();
    assert_eq!([agent.get("/healthz").status(), agent.get("/readyz").status()], [200, 200]);
    assert_eq!(agent.json("/v1/buckets"), json!({"buckets": []}));
}

#[test]
fn one_an_array_ndjson_and_gzip_are_all_taken() {
    let agent = Agent::start();
    let one = openai("org", 100).to_string();
    for (body, accepted) in [(one.clone(), 1), (format!("[{one},{one}]"), 2), (format!("{one}\r\n\r\n{one}{one}\n"), 3)]
    {
        let receipt: Value = agent.post("/v1/captures", body).json().unwrap();
        assert_eq!(receipt, json!({"accepted": accepted, "rejected": 0, "errors": []}));
    }
    let zipped = agent.http.post(format!("{}/v1/captures", agent.url)).header("content-encoding", "GZIP");
    assert_eq!(zipped.body(gzip(one.as_bytes())).send().unwrap().status(), 200);
    let scrape = agent.scrape();
    assert_eq!(scrape.value("ratelimit_responses_total", &[("outcome", "ok")]), Some(7.0));
    assert_eq!(scrape.value("ratewatch_captures_total", &[("source", "captures")]), Some(7.0));
}

#[test]
fn a_bad_record_is_named_and_costs_only_itself() {
    let agent = Agent::start();
    let response = agent.post("/v1/captures", format!("{0}\n{{\"state\": 200}}\n{{oops\n{0}\n", openai("org", 100)));
    assert_eq!(response.status(), 200);
    let receipt: Value = response.json().unwrap();
    assert_eq!((&receipt["accepted"], &receipt["rejected"]), (&json!(2), &json!(2)), "{receipt}");
    let error = receipt["errors"][0].as_str().unwrap();
    assert!(error.contains('2') && error.contains("headers"), "{error}");
    for nothing_good in ["", "{\"state\": 200}", "<html>"] {
        assert_eq!(agent.post("/v1/captures", nothing_good).status(), 400, "{nothing_good}");
    }
    assert_eq!(agent.scrape().sum("ratewatch_dropped_total", &[]), 4.0);
}

#[test]
fn refusal_counters_start_at_zero_and_a_bare_429_counts() {
    let agent = Agent::start();
    agent.send(&openai("org", 100));
    let throttled = |bucket| {
        agent
            .scrape()
            .value("ratelimit_throttled_total", &[("account", "org"), ("client", "checkout"), ("bucket", bucket)])
    };
    assert_eq!(["requests", "tokens", "unknown"].map(throttled), [Some(0.0); 3]);
    assert_eq!(agent.scrape().value("ratelimit_responses_total", &[("outcome", "quota_exhausted")]), Some(0.0));

    agent.send(&openai_429("org"));
    agent.send(&json!({"provider": "openai", "model": "gpt-4o", "client": "checkout", "status": 429, "headers": {}}));
    assert_eq!(["requests", "tokens", "unknown"].map(throttled), [Some(0.0), Some(1.0), Some(1.0)]);
    let last = agent.scrape().value("ratelimit_last_throttled_timestamp_seconds", &[("bucket", "unknown")]).unwrap();
    assert!((last - now()).abs() < 30.0);
}

#[test]
fn the_api_lists_the_worst_bucket_first_and_leaves_out_the_unknown() {
    let agent = Agent::start();
    agent.send(&openai("org", 3000));
    agent.send(&json!({"provider": "replicate", "headers": {"ratelimit-remaining": "599"}}));
    let buckets = agent.json("/v1/buckets")["buckets"].take();
    assert_eq!(
        (&buckets[0]["bucket"], &buckets[0]["headroom"], &buckets[0]["window"]),
        (&json!("tokens"), &json!(0.1), &json!(60))
    );
    assert_eq!(buckets[2]["remaining"], 599);
    for unknown in ["account", "model", "limit", "headroom", "reset_after", "throttle_eta"] {
        assert_eq!(buckets[2].get(unknown), None, "{unknown}");
    }
    assert_eq!(agent.scrape().value("ratelimit_limit", &[("provider", "replicate")]), None);
}

#[test]
fn a_steady_drain_is_predicted() {
    let agent = Agent::start();
    let start = now() - 30.0;
    let at_second = |second: u32| {
        let mut capture = openai("org", 27000 - second * 600);
        capture["time"] = json!(start + f64::from(second));
        capture
    };
    agent.send(&(0..=30).map(at_second).collect());
    let scrape = agent.scrape();
    let tokens = [("bucket", "tokens")];
    assert_eq!(scrape.value("ratelimit_throttle_predicted", &tokens), Some(1.0));
    let eta = scrape.value("ratelimit_throttle_eta_seconds", &tokens).unwrap();
    assert!(eta <= 20.0, "9,000 tokens at 600 a second last 15 s, not {eta}");
    assert_eq!(scrape.value("ratelimit_throttle_predicted", &[("bucket", "requests")]), Some(0.0));
}

#[test]
fn faulty_times_freeze_no_bucket() {
    let agent = Agent::start();
    for (index, time) in [now() + 1e8, now() * 1e3, 1e9].into_iter().enumerate() {
        let account = format!("org{index}");
        let mut faulty = openai(&account, 29000);
        faulty["time"] = json!(time);
        agent.send(&faulty);
        std::thread::sleep(std::time::Duration::from_millis(5));
        agent.send(&openai(&account, 300));
        let (scrape, labels) = (agent.scrape(), [("account", &*account), ("bucket", "tokens")]);
        assert_eq!(scrape.value("ratelimit_headroom_ratio", &labels), Some(0.01), "{time}");
        assert!((scrape.value("ratelimit_last_seen_timestamp_seconds", &labels).unwrap() - now()).abs() < 30.0);
    }
}
