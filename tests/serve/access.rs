use reqwest::blocking::RequestBuilder;

use crate::support::{Agent, eventually, ratewatch, run};
use crate::{certificate, openai};

fn posting(agent: &Agent) -> RequestBuilder {
    agent.http.post(format!("{}/v1/captures", agent.url)).body(openai("org", 1).to_string())
}

fn getting(agent: &Agent, path: &str) -> RequestBuilder {
    agent.http.get(format!("{}{path}", agent.url))
}

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[test]
fn a_web_page_can_neither_post_nor_read_by_rebinding() {
    let agent = Agent::launch().config("access: {allowed_hosts: [Agent.Internal]}").start();
    for origin in ["https://site.example", "null", "http://localhost:3000"] {
        assert_eq!(status(posting(&agent).header("origin", origin).header("content-type", "text/plain")), 403);
    }
    for path in ["/metrics", "/v1/buckets", "/v1/storms", "/"] {
        for host in ["site.example:17429", "localhost.site.example", "127.0.0.1.site.example"] {
            assert_eq!(status(getting(&agent, path).header("host", host)), 403, "{host}{path}");
        }
    }
    for host in ["LOCALHOST:1", "[::1]:17429", "127.0.0.1", "agent.internal:80"] {
        assert_eq!(status(getting(&agent, "/metrics").header("host", host)), 200, "{host}");
    }
    let scrape = agent.scrape();
    assert_eq!(scrape.sum("ratelimit_responses_total", &[]), 0.0);
    let refused = |reason| scrape.value("ratewatch_requests_refused_total", &[("reason", reason)]);
    assert_eq!([refused("cross_origin"), refused("unknown_host")], [Some(3.0), Some(12.0)]);
}

#[test]
fn listening_beyond_loopback_needs_a_token_for_both_roles_or_an_opt_out() {
    for (variable, value, is_allowed) in [
        ("UNRELATED", "1", false),
        ("RATEWATCH_SENDER_TOKEN", "send", false),
        ("RATEWATCH_TOKEN", "both", true),
        ("RATEWATCH_ALLOW_UNAUTHENTICATED", "true", true),
        ("RATEWATCH_ALLOW_UNAUTHENTICATED", "false", false),
    ] {
        let output = run(ratewatch().args(["check-config", "--listen", ":0"]).env(variable, value), "");
        assert_eq!(output.status.success(), is_allowed, "{variable}={value}: {output:?}");
    }
    let output = run(ratewatch().args(["serve", "--listen", "0.0.0.0:0"]), "");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("RATEWATCH_TOKEN"), "{output:?}");
}

#[test]
fn each_token_grants_its_own_role() {
    let launch = Agent::launch();
    let file = launch.folder.path().join("token");
    std::fs::write(&file, "\u{feff}read-token\r\n").unwrap();
    let agent = launch
        .env("RATEWATCH_READER_TOKEN_FILE", file)
        .env("RATEWATCH_SENDER_TOKEN", "send-token")
        .env("RATEWATCH_TOKEN", "any-token")
        .start();
    for (token, send, read) in
        [("send-token", 200, 403), ("read-token", 403, 200), ("any-token", 200, 200), ("any-toke", 401, 401)]
    {
        assert_eq!(status(posting(&agent).bearer_auth(token)), send, "{token}");
        assert_eq!(status(getting(&agent, "/metrics").bearer_auth(token)), read, "{token}");
        // A browser asks for another password only after a 401.
        let basic = if read == 403 { 401 } else { read };
        assert_eq!(status(getting(&agent, "/v1/buckets").basic_auth("anyone", Some(token))), basic, "{token}");
    }
    assert_eq!([status(posting(&agent)), status(getting(&agent, "/"))], [401, 401]);
    assert_eq!([status(getting(&agent, "/healthz")), status(getting(&agent, "/readyz"))], [200, 200]);

    let grpc = agent.http.post(format!("{}/opentelemetry.proto.collector.trace.v1.TraceService/Export", agent.url));
    assert_eq!(grpc.header("content-type", "application/grpc").send().unwrap().headers()["grpc-status"], "16");
}

#[test]
fn tls_is_served_from_a_certificate_and_key() {
    let (launch, (cert, key)) = (Agent::launch(), certificate());
    let (cert_file, key_file) = (launch.folder.path().join("cert.pem"), launch.folder.path().join("key.pem"));
    std::fs::write(&cert_file, &cert).unwrap();
    std::fs::write(&key_file, key).unwrap();
    let mut agent = launch.config(&format!("tls: {{cert_file: {cert_file:?}, key_file: {key_file:?}}}")).start();
    assert!(agent.http.get(format!("http://{}/metrics", agent.address())).send().is_err());

    agent.http = trusting(&cert);
    agent.send(&openai("org", 123));
    assert_eq!(agent.scrape().value("ratelimit_remaining", &[("bucket", "tokens")]), Some(123.0));

    let mut status = ratewatch();
    status.args(["wait", "--provider", "openai", "--agent", &agent.url]).env("SSL_CERT_FILE", cert_file);
    let output = run(&mut status, "");
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("cannot reach"), "{output:?}");
}

#[test]
fn a_renewed_certificate_is_served_with_no_signal_and_half_of_one_is_not() {
    let (launch, old, new) = (Agent::launch(), certificate(), certificate());
    let (cert_file, key_file) = (launch.folder.path().join("cert.pem"), launch.folder.path().join("key.pem"));
    std::fs::write(&cert_file, &old.0).unwrap();
    std::fs::write(&key_file, &old.1).unwrap();
    let agent = launch.config(&format!("tls: {{cert_file: {cert_file:?}, key_file: {key_file:?}}}")).start();
    let serves = |cert: &str| trusting(cert).get(format!("{}/healthz", agent.url)).send().is_ok();

    std::fs::write(&cert_file, &new.0).unwrap();
    eventually("the warning", || agent.process.log().contains("the old certificate stays in force").then_some(()));
    assert!(serves(&old.0) && !serves(&new.0));
    std::fs::write(&key_file, &new.1).unwrap();
    eventually("the new certificate", || serves(&new.0).then_some(()));
}

fn trusting(cert: &str) -> reqwest::blocking::Client {
    let client = ratewatch::outbound::client(std::time::Duration::from_secs(60)).no_proxy();
    let client = client.tls_certs_only([reqwest::Certificate::from_pem(cert.as_bytes()).unwrap()]);
    reqwest::blocking::ClientBuilder::from(client).build().unwrap()
}
