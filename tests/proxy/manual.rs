//! The manual's commands and the sidecar examples, with the mock in each provider's place.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{self, Agent, eventually, free_port};
use crate::{Proxy, provider};

const PROVIDERS: [&str; 2] = ["https://api.openai.com", "https://api.anthropic.com"];

fn with_mock(text: &str, mock: &str) -> String {
    let text = PROVIDERS.iter().fold(text.to_owned(), |text, real| text.replace(real, mock));
    assert!(!text.contains("https://"), "{text}");
    text
}

#[test]
fn the_manuals_commands_work() {
    let (upstream, agent) = (provider::start(), Agent::start());
    let blocks = include_str!("../../docs/proxy.md").split("```sh\n").skip(1);
    let blocks = blocks.map(|rest| rest.split_once("```").unwrap().0).filter(|block| !block.starts_with("benches/"));
    let (mut proxies, mut address, mut printed) = (Vec::new(), String::new(), String::new());
    for block in blocks {
        let starts_proxy = block.starts_with("ratewatch proxy");
        if starts_proxy {
            address = format!("127.0.0.1:{}", free_port());
        }
        let binaries = Path::new(env!("CARGO_BIN_EXE_ratewatch")).parent().unwrap().display();
        let mut shell = Command::new("bash");
        shell.args(["-ec", &with_mock(block, &upstream.url).replace("127.0.0.1:8080", &address)]).env_clear();
        shell.env("PATH", format!("{binaries}:/usr/bin:/bin")).env("OPENAI_API_KEY", "made-up");
        shell.env("RATEWATCH_URL", &agent.url).env("RATEWATCH_PROXY_LISTEN", &address);
        if starts_proxy {
            proxies.push(Proxy::spawn(&mut shell));
        } else {
            let output = support::run(&mut shell, "");
            assert!(output.status.success(), "{block}: {output:?}");
            eventually("the call", || (agent.scrape().sum("ratelimit_tokens_total", &[]) > 0.0).then_some(()));
            printed = String::from_utf8(output.stdout).unwrap();
        }
    }
    assert!(proxies.len() == 3 && printed.contains("gpt-4o"), "{printed}");
}

#[test]
fn the_sidecars_serve_the_base_urls_that_their_applications_get() {
    let (upstream, agent) = (provider::start(), Agent::start());
    let examples = [
        (include_str!("../../deploy/proxy/compose.yaml"), "/services/proxy/command"),
        (include_str!("../../deploy/proxy/kubernetes.yaml"), "/spec/template/spec/initContainers/0/args"),
    ];
    for (text, pointer) in examples {
        let example: Value = serde_saphyr::from_str(&with_mock(text, &upstream.url)).unwrap();
        let arguments = example.pointer(pointer).unwrap().as_array().unwrap().iter().filter_map(Value::as_str);
        let mut command = support::ratewatch();
        command.args(arguments).env("RATEWATCH_URL", &agent.url).env("RATEWATCH_PROXY_LISTEN", "127.0.0.1:0");
        let proxy = Proxy::spawn(&mut command);
        for (_, base) in text.lines().filter_map(|line| line.split_once("http://127.0.0.1:8080")) {
            assert_eq!(proxy.post(&format!("{base}/call")).send().unwrap().status(), 200);
        }
        proxy.finish(&agent);
    }
    assert_eq!(agent.scrape().sum("ratelimit_responses_total", &[("client", "checkout")]), 4.0);
}
