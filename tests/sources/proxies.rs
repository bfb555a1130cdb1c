//! Proxies with the log settings that we ship, and curl.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{self, Process, free_port, tool};
use crate::{assert_no_canary, assert_throttle_and_retry, normalize, provider, repository, start_agent};

fn call_through(port: u16, log: &Path, labels: &[(&str, &str)]) {
    let agent = start_agent();
    let mut command = support::ratewatch();
    command.args(["send", "--agent", &agent.url, "--from-start", "--follow"]).arg(log);
    let sender = Process::spawn(command.env("RATEWATCH_DATA_DIR", log.with_file_name("data")));
    for status in [429, 200] {
        let request = support::http().post(format!("http://127.0.0.1:{port}/v1/chat/completions?key=CANARY-QUERY"));
        let request = request.header("host", "api.openai.com").header("x-api-key", "CANARY-KEY").body("CANARY-PROMPT");
        let request = request.header("ratewatch-model", "gpt-4o").header("ratewatch-client", "checkout");
        assert_eq!(request.send().unwrap().status(), status);
    }
    assert_throttle_and_retry(&agent, &[labels, &[("provider", "openai")]].concat());
    let written = std::fs::read_to_string(log).unwrap() + &sender.log();
    assert!(!written.contains("CANARY"), "{written}");
    assert_no_canary(agent);
}

#[test]
fn nginx() {
    let (folder, port, upstream) = (TempDir::new().unwrap(), free_port(), provider::start());
    let (root, shipped) = (folder.path().display(), repository("deploy/sources/nginx.conf"));
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            include {shipped:?}; {}
            server {{ listen 127.0.0.1:{port}; access_log {root}/access.log ratewatch; location / {{ proxy_pass {upstream}; }} }}
        }}",
        temporary.join(" ")
    );
    std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let mut command = Command::new(tool("nginx"));
    let _nginx = Process::listening(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()), port);
    call_through(port, &folder.path().join("access.log"), &[("model", "gpt-4o"), ("client", "checkout")]);
}

#[test]
fn caddy() {
    let (folder, port, upstream) = (TempDir::new().unwrap(), free_port(), provider::start());
    let (shipped, log) = (repository("deploy/sources/Caddyfile"), folder.path().join("access.log"));
    let config = format!(
        "{{\n admin off\n auto_https off\n}}\nimport {shipped:?}\n\
        http://:{port} {{\n bind 127.0.0.1\n import ratewatch\n reverse_proxy {upstream}\n}}\n"
    );
    std::fs::write(folder.path().join("Caddyfile"), config).unwrap();
    let mut command = Command::new(tool("caddy"));
    command.arg("run").current_dir(&folder).env_clear().env("HOME", folder.path()).env("RATEWATCH_ACCESS_LOG", &log);
    let _caddy = Process::listening(&mut command, port);
    call_through(port, &log, &[]);
}

/// The fixture is what Traefik 3.7 logged with the shipped settings, and then with every field and header kept.
#[test]
fn traefik() {
    let lines = normalize(include_str!("fixtures/traefik.log"));
    assert_eq!(lines.len(), 4);
    for (line, (outcome, remaining)) in lines.iter().zip([("throttled", 0), ("ok", 499)].iter().cycle()) {
        let scope = [&line["provider"], &line["account"], &line["model"], &line["outcome"]];
        assert_eq!(scope, ["openai", "org-test", "gpt-4o", outcome]);
        assert_eq!(line["buckets"][0]["remaining"], *remaining, "{line}");
    }
}

/// The fixture is what Envoy 1.40 logged with the shipped settings: a 429, its retry, and two 503s of Envoy's own.
#[test]
fn envoy() {
    let lines = normalize(include_str!("fixtures/envoy.log"));
    assert_eq!(lines.iter().map(|line| &line["outcome"]).collect::<Vec<_>>(), ["throttled", "ok"]);
    assert_eq!([&lines[0]["provider"], &lines[0]["account"], &lines[0]["model"]], ["openai", "org-test", "gpt-4o"]);
    assert_eq!(lines[0]["buckets"][0]["remaining"], 0);
}

#[test]
fn every_proxy_that_needs_a_list_logs_the_same_headers() {
    for file in ["nginx.conf", "envoy.yaml", "traefik.yaml"] {
        let settings = std::fs::read_to_string(repository("deploy/sources").join(file)).unwrap().to_lowercase();
        let names: Vec<_> = settings.lines().filter_map(|line| line.split(':').next()).collect();
        for header in include_str!("../../deploy/sources/headers.txt").lines() {
            assert!(names.iter().any(|name| name.trim_matches([' ', '\'', '"']) == header), "{file} lacks {header}");
        }
    }
}

fn curl(arguments: &[&str]) -> Vec<u8> {
    let mut command = Command::new(tool("curl"));
    command.env_clear().args(["-q", "-s", "-d", "CANARY-PROMPT"]).args(arguments).output().unwrap().stdout
}

#[test]
fn curl_output_is_sent_and_normalized() {
    let (agent, url) = (start_agent(), provider::start());
    let responses = curl(&["-i", "-H", "Expect: 100-continue", &url, &url]);
    let output = support::run(support::ratewatch().args(["send", "--agent", &agent.url]), responses);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "sent 2 captures\n");
    assert_throttle_and_retry(&agent, &[("provider", "openai")]);
    assert_no_canary(agent);

    for arguments in [["-D", "-"], ["-w", "%{header_json}"]] {
        let lines = normalize(curl(&[&arguments[..], &["-o", "/dev/null", &url]].concat()));
        assert_eq!(lines.len(), 1);
        assert_eq!(lines[0]["buckets"][1]["remaining"], 29979, "{lines:?}");
    }
}
