//! The commands and the sample report of `docs/guides/storm.md`.

use serde_json::json;

use super::cases::{greedy, simulate};
use super::support::{self, Agent};

const GUIDE: &str = include_str!("../../docs/guides/storm.md");

#[test]
fn the_guide_shows_what_its_commands_print() {
    let (agent, folder) = (Agent::start(), tempfile::tempdir().unwrap());
    let lines: String = simulate(&greedy()).captures.iter().map(|capture| format!("{capture}\n")).collect();
    std::fs::write(folder.path().join("captures.jsonl"), lines).unwrap();
    agent.send(&json!({"provider": "openai", "status": 429, "headers": {}}));

    let run = |command: &str| {
        let mut program = support::ratewatch();
        program.args(command.split(' ')).current_dir(&folder).env("RATEWATCH_URL", &agent.url);
        String::from_utf8(support::run(&mut program, "").stdout).unwrap()
    };
    let printed: Vec<String> = GUIDE.lines().filter_map(|line| line.strip_prefix("ratewatch ")).map(run).collect();
    let [from_agent, from_file] = &printed[..] else { panic!("the guide has two commands") };
    assert!(from_agent.contains("1 call was refused"), "{from_agent}");

    // When the warning comes is tested with the forecast.
    let essence = |report: &str| {
        let lines = report.lines().filter(|line| !line.contains("**Forecast:**"));
        lines.map(|line| line.replace("warning", "").trim_end().to_owned()).collect::<Vec<_>>()
    };
    let (_, sample) = GUIDE.split_once("````markdown\n").unwrap();
    assert!(essence(sample.split_once("````").unwrap().0) == essence(from_file), "it now prints:\n{from_file}");
}
