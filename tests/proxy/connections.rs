//! TLS, HTTP/2 and `HTTPS_PROXY`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, mpsc};

use axum::Router;
use axum::extract::Request;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tempfile::NamedTempFile;

use crate::support::{self, tool};
use crate::{Proxy, nowhere, read_until, server};

/// Answers with the protocol, the host and the cookies that it saw.
fn describer() -> Router {
    Router::new().fallback(async |request: Request| {
        let host = request.uri().host().or(request.headers().get("host").map(|host| &host.to_str().unwrap()[..9]));
        let cookies: Vec<_> = request.headers().get_all("cookie").iter().collect();
        format!("{:?} {} {cookies:?}", request.version(), host.unwrap())
    })
}

/// Gives its URL and its certificate.
fn tls_upstream(protocols: &[&str]) -> (String, NamedTempFile) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(made.cert.pem().as_bytes()).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(ratewatch::outbound::install_crypto());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config = config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    (server::serve(describer(), Some(Arc::new(config).into())), file)
}

fn curl(proxy: &Proxy, flags: &[&str]) -> String {
    let mut command = Command::new(tool("curl"));
    command.env_clear().args(["-q", "-s", "-H", "cookie: a=1", "-w", " via %{http_version}", &proxy.url]).args(flags);
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn the_upstream_is_called_in_the_callers_protocol_where_it_offers_that() {
    const HTTP2: [&str; 3] = ["--http2-prior-knowledge", "-H", "cookie: b=2"];
    for (protocols, expected) in [(&["h2", "http/1.1"][..], "HTTP/2.0"), (&["http/1.1"], "HTTP/1.1")] {
        let (url, certificate) = tls_upstream(protocols);
        let proxy = Proxy::spawn(Proxy::command(&url, &nowhere()).env("SSL_CERT_FILE", certificate.path()));
        assert_eq!(curl(&proxy, &[]), "HTTP/1.1 127.0.0.1 [\"a=1\"] via 1.1");
        assert_eq!(curl(&proxy, &HTTP2), format!("{expected} 127.0.0.1 [\"a=1; b=2\"] via 2"));
    }
    let proxy = Proxy::without_agent(&server::serve(describer(), None));
    assert!(curl(&proxy, &HTTP2).starts_with("HTTP/1.1 "));
    assert!(curl(&proxy, &[HTTP2[0], "-H", "content-type: application/grpc"]).starts_with("HTTP/2.0 "));
}

#[test]
fn an_upstream_with_an_untrusted_certificate_gets_no_call() {
    let ((url, _), (_, other)) = (tls_upstream(&[]), tls_upstream(&[]));
    let proxy = Proxy::spawn(Proxy::command(&url, &nowhere()).env("SSL_CERT_FILE", other.path()));
    let answer = curl(&proxy, &[]);
    assert!(answer.contains("upstream_unreachable") && answer.contains("certificate"), "{answer}");
}

#[test]
fn https_proxy_carries_the_connection_unless_no_proxy_names_the_host() {
    let ((url, certificate), listener) = (tls_upstream(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (tunnel, address) = (listener.local_addr().unwrap(), url["https://".len()..].to_owned());
    let (heads, seen) = mpsc::channel();
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            heads.send(read_until(&mut near, "\r\n\r\n")).unwrap();
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let far = TcpStream::connect(&address).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    for (no_proxy, tunnels) in [("", 1), ("127.0.0.1", 0)] {
        let mut command = Proxy::command(&url, &nowhere());
        command.env("SSL_CERT_FILE", certificate.path()).env("NO_PROXY", no_proxy);
        let proxy = Proxy::spawn(command.env("HTTPS_PROXY", format!("http://u:p@{tunnel}")));
        assert!(curl(&proxy, &[]).starts_with("HTTP/1.1 127.0.0.1"));
        let heads: Vec<_> = seen.try_iter().collect();
        assert_eq!(heads.len(), tunnels);
        assert!(heads.iter().all(|head| head.starts_with("connect 127.0.0.1:") && head.contains("basic dtpw")));
    }
}

#[test]
fn a_bad_upstream_stops_it_at_the_start_without_being_printed() {
    for (upstream, cause) in [
        ("api.test", "expected a URL"),
        ("http://u:CANARY@127.0.0.1:1", "may not have a user"),
        ("http://127.0.0.1:1,http://127.0.0.1:2", "the same prefix"),
    ] {
        let output = support::run(&mut Proxy::command(upstream, &nowhere()), "");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(cause) && !said.contains("CANARY"), "{output:?}");
    }
}
