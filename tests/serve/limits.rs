use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Agent, eventually};
use crate::{gzip, openai, openai_429};

/// An agent that dies if it takes more than 512 MiB of memory or a minute of CPU.
fn capped(config: &str) -> Agent {
    let mut launch = Agent::launch().config(config);
    // The caps must come before the start, or the allocator reserves more address space than they allow.
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 524288 && ulimit -t 60 && exec "$0" "$@""#]);
    shell.arg(launch.command.get_program()).args(launch.command.get_args());
    shell.env_clear().envs(launch.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    launch.command = shell;
    launch.start()
}

fn refused(agent: &Agent, reason: &str) -> f64 {
    agent.scrape().value("ratewatch_requests_refused_total", &[("reason", reason)]).unwrap()
}

fn connect(agent: &Agent, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(agent.address()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn read_to_close(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_body_past_the_limit_is_refused_before_or_after_decompression() {
    let agent = capped("");
    let post = || agent.http.post(format!("{}/v1/captures", agent.url));
    let large = vec![b' '; 17 << 20];
    let unannounced = reqwest::blocking::Body::new(std::io::Cursor::new(large.clone()));
    let bomb = gzip(&large[..1 << 20]).repeat(1024);
    for request in [post().body(large), post().body(unannounced), post().header("content-encoding", "gzip").body(bomb)]
    {
        let response = request.send().unwrap();
        assert_eq!(response.status(), 413);
        assert!(response.text().unwrap().contains("capacity.max_body"));
    }
    assert_eq!(refused(&agent, "body_too_large"), 3.0);
    assert_eq!(post().header("content-encoding", "gzip").body("{}").send().unwrap().status(), 400);
    assert_eq!(post().header("content-encoding", "br").body("{}").send().unwrap().status(), 415);
}

#[test]
fn grpc_and_otlp_callers_get_refusals_in_their_own_form() {
    let agent = capped("capacity: {max_body: 1KiB}");
    let post = |path: &str, content_type| {
        let request = agent.http.post(format!("{}{path}", agent.url)).header("content-type", content_type);
        request.body(vec![0; 2048]).send().unwrap()
    };
    let grpc = post("/opentelemetry.proto.collector.trace.v1.TraceService/Export", "application/grpc");
    assert_eq!(grpc.headers()["grpc-status"], "8");
    let protobuf = post("/v1/traces", "application/x-protobuf");
    assert_eq!((protobuf.status().as_u16(), &protobuf.bytes().unwrap()[..2]), (413, &[0x08, 8][..]));
    assert_eq!(post("/v1/traces", "application/json").json::<Value>().unwrap()["code"], 8);
}

#[test]
fn a_record_past_a_limit_costs_only_itself() {
    let agent = capped("");
    let many: serde_json::Map<_, _> = (0..20_000).map(|index| (format!("h{index}"), json!("1"))).collect();
    for bad in [
        format!(r#"{{"headers": {{"a": {}1{}}}}}"#, "[".repeat(200_000), "]".repeat(200_000)),
        json!({"headers": many}).to_string(),
        json!({"headers": {}, "account": "a".repeat(5_000)}).to_string(),
    ] {
        let receipt: Value = agent.post("/v1/captures", format!("{bad}\n{}\n", openai("org", 1))).json().unwrap();
        assert_eq!((&receipt["accepted"], &receipt["rejected"]), (&json!(1), &json!(1)), "{receipt}");
    }
    assert_eq!(agent.scrape().sum("ratewatch_dropped_total", &[]), 3.0);
}

#[test]
fn bodies_held_open_cannot_take_all_the_memory() {
    let agent = capped("capacity: {max_body: 1KiB, client_timeout: 1h}");
    let unfinished =
        format!("POST /v1/captures HTTP/1.1\r\nhost: localhost\r\ncontent-length: 1024\r\n\r\n{:1000}", "");
    let held: Vec<_> = (0..8).map(|_| connect(&agent, &unfinished)).collect();
    let post = || agent.post("/v1/captures", openai("org", 1).to_string());
    let response = eventually("a refusal", || Some(post()).filter(|response| response.status() == 503));
    assert_eq!(response.headers()["retry-after"], "1");
    drop(held);
    eventually("room again", || post().error_for_status().ok());
}

#[test]
fn stalled_clients_are_cut_off_and_idle_ones_are_not() {
    let agent = capped("capacity: {client_timeout: 1s}");
    let request = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n";
    let mut idle = connect(&agent, &format!("{request}\r\n"));
    let (silent, mut dribbling) = (connect(&agent, ""), connect(&agent, &format!("{request}x: ")));
    let half_a_body = connect(&agent, "POST /v1/captures HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{");
    eventually("the dribbling client to be cut off", || dribbling.write_all(b"a").err());
    assert_eq!(read_to_close(silent), "");
    assert!(read_to_close(half_a_body).starts_with("HTTP/1.1 408"));
    assert_eq!(refused(&agent, "slow_client"), 3.0);
    write!(idle, "{request}connection: close\r\n\r\n").unwrap();
    assert_eq!(read_to_close(idle).matches("200 OK").count(), 2);
}

#[test]
fn a_scraper_that_stops_reading_is_cut_off() {
    let agent = capped("capacity: {client_timeout: 1s}");
    agent.send(&(0..3_000).map(|account| openai(&format!("{account}-{}", "x-".repeat(100)), 1)).collect());
    let mut stalled = connect(&agent, "GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n");
    eventually("the cut", || (refused(&agent, "slow_client") > 0.0).then_some(()));
    let mut received = Vec::new();
    let _ = stalled.read_to_end(&mut received);
    assert!(!received.ends_with(b"0\r\n\r\n"), "a scrape that was cut short must not look whole");
}

#[test]
fn connections_past_the_limit_are_told_to_come_back() {
    let agent = capped("capacity: {max_connections: 4, client_timeout: 1h}");
    let held: Vec<_> = (0..4).map(|_| connect(&agent, "")).collect();
    let answer = read_to_close(connect(&agent, "GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n"));
    assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("retry-after: 1"), "{answer}");
    drop(held);
    eventually("room again", || agent.get("/healthz").error_for_status().ok());
    assert!(refused(&agent, "too_many_connections") >= 1.0);
}

#[test]
fn a_flood_of_names_pushes_out_nothing_and_every_throttle_is_counted() {
    let agent = capped("capacity: {max_series: 5000}");
    agent.send(&openai("real", 4242));
    for field in ["account", "model", "client", "provider"] {
        let made_up = |index| {
            let mut capture = openai_429("flooded");
            capture[field] = json!(format!("made-up-{index}"));
            capture
        };
        agent.send(&(0..3_000).map(made_up).collect());
    }
    agent.send(&openai_429("real"));
    let scrape = agent.scrape();
    assert_eq!(scrape.sum("ratelimit_throttled_total", &[]), 12_001.0);
    assert_eq!(scrape.value("ratelimit_throttled_total", &[("account", "real"), ("bucket", "tokens")]), Some(1.0));
    assert_eq!(scrape.value("ratelimit_limit", &[("account", "real"), ("bucket", "tokens")]), Some(30000.0));
    assert!(scrape.samples.len() < 5_200 && scrape.sum("ratewatch_series_overflows_total", &[]) > 0.0);
}
