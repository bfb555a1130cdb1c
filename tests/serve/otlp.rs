use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use prost::Message;
use serde_json::json;

use crate::support::collector::{self, Collector, HANG};
use crate::support::{Agent, Launch, Sample, eventually, now};
use crate::{certificate, openai, openai_429};

const PROTOCOLS: [&str; 2] = ["http/protobuf", "grpc"];

/// With no interval set, the only export in a test is the one on SIGTERM.
fn exporting(collector: &Collector, protocol: &str) -> Launch {
    Agent::launch()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
        .env("OTEL_METRIC_EXPORT_INTERVAL", "3600000")
}

/// Each series, with its value unless that moves between a scrape and an export.
fn comparable(samples: &[Sample]) -> BTreeMap<String, Option<f64>> {
    let moving = ["process_", "ratewatch_history_size", "reset_after", "shadow_used", "utilization", "throttle_eta"];
    let entry = |sample: &Sample| {
        let is_still = !moving.iter().any(|part| sample.name.contains(part));
        (format!("{}{:?}", sample.name, sample.labels), is_still.then_some(sample.value))
    };
    samples.iter().map(entry).collect()
}

fn total(collector: &Collector, name: &str) -> f64 {
    collector.samples().iter().filter(|sample| sample.name == name).map(|sample| sample.value).sum()
}

#[test]
fn both_transports_carry_what_a_scrape_does_over_tls_and_flush_on_sigterm() {
    for protocol in PROTOCOLS {
        let tls = certificate();
        let collector = Collector::start(Some(collector::acceptor(&tls, None)));
        let launch = exporting(&collector, protocol);
        let roots = launch.folder.path().join("roots.pem");
        std::fs::write(&roots, &tls.0).unwrap();
        let mut agent = launch
            .env("OTEL_EXPORTER_OTLP_CERTIFICATE", roots)
            .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
            .env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=ignored")
            .env("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "authorization=Basic%20c2VjcmV0, x-tenant=a=b")
            .env("OTEL_SERVICE_NAME", "limits")
            .env("OTEL_RESOURCE_ATTRIBUTES", "region=eu")
            .start();
        let github = json!({"provider": "github", "status": 200, "headers": {"x-ratelimit-limit": 60,
            "x-ratelimit-remaining": 59, "x-ratelimit-reset": now().floor() + 600.0}});
        agent.send(&json!([openai("a", 15000), openai_429("b"), github]));
        let scraped = comparable(&agent.scrape().samples);
        assert!(agent.stop().success());

        assert_eq!(comparable(&collector.samples()), scraped, "{protocol}");
        assert_eq!(total(&collector, "ratelimit_retry_after_seconds_sum"), 7.0);
        let (headers, request) = collector.inbox.received.lock().remove(0);
        assert_eq!([&headers["authorization"], &headers["x-tenant"]], ["Basic c2VjcmV0", "a=b"]);
        assert_eq!(headers.get("content-encoding").or(headers.get("grpc-encoding")).unwrap(), "gzip");
        let resource = request.resource_metrics[0].resource.as_ref().unwrap();
        let resource: BTreeMap<_, _> = resource.attributes.iter().map(collector::text).collect();
        assert_eq!([&resource["service.name"], &resource["region"]], ["limits", "eu"]);
    }
}

#[test]
fn ten_thousand_buckets_arrive_whole_in_messages_that_datadog_takes() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(None);
        let agent = exporting(&collector, protocol).env("OTEL_METRIC_EXPORT_INTERVAL", "1000").start();
        agent.send(&(0..5_000).map(|account| openai(&format!("org-{account}"), 100)).collect());
        let is_whole = |request: &opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest| {
            request.resource_metrics[0].scope_metrics[0].metrics.iter().any(|metric| metric.name == "ratewatch_buckets")
        };
        // The export that is under way may have begun before the captures came.
        collector.inbox.received.lock().clear();
        let exports = || collector.inbox.received.lock().iter().filter(|(_, request)| is_whole(request)).count();
        eventually("a whole export", || (exports() >= 2).then_some(()));
        drop(agent);

        let sizes: Vec<_> = collector.inbox.received.lock().iter().map(|(_, request)| request.encoded_len()).collect();
        assert!(sizes.iter().sum::<usize>() > 4 << 20 && sizes.iter().all(|&size| size < 500_000), "{sizes:?}");
        let limits: Vec<_> =
            collector.samples().into_iter().filter(|sample| sample.name == "ratelimit_limit").collect();
        assert_eq!(comparable(&limits).len(), 10_000, "{protocol}");
    }
}

#[test]
fn a_backend_with_a_smaller_limit_gets_every_delta_once() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(None);
        collector.inbox.max_bytes.store(50_000, Ordering::SeqCst);
        let launch = exporting(&collector, protocol).env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta");
        let mut agent = launch.start();
        agent.send(&(0..300).map(|account| openai(&format!("org-{account}"), 100)).collect());
        assert!(agent.stop().success());
        assert_eq!(total(&collector, "ratelimit_responses_total"), 300.0, "{protocol}");
        assert!(agent.process.log().contains("too large"), "{}", agent.process.log());
    }
}

#[test]
fn deltas_add_up_through_an_outage_and_export_recovers() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(None);
        let agent = exporting(&collector, protocol)
            .env("OTEL_METRIC_EXPORT_INTERVAL", "100")
            .env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "Delta")
            .start();
        let failures = || agent.scrape().sum("ratewatch_otlp_export_failures_total", &[]);
        for (sent, outage) in [(1.0, 429), (2.0, 503), (3.0, 500)] {
            collector.inbox.answer.store(outage, Ordering::SeqCst);
            let before = failures();
            agent.send(&openai_429("org"));
            eventually("exports to fail", || (failures() >= before + 2.0).then_some(()));
            collector.inbox.answer.store(200, Ordering::SeqCst);
            eventually("export to recover", || (total(&collector, "ratelimit_throttled_total") >= sent).then_some(()));
        }
        let messages = collector.inbox.received.lock().len();
        eventually("more exports", || (collector.inbox.received.lock().len() > messages + 2).then_some(()));
        assert_eq!(total(&collector, "ratelimit_throttled_total"), 3.0, "{protocol}");
        assert_eq!(total(&collector, "ratelimit_retry_after_seconds_count"), 3.0, "{protocol}");
    }
}

#[test]
fn a_collector_that_hangs_holds_up_neither_ingest_nor_the_exit() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(None);
        collector.inbox.answer.store(HANG, Ordering::SeqCst);
        let mut agent = exporting(&collector, protocol)
            .env("OTEL_METRIC_EXPORT_INTERVAL", "1")
            .env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
            .start();
        (0..20).for_each(|_| agent.send(&openai("org", 100)));
        assert_eq!(agent.scrape().sum("ratelimit_responses_total", &[]), 20.0);
        assert!(agent.stop().success());
        assert!(agent.process.log().contains("gave up waiting for the last flush"));
    }
}

#[test]
fn export_can_be_turned_off() {
    let collector = Collector::start(None);
    for (name, value) in
        [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_METRICS_EXPORTER", "none"), ("OTEL_EXPORTER_OTLP_ENDPOINT", "")]
    {
        assert!(exporting(&collector, "grpc").env(name, value).start().stop().success());
    }
    assert_eq!(collector.samples(), []);
}

#[test]
fn a_collector_that_asks_for_a_client_certificate_is_given_it() {
    let (server, client) = (certificate(), certificate());
    for (protocol, has_identity) in PROTOCOLS.into_iter().flat_map(|protocol| [(protocol, true), (protocol, false)]) {
        let collector = Collector::start(Some(collector::acceptor(&server, Some(&client.0))));
        let mut launch = exporting(&collector, protocol);
        let files = [("CERTIFICATE", &server.0), ("CLIENT_CERTIFICATE", &client.0), ("CLIENT_KEY", &client.1)];
        for (name, pem) in files.into_iter().take(if has_identity { 3 } else { 1 }) {
            let path = launch.folder.path().join(name);
            std::fs::write(&path, pem).unwrap();
            launch = launch.env(&format!("OTEL_EXPORTER_OTLP_{name}"), path);
        }
        let mut agent = launch.start();
        agent.send(&openai("a", 15000));
        assert!(agent.stop().success());
        assert_eq!(total(&collector, "ratelimit_responses_total"), f64::from(has_identity), "{protocol}");
    }
}
