//! Where and how to export, from the standard `OTEL_*` variables. Errors name the variable and never its value.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{
    Compression, OTEL_EXPORTER_OTLP_METRICS_ENDPOINT, OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::Temporality;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::config;

/// The specification's default.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
/// Datadog's intake rejects cumulative sums.
const DELTA_DOMAINS: [&str; 3] = [".datadoghq.com", ".datadoghq.eu", ".ddog-gov.com"];

/// It holds credentials, so it has no `Debug`.
pub struct Target {
    pub url: Url,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub is_gzip: bool,
    pub timeout: Duration,
    pub interval: Duration,
    pub is_delta: bool,
    /// PEM: roots to trust in place of the system's.
    pub roots: Option<String>,
    /// PEM: a client certificate and its key.
    pub identity: Option<(String, String)>,
    pub resource: Resource,
}

impl Target {
    /// `None` while no endpoint is set, or export is turned off.
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        let is_off = Variable::named("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.is("true"))
            || Variable::named("OTEL_METRICS_EXPORTER")
                .is_some_and(|names| !names.value.to_lowercase().contains("otlp"));
        let Some(endpoint) = Variable::otlp("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        let protocol = parsed(Variable::otlp("PROTOCOL"), "grpc or http/protobuf", |text| match text {
            "grpc" => Some(Protocol::Grpc),
            "http/protobuf" => Some(Protocol::HttpBinary),
            _ => None,
        })?;
        let protocol = protocol.unwrap_or(Protocol::HttpBinary);
        let is_gzip = parsed(Variable::otlp("COMPRESSION"), "gzip or none", |text| match text.parse() {
            Ok(Compression::Gzip) => Some(true),
            _ => (text == "none").then_some(false),
        })?;
        let temporality = Variable::otlp("TEMPORALITY_PREFERENCE");
        let temporality =
            parsed(temporality, "cumulative, delta or lowmemory", |text| text.parse::<Temporality>().ok())?;
        let identity = (pem("CLIENT_CERTIFICATE")?, pem("CLIENT_KEY")?);
        ensure!(
            identity.0.is_some() == identity.1.is_some(),
            "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, or neither"
        );
        let url = url(&endpoint, protocol)?;
        Ok(Some(Self {
            is_delta: temporality.map_or(takes_only_deltas(&url), |asked| asked != Temporality::Cumulative),
            url,
            protocol,
            headers: Variable::otlp("HEADERS").map(|headers| header_map(&headers)).transpose()?.unwrap_or_default(),
            is_gzip: is_gzip.unwrap_or(false),
            timeout: millis(Variable::otlp("TIMEOUT"))?.unwrap_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT),
            interval: millis(Variable::named("OTEL_METRIC_EXPORT_INTERVAL"))?.unwrap_or(DEFAULT_INTERVAL),
            roots: pem("CERTIFICATE")?,
            identity: identity.0.zip(identity.1),
            resource: resource(),
        }))
    }
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    /// An empty variable counts as unset.
    fn named(name: &str) -> Option<Self> {
        let value = std::env::var(name).ok()?.trim().to_owned();
        (!value.is_empty()).then(|| Self { name: name.to_owned(), value })
    }

    /// The variable for metrics wins over the one for all signals.
    fn otlp(setting: &str) -> Option<Self> {
        Self::named(&format!("OTEL_EXPORTER_OTLP_METRICS_{setting}"))
            .or_else(|| Self::named(&format!("OTEL_EXPORTER_OTLP_{setting}")))
    }

    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn expected(&self, what: &str) -> anyhow::Error {
        anyhow!("{}: expected {what}", self.name)
    }
}

fn parsed<T>(variable: Option<Variable>, expected: &str, parse: fn(&str) -> Option<T>) -> anyhow::Result<Option<T>> {
    variable.map(|set| parse(&set.value.to_ascii_lowercase()).ok_or_else(|| set.expected(expected))).transpose()
}

fn millis(variable: Option<Variable>) -> anyhow::Result<Option<Duration>> {
    parsed(variable, "a number of milliseconds above 0", |text| {
        text.parse::<u32>().ok().filter(|&millis| millis > 0).map(|millis| Duration::from_millis(millis.into()))
    })
}

fn pem(setting: &str) -> anyhow::Result<Option<String>> {
    Variable::otlp(setting).map(|file| config::read_text(file.value.as_ref()).context(file.name)).transpose()
}

fn url(endpoint: &Variable, protocol: Protocol) -> anyhow::Result<Url> {
    let scheme = match Variable::otlp("INSECURE") {
        _ if protocol != Protocol::Grpc || endpoint.value.contains("://") => "",
        Some(insecure) if insecure.is("true") => "http://",
        _ => "https://",
    };
    let url =
        Url::parse(&format!("{scheme}{}", endpoint.value)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| endpoint.expected("a URL that starts with http:// or https://"))?;
    if protocol != Protocol::Grpc && endpoint.name != OTEL_EXPORTER_OTLP_METRICS_ENDPOINT {
        url.set_path(&format!("{}/v1/metrics", url.path().trim_end_matches('/')));
    }
    Ok(url)
}

fn takes_only_deltas(url: &Url) -> bool {
    url.domain().is_some_and(|host| DELTA_DOMAINS.iter().any(|domain| host.ends_with(domain)))
}

fn header_map(variable: &Variable) -> anyhow::Result<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let mut value = HeaderValue::from_bytes(&percent_decode_str(value.trim()).collect::<Vec<_>>()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let pairs = variable.value.split(',').filter(|pair| !pair.trim().is_empty());
    pairs.map(header).collect::<Option<_>>().ok_or_else(|| variable.expected("name=value pairs, joined by commas"))
}

/// Without an instance id, two agents' series would collide in Prometheus.
fn resource() -> Resource {
    let detected = Resource::builder().build();
    let is_named =
        |pair: &KeyValue| !(pair.key.as_str() == "service.name" && pair.value.as_str().starts_with("unknown_service"));
    Resource::builder_empty()
        .with_service_name("ratewatch")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("service.instance.id", format!("{:016x}", fastrand::u64(..))))
        .with_attributes(detected.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).filter(is_named))
        .build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_datadogs_hosts_default_to_deltas() {
        let hosts = ["otlp.us5.datadoghq.com", "otlp.datadoghq.eu", "notdatadoghq.com", "collector"];
        let urls = hosts.map(|host| Url::parse(&format!("https://{host}/v1/metrics")).unwrap());
        assert_eq!(urls.each_ref().map(takes_only_deltas), [true, true, false, false]);
    }
}
