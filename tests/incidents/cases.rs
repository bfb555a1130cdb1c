//! Ordinary incidents that are easy to explain wrongly.

use fastrand::Rng;
use serde_json::{Value, json};

use super::provider::{Kind, Limit, Style};
use super::world::Arrivals::{Random, Regular, Workers};
use super::world::{Client, Ledger, Sizes, World, time};
use super::{EPOCH, findings, run, storms_in};

const MINUTES: (f64, f64) = (0.0, 600.0);
const SURGE: (f64, f64) = (200.0, 440.0);

fn tokens_per_minute(size: f64) -> Limit {
    Limit { style: Style::OpenAi, kind: Kind::TokenBucket, size, window: 60.0, counts_tokens: true }
}

pub fn greedy() -> World {
    let clients =
        vec![Client::new("web", Random(4.0), 500.0, MINUTES), Client::new("batch", Random(4.0), 5_000.0, SURGE)];
    World::new(tokens_per_minute(600_000.0), clients)
}

pub fn simulate(world: &World) -> Ledger {
    world.run(EPOCH, &mut Rng::with_seed(1))
}

#[track_caller]
fn the_storm(captures: &[Value], config: &str) -> Value {
    let mut storms = storms_in(captures, config);
    assert_eq!(storms.len(), 1, "{storms:#?}");
    println!("{}", storms[0]);
    storms.remove(0)
}

fn report(captures: &[Value]) -> String {
    run(&["report", "-"], captures, "")
}

fn verdict(storm: &Value) -> Value {
    json!([storm["cause"], storm["culprit"]])
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[track_caller]
fn assert_enough(storm: &Value, ledger: &Ledger, limit: Limit) {
    let needed = storm["quota"]["needed_limit"].as_f64().unwrap();
    assert_eq!(ledger.refused_at(Limit { size: needed, ..limit }), 0, "{needed}");
    assert!((needed / ledger.busiest(limit.window) - 1.0).abs() < 0.1, "{needed}");
}

#[test]
fn calls_of_uneven_size_get_a_limit_that_is_enough() {
    let client = Client { sizes: Sizes::ByTurns, ..Client::new("app", Regular(2.0), 5_000.0, MINUTES) };
    for refusals_give_tokens in [true, false] {
        let world = World { refusals_give_tokens, ..World::new(tokens_per_minute(200_000.0), vec![client]) };
        let ledger = simulate(&world);
        let storm = the_storm(&ledger.captures, "");
        assert_enough(&storm, &ledger, world.limit);
        assert_eq!(storm["quota"]["needed_limit_is_estimated"] == true, !refusals_give_tokens);
    }
}

#[test]
fn a_daily_quota_that_stays_empty_is_one_storm() {
    let limit = Limit { window: 86_400.0, counts_tokens: false, ..tokens_per_minute(200.0) };
    let ledger = simulate(&World::new(limit, vec![Client::new("app", Regular(1.0 / 60.0), 1.0, (0.0, 24_000.0))]));
    assert_enough(&the_storm(&ledger.captures, ""), &ledger, limit);
}

#[test]
fn twelve_calls_need_a_limit_of_twelve() {
    let call = |number: u32| json!({"provider": "acme", "time": EPOCH + f64::from(number), "status": if number < 10 { 200 } else { 429 }, "headers": {}});
    let storm = the_storm(&(0..12).map(call).collect::<Vec<_>>(), "limits: [{provider: acme, rpm: 10}]");
    assert_eq!(storm["quota"]["needed_limit"], 12);
}

#[test]
fn calls_that_are_too_large_are_not_blamed_on_a_small_client() {
    let large = Client { sizes: Sizes::ByTurns, ..Client::new("docs", Regular(0.1), 25_000.0 * 9.0, SURGE) };
    let world = World::new(tokens_per_minute(30_000.0), vec![Client::new("web", Regular(1.0), 100.0, MINUTES), large]);
    let captures = simulate(&world).captures;
    let storm = the_storm(&captures, "");
    assert_eq!((verdict(&storm), &storm["largest_call"]), (json!(["oversized_calls", "docs"]), &json!(405_000)));
    assert_says(&report(&captures), &["from `docs` were too large", "Keep each call of `docs` under 30,000 tokens"]);
}

#[test]
fn a_nightly_job_is_blamed_for_the_day_though_the_window_is_not_known() {
    let limit =
        Limit { style: Style::Plain, kind: Kind::FixedWindow, size: 2_000.0, window: 86_400.0, counts_tokens: false };
    let job = Client::new("job", Regular(2.0), 1.0, (7_200.0, 7_990.0));
    let world = World::new(limit, vec![Client::new("web", Regular(420.0 / 41_520.0), 1.0, (0.0, 45_000.0)), job]);
    let storm = the_storm(&simulate(&world).captures, "");
    assert_eq!((verdict(&storm), &storm["clients"][0]["share"]), (json!(["greedy_client", "job"]), &json!(0.79)));
}

#[test]
fn a_sample_is_no_unseen_consumer() {
    let ledger = simulate(&greedy());
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let sample: Vec<Value> = ledger.captures.iter().filter(|_| random.f64() < 0.1).cloned().collect();
        for storm in storms_in(&sample, "") {
            assert!(storm["cause"] == "unknown" || storm["culprit"] == "batch", "{storm}");
            assert!((0.04..0.2).contains(&storm["spending"]["coverage"].as_f64().unwrap()), "{storm}");
            assert_says(storm["conclusion"].as_str().unwrap(), &["the captures cover", "batch"]);
        }
    }
    let refusals: Vec<Value> = ledger.captures.into_iter().filter(|capture| capture["status"] == 429).collect();
    assert_says(
        &report(&refusals),
        &["the captures cover 0% of the spending, and among them `batch` was refused most"],
    );
}

#[test]
fn lost_captures_make_no_early_retries() {
    let mut world = greedy();
    world.clients[1].retries = 5;
    let captures = simulate(&world).captures;
    for lost in [240.0, 247.0, 255.0, 300.0] {
        let kept = captures.iter().filter(|capture| !(lost..lost + 3.0).contains(&(time(capture) - EPOCH)));
        let storm = the_storm(&kept.cloned().collect::<Vec<_>>(), "");
        assert_eq!(verdict(&storm), json!(["greedy_client", "batch"]));
        assert!(storm["retries"]["early"].as_u64() < Some(1));
    }
}

#[test]
fn each_kind_of_refusal_is_told() {
    for (status, code, kind, advice) in [
        (429, "insufficient_quota", "spend_cap", "Raise the spend cap"),
        (503, "", "overload", "retry with growing pauses"),
    ] {
        let captures = simulate(&World { outage: Some((440.0, 600.0, status, code)), ..greedy() }).captures;
        let storm = the_storm(&captures, "");
        let mut told: Vec<_> =
            findings(&storm).iter().map(|finding| json!([finding["kind"], finding["culprit"]])).collect();
        told.sort_by_key(|finding| finding[0] != "rate_limit");
        assert_eq!(told, [json!(["rate_limit", "batch"]), json!([kind, null])]);
        assert_says(&report(&captures), &["because `batch` spent", advice, "Pace `batch`"]);
    }
}

#[test]
fn each_model_has_its_own_spenders() {
    let small =
        World { model: "small", clients: vec![Client::new("indexer", Random(3.0), 5_000.0, SURGE)], ..greedy() };
    let captures = [simulate(&greedy()).captures, simulate(&small).captures].concat();
    let storm = the_storm(&captures, "");
    let names = |finding: &Value| {
        finding["clients"].as_array().unwrap().iter().map(|part| part["client"].clone()).collect::<Vec<_>>()
    };
    let told: Vec<_> =
        findings(&storm).iter().map(|finding| json!([finding["model"], finding["culprit"], names(finding)])).collect();
    assert_eq!(told, [json!(["large", "batch", ["batch", "web"]]), json!(["small", "indexer", ["indexer"]])]);
    assert_eq!(names(&storm), ["batch", "web"]);
}

#[test]
fn each_project_has_its_own_spenders() {
    let in_project = |world: &World, project: &str| {
        let mut captures = simulate(world).captures;
        for capture in &mut captures {
            let headers = capture["headers"].as_object().unwrap().iter();
            capture["headers"] =
                headers.map(|(name, value)| (name.replace("-tokens", "-project-tokens"), value.clone())).collect();
            capture["headers"]["openai-project"] = project.into();
        }
        captures
    };
    let roomy = World::new(tokens_per_minute(9e6), vec![Client::new("evals", Random(4.0), 20_000.0, MINUTES)]);
    let storm = the_storm(&[in_project(&greedy(), "proj_a"), in_project(&roomy, "proj_b")].concat(), "");
    assert_eq!((verdict(&storm), &storm["quota"]["owner"]), (json!(["greedy_client", "batch"]), &json!("proj_a")));
    assert!(!storm["clients"].to_string().contains("evals"));
}

#[test]
fn the_order_of_the_lines_changes_nothing() {
    let mut captures = simulate(&greedy()).captures;
    captures.dedup_by_key(|capture| capture["time"].clone());
    let outputs = |captures: &[Value]| [report(captures), run(&["replay", "--every", "10s"], captures, "")];
    let sorted = outputs(&captures);
    assert_says(&sorted[0], &["would have warned at"]);
    captures.reverse();
    assert_eq!(outputs(&captures), sorted);
    Rng::with_seed(1).shuffle(&mut captures);
    assert_eq!(outputs(&captures), sorted);
}

#[test]
fn a_burst_that_is_refused_with_room_left_blames_nobody() {
    let limit =
        Limit { kind: Kind::FixedWindow, style: Style::WithPolicy, counts_tokens: false, ..tokens_per_minute(60.0) };
    let world = World {
        most_per_second: Some(15),
        ..World::new(limit, vec![Client::new("app", Regular(50.0), 1.0, (5.0, 5.6))])
    };
    let captures = simulate(&world).captures;
    assert_eq!(verdict(&the_storm(&captures, "")), json!(["unknown", null]));
    assert_says(
        &report(&captures),
        &["No bucket that we can see ran out", "45 requests were left", "short bursts", "rps: 7"],
    );
}

#[test]
fn a_lone_refusal_has_no_cause() {
    for (header, client) in [("tokens", ""), ("tokens", "web"), ("requests", "web")] {
        let headers = json!({"retry-after": "2", format!("x-ratelimit-remaining-{header}"): "0"});
        let refusal = json!({"provider": "openai", "client": client, "time": EPOCH, "status": 429, "headers": headers});
        assert_eq!(verdict(&the_storm(&[refusal], "")), json!(["unknown", null]));
    }
}

#[test]
fn clients_that_are_not_listed_are_counted() {
    let refusal = |number: u32| json!({"provider": "acme", "client": format!("pod-{}", number % 300), "time": EPOCH, "status": 429, "headers": {}});
    let report = report(&(0..700).map(refusal).collect::<Vec<_>>());
    let listed = report.lines().filter(|line| line.starts_with("| `pod-")).count();
    assert_says(&report, &[&format!("Not listed: {} smaller clients", 300 - listed)]);
}

#[test]
fn a_batch_that_would_take_any_limit_is_to_be_paced() {
    let mut world = greedy();
    assert!(the_storm(&simulate(&world).captures, "")["quota"]["culprit_takes_any_limit"].is_null());
    world.clients[1] = Client { arrivals: Workers(4), retries: 1_000, ..world.clients[1] };
    let report = report(&simulate(&world).captures);
    let (_, advice) = report.split_once("### What to do").unwrap();
    assert_says(advice, &["pacing is the cure", "--client batch --priority low", "The other clients need"]);
    assert!(!advice.contains("ask for"), "{advice}");

    let (_, config) = advice.split_once("```yaml\n").unwrap();
    storms_in(&[], config.split_once("```").unwrap().0);
}

#[test]
fn a_concurrency_limit_is_blamed_on_the_slow_calls_and_not_on_the_many() {
    let call = |client: &str, at: f64, seconds: f64| json!({"provider": "acme", "client": client, "time": EPOCH + at + seconds, "duration_ms": seconds * 1e3, "status": 200, "headers": {}});
    let mut captures: Vec<Value> = (0..300).map(|number| call("web", f64::from(number) / 5.0, 0.1)).collect();
    captures.extend((0..30).map(|number| call("export", 2.0 * f64::from(number), 16.0)));
    for number in 0..10 {
        let refusal = captures.push_mut(call("web", 30.0 + f64::from(number), 0.02));
        (refusal["status"], refusal["body"]) = (429.into(), "Too many concurrent requests".into());
    }
    let storm = the_storm(&captures, "");
    assert_eq!((verdict(&storm), &storm["reason"]), (json!(["greedy_client", "export"]), &json!("concurrency")));
}

#[test]
fn a_share_is_of_all_that_was_spent_though_the_first_capture_shows_no_fall() {
    let capture = |at: f64, client, status, remaining, reset| {
        let headers = json!({"x-ratelimit-limit-tokens": 30_000, "x-ratelimit-remaining-tokens": remaining,
            "x-ratelimit-reset-tokens": reset});
        let tokens = (status == 200).then_some(25_500);
        json!({"provider": "openai", "time": EPOCH + at, "client": client, "status": status, "tokens": tokens, "headers": headers})
    };
    // In three seconds, 1,500 more tokens came back and were spent.
    for (later, share) in [(0.1, "85%"), (3.0, "81%")] {
        let storms = storms_in(&[capture(0.0, "batch", 200, 4_500, "51s"), capture(later, "web", 429, 0, "60s")], "");
        assert!(storms[0]["conclusion"].to_string().contains(&format!("batch spent {share}")), "{}", storms[0]);
    }
}
