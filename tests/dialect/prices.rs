//! What each provider charges for a call, planned or done.

use ratewatch::dialect::Dialects;
use ratewatch::model::{Capture, Phase, Usage};
use ratewatch::settings::providers::Providers;

use crate::NOW;

const OPENAI: &str = "api.openai.com/v1/chat/completions";
const ANTHROPIC: &str = "api.anthropic.com/v1/messages";
const GEMINI: &str = "generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent";
const AZURE: &str = "acme.openai.azure.com/openai/deployments/chat/chat/completions";

fn bedrock(model: &str) -> String {
    format!("bedrock-runtime.us-east-1.amazonaws.com/model/{model}/converse")
}

/// From text such as `in 10, max 50`.
fn usage(amounts: &str) -> Usage {
    let amount = |name: &str| amounts.split(", ").find_map(|part| part.strip_prefix(name)?.trim().parse().ok());
    Usage {
        tokens: amount("total"),
        input_tokens: amount("in"),
        output_tokens: amount("out"),
        max_tokens: amount("max"),
        cache_read_tokens: amount("read"),
        cache_write_tokens: amount("write"),
        input_includes_cache: amounts.contains("cache included"),
    }
}

fn call<'a>(url: &'a str, status: Option<u16>, amounts: &str) -> Capture<'a> {
    Capture { url: Some(url.into()), status, usage: usage(amounts), ..Capture::default() }
}

#[test]
fn a_finished_call_is_charged_as_its_provider_does() {
    let (sonnet, nova) = (bedrock("us.anthropic.claude-sonnet-4-20250514-v1:0"), bedrock("amazon.nova-pro-v1:0"));
    let (old, new) = (bedrock("anthropic.claude-3-5-haiku-20241022-v1:0"), bedrock("global.anthropic.claude-opus-4-8"));
    // Each row: the usage, then what it takes from a limit on all tokens and from one on input.
    for (url, amounts, tokens, input) in [
        (&*sonnet, "in 1000, out 19000, total 20000", 96_000.0, Some(1000.0)),
        (&sonnet, "in 100, out 10, read 5000, write 200, total 5310", 350.0, Some(300.0)),
        (&sonnet, "in 5300, out 10, read 5000, write 200, total 5310, cache included", 350.0, Some(300.0)),
        (&nova, "in 1000, out 19000, max 30000", 20_000.0, Some(1000.0)),
        (&old, "in 10, out 10", 20.0, Some(10.0)),
        (&new, "in 10, out 10", 160.0, Some(10.0)),
        (GEMINI, "in 1000, out 50000, total 60000", 1000.0, Some(1000.0)),
        (GEMINI, "total 700", 700.0, None),
        (ANTHROPIC, "in 9000, out 5, read 5000, write 200, max 4000", 9205.0, Some(9200.0)),
        (ANTHROPIC, "in 9000, out 5, read 5000, write 200, total 9005, cache included", 4005.0, Some(4000.0)),
        (ANTHROPIC, "in 10, out 5, read 5000, cache included", 15.0, Some(10.0)),
        (OPENAI, "in 1000, out 20, max 4000, total 1020", 4000.0, Some(1000.0)),
        (OPENAI, "in 5000, out 20, max 4000, read 4096", 5000.0, Some(5000.0)),
        (OPENAI, "in 1000, out 20, read 512, total 1020", 1020.0, Some(1000.0)),
        (AZURE, "in 1000, out 20, max 4000", 5000.0, Some(1000.0)),
        ("api.groq.com/openai/v1/chat/completions", "in 1000, out 20, read 800, total 1020", 220.0, Some(200.0)),
        ("llm.example/v1/chat", "in 10, out 20, total 45, max 500", 45.0, Some(10.0)),
    ] {
        let charge = Dialects::default().normalize(&call(url, Some(200), amounts), NOW).charge;
        assert_eq!((charge.total(), charge.input_tokens), (Some(tokens), input), "{url}: {amounts}");
    }
}

#[test]
fn a_planned_or_refused_call_is_charged_what_admitting_it_takes() {
    let sonnet = bedrock("anthropic.claude-sonnet-4");
    // Each row: the usage, then what it takes from a limit on all tokens and from one on output.
    for (url, amounts, tokens, output) in [
        (ANTHROPIC, "in 1000, max 8000", 1000.0, None),
        (ANTHROPIC, "in 1000, out 300, max 8000", 1300.0, Some(300.0)),
        (OPENAI, "in 1000, max 1200", 1200.0, None),
        (OPENAI, "in 1300, max 1200", 1300.0, None),
        (OPENAI, "total 900", 900.0, None),
        (GEMINI, "in 1000, max 8000", 1000.0, None),
        (&sonnet, "in 1000, max 8000", 9000.0, Some(8000.0)),
        ("llm.example/v1/chat", "in 1000, out 0, max 8000", 9000.0, Some(8000.0)),
        ("api.anthropic.com/v1/messages/count_tokens", "in 90000", 0.0, Some(0.0)),
    ] {
        for status in [None, Some(429)] {
            let charge = Dialects::default().normalize(&call(url, status, amounts), NOW).charge;
            assert_eq!((charge.total(), charge.output_tokens), (Some(tokens), output), "{url}: {amounts}");
        }
    }
}

#[test]
fn a_stream_is_charged_only_once_its_usage_is_known() {
    let headers = Capture { phase: Phase::Headers, ..call(OPENAI, Some(200), "max 4000") };
    let dialects = Dialects::default();
    let mut call = dialects.normalize(&headers, NOW);
    assert_eq!(call.charge.total(), None);
    call.usage = usage("in 10, out 10, max 4000");
    dialects.price(&mut call);
    assert_eq!(call.charge.total(), Some(4000.0));
}

#[test]
fn the_config_changes_only_what_it_sets() {
    let config = r#"{"prices": [
        {"provider": "Bedrock", "models": ["*SONNET*"], "output": "2"},
        {"provider": "llm.example", "max_tokens": "added"}
    ]}"#;
    let dialects = Dialects::new(&serde_json::from_str::<Providers>(config).unwrap());
    let tokens =
        |url: &str| dialects.normalize(&call(url, Some(200), "in 10, out 10, read 7, max 50"), NOW).charge.total();
    assert_eq!(tokens(&bedrock("anthropic.claude-sonnet-4")), Some(30.0));
    assert_eq!(tokens(&bedrock("anthropic.claude-opus-4")), Some(60.0));
    assert_eq!(tokens("llm.example/v1"), Some(60.0));
}

#[test]
fn the_tokens_used_are_the_same_from_every_source() {
    let used = |url, amounts| Dialects::default().normalize(&call(url, Some(200), amounts), NOW).tokens_used;
    assert_eq!(used(ANTHROPIC, "in 100, out 50, read 10000, write 2000"), Some(2150.0));
    assert_eq!(used(ANTHROPIC, "in 12100, out 50, read 10000, write 2000, cache included"), Some(2150.0));
    assert_eq!(used(ANTHROPIC, "total 12150, read 10000, write 2000, cache included"), Some(2150.0));
    assert_eq!(used(ANTHROPIC, "in 2100, out 50"), Some(2150.0));
    assert_eq!(used(OPENAI, "in 10100, out 50, read 10000"), Some(10150.0));
    assert_eq!(used(OPENAI, "max 50"), None);
    assert_eq!(used(OPENAI, "total 1e300"), None);
}
