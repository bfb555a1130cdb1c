//! The capacity dashboard's queries and their recording rules, run by Prometheus' own `promtool`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{run, tool};

const BUCKET: &str = r#"{provider="p", bucket="tokens"}"#;

/// The query behind a table's column, as Grafana would send it for the last `seconds`.
fn query(column: &str, seconds: u32) -> String {
    let dashboard: Value = serde_json::from_str(include_str!("../../dashboards/capacity.json")).unwrap();
    let in_panel = |panel: &Value| {
        let names = panel["transformations"][1]["options"]["renameByName"].as_object()?;
        let (field, _) = names.iter().find(|(_, title)| *title == column)?;
        let target =
            panel["targets"].as_array()?.iter().find(|target| field.ends_with(target["refId"].as_str().unwrap()))?;
        Some(target["expr"].as_str()?.to_owned())
    };
    let query = dashboard["panels"].as_array().unwrap().iter().find_map(in_panel).unwrap();
    let query = query.replace("$__range_s", &seconds.to_string()).replace("$__range", &format!("{seconds}s"));
    let query = query.replace("$scale", "1.5").replace("$backfill", "6000").replace("$tokens", "10");
    ["$provider", "$account", "$model", "$bucket"].iter().fold(query, |query, name| query.replace(name, ".*"))
}

/// Each expectation is a column, a step to round it to, and its value, if it has one.
fn check(groups: &[&Value], interval: &str, series: &[(String, &str)], at: u32, expected: &[(&str, f64, Option<f64>)]) {
    let series: Vec<_> = series.iter().map(|(series, values)| json!({"series": series, "values": values})).collect();
    let case = |&(column, step, value): &(&str, f64, Option<f64>)| {
        let samples: Vec<_> = value.iter().map(|value| json!({"labels": BUCKET, "value": value})).collect();
        json!({"expr": format!("round({}, {step})", query(column, at)), "eval_time": format!("{at}s"), "exp_samples": samples})
    };
    let test = json!({"interval": interval, "input_series": series, "promql_expr_test": Vec::from_iter(expected.iter().map(case))});
    let folder = tempfile::tempdir().unwrap();
    let tests = json!({"rule_files": ["rules.yaml"], "evaluation_interval": interval, "tests": [test]});
    std::fs::write(folder.path().join("rules.yaml"), json!({"groups": groups}).to_string()).unwrap();
    std::fs::write(folder.path().join("tests.yaml"), tests.to_string()).unwrap();
    let output = run(Command::new(tool("promtool")).args(["test", "rules", "tests.yaml"]).current_dir(&folder), "");
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

/// For 90 minutes 400 of 1,000 tokens are spent. For 10 minutes all are, and for every five calls one more is refused.
#[test]
fn the_dashboard_counts_refused_demand_and_answers_what_ifs() {
    let rules: Value = serde_saphyr::from_str(include_str!("../../deploy/prometheus/rules.yaml")).unwrap();
    let is_ours = |group: &&Value| group["name"] == "ratewatch-demand" || group["name"] == "ratewatch-capacity";
    let groups: Vec<_> = rules["groups"].as_array().unwrap().iter().filter(is_ours).collect();
    let series = [
        (format!("bucket:ratelimit_shadow_used:latest{BUCKET}"), "400x200 1000x39 400x159"),
        (format!("bucket:ratelimit_limit:latest{BUCKET}"), "1000x400"),
        (format!("bucket:ratelimit_window_seconds:latest{BUCKET}"), "60x400"),
        (r#"model:ratelimit_throttled:increase1m{provider="p"}"#.to_owned(), "0x200 10x39 0x159"),
        (r#"client_outcome:ratelimit_responses:increase1m{provider="p", outcome="ok"}"#.to_owned(), "50x400"),
    ];
    let expected = [
        ("Peak", 0.1, Some(1.2)),
        ("p95", 0.1, Some(1.2)),
        ("Time above 80%", 1.0, Some(600.0)),
        ("Days to the limit", 1.0, None),
        ("Needed limit", 1.0, Some(1_800.0)),
        // 800 too many for 10 minutes, of a mean of 720 for 100.
        ("Refused", 0.01, Some(0.11)),
        // 60,000 tokens, with 280 to spare in a minute.
        ("Backfill", 1_000.0, Some(13_000.0)),
    ];
    check(&groups, "15s", &series, 6_000, &expected);
}

#[test]
fn the_dashboard_gives_the_days_to_the_limit_after_two_weeks() {
    // The daily peak grows by 11.25 a day, to 568.75 after 15 days.
    let series = [
        (format!("bucket:ratelimit_demand:max1d{BUCKET}"), "400+0.03125x5400"),
        (format!("bucket:ratelimit_limit:last1d{BUCKET}"), "1000x5400"),
    ];
    check(&[], "4m", &series, 15 * 86_400, &[("Days to the limit", 1.0, Some(38.0))]);
}
