//! Who is let in.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Context, ensure};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use base64::Engine;
use secrecy::{ExposeSecret, SecretString};
use subtle::{Choice, ConstantTimeEq};

use super::rejection::RejectedRequest;
use crate::config;
use crate::settings::access::Access;

/// How Docker Desktop's containers reach the host's loopback. No one else can register it.
const DOCKER_HOST: &str = "host.docker.internal";

#[derive(Clone)]
pub struct Policy {
    /// With none, that role is open.
    sender_tokens: Vec<SecretString>,
    reader_tokens: Vec<SecretString>,
    /// `None` lets any name in: beyond loopback the agent's names are not known.
    allowed_hosts: Option<Vec<String>>,
}

impl Policy {
    pub fn load(access: &Access, listen: SocketAddr) -> anyhow::Result<Self> {
        let general = token("RATEWATCH_TOKEN", "access.token_file", access.token_file.as_deref())?;
        let tokens = |variable, key, file: Option<&Path>| {
            anyhow::Ok(general.iter().cloned().chain(token(variable, key, file)?).collect::<Vec<_>>())
        };
        let sender_tokens =
            tokens("RATEWATCH_SENDER_TOKEN", "access.sender_token_file", access.sender_token_file.as_deref())?;
        let reader_tokens =
            tokens("RATEWATCH_READER_TOKEN", "access.reader_token_file", access.reader_token_file.as_deref())?;
        let is_loopback = listen.ip().to_canonical().is_loopback();
        ensure!(
            is_loopback || access.allow_unauthenticated || !(sender_tokens.is_empty() || reader_tokens.is_empty()),
            "{listen} is not loopback, so senders and readers need a token: set RATEWATCH_TOKEN or RATEWATCH_TOKEN_FILE \
             (or one each, RATEWATCH_SENDER_TOKEN and RATEWATCH_READER_TOKEN), or pass --allow-unauthenticated"
        );
        let checks_hosts = is_loopback || !access.allowed_hosts.is_empty();
        Ok(Self { sender_tokens, reader_tokens, allowed_hosts: checks_hosts.then(|| access.allowed_hosts.clone()) })
    }

    pub fn check<B>(&self, request: &Request<B>) -> Result<(), RejectedRequest> {
        if matches!(request.uri().path(), "/healthz" | "/readyz") {
            return Ok(());
        }
        let is_reader = matches!(*request.method(), Method::GET | Method::HEAD);
        // Browsers add Origin to every POST, and no page of ours makes one.
        if !is_reader && request.headers().contains_key(header::ORIGIN) {
            let message = "web pages may not post to the agent; send this without an Origin header";
            return Err(RejectedRequest::new(StatusCode::FORBIDDEN, "cross_origin", message));
        }
        let (tokens, other_role) = if is_reader {
            (&self.reader_tokens, &self.sender_tokens)
        } else {
            (&self.sender_tokens, &self.reader_tokens)
        };
        if tokens.is_empty() {
            return self.check_host(request);
        }
        let presented = presented_token(request.headers()).unwrap_or_default();
        if is_among(&presented, tokens) {
            Ok(())
        } else if is_among(&presented, other_role) {
            let message = if is_reader { "this token may only send" } else { "this token may only read" };
            // Only a 401 makes a browser ask for another password.
            let is_basic = |value: &HeaderValue| {
                value.as_bytes().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"basic"))
            };
            let is_browser = is_reader && request.headers().get(header::AUTHORIZATION).is_some_and(is_basic);
            Err(RejectedRequest::new(
                if is_browser { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN },
                "unauthorized",
                message,
            ))
        } else {
            let message = "a valid token is needed: send `Authorization: Bearer TOKEN`, or give it as the password";
            Err(RejectedRequest::new(StatusCode::UNAUTHORIZED, "unauthorized", message))
        }
    }

    /// A page that rebinds its own name to loopback still sends that name.
    fn check_host<B>(&self, request: &Request<B>) -> Result<(), RejectedRequest> {
        let Some(allowed) = &self.allowed_hosts else { return Ok(()) };
        let header = request.headers().get(header::HOST).map(|host| host.as_bytes());
        let Some(named) = header.or(request.uri().authority().map(|authority| authority.as_str().as_bytes())) else {
            return Ok(());
        };
        let is_ours = |authority: Authority| {
            let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
            let names = ["localhost", DOCKER_HOST].into_iter().chain(allowed.iter().map(String::as_str));
            host.parse::<IpAddr>().is_ok() || names.into_iter().any(|name| name.eq_ignore_ascii_case(host))
        };
        if Authority::try_from(named).is_ok_and(is_ours) {
            return Ok(());
        }
        let message = "the agent does not answer to this Host; add it to access.allowed_hosts, or set a token";
        Err(RejectedRequest::new(StatusCode::FORBIDDEN, "unknown_host", message))
    }
}

/// The environment wins over the config file.
fn token(variable: &str, key: &'static str, configured: Option<&Path>) -> anyhow::Result<Option<SecretString>> {
    let file = std::env::var_os(format!("{variable}_FILE")).filter(|path| !path.is_empty());
    match config::token(variable, file.as_deref().map(Path::new))? {
        None => config::token(variable, configured).context(key),
        token => Ok(token),
    }
}

fn presented_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, credentials) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        Some(credentials.trim().into())
    } else if scheme.eq_ignore_ascii_case("basic") {
        let pair = base64::prelude::BASE64_STANDARD.decode(credentials.trim()).ok()?;
        Some(pair.splitn(2, |&byte| byte == b':').nth(1)?.into())
    } else {
        None
    }
}

fn is_among(presented: &[u8], tokens: &[SecretString]) -> bool {
    tokens.iter().fold(Choice::from(0), |found, token| found | token.expose_secret().as_bytes().ct_eq(presented)).into()
}
