//! What `ratewatch report` prints.

use serde_json::{Value, json};

use super::support::{self, Agent};
use super::traffic::greedy;
use super::{hours_ago, refusal, report_agent, report_file};

#[test]
fn the_conclusion_comes_first_and_the_agent_agrees_with_the_file() {
    let (agent, truth) = (Agent::start(), greedy().run(hours_ago(3.0)));
    agent.send(&json!(truth.captures));
    let reports =
        [report_agent(&agent, &["--since", "12h", "--provider", "openai"]), report_file(&truth.captures, &[])];
    for report in &reports {
        println!("{report}");
        let conclusion = report.lines().nth(2).unwrap();
        assert!(conclusion.starts_with("**The `tokens` limit at `openai` `gpt-4o` ran out because `batch` spent"));
        for part in [
            "Headroom before",
            "warned at",
            "Waits asked for",
            "would have been enough",
            "| `checkout` |",
            "first refusal",
        ] {
            assert!(report.contains(part), "{part}");
        }
    }
    assert_eq!(reports[0].lines().nth(2), reports[1].lines().nth(2));

    let quiet = report_agent(&agent, &["--since", "1h"]);
    assert!(quiet.contains("**No storms since") && quiet.contains("An earlier --since shows it"), "{quiet}");
    assert!(report_file(&truth.captures, &["--provider", "github"]).contains("**No storms at github"));
}

#[test]
fn an_access_log_is_read() {
    let line = |capture: &Value| {
        let (time, status) = (capture["time"].to_string(), capture["status"].to_string());
        let (client, headers) = (&capture["client"], &capture["headers"]);
        json!({"msec": time, "status": status, "proxy_host": "api.openai.com", "uri": "/v1/chat/completions", "client": client, "headers": headers})
    };
    let truth = greedy().run(hours_ago(3.0));
    let storm = &super::storms_in_file(&truth.captures.iter().map(line).collect::<Vec<_>>())[0];
    assert_eq!(
        json!([storm["start"], storm["first_bucket"], storm["culprit"]]),
        json!([truth.start(), "tokens", "batch"])
    );
}

#[test]
fn names_stay_text() {
    let mut capture = refusal("<img src=x onerror=alert(1)>", hours_ago(1.0));
    capture["client"] = "a|b `c` [link](http://example.com) **d**\n# e\u{1b}[2J".into();
    let report = report_file(&[capture], &[]);
    assert!(!report.contains(['<', '\u{1b}']) && !report.contains("\n# e"), "{report}");
    assert!(report.contains(r"| a\|b \`c\` \[link\](http://example.com) \*\*d\*\*"), "{report}");
}

#[test]
fn a_bad_line_costs_only_itself_and_is_owned_up_to() {
    let input = format!("{}\n{{\"headers\": 5}}\n", refusal("openai", hours_ago(1.0)));
    let output = support::run(support::ratewatch().args(["report", "-"]), input);
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(report.contains("1 call was refused") && report.contains("could not be read"), "{report}");

    let nothing = support::run(support::ratewatch().args(["report", "-"]), "{\"headers\": 5}\n");
    assert_eq!((nothing.status.code(), nothing.stdout.len()), (Some(2), 0));
}

#[test]
fn a_silence_before_the_storm_is_a_gap() {
    let epoch = hours_ago(3.0);
    let mut captures = greedy().run(epoch).captures;
    let sent = |capture: &Value| capture["time"].as_f64().unwrap() - capture["duration_ms"].as_f64().unwrap() / 1e3;
    captures.retain(|capture| !(epoch + 100.0..epoch + 190.0).contains(&sent(capture)));
    assert!(report_file(&captures, &[]).contains("(1 min 30 s), in which no captures came"));
}

#[test]
fn two_logs_of_the_same_hours_do_not_make_an_unseen_consumer() {
    let mut captures = super::traffic::Scenario { seconds: 1_500.0, ..greedy() }.run(hours_ago(3.0)).captures;
    captures.sort_by_key(|capture| capture["client"] == "batch");
    let storm = &super::storms_in_file(&captures)[0];
    assert!(storm["culprit"] == "batch" && storm["spending"]["unseen_share"].as_f64().unwrap() < 0.05, "{storm}");
}

#[test]
fn thousands_of_storms_in_a_file_keep_the_largest_and_say_so() {
    let base = hours_ago(300.0);
    let mut captures: Vec<Value> = (0..9_000).map(|storm| refusal("p", base + 62.0 * f64::from(storm))).collect();
    captures.insert(6, refusal("p", base + 311.0));
    let report = report_file(&captures, &[]);
    assert!(report.contains("2 calls were refused in 1 s") && report.contains("Small storms left out"), "{report}");
}

#[test]
fn a_slow_input_shows_progress() {
    use std::io::Write;
    use std::process::Stdio;

    let errors = tempfile::NamedTempFile::new().unwrap();
    let mut command = support::ratewatch();
    let mut child = command
        .args(["report", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(errors.reopen().unwrap())
        .spawn()
        .unwrap();
    support::eventually("progress", || {
        writeln!(child.stdin.as_ref().unwrap(), "{}", refusal("p", hours_ago(1.0))).unwrap();
        std::fs::read_to_string(errors.path()).unwrap().contains("standard input: read ").then_some(())
    });
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_storm_with_no_served_calls_shows_no_spending() {
    let report = report_file(&[refusal("p", hours_ago(1.0))], &[]);
    assert!(report.contains("No spending was seen") && report.contains("| `batch` | 0 | 1 |"), "{report}");
    assert!(!report.contains("Spent") && !report.contains("0%"), "{report}");
}
