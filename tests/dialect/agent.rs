use serde_json::json;

use crate::support::{Agent, now};

#[test]
fn endpoints_of_one_api_have_their_own_gauges() {
    let agent = Agent::start();
    let reset = now().floor() + 600.0;
    for (path, remaining) in [("users/1/tweets", 800), ("tweets/search/recent", 5), ("users/2/tweets", 799)] {
        let headers =
            json!({"x-rate-limit-limit": 900, "x-rate-limit-remaining": remaining, "x-rate-limit-reset": reset});
        agent.send(&json!({"url": format!("https://api.x.com/2/{path}"), "status": 200, "headers": headers}));
    }
    let scrape = agent.scrape();
    assert_eq!(scrape.all("ratelimit_remaining", &[]).len(), 2);
    assert_eq!(scrape.value("ratelimit_remaining", &[("bucket", "users_id_tweets")]), Some(799.0));
    assert_eq!(scrape.value("ratelimit_remaining", &[("bucket", "tweets_search_recent")]), Some(5.0));
}

#[test]
fn headers_that_are_not_understood_are_counted_by_name() {
    let agent = Agent::start();
    let capture = json!({"provider": "acme", "status": 200, "headers": {"X-RateLimit-Flavor": "mild"}});
    agent.send(&json!([capture, capture]));
    assert_eq!(agent.scrape().value("ratelimit_unread_headers_total", &[("header", "x-ratelimit-flavor")]), Some(2.0));
}

#[test]
fn declared_limits_are_spent_at_the_providers_price_and_by_region() {
    let limits = "limits: [{provider: bedrock, tpm: 100000, limiter: sliding_log}, {provider: gemini, tpm: 100000, limiter: sliding_log}]";
    let agent = Agent::launch().config(limits).start();
    let bedrock =
        |region| format!("https://bedrock-runtime.{region}.amazonaws.com/model/anthropic.claude-sonnet-4/converse");
    let gemini = "https://generativelanguage.googleapis.com/v1beta/models/g:generateContent".to_owned();
    for (url, output) in [(bedrock("us-east-1"), 19_000), (bedrock("eu-west-1"), 100), (gemini, 59_000)] {
        agent.send(&json!({"url": url, "status": 200, "headers": {}, "input_tokens": 1000, "output_tokens": output}));
    }
    let scrape = agent.scrape();
    let left = |label| scrape.value("ratelimit_remaining", &[label]);
    assert_eq!(left(("account", "us-east-1")), Some(4000.0));
    assert_eq!(left(("account", "eu-west-1")), Some(98_500.0));
    assert_eq!(left(("provider", "gemini")), Some(99_000.0));
}

#[test]
fn each_channel_and_ad_account_has_its_own_gauge() {
    let agent = Agent::start();
    for (id, left) in [(1, 0), (2, 4)] {
        let discord = json!({"x-ratelimit-limit": 5, "x-ratelimit-remaining": left, "x-ratelimit-reset-after": 600, "x-ratelimit-bucket": "ab"});
        agent.send(&json!({"url": format!("https://discord.com/api/v10/channels/{id}/messages"), "status": 200, "headers": discord}));
        let usage = json!({id.to_string(): [{"type": "ads_management", "call_count": 100 - left}]}).to_string();
        let url = format!("https://graph.facebook.com/v23.0/act_{id}/ads");
        agent.send(&json!({"url": url, "status": 200, "headers": {"x-business-use-case-usage": usage}}));
    }
    let scrape = agent.scrape();
    let left = ["channels/1", "channels/2", "1", "2"]
        .map(|account| scrape.value("ratelimit_remaining", &[("account", account)]));
    assert_eq!(left, [0.0, 4.0, 0.0, 4.0].map(Some));
}

#[test]
fn no_text_of_a_body_is_exported_logged_or_stored() {
    let mut agent = Agent::launch().env("RATEWATCH_LOG", "trace").start();
    let mut captures: Vec<_> = crate::cases::cases().into_iter().map(|mut case| case["capture"].take()).collect();
    captures.retain(|capture| !capture["body"].is_null());
    captures.iter_mut().for_each(|capture| capture["time"] = now().into());
    agent.send(&captures.into());
    let mut seen: String =
        ["/metrics", "/v1/status", "/v1/storms"].map(|path| agent.get(path).text().unwrap()).concat();
    assert!(seen.contains("tokens_day"));
    assert!(agent.stop().success());
    seen += &agent.process.log();
    let mut folders = vec![agent.folder.path().to_owned()];
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            match std::fs::read(&path) {
                Ok(bytes) => seen += &String::from_utf8_lossy(&bytes),
                Err(_) => folders.push(path),
            }
        }
    }
    assert!(!seen.to_uppercase().contains("CANARY"));
}
