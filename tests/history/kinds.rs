//! Storms whose truth is known. Each is read from a file and posted to an agent as one backlog, and both must be right.

use serde_json::{Value, json};

use super::support::Agent;
use super::traffic::{Client, Provider, Scenario, Truth, greedy};
use super::{hours_ago, storms, storms_in_file};

fn run(scenario: &Scenario) -> Truth {
    scenario.run(hours_ago(3.0))
}

/// The one storm of each analysis, with its times and refusals checked.
fn analyses(truth: &Truth) -> [Value; 2] {
    let agent = Agent::start();
    agent.send(&json!(truth.captures));
    [storms_in_file(&truth.captures), storms(&agent)].map(|mut found| {
        assert_eq!(found.len(), 1, "{found:#?}");
        let mut storm = found.remove(0);
        storm.as_object_mut().unwrap().remove("timeline");
        println!("{storm}");
        assert_eq!((number(&storm["start"]), number(&storm["end"])), (truth.start(), truth.end()));
        assert_eq!(storm["refused"], truth.refusals.len());
        for part in storm["clients"].as_array().unwrap() {
            assert_eq!(part["refused"], truth.refusals.iter().filter(|(_, name)| part["client"] == *name).count());
        }
        storm
    })
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

fn client<'a>(storm: &'a Value, name: &str) -> &'a Value {
    storm["clients"].as_array().unwrap().iter().find(|part| part["client"] == name).unwrap()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((number(value) - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_verdict(storm: &Value, expected: Value) {
    assert_eq!(json!([storm["kind"], storm["cause"], storm["culprit"], storm["first_bucket"]]), expected);
}

fn says(storm: &Value, words: &str) -> bool {
    storm["unknowns"].to_string().contains(words)
}

#[test]
fn a_greedy_client() {
    for seed in 1..=2 {
        let epoch = hours_ago(3.0);
        let truth = Scenario { seed, ..greedy() }.run(epoch);
        for storm in analyses(&truth) {
            assert_verdict(&storm, json!(["rate_limit", "greedy_client", "batch", "tokens"]));
            assert_eq!(
                json!([storm["provider"], storm["account"], storm["model"]]),
                json!(["openai", "org-shop", "gpt-4o"])
            );
            assert_eq!(storm["throttled"], storm["refused"]);
            assert_near(&storm["spending"]["since"], epoch + 200.0, 8.0);
            assert_near(
                &client(&storm, "batch")["share"],
                truth.share("batch", number(&storm["spending"]["since"])),
                0.02,
            );
            assert_near(&storm["spending"]["unseen_share"], 0.0, 0.03);
            assert_near(&storm["quota"]["needed_limit"], truth.peak_demand(), 0.1 * truth.peak_demand());
            assert_near(&storm["warned_at"], truth.start() - 35.0, 30.0);
            let before = storm["quota"]["headroom_before"].as_array().unwrap();
            let at = |seconds: u32| &before.iter().find(|point| point["seconds"] == seconds).unwrap()["headroom"];
            assert_near(at(120), 1.0, 0.02);
            assert_near(at(30), 0.5, 0.1);
        }
    }
}

#[test]
fn the_greedy_client_is_found_from_headers_alone() {
    let truth = run(&greedy()).without("tokens").without("retry_count").without("duration_ms");
    for storm in analyses(&truth) {
        assert_near(&client(&storm, "batch")["share"], truth.share("batch", number(&storm["spending"]["since"])), 0.08);
        assert_verdict(&storm, json!(["rate_limit", "greedy_client", "batch", "tokens"]));
        assert_eq!(storm["spending"]["estimated"], true);
        assert!(storm["spending"]["unseen_share"].is_null() && storm["retries"]["amplification"].is_null());
        assert!(says(&storm, "what their calls cost") && says(&storm, "retry_count"));
    }
}

#[test]
fn without_usage_an_unseen_consumer_is_not_blamed_on_the_client_that_is_seen() {
    let clients = vec![Client::new("checkout", 4.0, 500.0), Client::new("", 40.0, 400.0).during(200.0, 400.0)];
    for storm in analyses(&run(&Scenario { clients, ..Scenario::default() }).without("tokens")) {
        assert_verdict(&storm, json!(["rate_limit", "unknown", null, "tokens"]));
    }
}

fn retry_loop(pause: Option<f64>, retries: u32) -> Scenario {
    let clients = vec![
        Client::new("checkout", 4.0, 10.0).retrying(2, None),
        Client::new("worker", 3.0, 10.0).retrying(retries, pause),
        Client::new("worker", 6.0, 10.0).during(60.0, 330.0).retrying(retries, pause),
    ];
    Scenario { clients, requests_limit: 600.0, seconds: 400.0, ..Scenario::default() }
}

#[test]
fn a_retry_loop() {
    let truth = run(&retry_loop(Some(0.1), 10));
    for storm in analyses(&truth) {
        assert_verdict(&storm, json!(["rate_limit", "retry_loop", "worker", "requests"]));
        assert_eq!(storm["retries"]["count"], truth.retries);
        let first_attempts = truth.demand.iter().filter(|(at, _)| (truth.start()..truth.end()).contains(at)).count();
        assert_near(&storm["retries"]["amplification"], 1.0 + truth.retries as f64 / first_attempts as f64, 0.1);
        let worker = &client(&storm, "worker")["retries"];
        assert_eq!(worker["early"], worker["count"]);
        assert_eq!(client(&storm, "checkout")["retries"]["early"], 0);
        assert_near(&storm["quota"]["needed_limit"], 13.0 * 60.0, 50.0);
        assert_eq!(storm["waits"], json!({"count": truth.refusals.len(), "min": 1.0, "mean": 1.0, "max": 1.0}));
    }
}

#[test]
fn a_retry_loop_shows_without_retry_counts() {
    for storm in analyses(&run(&retry_loop(Some(0.1), 10)).without("retry_count")) {
        assert_verdict(&storm, json!(["rate_limit", "retry_loop", "worker", "requests"]));
        assert_eq!(storm["quota"]["needed_limit_counts_retries"], true);
    }
}

#[test]
fn an_sdks_two_retries_are_no_loop_without_retry_counts() {
    let clients = vec![Client::new("checkout", 4.0, 500.0).retrying(2, None)];
    let truth = run(&Scenario { clients, outage: Some((200.0, 400.0, 429, "rate_limit_exceeded")), ..<_>::default() });
    let storm = &storms_in_file(&truth.without("retry_count").captures)[0];
    assert_near(&storm["retries"]["call_rate_growth"], 2.8, 0.3);
    assert_ne!(storm["cause"], "retry_loop");
}

#[test]
fn retries_that_wait_as_asked_are_no_loop() {
    for storm in analyses(&run(&retry_loop(None, 2))) {
        assert_verdict(&storm, json!(["rate_limit", "greedy_client", "worker", "requests"]));
        assert_eq!(storm["retries"]["early"], 0);
    }
}

#[test]
fn an_unseen_consumer() {
    let clients = vec![Client::new("checkout", 4.0, 500.0), Client::new("", 40.0, 400.0).during(200.0, 400.0)];
    let truth = run(&Scenario { clients, ..Scenario::default() });
    for storm in analyses(&truth) {
        assert_verdict(&storm, json!(["rate_limit", "unseen_consumer", null, "tokens"]));
        assert_near(&storm["spending"]["unseen_share"], truth.share("", number(&storm["spending"]["since"])), 0.03);
        assert!(says(&storm, "Who the unseen consumers are"));
    }
}

#[test]
fn times_in_whole_seconds_give_the_same_verdicts() {
    let unseen = vec![Client::new("checkout", 4.0, 500.0), Client::new("", 40.0, 400.0).during(200.0, 400.0)];
    for (scenario, cause) in
        [(greedy(), "greedy_client"), (Scenario { clients: unseen, ..greedy() }, "unseen_consumer")]
    {
        let mut truth = run(&scenario).without("duration_ms");
        truth.captures.iter_mut().for_each(|capture| capture["time"] = number(&capture["time"]).floor().into());
        let storm = &storms_in_file(&truth.captures)[0];
        assert_eq!(storm["cause"], cause);
        assert_near(&storm["spending"]["unseen_share"], truth.share("", number(&storm["spending"]["since"])), 0.1);
    }
}

#[test]
fn captures_that_come_all_at_once_with_no_times_are_explained() {
    let call = |client: &str, status: u16, limit: u32, remaining: u32| {
        let headers = json!({"x-ratelimit-limit": limit, "x-ratelimit-remaining": remaining, "x-ratelimit-reset": 30});
        json!({"provider": "p", "client": client, "status": status, "headers": headers})
    };
    let spent = |calls: u32, first: u32| {
        (0..calls).map(move |n| call(if n % 10 == 0 { "web" } else { "batch" }, 200, 100, first - n))
    };
    for (calls, first, limit, verdict) in [
        (100, 99, 100, json!(["rate_limit", "greedy_client", "batch", "requests"])),
        (20, 19, 100, json!(["rate_limit", "unknown", null, "requests"])),
        (20, 99, 10, json!(["lowered_limit", "provider", null, "requests"])),
    ] {
        let captures: Vec<Value> = spent(calls, first).chain([call("web", 429, limit, 0)]).collect();
        assert_verdict(&storms_in_file(&captures)[0], verdict);
    }
}

#[test]
fn an_hourly_window_is_blamed_on_whoever_spent_it_long_before() {
    for (name, verdict) in [
        ("sync", json!(["rate_limit", "greedy_client", "sync", "core"])),
        ("", json!(["rate_limit", "unseen_consumer", null, "core"])),
    ] {
        let clients = vec![Client::new("deploy", 0.1, 0.0), Client::new(name, 4.0, 0.0).during(300.0, 500.0)];
        let truth = run(&Scenario {
            provider: Provider::GitHub,
            clients,
            requests_limit: 1_000.0,
            seconds: 4_000.0,
            ..Scenario::default()
        });
        for storm in analyses(&truth) {
            assert_verdict(&storm, verdict.clone());
            assert_near(&client(&storm, "deploy")["share"], 0.2, 0.02);
        }
    }
}

#[test]
fn a_spend_cap() {
    let clients = vec![Client::new("checkout", 2.0, 500.0), Client::new("evals", 1.0, 4_000.0)];
    let truth =
        run(&Scenario { clients, outage: Some((400.0, 600.0, 429, "insufficient_quota")), ..Scenario::default() });
    for storm in analyses(&truth) {
        assert_verdict(&storm, json!(["spend_cap", "unknown", null, null]));
        assert_eq!(
            json!([storm["account"], storm["quota_exhausted"], storm["quota"]]),
            json!(["org-shop", storm["refused"], null])
        );
        assert_near(&client(&storm, "evals")["share"], 0.8, 0.02);
    }
}

#[test]
fn a_lowered_limit() {
    let clients = vec![Client::new("checkout", 6.0, 500.0), Client::new("search", 3.0, 500.0)];
    let epoch = hours_ago(3.0);
    let truth = Scenario { clients, lowered: Some((300.0, 120_000.0)), ..Scenario::default() }.run(epoch);
    let peak = truth.peak_demand();
    for storm in analyses(&truth).into_iter().chain(analyses(&truth.without("duration_ms"))) {
        assert_verdict(&storm, json!(["lowered_limit", "provider", null, "tokens"]));
        assert_eq!(json!([storm["quota"]["lowered_from"], storm["quota"]["limit"]]), json!([600_000, 120_000]));
        assert_near(&storm["quota"]["lowered_at"], epoch + 300.0, 1.0);
        assert_near(&storm["quota"]["needed_limit"], peak, 0.08 * peak);
    }
}

#[test]
fn two_limits_that_alternate_were_not_lowered() {
    let epoch = hours_ago(3.0);
    let roomy = Scenario {
        clients: vec![Client::new("search", 1.0, 500.0)],
        tokens_limit: 2_000_000.0,
        seed: 9,
        ..Scenario::default()
    };
    let mut truth = greedy().run(epoch);
    truth.captures.extend(roomy.run(epoch - 30.0).captures);
    truth.captures.sort_by(|a, b| number(&a["time"]).total_cmp(&number(&b["time"])));
    for storm in analyses(&truth) {
        assert_verdict(&storm, json!(["rate_limit", "greedy_client", "batch", "tokens_alt2"]));
        assert!(!storm["clients"].to_string().contains("search"));
    }
}

#[test]
fn an_overload() {
    let clients = vec![Client::new("checkout", 2.0, 500.0)];
    for storm in analyses(&run(&Scenario { clients, outage: Some((300.0, 340.0, 503, "")), ..Scenario::default() })) {
        assert_verdict(&storm, json!(["overload", "provider", null, null]));
    }
}

#[test]
fn shared_demand_has_no_culprit() {
    let clients = ["a", "b", "c"].map(|name| Client::new(name, 2.0, 2_500.0)).to_vec();
    for storm in analyses(&run(&Scenario { clients, seconds: 300.0, ..Scenario::default() })) {
        assert_verdict(&storm, json!(["rate_limit", "shared_demand", null, "tokens"]));
    }
}

#[test]
fn bare_refusals_are_put_down_to_the_bucket_that_was_empty_and_to_no_other() {
    let mut truth = run(&greedy());
    truth
        .captures
        .iter_mut()
        .filter(|capture| capture["status"] == 429)
        .for_each(|capture| capture["headers"] = json!({}));
    for storm in analyses(&truth) {
        assert_verdict(&storm, json!(["rate_limit", "greedy_client", "batch", "tokens"]));
        assert_eq!(storm["quota"]["inferred"], true);
    }

    let clients = vec![Client::new("checkout", 2.0, 500.0)];
    for storm in analyses(&run(&Scenario { clients, outage: Some((300.0, 340.0, 429, "")), ..Scenario::default() })) {
        assert!(storm["first_bucket"].is_null() && says(&storm, "No refusal named a bucket"));
    }
}

#[test]
fn how_the_captures_are_cut_and_shuffled_does_not_change_the_storm() {
    let truth = run(&greedy());
    let essence = |storm: &Value| {
        let counts = ["batch", "checkout"].map(|name| &client(storm, name)["refused"]);
        json!([
            storm["start"],
            storm["end"],
            storm["refused"],
            storm["culprit"],
            storm["first_bucket"],
            storm["waits"],
            counts
        ])
    };
    let whole = &storms_in_file(&truth.captures)[0];
    let share = number(&client(whole, "batch")["share"]);

    let mut shuffled = truth.captures.clone();
    let mut random = fastrand::Rng::with_seed(7);
    shuffled.chunks_mut(12).for_each(|near| random.shuffle(near));
    let mut by_client = truth.captures.clone();
    by_client.sort_by_key(|capture| capture["client"].to_string());
    for captures in [&truth.captures, &shuffled, &by_client] {
        let agent = Agent::start();
        for lot in captures.chunks(211) {
            agent.send(&json!(lot));
            storms(&agent);
        }
        for found in [storms(&agent), storms_in_file(captures)] {
            assert_eq!(found.iter().map(essence).collect::<Vec<_>>(), [essence(whole)]);
            assert_near(&client(&found[0], "batch")["share"], share, 0.05);
        }
    }
}

#[test]
fn a_day_in_one_request_keeps_each_storm_by_the_second() {
    let mut clients = vec![Client::new("checkout", 0.2, 500.0)];
    clients.extend(
        [10_000.0, 40_000.0, 70_000.0].map(|from| Client::new("batch", 2.0, 10_000.0).during(from, from + 120.0)),
    );
    let truth = Scenario { clients, seconds: 86_400.0, ..Scenario::default() }.run(hours_ago(25.0));
    let agent = Agent::start();
    agent.send(&json!(truth.captures));
    for found in [storms(&agent), storms_in_file(&truth.captures)] {
        assert_eq!(found.len(), 3);
        assert_eq!((number(&found[2]["start"]), number(&found[0]["end"])), (truth.start(), truth.end()));
        found.iter().for_each(|storm| assert_verdict(storm, json!(["rate_limit", "greedy_client", "batch", "tokens"])));
    }
    let timeline = &agent.json(&format!("/v1/storms/{}", storms(&agent)[2]["id"].as_str().unwrap()))["timeline"];
    assert_eq!(timeline["step"], 1);
    for point in timeline["points"].as_array().unwrap() {
        assert_eq!(
            point["refused"],
            truth.refusals.iter().filter(|(at, _)| at.floor() == number(&point["time"])).count()
        );
    }
}

#[test]
fn the_most_refused_model_is_analysed_and_its_warning_is_measured_from_its_own_refusals() {
    let truth = run(&greedy());
    let stray = |number: u32| {
        let time = truth.start() - 55.0 + f64::from(number) / 10.0;
        json!({"provider": "openai", "account": "org-shop", "model": "whisper-1", "client": "voice", "status": 429, "time": time, "headers": {}})
    };
    let mut captures: Vec<Value> = (0..20).map(stray).chain(truth.captures.iter().cloned()).collect();
    captures.sort_by(|a, b| number(&a["time"]).total_cmp(&number(&b["time"])));
    let (storm, alone) = (&storms_in_file(&captures)[0], &storms_in_file(&truth.captures)[0]);
    assert_verdict(storm, json!(["rate_limit", "greedy_client", "batch", "tokens"]));
    assert_eq!(json!([storm["model"], storm["model_start"]]), json!(["gpt-4o", truth.start()]));
    assert_eq!(client(storm, "batch")["retries"], client(alone, "batch")["retries"]);
    let lead = (truth.start() - number(&storm["warned_at"])).round();
    let report = super::report_file(&captures, &[]);
    assert!(lead > 0.0 && report.contains(&format!(", {lead} s ahead of this model's first refusal")), "{report}");
}

/// Has each of the client's served calls report this cost, whatever it was charged.
fn misstate_tokens(captures: &mut [Value], client: &str, tokens: u32) {
    let is_served = |capture: &&mut Value| capture["client"] == client && capture["status"] == 200;
    captures.iter_mut().filter(is_served).for_each(|capture| capture["tokens"] = tokens.into());
}

#[test]
fn a_client_that_is_charged_more_than_it_reports_is_no_unseen_consumer() {
    for seed in 1..=3 {
        let mut truth = run(&Scenario { seed, ..greedy() });
        misstate_tokens(&mut truth.captures, "batch", 200);
        for storm in analyses(&truth) {
            assert_verdict(&storm, json!(["rate_limit", "greedy_client", "batch", "tokens"]));
            let share = truth.share("batch", number(&storm["spending"]["since"]));
            assert_near(&client(&storm, "batch")["share"], share, 0.05);
            assert!(storm["spending"]["estimated"] == true && says(&storm, "max_tokens"));
        }
    }
}

#[test]
fn an_unseen_consumer_is_not_taken_for_a_surcharge_on_a_client_that_runs_beside_it() {
    for (from, until) in [(0.0, 600.0), (200.0, 400.0)] {
        let clients = [Client::new("checkout", 4.0, 500.0), Client::new("", 40.0, 400.0)];
        let clients = clients.map(|client| client.during(from, until)).to_vec();
        let storm = &storms_in_file(&run(&Scenario { clients, ..Scenario::default() }).captures)[0];
        // The two keep the same pace throughout, so the captures could as well be a sample of one client's.
        assert_verdict(storm, json!(["rate_limit", "unknown", null, "tokens"]));
        assert!(number(&storm["spending"]["coverage"]) < 0.25, "{storm}");
    }
}

#[test]
fn a_surcharge_is_found_when_calls_answer_long_after_they_are_charged() {
    let clients = vec![Client::new("checkout", 4.0, 500.0), Client::new("batch", 0.8, 20_000.0).during(200.0, 500.0)];
    let (mut truth, mut random) = (run(&Scenario { clients, ..Scenario::default() }), fastrand::Rng::with_seed(1));
    for capture in truth.captures.iter_mut().filter(|capture| capture["status"] == 200) {
        let slower = 12.0 * random.f64();
        capture["time"] = (number(&capture["time"]) + slower).into();
        capture["duration_ms"] = (number(&capture["duration_ms"]) + slower * 1e3).into();
        capture["tokens"] = number(&capture["tokens"]).min(600.0).into();
    }
    truth.captures.sort_by(|a, b| number(&a["time"]).total_cmp(&number(&b["time"])));
    assert_verdict(&storms_in_file(&truth.captures)[0], json!(["rate_limit", "greedy_client", "batch", "tokens"]));
}

#[test]
fn a_client_that_reports_more_than_it_is_charged_is_not_blamed() {
    for seed in 1..=3 {
        let mut truth = run(&Scenario { seed, ..greedy() });
        misstate_tokens(&mut truth.captures, "checkout", 40_000);
        let storm = &storms_in_file(&truth.captures)[0];
        assert!(storm["culprit"] == "batch" || (storm["cause"] == "unknown" && says(storm, "far less")), "{storm}");
        assert!(
            storm["quota"]["needed_limit"].as_f64().is_none_or(|limit| limit < 1.2 * truth.peak_demand()),
            "{storm}"
        );
    }
}

#[test]
fn calls_that_each_cost_several_requests_are_no_unseen_consumer() {
    let clients = vec![Client::new("deploy", 0.1, 0.0), Client::new("sync", 4.0, 0.0).during(300.0, 700.0)];
    let scenario =
        Scenario { provider: Provider::GitHub, clients, requests_limit: 1_000.0, seconds: 900.0, ..<_>::default() };
    let mut truth = run(&scenario);
    for capture in &mut truth.captures {
        for name in ["x-ratelimit-limit", "x-ratelimit-remaining"] {
            capture["headers"][name] = (5.0 * number(&capture["headers"][name])).into();
        }
    }
    assert_verdict(&storms_in_file(&truth.captures)[0], json!(["rate_limit", "greedy_client", "sync", "core"]));
}

#[test]
fn githubs_not_modified_answers_spend_nothing_unless_the_caller_is_anonymous() {
    for (limit, culprit) in [(1_000.0, "sync"), (60.0, "poller")] {
        let clients = vec![Client::new(culprit, 4.0, 0.0)];
        let mut truth = run(&Scenario { provider: Provider::GitHub, clients, requests_limit: limit, ..<_>::default() });
        let mut captures = Vec::new();
        for capture in truth.captures.drain(..) {
            let mut poll = capture.clone();
            (poll["client"], poll["status"]) = ("poller".into(), 304.into());
            match capture["status"] == 200 {
                true if limit > 60.0 => captures.extend([capture, poll.clone(), poll]),
                true => captures.push(poll),
                false => captures.push(capture),
            }
        }
        let storm = &storms_in_file(&captures)[0];
        assert_verdict(storm, json!(["rate_limit", "greedy_client", culprit, "core"]));
        assert_eq!((number(&storm["spending"]["total"]), number(&client(storm, culprit)["share"])), (limit, 1.0));
        assert!(number(&client(storm, "poller")["served"]) >= limit);
    }
}

#[test]
fn counts_of_calls_blame_nobody_for_an_unnamed_limit_that_may_be_of_tokens() {
    let mut truth = run(&greedy()).without("tokens");
    for headers in truth.captures.iter_mut().filter_map(|capture| capture["headers"].as_object_mut()) {
        headers.retain(|name, _| !name.contains("-limit-") && !name.contains("-reset-"));
    }
    assert_verdict(&storms_in_file(&truth.captures)[0], json!(["rate_limit", "unknown", null, null]));
}
