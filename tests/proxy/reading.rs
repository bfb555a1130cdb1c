//! What the proxy reads on the way, and what it tells the agent.

use std::convert::Infallible;
use std::io::Read;
use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::provider::{completion, message};
use crate::support::{self, Agent, eventually, tool};
use crate::{Proxy, provider, server};

const JSON: (&str, &str) = ("reply-content-type", "application/json");
const EVENTS: (&str, &str) = ("reply-content-type", "text/event-stream");

/// Answers with the request's body, in small pieces, and with its `reply-*` headers.
fn mirror() -> String {
    let router = Router::new().fallback(async |headers: HeaderMap, body: Bytes| {
        let pieces: Vec<_> = body.chunks(97).map(|piece| Ok::<_, Infallible>(body.slice_ref(piece))).collect();
        let end = stream::pending().take(usize::from(headers.contains_key("stall")));
        let mut response = Response::new(Body::from_stream(stream::iter(pieces).chain(end)));
        for (name, value) in &headers {
            match name.as_str().strip_prefix("reply-") {
                Some("status") => *response.status_mut() = value.to_str().unwrap().parse().unwrap(),
                Some(name) => drop(response.headers_mut().insert(name.parse::<HeaderName>().unwrap(), value.clone())),
                None => {}
            }
        }
        response
    });
    server::serve(router, None)
}

fn reflect(proxy: &Proxy, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
    let request =
        headers.iter().fold(proxy.post("/v1/call?key=CANARY"), |request, (name, value)| request.header(*name, *value));
    assert!(request.body(body.as_ref().to_vec()).send().unwrap().bytes().unwrap() == body.as_ref());
}

/// The captures that these calls give.
fn captures(calls: impl FnOnce(&Proxy)) -> Vec<Value> {
    let sent = Arc::new(Mutex::new(String::new()));
    let kept = sent.clone();
    let agent = Router::new().fallback(async move |body: String| {
        *kept.lock() += &body;
        r#"{"accepted": 1, "rejected": 0, "errors": []}"#
    });
    let mut proxy = Proxy::spawn(&mut Proxy::command(&mirror(), &server::serve(agent, None)));
    calls(&proxy);
    proxy.process.signal(Signal::TERM);
    proxy.process.wait();
    let sent = sent.lock();
    assert!(!sent.contains("CANARY"), "{sent}");
    sent.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn usage_is_read_in_every_encoding() {
    let agent = Agent::start();
    let proxy = Proxy::start(&mirror(), &agent, &[]);
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(200_000).collect();
    let long = json!({"a": noise, "b": "x".repeat(300_000), "usage": {"total_tokens": 100}}).to_string();
    let output = json!({"type": "response.completed", "response": {"output": noise, "usage": {"total_tokens": 100}}});
    let bodies = [
        (JSON, completion(90).0.to_string()),
        (JSON, long),
        (EVENTS, completion(90).1),
        (EVENTS, message(90).1),
        (EVENTS, message(90).1.replace('\n', "\r\n")),
        (EVENTS, format!("data: {}\n\n", json!({"tools": &noise[..9000]})).repeat(9) + &format!("data: {output}\n\n")),
    ];
    let encodings =
        [("identity", "cat"), ("GZip", "gzip"), ("br", "brotli -5"), ("zstd", "zstd"), ("zstd", "zstd --no-check")];
    for (encoding, program) in encodings {
        for (content_type, body) in &bodies {
            let mut words = program.split(' ');
            let encoded = support::run(Command::new(tool(words.next().unwrap())).args(words), body).stdout;
            reflect(
                &proxy,
                &[*content_type, ("reply-content-encoding", encoding), ("ratewatch-client", program)],
                encoded,
            );
        }
    }
    let mut deflated = Vec::new();
    flate2::read::ZlibEncoder::new(bodies[1].1.as_bytes(), Default::default()).read_to_end(&mut deflated).unwrap();
    reflect(&proxy, &[JSON, ("reply-content-encoding", "deflate"), ("ratewatch-client", "zlib")], deflated);
    for encoding in ["gzip", "br", "zstd", "deflate", "unheard-of"] {
        reflect(&proxy, &[JSON, ("reply-content-encoding", encoding), ("ratewatch-client", "broken")], &bodies[0].1);
    }
    let scrape = proxy.finish(&agent);
    let totals = |client| {
        ["ratelimit_responses_total", "ratelimit_tokens_total"].map(|name| scrape.sum(name, &[("client", client)]))
    };
    encodings.iter().for_each(|(_, program)| assert_eq!(totals(program), [6.0, 600.0], "{program}"));
    assert_eq!([totals("zlib"), totals("broken")], [[1.0, 100.0], [5.0, 0.0]]);
}

#[test]
fn a_refusal_gets_its_body_and_the_account_last_seen_with_its_key() {
    let refusal = json!({"error": {"code": "insufficient_quota", "message": "You exceeded your quota, CANARY"}});
    let sent = captures(|proxy| {
        let (key, refused) = (("authorization", "Bearer sk-CANARY-1"), ("reply-status", "429"));
        reflect(proxy, &[key, ("reply-openai-organization", "org-a"), ("reply-x-ratelimit-id", "sk-CANARY-1")], "");
        reflect(proxy, &[key, refused, ("x-stainless-retry-count", "2")], refusal.to_string());
        reflect(proxy, &[("authorization", "Bearer sk-CANARY-2"), refused], "");
        reflect(proxy, &[key, ("reply-status", "401")], refusal.to_string());
    });
    let field = |pointer| sent.iter().map(|capture| capture.pointer(pointer).cloned()).collect::<Value>();
    assert_eq!(field("/headers/openai-organization"), json!(["org-a", "org-a", null, "org-a"]));
    assert_eq!(field("/retry_count"), json!([null, 2, null, null]));
    assert!(sent[1]["body"].as_str().unwrap().contains("insufficient_quota") && sent[3]["body"].is_null(), "{sent:?}");
}

#[test]
fn a_refusal_in_a_success_is_passed_on() {
    let error = json!({"type": "error", "error": {"type": "rate_limit_error", "message": "CANARY"}});
    let sent = captures(|proxy| {
        reflect(
            proxy,
            &[JSON],
            json!({"errors": [{"type": "RATE_LIMITED", "message": "rate limit exceeded"}]}).to_string(),
        );
        reflect(proxy, &[EVENTS], completion(1).1.replace("data: [DONE]", &format!("event: error\ndata: {error}")));
    });
    let shape = |capture: &Value| {
        json!([capture["phase"], capture["body"].as_str().is_some_and(|body| body.contains("limit"))])
    };
    assert_eq!(sent.iter().map(shape).collect::<Value>(), json!([[null, true], ["headers", false], ["usage", true]]));
}

#[test]
fn the_model_comes_from_a_header_a_json_body_or_a_form() {
    let form = "--b\r\ncontent-disposition: form-data; name=\"file\"\r\n\r\nAUDIO\r\n--b\r\n\
        Content-Disposition: form-data; name=\"model\"\r\n\r\nwhisper-1\r\n--b--\r\n";
    let buried = json!({"input": "x".repeat(300_000), "max_tokens": 5, "model": "middle", "tools": [{"model": "y".repeat(300_000)}]});
    let all = captures(|proxy| {
        reflect(proxy, &[], buried.to_string());
        reflect(proxy, &[("Ratewatch-Model", " given ")], r#"{"model": "other"}"#);
        reflect(
            proxy,
            &[("content-type", "multipart/form-data; boundary=b")],
            form.replace("AUDIO", &"z".repeat(300_000)),
        );
        reflect(proxy, &[], r#"{"model": "CANARY is a prompt", "input": {"model": "inner"}}"#);
    });
    let sent: Vec<_> = all.iter().filter(|capture| capture["phase"] != "usage").collect();
    assert_eq!(
        sent.iter().map(|capture| capture["model"].clone()).collect::<Value>(),
        json!(["middle", "given", "whisper-1", null])
    );
    assert_eq!(all.iter().filter_map(|capture| capture["max_tokens"].as_f64()).collect::<Vec<_>>(), [5.0]);
    assert!(all.iter().all(|capture| capture["priority"].is_null()));
}

#[test]
fn a_response_whose_body_stalls_is_reported_meanwhile() {
    let agent = Agent::start();
    let proxy = Proxy::start(&mirror(), &agent, &[]);
    let call = |status| proxy.post("/").header("reply-status", status).header("stall", "1").body("{").send().unwrap();
    let stalled = ["200", "429"].map(call);
    eventually("both", || (agent.scrape().sum("ratelimit_responses_total", &[]) == 2.0).then_some(()));
    drop(stalled);
    assert_eq!(proxy.finish(&agent).sum("ratelimit_responses_total", &[]), 2.0);
}

#[test]
fn a_call_through_two_proxies_counts_once() {
    let agent = Agent::start();
    let far = Proxy::start(&provider::start().url, &agent, &[]);
    let near = Proxy::start(&far.url, &agent, &[]);
    assert_eq!(near.post("/").send().unwrap().text().map(|_| ()).ok(), Some(()));
    near.finish(&agent);
    assert_eq!(far.finish(&agent).sum("ratelimit_responses_total", &[]), 1.0);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_a_body() {
    const SIZE: u64 = 150 << 20;
    let echo = Router::new().fallback(async |request: Request| {
        let length: usize =
            request.into_body().into_data_stream().fold(0, async |sum, data| sum + data.unwrap().len()).await;
        let filler = stream::repeat(Bytes::from(vec![b' '; 1 << 16])).take(length >> 16);
        Body::from_stream(
            filler.chain(stream::iter([r#"{"usage":{"total_tokens":3}}"#.into()])).map(Ok::<_, Infallible>),
        )
    });
    let (upstream, agent) = (server::serve(echo, None), Agent::start());
    for (flags, most_mebibytes) in [(&[][..], 50), (&["--pace"], 100)] {
        let proxy = Proxy::start(&upstream, &agent, flags);
        let prompt = br#"{"input":""#.chain(std::io::repeat(b'x').take(SIZE)).chain(&br#"","model":"last"}"#[..]);
        let mut response = proxy.post("/").body(reqwest::blocking::Body::new(prompt)).send().unwrap();
        assert!(std::io::copy(&mut response, &mut std::io::sink()).unwrap() > SIZE);
        let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.process.id())).unwrap();
        let peak: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
        assert!(peak >> 10 < most_mebibytes, "{flags:?}: {peak} kB");
        proxy.finish(&agent);
    }
    assert_eq!(agent.scrape().sum("ratelimit_tokens_total", &[("model", "last")]), 6.0);
}
