use std::path::Path;

use serde_json::{Value, json};

use crate::cases::cases;
use crate::support::{ratewatch, run};

fn why(flags: &[&str], input: &str) -> String {
    let output = run(ratewatch().arg("why").args(flags), input);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn why_case(name: &str) -> String {
    why(&[], &cases().iter().find(|case| case["name"] == name).unwrap()["capture"].to_string())
}

#[test]
fn it_gives_the_limit_the_wait_and_the_remedy() {
    for (name, expected) in [
        (
            "a daily limit that only the body names",
            &["groq", "tokens_day: 100,000 per day; 2,600 left; the call asked for 3,100", "retry in 6 min 50 s"][..],
        ),
        ("a call larger than the limit", &["30,000 per minute", "41,000", "does not help", "Split"]),
        ("Gemini's quota and wait", &["requests_day: 20 per day", "only when the limit resets, in 8 h"]),
        ("GitHub's secondary limit with no Retry-After", &["secondary", "14 left", "at least a minute"]),
        ("a project's spend cap", &["spend cap", "does not help"]),
        ("a ramp limit, with room in every bucket", &["grew too fast", "retry in 10 s"]),
        ("room in every bucket, and no word why", &["does not show which", "15,000 left"]),
        ("an overload in the middle of a stream", &["overloaded"]),
        ("a lock conflict is no rate limit", &["Not a rate limit"]),
        ("Shopify's points on a success", &["Not refused", "230 left"]),
    ] {
        let text = why_case(name);
        assert!(expected.iter().all(|part| text.contains(part)) && text.lines().count() <= 5, "{name}: {text}");
    }
}

#[test]
fn a_log_gives_its_commonest_refusals_first() {
    let line =
        |provider: &str, status: u16| format!("{}\n", json!({"provider": provider, "status": status, "headers": {}}));
    let rare: String = (0..6).map(|index| line(&format!("api{index}"), 429)).collect();
    let log = line("fine", 200) + &rare + &line("busy", 429).repeat(3);
    let text = why(&[], &log);
    assert!(text.starts_with("Refused by busy") && text.contains("3 times") && !text.contains("fine"), "{text}");
    assert!(text.ends_with("2 more refusals of other kinds: add --json to see them.\n"), "{text}");
    let lines: Vec<Value> = why(&["--json"], &log).lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!((lines.len(), &lines[0]["count"]), (7, &json!(3)));
}

#[test]
fn it_prints_no_text_of_a_body() {
    let log: String = cases()
        .iter()
        .filter(|case| !case["capture"]["body"].is_null())
        .map(|case| format!("{}\n", case["capture"]))
        .collect();
    assert!(!why(&["--json"], &log).to_uppercase().contains("CANARY"));
}

#[test]
fn empty_input_is_a_failure_that_says_what_to_paste() {
    let output = run(ratewatch().arg("why"), "\n");
    assert!(
        output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("curl -si"),
        "{output:?}"
    );
}

/// Each `sh` block of the guide prints the `text` block that follows it.
#[test]
fn the_guide_shows_what_its_commands_print() {
    let blocks: Vec<_> = include_str!("../../docs/guides/why.md").split("```").skip(1).step_by(2).collect();
    let binaries = Path::new(env!("CARGO_BIN_EXE_ratewatch")).parent().unwrap();
    let examples =
        blocks.windows(2).filter_map(|pair| pair[0].strip_prefix("sh\n").zip(pair[1].strip_prefix("text\n")));
    let examples: Vec<_> = examples.collect();
    assert!(examples.len() >= 2);
    for (script, expected) in examples {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script]).env_clear().env("PATH", format!("{}:/usr/bin:/bin", binaries.display()));
        assert_eq!(String::from_utf8_lossy(&run(&mut shell, "").stdout), expected);
    }
}
