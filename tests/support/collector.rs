//! An OTLP receiver for both transports, which keeps what it is sent.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{Gauge, Metric, Sum, number_data_point};
use parking_lot::Mutex;
use prost::Message;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use tokio_util::either::Either;

use super::Sample;

/// As an answer: take the request, and never reply.
pub const HANG: u16 = 0;
/// As an answer: accept the request, and keep nothing.
pub const DISCARD: u16 = 1;

#[derive(Clone)]
pub struct Inbox {
    pub received: Arc<Mutex<Vec<(HeaderMap, ExportMetricsServiceRequest)>>>,
    /// The HTTP status to answer with.
    pub answer: Arc<AtomicU16>,
    /// A larger message is rejected.
    pub max_bytes: Arc<AtomicUsize>,
}

pub struct Collector {
    pub url: String,
    pub inbox: Inbox,
    _runtime: tokio::runtime::Runtime,
}

impl Collector {
    pub fn start(tls: Option<tokio_rustls::TlsAcceptor>) -> Self {
        let inbox = Inbox {
            received: Arc::default(),
            answer: Arc::new(AtomicU16::new(200)),
            max_bytes: Arc::new(usize::MAX.into()),
        };
        let grpc = MetricsServiceServer::new(inbox.clone()).accept_compressed(tonic::codec::CompressionEncoding::Gzip);
        let router = axum::Router::new()
            .route("/v1/metrics", axum::routing::post(over_http))
            .layer(DefaultBodyLimit::max(4 << 20))
            .route_service("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", grpc)
            .with_state(inbox.clone());
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stream = match &tls {
                    Some(tls) => tls.accept(stream).await.map(Either::Left),
                    None => Ok(Either::Right(stream)),
                };
                let (Ok(stream), service) = (stream, TowerToHyperService::new(router.clone())) else { continue };
                tokio::spawn(
                    Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).into_owned(),
                );
            }
        });
        Self { url, inbox, _runtime: runtime }
    }

    /// Everything received, named as Prometheus' OTLP translation would.
    pub fn samples(&self) -> Vec<Sample> {
        let received = self.inbox.received.lock();
        let scopes = received.iter().flat_map(|(_, request)| &request.resource_metrics).flat_map(|r| &r.scope_metrics);
        scopes.flat_map(|scope| &scope.metrics).flat_map(translate).collect()
    }
}

impl Inbox {
    async fn take(&self, headers: HeaderMap, request: ExportMetricsServiceRequest) -> StatusCode {
        match self.answer.load(Ordering::SeqCst) {
            HANG => std::future::pending().await,
            DISCARD => StatusCode::OK,
            200 if request.encoded_len() > self.max_bytes.load(Ordering::SeqCst) => StatusCode::PAYLOAD_TOO_LARGE,
            200 => {
                self.received.lock().push((headers, request));
                StatusCode::OK
            }
            status => StatusCode::from_u16(status).unwrap(),
        }
    }
}

async fn over_http(State(inbox): State<Inbox>, headers: HeaderMap, body: Bytes) -> StatusCode {
    if inbox.answer.load(Ordering::SeqCst) == DISCARD {
        return StatusCode::OK;
    }
    let mut plain = body.to_vec();
    if headers.contains_key("content-encoding") {
        plain.clear();
        flate2::read::GzDecoder::new(&body[..]).read_to_end(&mut plain).unwrap();
    }
    inbox.take(headers, ExportMetricsServiceRequest::decode(&plain[..]).unwrap()).await
}

#[tonic::async_trait]
impl MetricsService for Inbox {
    async fn export(
        &self,
        request: tonic::Request<ExportMetricsServiceRequest>,
    ) -> Result<tonic::Response<ExportMetricsServiceResponse>, tonic::Status> {
        let (metadata, _, request) = request.into_parts();
        match self.take(metadata.into_headers(), request).await {
            StatusCode::OK => Ok(ExportMetricsServiceResponse::default().into()),
            StatusCode::PAYLOAD_TOO_LARGE => Err(tonic::Status::resource_exhausted("received message larger than max")),
            _ => Err(tonic::Status::unavailable("busy")),
        }
    }
}

/// With a `client` certificate, it lets in only its holder.
pub fn acceptor((certificate, key): &(String, String), client: Option<&str>) -> tokio_rustls::TlsAcceptor {
    let builder = rustls::ServerConfig::builder_with_provider(ratewatch::outbound::install_crypto());
    let parse = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(parse(client)).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), ratewatch::outbound::install_crypto())
            .build()
            .unwrap()
    });
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_client_cert_verifier(verifier);
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let mut config = builder.with_single_cert(vec![parse(certificate)], key).unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Arc::new(config).into()
}

pub fn text(pair: &KeyValue) -> (String, String) {
    let Some(any_value::Value::StringValue(value)) = &pair.value.as_ref().unwrap().value else { panic!("{pair:?}") };
    (pair.key.clone(), value.clone())
}

fn translate(metric: &Metric) -> Vec<Sample> {
    let mut name = metric.name.clone();
    let unit = match &*metric.unit {
        "" => "",
        "s" => "_seconds",
        "By" => "_bytes",
        other => panic!("{name} has the unit {other}"),
    };
    for suffix in [unit, if matches!(metric.data, Some(Data::Sum(_))) { "_total" } else { "" }] {
        if !name.contains(suffix) {
            name.push_str(suffix);
        }
    }
    let sample = |suffix: &str, attributes: &[KeyValue], value| Sample {
        name: format!("{name}{suffix}"),
        labels: attributes.iter().map(text).collect(),
        value,
    };
    let mut samples = Vec::new();
    match metric.data.as_ref().unwrap() {
        Data::Gauge(Gauge { data_points }) | Data::Sum(Sum { data_points, .. }) => {
            for point in data_points {
                let Some(number_data_point::Value::AsDouble(value)) = point.value else { panic!("{point:?}") };
                assert!(point.start_time_unix_nano <= point.time_unix_nano);
                samples.push(sample("", &point.attributes, value));
            }
        }
        Data::Histogram(histogram) => {
            for point in &histogram.data_points {
                let bounds = point.explicit_bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
                for (index, bound) in bounds.enumerate() {
                    samples.push(sample(
                        "_bucket",
                        &point.attributes,
                        point.bucket_counts[..=index].iter().sum::<u64>() as f64,
                    ));
                    samples.last_mut().unwrap().labels.insert("le".to_owned(), bound);
                }
                samples.push(sample("_sum", &point.attributes, point.sum.unwrap()));
                samples.push(sample("_count", &point.attributes, point.count as f64));
            }
        }
        other => panic!("{other:?}"),
    }
    samples
}
