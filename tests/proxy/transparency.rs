//! What passes and what does not, seen byte by byte at both ends.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;

use crate::support::{self, Agent, eventually};
use crate::{Proxy, nowhere, provider, read_until};

const GET: &str = "GET / HTTP/1.1\r\nhost: proxy\r\n\r\n";
const POST: &str = "POST / HTTP/1.1\r\nhost: proxy\r\ncontent-length: 2\r\n\r\n{}";
const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

/// An upstream that the test speaks for.
struct Upstream(TcpListener);

impl Upstream {
    fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    fn accept(&self, until: &str) -> (TcpStream, String) {
        self.0.set_nonblocking(true).unwrap();
        let (mut stream, _) = eventually("a connection", || self.0.accept().ok());
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        let request = read_until(&mut stream, until);
        (stream, request)
    }

    fn assert_no_connection(&self) {
        self.0.set_nonblocking(true).unwrap();
        assert_eq!(self.0.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

fn say(stream: &mut TcpStream, text: &str) {
    stream.write_all(text.as_bytes()).unwrap();
}

fn sorted_lines(head: &str) -> Vec<&str> {
    let mut lines: Vec<_> = head.lines().filter(|line| !line.is_empty()).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn only_the_host_and_the_headers_of_one_hop_change() {
    let upstream = Upstream::new();
    let proxy = Proxy::without_agent(&upstream.url());
    let kept =
        "PATCH /a//b/../%2f?x=%20&x HTTP/1.1\r\nauthorization: k\r\nx-two: 1\r\nx-two: 2\r\ncontent-length: 4\r\n";
    let own = "Host: proxy\r\nRatewatch-Client: a\r\nRatewatch-Other: b\r\nProxy-Authorization: c\r\nHTTP2-Settings: d\r\n\
        Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nKeep-Alive: 5\r\n";
    let mut caller = proxy.connect(&format!("{kept}{own}\r\nbody"));
    let (mut stream, request) = upstream.accept("\r\nbody");
    let expected = format!("{kept}host: {}\r\nbody", &upstream.url()["http://".len()..]).to_lowercase();
    assert_eq!(sorted_lines(&request), sorted_lines(&expected));

    let kept = "HTTP/1.1 302 Elsewhere\r\nlocation: /b\r\nset-cookie: a\r\nset-cookie: b\r\ncontent-length: 4\r\n";
    say(&mut stream, &format!("{kept}connection: close, x-hop\r\nx-hop: 1\r\n\r\nbody"));
    let expected = format!("{kept}ratewatch-counted: 1\r\nbody").to_lowercase();
    assert_eq!(sorted_lines(&read_until(&mut caller, "\r\nbody")), sorted_lines(&expected));
    upstream.assert_no_connection();
}

#[test]
fn both_bodies_pass_as_they_come_with_their_trailers() {
    let upstream = Upstream::new();
    let proxy = Proxy::without_agent(&upstream.url());
    let mut caller =
        proxy.connect("POST / HTTP/1.1\r\nhost: p\r\nte: trailers\r\ntransfer-encoding: chunked\r\n\r\n3\r\none\r\n");
    let (mut stream, _) = upstream.accept("one\r\n");
    say(&mut caller, "3\r\ntwo\r\n0\r\n\r\n");
    read_until(&mut stream, "two\r\n0\r\n\r\n");
    say(&mut stream, &STREAM_HEAD.replace("\r\n\r\n", "\r\ntrailer: x-end\r\n\r\n"));
    read_until(&mut caller, "\r\n\r\n");
    for part in ["5\r\nfirst\r\n", "0\r\nx-end: 1\r\n\r\n"] {
        say(&mut stream, part);
        assert_eq!(read_until(&mut caller, part), part);
    }
}

#[test]
fn a_caller_that_leaves_cancels_its_call() {
    let upstream = Upstream::new();
    let proxy = Proxy::without_agent(&upstream.url());
    for has_response in [false, true] {
        let mut caller = proxy.connect(POST);
        let (mut stream, _) = upstream.accept("{}");
        if has_response {
            say(&mut stream, STREAM_HEAD);
            read_until(&mut caller, "\r\n\r\n");
        }
        drop(caller);
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn a_reply_that_is_cut_short_does_not_look_whole() {
    let upstream = Upstream::new();
    let proxy = Proxy::without_agent(&upstream.url());
    let mut caller = proxy.connect(POST);
    let (mut stream, _) = upstream.accept("{}");
    say(&mut stream, &format!("{STREAM_HEAD}3\r\none\r\n"));
    read_until(&mut caller, "one\r\n");
    drop(stream);
    assert_eq!(caller.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_websocket_passes_both_ways() {
    let (upstream, agent) = (Upstream::new(), Agent::start());
    let proxy = Proxy::start(&upstream.url(), &agent, &["--pace"]);
    let upgrade = "connection: keep-alive, Upgrade\r\nupgrade: WebSocket\r\n";
    let mut caller = proxy.connect(&format!("GET /live HTTP/1.1\r\nhost: p\r\n{upgrade}sec-websocket-key: k\r\n\r\n"));
    let (mut stream, request) = upstream.accept("\r\n\r\n");
    assert!(["connection: upgrade", "upgrade: websocket", "sec-websocket-key: k"].iter().all(|h| request.contains(h)));
    say(&mut stream, &format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}sec-websocket-accept: a\r\n\r\nhello"));
    let response = read_until(&mut caller, "hello");
    assert!(["1 101 ", "upgrade: websocket", "sec-websocket-accept: a"].iter().all(|h| response.contains(h)));
    say(&mut caller, "ping");
    assert_eq!(read_until(&mut stream, "ping"), "ping");
    drop(caller);
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    drop(stream);
    assert_eq!(proxy.finish(&agent).sum("ratelimit_responses_total", &[]), 1.0);
}

#[test]
fn its_own_failures_are_marked_and_neither_retried_nor_counted() {
    let (upstream, other, agent) = (Upstream::new(), Upstream::new(), Agent::start());
    let proxy = Proxy::start(&format!("/up={},/down={}", upstream.url(), nowhere()), &agent, &[]);
    let elsewhere = other.url();
    for (request, status, error) in [
        ("GET /down/CANARY?CANARY HTTP/1.1\r\nx-api-key: CANARY".to_owned(), 502, "upstream_unreachable"),
        ("GET /upper HTTP/1.1".to_owned(), 404, "no_route"),
        ("GET /up HTTP/1.1\r\nratewatch-priority: CANARY".to_owned(), 400, "bad_request"),
        (format!("GET {elsewhere}/up HTTP/1.1"), 400, "not_a_forward_proxy"),
        (format!("CONNECT {} HTTP/1.1", &elsewhere["http://".len()..]), 400, "not_a_forward_proxy"),
    ] {
        let response = read_until(&mut proxy.connect(&format!("{request}\r\nhost: p\r\n\r\n")), "}}\n");
        assert!(response.starts_with(&format!("http/1.1 {status} ")), "{response}");
        assert!(
            response.contains(&format!("ratewatch-error: {error}\r\n")) && !response.contains("canary"),
            "{response}"
        );
    }
    let mut caller = proxy.connect(&format!("GET /up HTTP/1.1\r\nhost: {}\r\n\r\n", &elsewhere["http://".len()..]));
    drop(upstream.accept("\r\n\r\n"));
    assert!(read_until(&mut caller, "}}\n").contains("ratewatch-error: upstream_failed"));
    assert_eq!(proxy.finish(&agent).sum("ratelimit_responses_total", &[]), 0.0);
    [upstream, other].iter().for_each(Upstream::assert_no_connection);
}

#[test]
fn sigterm_lets_a_stream_finish_and_reports_it() {
    let (upstream, agent) = (Upstream::new(), Agent::start());
    let mut proxy = Proxy::start(&upstream.url(), &agent, &[]);
    let (mut caller, mut idle) = (proxy.connect(POST), proxy.connect(""));
    let (mut stream, _) = upstream.accept("{}");
    say(&mut stream, STREAM_HEAD);
    read_until(&mut caller, "\r\n\r\n");
    proxy.process.signal(Signal::TERM);
    eventually("the port to close", || TcpStream::connect(&proxy.url["http://".len()..]).err());
    assert_eq!(idle.read(&mut [0]).unwrap_or(0), 0);
    let event = "data: {\"usage\":{\"total_tokens\":7}}\n\n";
    say(&mut stream, &format!("{:x}\r\n{event}\r\n0\r\n\r\n", event.len()));
    read_until(&mut caller, "\n\n\r\n0\r\n\r\n");
    assert!(proxy.process.wait().success());
    assert_eq!(agent.scrape().sum("ratelimit_tokens_total", &[]), 7.0);
}

#[test]
fn a_stream_that_never_ends_is_cut_off_after_the_drain_timeout() {
    let (upstream, agent) = (Upstream::new(), Agent::start());
    let proxy = Proxy::start(&upstream.url(), &agent, &["--drain-timeout", "100ms"]);
    let mut caller = proxy.connect(POST);
    let (mut stream, _) = upstream.accept("{}");
    say(&mut stream, STREAM_HEAD);
    read_until(&mut caller, "\r\n\r\n");
    assert_eq!(proxy.finish(&agent).sum("ratelimit_responses_total", &[]), 1.0);
}

#[test]
fn calls_go_through_when_the_agent_hangs_and_are_reported_when_it_is_back() {
    let (upstream, agent) = (provider::start(), Agent::start());
    agent.process.signal(Signal::STOP);
    let proxies = [&[][..], &["--pace", "--max-wait", "1h"]].map(|flags| Proxy::start(&upstream.url, &agent, flags));
    for proxy in proxies.iter().cycle().take(40) {
        assert!(read_until(&mut proxy.connect(GET), "\r\n").contains(" 200 "));
    }
    agent.process.signal(Signal::CONT);
    eventually("the captures", || (agent.scrape().sum("ratelimit_responses_total", &[]) == 40.0).then_some(()));
}

#[test]
fn the_probe_finds_its_headers_intact() {
    let upstream = provider::start();
    let proxy = Proxy::without_agent(&upstream.url);
    let mut command = support::ratewatch();
    command.args(["probe", "openai", "--inference", "gpt-4o", "--json", "--direct-key-env", "OPENAI_API_KEY"]);
    command.env("OPENAI_API_KEY", "made-up");
    command.args(["--direct-url", &format!("{}/v1", upstream.url), "--gateway-url", &format!("{}/v1", proxy.url)]);
    let output = support::run(&mut command, "");
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("headers-intact"),
        "{output:?}"
    );
}
