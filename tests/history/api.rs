//! `GET /v1/storms` and `GET /v1/headroom`.

use serde_json::{Value, json};

use super::support::{self, Agent, eventually};
use super::traffic::greedy;
use super::{hours_ago, refusal, storms, storms_in_file};

fn starts(listing: &Value) -> Vec<f64> {
    listing["storms"].as_array().unwrap().iter().map(|storm| storm["start"].as_f64().unwrap()).collect()
}

#[test]
fn a_storm_shows_at_once_and_keeps_its_id() {
    let (agent, now) = (Agent::start(), support::now().floor());
    assert_eq!(agent.json("/v1/storms"), json!({"storms": [], "total": 0, "refused": 0}));
    agent.send(&refusal("openai", now));
    let first = storms(&agent).remove(0);
    agent.send(&refusal("openai", now - 20.0));
    let later = agent.json(&format!("/v1/storms/{}", first["id"].as_str().unwrap()));
    assert_eq!((&first["throttled"], &later["throttled"]), (&json!(1), &json!(2)));
    assert_eq!(later["start"], now as u64 - 20);
    assert_eq!(agent.get("/v1/storms/no-such-storm").status(), 404);
}

#[test]
fn storms_are_filtered_and_ordered() {
    let (agent, base) = (Agent::start(), hours_ago(10.0));
    let times = [("openai", 0.0), ("openai", 30.0), ("github", 3_600.0), ("openai", 30_000.0)];
    agent.send(&json!(times.map(|(provider, after)| refusal(provider, base + after))));
    let found = |query: &str| {
        starts(&agent.json(&format!("/v1/storms?{query}"))).iter().map(|start| start - base).collect::<Vec<_>>()
    };
    let check = || {
        assert_eq!(found("since=&provider="), [30_000.0, 3_600.0, 0.0]);
        assert_eq!(found("provider=OpenAI"), [30_000.0, 0.0]);
        assert_eq!(found("since=5h"), [30_000.0]);
        assert_eq!(found(&format!("since={}&until={}", base + 10.0, base + 3_600.0)), [3_600.0, 0.0]);
        assert_eq!(found("order=largest&limit=1"), [0.0]);
        let listing = agent.json("/v1/storms?limit=1");
        assert_eq!((&listing["total"], &listing["refused"]), (&json!(3), &json!(4)));
    };
    check();
    let data = agent.folder.path().join("data");
    eventually("the storms to be filed", || {
        (super::query::<i64>(&data, "SELECT count(*) FROM storms") == 3).then_some(())
    });
    check();

    for (query, key) in [
        ("since=soon", "since"),
        ("limit=-1", "limit"),
        ("order=worst", "order"),
        ("since=1h&until=2h", "since"),
        ("kind=big", "kind"),
        ("after=1_NaN_x", "after"),
    ] {
        let response = agent.get(&format!("/v1/storms?{query}"));
        assert_eq!(response.status(), 400);
        assert!(response.json::<Value>().unwrap()["error"].as_str().unwrap().starts_with(key));
    }

    let joining = storms(&agent)[0]["id"].as_str().unwrap().to_owned();
    // A late refusal reopens a storm that is on disk, and can show two to be one.
    agent.send(&json!((1..600).map(|step| refusal("openai", base + 50.0 * f64::from(step))).collect::<Vec<_>>()));
    let listing = agent.json("/v1/storms?provider=openai");
    assert_eq!((starts(&listing), &listing["refused"]), (vec![base], &json!(602)));
    assert_eq!(agent.json(&format!("/v1/storms/{joining}"))["id"], listing["storms"][0]["id"]);
}

#[test]
fn paging_reaches_every_storm_once_in_memory_and_on_disk() {
    let (agent, base) = (Agent::start(), hours_ago(1.0));
    let call = |number: u32| {
        let code = if number.is_multiple_of(5) { "insufficient_quota" } else { "rate_limit_exceeded" };
        json!({"provider": "p", "account": format!("a{}", number % 20), "status": 429, "error_code": code, "time": base - 7_200.0 + f64::from(number % 2)})
    };
    agent.send(&json!((0..30).map(call).collect::<Vec<_>>()));
    let check = || {
        for (query, count) in [("order=newest", 20), ("order=largest", 20), ("kind=spend_cap", 4)] {
            let (mut paged, mut after) = (Vec::new(), Some(String::new()));
            while let Some(position) = after {
                let page = agent.json(&format!("/v1/storms?{query}&limit=3&after={position}"));
                paged.extend(page["storms"].as_array().unwrap().clone());
                after = page["next"].as_str().map(str::to_owned);
            }
            assert_eq!((paged.len(), &json!(paged)), (count, &agent.json(&format!("/v1/storms?{query}"))["storms"]));
        }
    };
    check();
    let data = agent.folder.path().join("data");
    eventually("the storms to be filed", || {
        (super::query::<i64>(&data, "SELECT count(*) FROM storms") == 20).then_some(())
    });
    check();
}

#[test]
fn an_account_is_found_by_its_redacted_id_and_without_its_region() {
    let id = "9f86d081884c7d659a2feaa0c55ad015";
    let captures =
        [id, "prod/us-east-1", "production"].map(|account| json!({"provider": "p", "account": account, "status": 429}));
    for account in [id, "Prod"] {
        assert!(super::report_file(&captures, &["--account", account]).contains("the only storm"), "{account}");
    }
}

#[test]
fn quiet_ends_a_storm_unless_the_provider_asked_for_it() {
    let base = hours_ago(2.0);
    let call = |after: f64, status: u16, wait: u32| json!({"provider": "p", "status": status, "time": base + after, "headers": {"retry-after": wait}});
    let count = |captures: &[Value]| storms_in_file(captures).len();
    assert_eq!(count(&[call(0.0, 429, 1), call(59.0, 429, 1)]), 1);
    assert_eq!(count(&[call(0.0, 429, 1), call(200.0, 429, 1)]), 2);
    assert_eq!(count(&[call(0.0, 429, 300), call(200.0, 429, 100)]), 1);
    assert_eq!(count(&[call(0.0, 429, 300), call(100.0, 200, 0), call(200.0, 429, 100)]), 2);
    assert_eq!(count(&[call(0.0, 503, 1), call(1.0, 500, 1)]), 0);
}

#[test]
fn models_share_their_accounts_storm_and_lose_no_refusal() {
    let base = hours_ago(1.0);
    let call = |account: &str, model: u32| json!({"provider": "p", "account": account, "model": format!("m{model}"), "status": 429, "time": base + f64::from(model) / 10.0, "headers": {}});
    let captures: Vec<Value> = (0..100).map(|model| call("a", model)).chain([call("b", 101)]).collect();
    let found = storms_in_file(&captures);
    let summary =
        |storm: &Value| json!([storm["account"], storm["model"], storm["refused"], storm["clients"][0]["refused"]]);
    assert_eq!(
        found.iter().map(summary).collect::<Vec<_>>(),
        [json!(["b", "m101", 1, 1]), json!(["a", "m0", 100, 100])]
    );
}

#[test]
fn headroom_is_charted() {
    let (agent, epoch) = (Agent::start(), hours_ago(1.0));
    agent.send(&json!(greedy().run(epoch).captures));
    storms(&agent);
    let bucket = "provider=openai&account=org-shop&model=gpt-4o&bucket=tokens";
    let chart = agent.json(&format!("/v1/headroom?{bucket}&since={epoch}&until={}&points=60", epoch + 599.0));
    let points: Vec<(f64, f64)> = serde_json::from_value(chart["points"].clone()).unwrap();
    assert_eq!((&chart["step"], points.len(), points[0].0), (&json!(10), 60, epoch));
    assert!(points[10].1 > 0.99 && points[35].1 < 0.02 && points[59].1 > 0.99, "{points:?}");
    assert_eq!(agent.json("/v1/headroom?provider=openai&bucket=other")["points"], json!([]));
    assert_eq!(agent.get("/v1/headroom?provider=openai").status(), 400);
}
