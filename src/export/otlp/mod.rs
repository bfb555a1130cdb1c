//! OTLP metrics export.
//!
//! The messages are built from the snapshot. The SDK's own pipeline cannot forget a histogram's series or split an
//! export, so it would disagree with `/metrics` and outgrow what a Collector takes.

mod deltas;
mod encode;
mod target;
mod transport;

pub use target::Target;

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use prometheus::IntCounter;
use tokio::runtime::Handle;
use tokio::time::Instant;
use tracing::{info, warn};

use self::deltas::Deltas;
use self::encode::Encoder;
use self::transport::{Failure, Transport};
use crate::agent::{Agent, NO_LABELS};
use crate::metrics::catalog;
use crate::outbound;

/// The longest that a collector's Retry-After is obeyed.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Under the smallest limit of the common backends, which is Datadog's 500 kB.
const USUAL_MESSAGE_BYTES: usize = 450_000;
/// A backend that rejects even this has some other reason.
const SMALLEST_MESSAGE_BYTES: usize = 4096;

/// Exports on a thread of its own until the agent has drained, and once more then.
pub fn start(agent: &Arc<Agent>, target: Option<Target>) -> anyhow::Result<()> {
    let counter = |metric| agent.instruments.counter(metric).with_label_values(NO_LABELS);
    let (exports, failures) = (counter(catalog::EXPORTS), counter(catalog::EXPORT_FAILURES));
    let Some(target) = target else { return Ok(()) };
    info!("exporting OTLP to {} every {:?}", outbound::display_url(&target.url), target.interval);
    let attributes = ResourceAttributesWithSchema::from(&target.resource).attributes.0;
    let exporter = Exporter {
        agent: agent.clone(),
        runtime: Handle::current(),
        transport: Transport::new(&target)?,
        resource: Resource { attributes, ..Default::default() },
        target,
        exports,
        failures,
    };
    agent.writers.spawn_blocking(move || exporter.run());
    Ok(())
}

struct Exporter {
    agent: Arc<Agent>,
    runtime: Handle,
    target: Target,
    transport: Transport,
    resource: Resource,
    exports: IntCounter,
    failures: IntCounter,
}

impl Exporter {
    fn run(self) {
        let mut deltas = self.target.is_delta.then(Deltas::default);
        let mut due = Instant::now() + self.target.interval;
        let (mut last_cause, mut max_bytes) = (None, USUAL_MESSAGE_BYTES);
        loop {
            let is_last =
                self.runtime.block_on(self.agent.drained.run_until_cancelled(tokio::time::sleep_until(due))).is_none();
            due = Instant::now() + self.target.interval;
            let failure = loop {
                match self.export(deltas.as_mut(), max_bytes, is_last) {
                    Err(failure) if failure.is_too_large && max_bytes / 2 >= SMALLEST_MESSAGE_BYTES => max_bytes /= 2,
                    result => break result.err(),
                }
                info!("the OTLP backend rejected a message as too large; sending about {max_bytes} bytes at a time");
            };
            if failure.as_ref().is_some_and(|failure| failure.is_too_large) {
                max_bytes = USUAL_MESSAGE_BYTES;
            }
            if let Some(pause) = failure.as_ref().and_then(|failure| failure.retry_after) {
                due = due.max(Instant::now() + pause.min(LONGEST_PAUSE));
            }
            let cause = failure.map(|failure| failure.cause);
            if cause.is_some() { &self.failures } else { &self.exports }.inc();
            match &cause {
                _ if cause == last_cause => {}
                Some(cause) => warn!("OTLP export to {} failed: {cause}", outbound::display_url(&self.target.url)),
                None => info!("OTLP export has recovered"),
            }
            last_cause = cause;
            if is_last {
                return;
            }
        }
    }

    fn export(&self, deltas: Option<&mut Deltas>, max_bytes: usize, is_last: bool) -> Result<(), Failure> {
        let mut result = Ok(());
        let mut encoder = Encoder::new(self.agent.now(), self.agent.clock.started(), max_bytes, deltas, |metrics| {
            match self.runtime.block_on(self.deliver(metrics, is_last)) {
                Ok(0) => return true,
                // The rest of the message was taken, and sending it again would not help.
                Ok(_) => {
                    result = Err(Failure::new("it rejected some data points", false));
                    return true;
                }
                Err(failure) => result = Err(failure),
            }
            false
        });
        self.agent.export(&mut encoder);
        encoder.finish();
        result
    }

    async fn deliver(&self, metrics: Vec<Metric>, is_last: bool) -> Result<i64, Failure> {
        let scope = InstrumentationScope {
            name: env!("CARGO_PKG_NAME").to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Default::default()
        };
        let scope_metrics = vec![ScopeMetrics { scope: Some(scope), metrics, ..Default::default() }];
        let resource_metrics =
            ResourceMetrics { resource: Some(self.resource.clone()), scope_metrics, ..Default::default() };
        let request = ExportMetricsServiceRequest { resource_metrics: vec![resource_metrics] };
        // Past one interval, fresh data is worth more than another try with this.
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_jitter()
            .with_total_delay(Some(self.target.interval));
        let sending = (|| self.transport.send(&request))
            .retry(backoff)
            .when(|failure| failure.is_retryable && failure.retry_after.is_none() && !is_last);
        let superseded = async {
            self.agent.drained.cancelled().await;
            // Time for a healthy collector to answer, so that the last export does not repeat these deltas.
            tokio::time::sleep(Duration::from_millis(500)).await;
        };
        tokio::select! {
            result = sending => result,
            () = superseded, if !is_last => Err(Failure::new("the agent is stopping", false)),
        }
    }
}
