//! Runs the `console` blocks of the README and of every guide.
//!
//! Each page gets an agent of its own, with the page's first `ratewatch.yaml` and the tokens that it has exported. A `$`
//! command must print the lines shown under it, in order, and may print others; `...` stands for any text. It must succeed,
//! unless it is shown to complain.

use std::path::Path;

use regex::Regex;

use crate::support::{Agent, run};
use crate::{beside, blocks, files, read, root};

struct Step<'a> {
    command: String,
    shown: Vec<&'a str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let is_unfinished = |command: &str| command.ends_with(['\\', '|']) || command.matches('\'').count() % 2 == 1;
    let mut steps: Vec<Step> = Vec::new();
    for line in blocks(page, "console").into_iter().flat_map(str::lines).filter(|line| !line.is_empty()) {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(command), _) => steps.push(Step { command: command.to_owned(), shown: Vec::new() }),
            (None, Some(step)) if is_unfinished(&step.command) => step.command = format!("{}\n{line}", step.command),
            (None, Some(step)) => step.shown.push(line),
            (None, None) => panic!("output with no command: {line}"),
        }
    }
    steps
}

fn is_shown_as(printed: &str, shown: &str) -> bool {
    let pattern = shown.split("...").map(regex::escape).collect::<Vec<_>>().join(".*");
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed)
}

/// Returns how many commands it ran.
fn follow(path: &Path) -> usize {
    let page = read(path);
    let steps = steps(&page);
    if steps.is_empty() {
        return 0;
    }
    let config =
        blocks(&page, "yaml").into_iter().find(|yaml| yaml.starts_with("# ratewatch.yaml")).unwrap_or_default();
    let mut agent = Agent::launch().config(config).start();
    let mut exported: Vec<(String, String)> = Vec::new();
    for Step { command, shown } in &steps {
        let is_export = command.starts_with("export ");
        let script = command.replace("localhost:17429", agent.address());
        let script = format!("exec 2>&1\n{script}\n{}", if is_export { "env | grep _TOKEN=" } else { "" });
        let output = run(beside(&agent, "bash").envs(exported.clone()).args(["-eo", "pipefail", "-c", &script]), "");
        let printed = String::from_utf8(output.stdout).unwrap();
        let context = format!("in {path:?}, `{command}` printed\n{printed}");

        let complains = shown.iter().any(|line| line.starts_with("ratewatch: "));
        assert_eq!(output.status.success(), !complains, "{context}");
        let mut rest = printed.lines();
        for line in shown {
            assert!(rest.any(|printed| is_shown_as(printed, line)), "{context}\nand not\n{line}");
        }
        if is_export {
            let variables = printed.lines().filter_map(|line| line.split_once('='));
            exported = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            agent = exported
                .iter()
                .fold(Agent::launch().config(config), |launch, (name, value)| launch.env(name, value))
                .start();
        }
    }
    steps.len()
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    assert!(follow(&root().join("README.md")) >= 4);
}

#[test]
fn the_guides_show_what_their_commands_print() {
    assert!(files("docs/guides", "md").iter().map(|guide| follow(guide)).sum::<usize>() >= 12);
}
