//! Several keys, projects, routes and models on one account: each call is charged to its own quota, at its price.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::engine::Row;
use crate::server::acquire::request;

const OPENAI: &str = "https://api.openai.com/v1/chat/completions";

impl Rig {
    /// As `/v1/acquire` reads it. It does not wait unless it says so.
    fn request(&self, fields: Value) -> Ask {
        request::read(with(json!({"max_wait_ms": 0}), fields).to_string().as_bytes(), &self.dialects).unwrap()
    }

    fn is_granted(&mut self, fields: Value) -> bool {
        matches!(self.acquire(self.request(fields)), Admission::Answered(Answer::Granted(_)))
    }

    /// How many such calls are granted at once.
    fn room_for(&mut self, fields: Value) -> usize {
        (0..50).take_while(|_| self.is_granted(fields.clone())).count()
    }

    /// Each row's account, bucket and remaining.
    fn levels(&self) -> Vec<(String, String, f64)> {
        let level = |row: Row| (row.account.to_string(), row.bucket.to_string(), row.remaining.unwrap());
        let mut levels: Vec<_> = self.engine.snapshot(self.now()).rows.into_iter().map(level).collect();
        levels.sort_by(|a, b| a.partial_cmp(b).unwrap());
        levels
    }
}

fn level(account: &str, bucket: &str, remaining: f64) -> (String, String, f64) {
    (account.to_owned(), bucket.to_owned(), remaining)
}

/// One of OpenAI's token buckets of a minute.
fn token_bucket(name: &str, limit: f64, remaining: f64) -> Value {
    json!({
        format!("x-ratelimit-limit-{name}"): limit,
        format!("x-ratelimit-remaining-{name}"): remaining,
        format!("x-ratelimit-reset-{name}"): format!("{:.3}s", (limit - remaining) * 60.0 / limit),
    })
}

/// Each key is a client in a project of the same name.
fn openai(key: &str, status: u16, headers: Value) -> Value {
    let scope = json!({"openai-organization": "org-a", "openai-project": key});
    json!({"url": OPENAI, "model": "m", "client": key, "status": status, "headers": with(scope, headers)})
}

fn call_of(key: &str, tokens: u32) -> Value {
    json!({"url": OPENAI, "model": "m", "client": key, "tokens": tokens})
}

#[test]
fn a_project_at_its_own_limit_holds_back_no_other_project() {
    let org = token_bucket("tokens", 2e6, 2e6);
    let spellings = [
        (with(org.clone(), token_bucket("project-tokens", 30e3, 0.0)), "project_tokens"),
        (token_bucket("tokens", 30e3, 0.0), "tokens"),
    ];
    for ((empty, bucket), is_dev_first) in spellings.iter().flat_map(|each| [(each, true), (each, false)]) {
        let mut rig = Rig::new("{}");
        let mut captures =
            [openai("dev", 429, with(empty.clone(), json!({"retry-after": 20}))), openai("prod", 200, org.clone())];
        captures.rotate_left(usize::from(!is_dev_first));
        captures.into_iter().for_each(|capture| rig.capture(capture));
        assert_eq!(rig.levels(), [level("org-a", "tokens", 2e6), level("org-a/dev", bucket, 0.0)]);

        let dev = rig.queue(rig.request(with(call_of("dev", 15_000), json!({"max_wait_ms": 60_000}))));
        assert_eq!(rig.room_for(call_of("prod", 50_000)), 40, "{bucket}");
        assert!(matches!(
            rig.acquire(rig.request(call_of("dev", 50_000))),
            Admission::Answered(Answer::TooLarge { .. })
        ));
        rig.run_until(60.0);
        assert_within(rig.granted_at(dev), 30.0, 34.0);
    }
}

#[test]
fn a_workspace_at_its_own_limit_holds_back_no_other_workspace() {
    let response = |workspace: &str, status: u16, limit: u32, remaining: u32| {
        json!({"provider": "anthropic", "client": workspace, "status": status, "headers": {
            "anthropic-organization-id": "org", "anthropic-workspace-id": workspace, "retry-after": (status == 429).then_some(30),
            "anthropic-ratelimit-input-tokens-limit": limit, "anthropic-ratelimit-input-tokens-remaining": remaining,
        }})
    };
    let mut rig = Rig::new("{}");
    rig.capture(response("prod", 200, 400_000, 400_000));
    rig.capture(response("dev", 429, 20_000, 0));
    assert!(!rig.is_granted(json!({"provider": "anthropic", "client": "dev", "input_tokens": 1000})));
    assert_eq!(rig.room_for(json!({"provider": "anthropic", "client": "prod", "input_tokens": 100_000})), 4);
}

#[test]
fn two_projects_with_equal_limits_of_their_own_are_told_apart() {
    let mut rig = Rig::new("{}");
    for _ in 0..6 {
        for (key, remaining) in [("a", 900.0), ("b", 119_000.0)] {
            rig.run_until(rig.time + 1.0);
            rig.capture(with(openai(key, 200, token_bucket("tokens", 120e3, remaining)), json!({"duration_ms": 100})));
        }
    }
    let remaining: Vec<f64> = rig.levels().into_iter().map(|(.., remaining)| remaining).collect();
    assert!(remaining == [900.0, 119e3] || remaining == [119e3, 900.0], "{:?}", rig.levels());
    assert!(!rig.is_granted(call_of("a", 50_000)) && rig.is_granted(call_of("b", 50_000)));
}

#[test]
fn quotas_that_cannot_be_told_apart_show_the_lowest_and_say_so() {
    let mut rig = Rig::new("{}");
    for round in 0..20 {
        for remaining in [874.0, 119_792.0] {
            rig.run_until(rig.time + 0.5);
            rig.capture(json!({"url": OPENAI, "status": 200, "headers": token_bucket("tokens", 120e3, remaining)}));
            let row = rig.engine.snapshot(rig.now()).rows.remove(0);
            assert!(round < 2 || (row.remaining, row.ambiguous) == (Some(874.0), true), "{row:?}");
        }
    }
}

fn discord(channel: u64, status: u16, more: Value) -> Value {
    let headers = json!({"x-ratelimit-bucket": "abc", "x-ratelimit-limit": 5, "x-ratelimit-remaining": 4, "x-ratelimit-reset-after": 5});
    with(to_channel(channel), json!({"status": status, "headers": with(headers, more)}))
}

fn to_channel(channel: u64) -> Value {
    json!({"url": format!("https://discord.com/api/v10/channels/{}/messages", 100_000_000_000_000_000 + channel)})
}

#[test]
fn a_discord_channel_holds_back_no_other_channel() {
    let shared = json!({"x-ratelimit-scope": "shared", "retry-after": 1320});
    for (status, headers) in [(200, json!({"x-ratelimit-remaining": 0})), (429, shared)] {
        let mut rig = Rig::new("{}");
        rig.capture(discord(2, 200, json!({})));
        rig.capture(discord(1, status, headers));
        assert_eq!([1, 2, 3].map(|channel| rig.room_for(to_channel(channel))), [0, 4, 50], "{status}");
    }
}

fn github(path: &str, resource: &str, remaining: u32, reset: f64) -> Value {
    json!({"url": format!("https://api.github.com/{path}"), "status": 200, "headers": {
        "x-ratelimit-resource": resource, "x-ratelimit-limit": 30, "x-ratelimit-remaining": remaining, "x-ratelimit-reset": START + reset,
    }})
}

#[test]
fn each_of_githubs_routes_is_paced_by_its_own_quota() {
    let mut rig = Rig::new("{}");
    rig.capture(github("search/issues", "search", 0, 50.0));
    rig.capture(github("repos/a/b", "core", 20, 3000.0));
    let room =
        ["search/issues", "users/c"].map(|path| rig.room_for(json!({"url": format!("https://api.github.com/{path}")})));
    assert_eq!(room, [0, 20]);
}

#[test]
fn a_stray_full_reading_leaves_no_series() {
    let mut rig = Rig::new("{}");
    for (remaining, reset) in [(20, 1000.0), (29, 3601.0), (19, 1000.0), (30, 3700.0), (18, 1000.0)] {
        rig.run_until(rig.time + 1.0);
        rig.capture(github("user", "core", remaining, reset));
    }
    assert_eq!(rig.levels(), [level("", "core", 18.0)]);
}

fn bedrock(region: &str) -> Value {
    json!({"url": format!("https://bedrock-runtime.{region}.amazonaws.com/model/anthropic.claude-sonnet-4/converse"), "account": "prod"})
}

#[test]
fn each_bedrock_region_has_the_declared_limit_and_output_counts_five_times() {
    let mut rig = Rig::new("limits: [{provider: bedrock, account: prod, tpm: 100000}]");
    rig.capture(with(bedrock("us-east-1"), json!({"status": 200, "input_tokens": 1000, "output_tokens": 19_000})));
    rig.capture(with(bedrock("eu-west-1"), json!({"status": 200, "input_tokens": 1000, "output_tokens": 0})));
    assert_eq!(rig.levels(), [level("prod/eu-west-1", "tokens", 99e3), level("prod/us-east-1", "tokens", 4e3)]);
    assert_eq!(
        ["us-east-1", "eu-west-1"].map(|region| rig.room_for(with(bedrock(region), json!({"tokens": 3000})))),
        [1, 33]
    );
    let no_url =
        json!({"provider": "bedrock", "account": "prod", "model": "anthropic.claude-sonnet-4", "tokens": 3000});
    assert!(!rig.is_granted(no_url), "it goes to the region that its client last used");
}

#[test]
fn gemini_counts_input_only_and_its_first_refusal_gives_its_limit() {
    let url = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent";
    let mut rig = Rig::new("limits: [{provider: gemini, tpm: 100000}]");
    rig.capture(json!({"url": url, "status": 200, "input_tokens": 1000, "output_tokens": 59_000}));
    assert_eq!(rig.levels(), [level("", "tokens", 99e3)]);

    let mut rig = Rig::new("{}");
    let violation = json!({"quotaId": "GenerateRequestsPerMinutePerProjectPerModel-FreeTier", "quotaValue": "10"});
    let details = json!([{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}]);
    rig.capture(json!({"url": url, "status": 429, "priority": "normal", "body": {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}}}));
    assert_eq!(rig.room_for(json!({"url": url})), 0);
    for hours in [0.1, 5.0] {
        rig.run_until(hours * 3600.0);
        rig.engine.tick(rig.engine.slots(), rig.now());
        rig.capture(json!({"url": url, "status": 200, "priority": "normal"}));
        assert_eq!((rig.levels(), rig.room_for(json!({"url": url}))), (vec![level("", "requests", 9.0)], 9));
    }
}

#[test]
fn max_tokens_is_reserved_as_the_provider_charges_it() {
    let mut rig = Rig::new("{}");
    rig.capture(openai("k", 200, token_bucket("tokens", 100e3, 100e3)));
    assert_eq!(
        rig.room_for(json!({"url": OPENAI, "model": "m", "client": "k", "input_tokens": 4000, "max_tokens": 4000})),
        25
    );
    rig.capture(json!({"provider": "anthropic", "status": 200, "headers": {
        "anthropic-ratelimit-output-tokens-limit": 50_000, "anthropic-ratelimit-output-tokens-remaining": 50_000,
    }}));
    assert_eq!(rig.room_for(json!({"provider": "anthropic", "input_tokens": 100, "max_tokens": 8000})), 50);
}

#[test]
fn a_bucket_that_refuses_nothing_and_a_call_that_is_too_large_hold_back_no_call() {
    let mut rig = Rig::new("{}");
    rig.capture(json!({"provider": "anthropic", "status": 200, "headers": {
        "anthropic-priority-input-tokens-limit": 10_000, "anthropic-priority-input-tokens-remaining": 0,
    }}));
    assert!(rig.is_granted(json!({"provider": "anthropic", "input_tokens": 50_000})));
    let full = with(token_bucket("tokens", 30e3, 30e3), json!({"retry-after": 30}));
    rig.capture(with(openai("k", 429, full), json!({"tokens": 45_000})));
    assert_eq!(rig.room_for(call_of("k", 1000)), 30);
}

#[test]
fn a_refusal_at_an_empty_declared_bucket_is_that_buckets() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 2, rpd: 100}]");
    [200, 200, 429].into_iter().for_each(|status| rig.capture(json!({"provider": "p", "status": status})));
    let snapshot = rig.engine.snapshot(rig.now());
    let throttled: Vec<_> =
        snapshot.rows.iter().filter(|row| row.is_throttled()).map(|row| row.bucket.as_str()).collect();
    assert_eq!((throttled, snapshot.scopes[0].clients[0].throttled_unknown), (vec!["requests"], 0));
}

#[test]
fn an_id_that_looks_like_a_key_still_matches_its_row_and_a_row_that_matches_nothing_is_named() {
    let id = "0123456789abcdef0123456789abcdef";
    let mut rig =
        Rig::new(&format!("limits: [{{provider: cloudflare, account: '{id}', rpm: 5}}, {{provider: gemnii, rpm: 5}}]"));
    assert_eq!(rig.room_for(json!({"provider": "cloudflare", "account": id})), 5);
    assert_eq!(rig.engine.totals().unmatched_limits, ["limits[1] (provider: gemnii)"]);
}

#[test]
fn successes_that_lack_the_account_stay_with_the_refusals_that_name_it() {
    let response = |account: Option<&str>, status: u16, remaining: u32| {
        json!({"provider": "anthropic", "status": status, "headers": {
            "anthropic-organization-id": account,
            "anthropic-ratelimit-requests-limit": 50, "anthropic-ratelimit-requests-remaining": remaining,
        }})
    };
    let mut rig = Rig::new("{}");
    [response(None, 200, 2), response(None, 200, 1), response(Some("org"), 429, 0)]
        .into_iter()
        .for_each(|each| rig.capture(each));
    rig.run_until(5.0);
    rig.capture(response(None, 200, 3));
    assert_eq!(rig.levels(), [level("org", "requests", 3.0)]);
    rig.capture(response(None, 200, 49));
    assert_eq!(rig.levels().len(), 2, "a level that this account cannot have is another account's");
}

/// Keys that each have a quota of their own: by project, by model, by channel and by GitHub's resource.
fn estate(key: usize, remaining: u32, status: u16) -> (Value, Value) {
    let wait = json!({"retry-after": (status == 429).then_some(30)});
    let (name, left) = (format!("key{key}"), f64::from(remaining));
    match key {
        0 | 1 => {
            let own = with(token_bucket("tokens", 1e9, 1e9), token_bucket("project-tokens", 5e3, 1e3 * left));
            (call_of(&name, 1000), openai(&name, status, with(own, wait)))
        }
        2 | 3 => {
            let model = json!({"model": name});
            let response = openai("shared", status, with(token_bucket("tokens", 5e3, 1e3 * left), wait));
            (with(call_of("shared", 1000), model.clone()), with(response, model))
        }
        4 | 5 => (
            to_channel(key as u64),
            discord(key as u64, status, with(wait, json!({"x-ratelimit-remaining": remaining}))),
        ),
        _ => {
            let (path, resource) = [("search/issues", "search"), ("user", "core")][key - 6];
            let mut response = with(github(path, resource, remaining, 3000.0), json!({"status": status}));
            response["headers"] = with(response["headers"].take(), wait);
            (json!({"url": response["url"]}), response)
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..ProptestConfig::default() })]

    #[test]
    fn no_quotas_traffic_changes_anothers_gauge_or_delays_its_calls(
        watched in 0..8usize,
        steps in prop::collection::vec((0..8usize, 0..5u32, any::<bool>(), 0.0..1.5), 20..60),
    ) {
        // The watched key's rows after each step, and when each of its calls was answered.
        let story = |has_others: bool| {
            let (mut rig, mut rows, mut tickets, mut answers) = (Rig::new("{}"), Vec::new(), Vec::new(), Vec::new());
            let is_present = |key: usize| has_others || key == watched;
            rig.capture(estate(watched, 4, 200).1);
            rig.grant(rig.request(estate(watched, 4, 200).0));
            let own: Vec<Row> = rig.engine.snapshot(rig.now()).rows.into_iter().filter(|row| row.limit != Some(1e9)).collect();
            (0..8).filter(|&key| has_others && key != watched).for_each(|key| rig.capture(estate(key, 4, 200).1));
            for &(key, remaining, is_ask, pause) in &steps {
                rig.run_until(rig.time + pause);
                let (call, response) = estate(key, remaining, if remaining == 0 { 429 } else { 200 });
                match is_present(key).then_some(is_ask) {
                    Some(true) => match rig.acquire(rig.request(with(call, json!({"max_wait_ms": 45_000})))) {
                        Admission::Queued(ticket) if key == watched => tickets.push(ticket),
                        Admission::Answered(answer) if key == watched => answers.push((rig.time, matches!(answer, Answer::Granted(_)))),
                        _ => {}
                    },
                    Some(false) => rig.capture(response),
                    None => {}
                }
                let is_own = |row: &Row| own.iter().any(|own| (&own.account, &own.model, &own.bucket) == (&row.account, &row.model, &row.bucket));
                rows.extend(rig.engine.snapshot(rig.now()).rows.into_iter().filter(is_own).map(|row| (row.remaining, row.headroom, row.retry_at)));
            }
            rig.run_until(rig.time + 46.0);
            answers.extend(tickets.into_iter().map(|ticket| rig.answer(ticket)).map(|(at, answer)| (at, matches!(answer, Answer::Granted(_)))));
            (rows, answers)
        };
        let ((rows_alone, answers_alone), (rows, answers)) = (story(false), story(true));
        prop_assert_eq!(rows, rows_alone);
        prop_assert_eq!(answers.len(), answers_alone.len());
        for (beside, alone) in answers.iter().zip(&answers_alone) {
            prop_assert!(beside.1 == alone.1 && (!alone.1 || beside.0 <= alone.0 + 0.05), "{answers:?} {answers_alone:?}");
        }
    }
}
