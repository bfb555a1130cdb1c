//! What every command has in common. `Setup` keeps all of their requests on loopback.

use std::process::{Command, Stdio};

use tokio::runtime::Runtime;

use crate::support::{Agent, Process, eventually, free_port, ratewatch, run, tool};
use crate::{beside, read};

const CAPTURE: &str =
    r#"{"provider": "api", "status": 429, "headers": {"x-ratelimit-limit": 9, "x-ratelimit-remaining": 0}}"#;
/// Shell functions in place of the other programs that examples name.
const STAND_INS: &str = r"
    curl() { printf 'HTTP/2 200\r\nx-ratelimit-limit: 60\r\nx-ratelimit-remaining: 59\r\n\r\n'; }
    jq() { cat; }
    ./post-message() { :; }
";
/// Each command that prints a result and ends, with its exit code. `$RATEWATCH_URL` sends no rate-limit headers.
const FINITE: [(&str, i32); 15] = [
    ("--help", 0),
    ("normalize captures.jsonl", 0),
    ("normalize --explain captures.jsonl", 0),
    ("replay captures.jsonl", 0),
    ("report captures.jsonl", 0),
    ("report", 0),
    ("status", 0),
    ("why captures.jsonl", 0),
    ("plan captures.jsonl", 0),
    ("notify --config ratewatch.yaml", 0),
    ("send captures.jsonl", 0),
    ("wait --provider other --json", 0),
    ("probe --url $RATEWATCH_URL/healthz", 1),
    ("check-config", 0),
    ("completions bash", 0),
];

/// An agent with a throttled bucket, and a folder with the files that examples name.
struct Setup {
    agent: Agent,
    _webhook: Runtime,
}

impl Setup {
    fn new() -> Self {
        let webhook = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = webhook.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = format!("notify: [{{url: 'http://{}/'}}]", listener.local_addr().unwrap());
        webhook.spawn(axum::serve(listener, axum::Router::new().fallback(async |_: String| ())).into_future());

        let agent = Agent::launch().config(&config).start();
        agent.send(&CAPTURE.parse().unwrap());
        for name in ["captures.jsonl", "egress.log"] {
            std::fs::write(agent.folder.path().join(name), CAPTURE).unwrap();
        }
        Self { agent, _webhook: webhook }
    }

    fn shell(&self, script: &str) -> Command {
        // A broken example can start the agent, which never ends.
        let mut command = beside(&self.agent, "timeout");
        command.args(["60", "bash", "--norc", "-eo", "pipefail", "-c", &format!("{STAND_INS}{script}")]);
        command
    }

    fn ratewatch(&self, arguments: &str) -> Command {
        self.shell(&format!("ratewatch {arguments}"))
    }

    fn on_terminal(&self, arguments: &str) -> Command {
        let mut command = beside(&self.agent, tool("script"));
        command.args(["-qec", &format!("ratewatch {arguments}"), "/dev/null"]);
        command
    }
}

fn stdout(arguments: &[&str]) -> String {
    let output = run(ratewatch().args(arguments), "");
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn commands() -> Vec<String> {
    let help = stdout(&["--help"]);
    let listing = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let commands = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect();
    assert!(commands.len() >= 15, "{commands:?}");
    commands
}

fn examples(help: &str) -> Vec<String> {
    let section = help.split_once("\nExample").unwrap_or_else(|| panic!("{help}")).1.split("\n\n").next().unwrap();
    let section = section.replace("\\\n", "").replace("/var/log/nginx/", "").replace("127.0.0.1:8081", "127.0.0.1:0");
    section.lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn every_command_is_in_the_manual() {
    let manual = read("docs/api.md");
    for command in commands() {
        assert!(
            manual.contains(&format!("`{command}")) || manual.contains(&format!("`ratewatch {command}")),
            "{command}"
        );
    }
}

#[test]
fn every_command_has_examples_and_they_work() {
    let setup = Setup::new();
    let mut all = examples(&stdout(&["--help"]));
    for command in commands() {
        let own = examples(&stdout(&[&command, "--help"]));
        assert!(own.iter().any(|example| example.contains(&format!("ratewatch {command}"))), "{command}: {own:?}");
        all.extend(own);
    }
    let endless = [
        (" serve", "listening on"),
        (" proxy", "listening on"),
        (" demo", "Open "),
        (" --watch", "HEADROOM"),
        (" --follow", "waiting for"),
    ];
    for example in all {
        if let Some((_, sign)) = endless.iter().find(|(word, _)| example.contains(word)) {
            let mut process = Process::spawn(&mut setup.shell(&example));
            eventually(&example, || {
                process.assert_running();
                process.log().contains(sign).then_some(())
            });
            continue;
        }
        let output = run(&mut setup.shell(&example), "");
        let complaint = String::from_utf8_lossy(&output.stderr);
        if example.contains(" probe") {
            // With no key it sends nothing. tests/probe takes it from there.
            assert!(
                complaint.contains("set OPENAI_API_KEY") || complaint.contains("is not set"),
                "{example}: {complaint}"
            );
        } else {
            assert!(output.status.success() && complaint.is_empty(), "{example}: {output:?}");
        }
    }
}

#[test]
fn it_has_a_version_and_completions() {
    assert_eq!(stdout(&["--version"]), format!("ratewatch {}\n", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish"] {
        assert!(stdout(&["completions", shell]).contains("check-config"), "{shell}");
    }
}

#[test]
fn a_pipe_gets_no_colour_and_closing_it_changes_no_exit_code() {
    let setup = Setup::new();
    for (arguments, code) in FINITE {
        let piped = run(&mut setup.ratewatch(arguments), "");
        assert_eq!(piped.status.code(), Some(code), "{arguments}: {piped:?}");
        assert!(!piped.stdout.is_empty() && !piped.stdout.contains(&0x1b), "{arguments}: {piped:?}");
        let (_, closed) = std::io::pipe().unwrap();
        let output = setup.ratewatch(arguments).stdout(closed).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.code() == Some(code) && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let setup = Setup::new();
    let has_colour = |arguments: &str, no_color: &str| {
        let output = setup.on_terminal(arguments).env("NO_COLOR", no_color).output().unwrap().stdout;
        assert!(!output.is_empty(), "{arguments}");
        output.contains(&0x1b)
    };
    for (arguments, _) in FINITE {
        assert!(!has_colour(arguments, "1"), "{arguments}");
    }
    for arguments in ["--help", "status", "probe --url $RATEWATCH_URL/healthz"] {
        assert!(has_colour(arguments, ""), "{arguments}");
    }
}

#[test]
fn a_command_that_waits_for_a_terminals_input_says_so() {
    let setup = Setup::new();
    for command in ["normalize", "replay", "report -", "send", "why", "plan -"] {
        let process = Process::spawn(&mut setup.on_terminal(command));
        eventually(command, || process.log().contains("until Ctrl-D").then_some(()));
    }
}

#[test]
fn json_is_one_object_a_line() {
    let setup = Setup::new();
    let has_no_result = |arguments: &str| {
        ["--help", "check-config", "completions", "notify"].iter().any(|word| arguments.starts_with(word))
    };
    for (arguments, code) in FINITE.into_iter().filter(|(arguments, _)| !has_no_result(arguments)) {
        let output = run(&mut setup.ratewatch(&format!("{} --json", arguments.trim_end_matches(" --json"))), "");
        let text = String::from_utf8_lossy(&output.stdout);
        let is_object = |line| serde_json::from_str::<serde_json::Value>(line).is_ok_and(|value| value.is_object());
        assert_eq!(output.status.code(), Some(code), "{arguments}: {output:?}");
        assert!(text.ends_with('\n') && text.lines().all(is_object), "{arguments}: {text}");
    }
}

#[test]
fn every_duration_is_read_alike() {
    let mut flags = 0;
    for command in commands() {
        let help = stdout(&[&command, "--help"]);
        for (before, _) in help.lines().filter_map(|line| line.split_once(" <DURATION>")) {
            let flag = before.rsplit(' ').next().unwrap();
            for value in ["250ms", "1.5", "1H 30M"] {
                stdout(&[&command, flag, value, "--help"]);
            }
            let output = run(ratewatch().args([&command, flag, "soon", "--help"]), "");
            assert!(String::from_utf8_lossy(&output.stderr).contains("expected a duration, such as"), "{output:?}");
            flags += 1;
        }
    }
    assert!(flags >= 5);
}

#[test]
fn an_empty_variable_is_the_same_as_none() {
    let empty = ["CONFIG", "LOG", "ALLOW_UNAUTHENTICATED", "TOKEN", "TOKEN_FILE", "URL"];
    let empty = empty.map(|name| (format!("RATEWATCH_{name}"), ""));
    // It starts once it has logged its address, which it does at the default level.
    let agent = empty.iter().fold(Agent::launch(), |launch, (name, value)| launch.env(name, value)).start();
    for arguments in [&["check-config"][..], &["status", "--agent", &agent.url], &["normalize"]] {
        let mut command = ratewatch();
        command.args(arguments).envs(empty.clone()).envs([("RATEWATCH_LISTEN", ""), ("RATEWATCH_DATA_DIR", "")]);
        let output = run(&mut command, "");
        assert!(output.status.success(), "{arguments:?}: {output:?}");
    }
}

#[test]
fn exit_codes_are_alike() {
    let agent = Agent::start();
    for command in ["normalize", "replay", "report", "send", "why", "plan"] {
        let code = |file, stdin: &str| {
            run(ratewatch().args([command, file]).env("RATEWATCH_URL", &agent.url), stdin).status.code()
        };
        let codes = [code("-", CAPTURE), code("-", &format!("{CAPTURE}\nnonsense\n")), code("/nonexistent", "")];
        assert_eq!(codes, [Some(0), Some(1), Some(2)], "{command}");
    }
}

#[test]
fn an_agent_that_cannot_be_used_is_a_failure_that_names_the_remedy() {
    let guarded = Agent::launch().env("RATEWATCH_TOKEN", "a-token-of-some-length").start();
    let nobody = format!("127.0.0.1:{}", free_port());
    for arguments in [&["status"][..], &["report"], &["plan"], &["send", "--retry-for", "0s"]] {
        for (url, remedy) in [
            (nobody.as_str(), "Start one with `ratewatch`"),
            (&guarded.url, "401 Unauthorized: give its token in RATEWATCH_TOKEN"),
            ("ftp://127.0.0.1", "--agent: expected a URL"),
        ] {
            let output = run(ratewatch().args(arguments).args(["--agent", url]), CAPTURE);
            assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{arguments:?}: {output:?}");
            assert!(String::from_utf8_lossy(&output.stderr).contains(remedy), "{arguments:?}: {output:?}");
        }
    }
}
