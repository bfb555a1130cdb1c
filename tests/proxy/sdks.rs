//! Real clients with only a base URL changed. The agent's figures must equal the provider's ledger.

use std::process::Command;

use crate::Proxy;
use crate::provider::{self, Entry};
use crate::support::{self, Agent, tool};

fn assert_ledger_after(program: &str, arguments: &[&str], flags: &[&str], expected: &[(&str, u32, u32)]) {
    let (upstream, agent) = (provider::start(), Agent::launch().env("RATEWATCH_LOG", "trace").start());
    upstream.state.lock().refuses_first_attempts = true;
    let routes = format!("/openai={0},/anthropic={0}", upstream.url);
    let proxy = Proxy::start(&routes, &agent, &[&["--client", "checkout"], flags].concat());
    let mut command = Command::new(tool(program));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env_clear().envs([
        ("OPENAI_BASE_URL", &*format!("{}/openai/v1", proxy.url)),
        ("ANTHROPIC_BASE_URL", &format!("{}/anthropic", proxy.url)),
        ("OPENAI_API_KEY", "sk-CANARY-made-up"),
        ("ANTHROPIC_API_KEY", "sk-CANARY-made-up"),
        ("RATEWATCH_URL", &agent.url),
        ("PYTHONPATH", "clients/python/src"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ]);
    let output = support::run(&mut command, "");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let scrape = proxy.finish(&agent);
    for &(model, served, refused) in expected {
        let labels = [("account", "org-test"), ("model", model), ("client", "checkout")];
        let responses =
            |outcome| scrape.sum("ratelimit_responses_total", &[&labels[..], &[("outcome", outcome)]].concat());
        let tokens = scrape.sum("ratelimit_tokens_total", &labels) as u32;
        let counted = Entry { served: responses("ok") as u32, refused: responses("throttled") as u32, tokens };
        assert_eq!(counted, upstream.entry(model), "{}", scrape.text);
        assert_eq!((counted.served, counted.refused), (served, refused));
    }
    let calls: u32 = expected.iter().map(|(_, served, refused)| served + refused).sum();
    assert_eq!(scrape.sum("ratelimit_responses_total", &[]), f64::from(calls));
}

const PYTHON: &str = "clients-python/bin/python";
const SDK_CALLS: [(&str, u32, u32); 2] = [("gpt-4o", 4, 4), ("claude", 4, 4)];

#[test]
fn the_official_sdks() {
    assert_ledger_after(PYTHON, &["tests/proxy/programs/sdks.py"], &[], &SDK_CALLS);
}

#[test]
fn paced_calls_that_a_hook_also_watches_count_once() {
    assert_ledger_after(PYTHON, &["tests/proxy/programs/sdks.py", "watched"], &["--pace"], &SDK_CALLS);
}

#[test]
fn a_java_program() {
    assert_ledger_after("java", &["tests/proxy/programs/Chat.java"], &[], &[("gpt-java", 2, 0)]);
}
