//! Delivers one message over HTTP or gRPC.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use axum::http::{HeaderMap, StatusCode, header};
use flate2::write::GzEncoder;
use opentelemetry_otlp::Protocol;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use prost::Message;
use tonic::Code;
use tonic::codec::CompressionEncoding;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use url::Url;

use super::target::Target;
use crate::outbound;

pub enum Transport {
    Http { client: reqwest::Client, url: Url, is_gzip: bool },
    Grpc { client: MetricsServiceClient<Channel>, headers: HeaderMap, timeout: Duration },
}

/// It quotes nothing that the collector said, which may echo our credentials.
#[derive(Debug)]
pub struct Failure {
    pub cause: String,
    pub is_retryable: bool,
    /// A smaller message may be taken.
    pub is_too_large: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(cause: impl ToString, is_retryable: bool) -> Self {
        Self { cause: cause.to_string(), is_retryable, is_too_large: false, retry_after: None }
    }
}

impl Transport {
    /// Connects on first use. Call it inside a runtime.
    pub fn new(target: &Target) -> anyhow::Result<Self> {
        let transport = if target.protocol == Protocol::Grpc { Self::grpc(target) } else { Self::http(target) };
        transport.context("cannot set up OTLP export; check the OTEL_EXPORTER_OTLP_* certificates")
    }

    /// Returns how many data points the collector rejected.
    pub async fn send(&self, request: &ExportMetricsServiceRequest) -> Result<i64, Failure> {
        let response = match self {
            Self::Http { client, url, is_gzip } => post(client.post(url.clone()), request, *is_gzip).await?,
            Self::Grpc { client, headers, timeout } => {
                let metadata = MetadataMap::from_headers(headers.clone());
                let request = tonic::Request::from_parts(metadata, Default::default(), request.clone());
                let answer = tokio::time::timeout(*timeout, client.clone().export(request)).await;
                answer.map_err(|_| Failure::new("timed out", true))?.map_err(grpc_failure)?.into_inner()
            }
        };
        Ok(response.partial_success.map_or(0, |partial| partial.rejected_data_points))
    }

    fn http(target: &Target) -> anyhow::Result<Self> {
        let mut client = outbound::client(target.timeout).default_headers(target.headers.clone());
        if let Some(roots) = &target.roots {
            client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(roots.as_bytes())?);
        } else if target.url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        if let Some((certificate, key)) = &target.identity {
            client = client.identity(reqwest::Identity::from_pem(format!("{certificate}\n{key}").as_bytes())?);
        }
        Ok(Self::Http { client: client.build()?, url: target.url.clone(), is_gzip: target.is_gzip })
    }

    fn grpc(target: &Target) -> anyhow::Result<Self> {
        let mut endpoint = Endpoint::from_shared(target.url.origin().ascii_serialization())?
            .connect_timeout(target.timeout)
            // A collector that vanished without closing its connection would otherwise swallow every export.
            .http2_keep_alive_interval(target.timeout.max(Duration::from_secs(300)))
            .tcp_keepalive(Some(target.timeout));
        if target.url.scheme() == "https" {
            outbound::install_crypto();
            let mut tls = match &target.roots {
                Some(roots) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(roots)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some((certificate, key)) = &target.identity {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            endpoint = endpoint.tls_config(tls)?;
        }
        let mut client =
            MetricsServiceClient::new(endpoint.connect_lazy()).accept_compressed(CompressionEncoding::Gzip);
        if target.is_gzip {
            client = client.send_compressed(CompressionEncoding::Gzip);
        }
        Ok(Self::Grpc { client, headers: target.headers.clone(), timeout: target.timeout })
    }
}

async fn post(
    mut builder: reqwest::RequestBuilder,
    request: &ExportMetricsServiceRequest,
    is_gzip: bool,
) -> Result<ExportMetricsServiceResponse, Failure> {
    let mut body = request.encode_to_vec();
    if is_gzip {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        body = encoder.write_all(&body).and_then(|()| encoder.finish()).map_err(|error| Failure::new(error, false))?;
        builder = builder.header(header::CONTENT_ENCODING, "gzip");
    }
    let sent = builder.header(header::CONTENT_TYPE, "application/x-protobuf").body(body).send().await;
    let mut response = sent.map_err(|error| Failure::new(outbound::describe(error), true))?;
    let status = response.status();
    if !status.is_success() {
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let is_retryable = status == StatusCode::TOO_MANY_REQUESTS || matches!(status.as_u16(), 502..=504);
        return Err(Failure {
            cause: format!("it answered {status}"),
            is_retryable,
            is_too_large: status == StatusCode::PAYLOAD_TOO_LARGE,
            retry_after: seconds.map(Duration::from_secs),
        });
    }
    // A real answer is a few bytes; the first chunk bounds what is read of any other.
    let answer = response.chunk().await.ok().flatten().unwrap_or_default();
    Ok(ExportMetricsServiceResponse::decode(answer).unwrap_or_default())
}

fn grpc_failure(status: tonic::Status) -> Failure {
    let is_retryable = matches!(
        status.code(),
        Code::Cancelled
            | Code::DeadlineExceeded
            | Code::Aborted
            | Code::OutOfRange
            | Code::Unavailable
            | Code::DataLoss
    );
    // These codes also mean that a backend is busy. Go's, Java's and Rust's servers word their size limits thus.
    let is_too_large = matches!(status.code(), Code::ResourceExhausted | Code::OutOfRange)
        && ["larger than", "exceeds maximum size", "too large"].iter().any(|words| status.message().contains(words));
    let is_retryable = is_retryable && !is_too_large;
    match std::iter::successors(std::error::Error::source(&status), |error| error.source()).last() {
        Some(cause) => Failure::new(cause, true),
        None => Failure { is_too_large, ..Failure::new(format!("it answered {:?}", status.code()), is_retryable) },
    }
}
