//! Series to OTLP messages, each of a bounded size.

use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, Gauge, Histogram, HistogramDataPoint, Metric, NumberDataPoint, Sum, number_data_point,
};
use prost::Message;

use super::deltas::{Deltas, Total};
use crate::metrics::{Kind, Series, Sink, Value};
use crate::model::{Now, Steady};

/// The tag and length before each point.
const FRAMING_BYTES: usize = 3;

pub struct Encoder<'a, F> {
    now: Now,
    /// When the agent started.
    started: Steady,
    deltas: Option<&'a mut Deltas>,
    /// The current family, with no points.
    family: Metric,
    metrics: Vec<Metric>,
    bytes: usize,
    /// A message is sent once it has this many.
    max_bytes: usize,
    /// Says whether the message was delivered. After one that was not, the rest wait for the next export.
    deliver: F,
    has_failed: bool,
}

impl<'a, F: FnMut(Vec<Metric>) -> bool> Encoder<'a, F> {
    pub fn new(now: Now, started: Steady, max_bytes: usize, deltas: Option<&'a mut Deltas>, deliver: F) -> Self {
        Self {
            now,
            started,
            deltas,
            family: Metric::default(),
            metrics: Vec::new(),
            bytes: 0,
            max_bytes,
            deliver,
            has_failed: false,
        }
    }

    pub fn finish(mut self) {
        if !self.metrics.is_empty() {
            self.flush();
        }
        if let Some(deltas) = self.deltas.filter(|_| !self.has_failed) {
            deltas.forget_older(self.now.steady);
        }
    }

    fn flush(&mut self) {
        self.has_failed = !(self.deliver)(std::mem::take(&mut self.metrics));
        self.bytes = 0;
        if let Some(deltas) = &mut self.deltas {
            deltas.finish_message(!self.has_failed);
        }
    }

    fn total(&mut self, series: &Series<'_>) -> Total {
        let total =
            Total::new(series.value, series.since.unwrap_or(self.started).min(self.now.steady), self.now.steady);
        match &mut self.deltas {
            Some(deltas) if !matches!(self.family.data, Some(Data::Gauge(_))) => {
                deltas.undelivered(&self.family.name, series, total)
            }
            _ => total,
        }
    }
}

impl<F: FnMut(Vec<Metric>) -> bool> Sink for Encoder<'_, F> {
    /// Names are Prometheus' own, which its translation leaves alone. A unit of `1` would add `_ratio`, so none is set.
    fn family(&mut self, name: &str, kind: Kind, help: &str) {
        let aggregation_temporality =
            if self.deltas.is_some() { AggregationTemporality::Delta } else { AggregationTemporality::Cumulative }
                .into();
        let data = match kind {
            Kind::Gauge => Data::Gauge(Gauge::default()),
            Kind::Counter => Data::Sum(Sum { data_points: Vec::new(), aggregation_temporality, is_monotonic: true }),
            Kind::Histogram => Data::Histogram(Histogram { data_points: Vec::new(), aggregation_temporality }),
        };
        let unit = [("_seconds", "s"), ("_bytes", "By")].into_iter().find(|(suffix, _)| name.ends_with(suffix));
        self.family = Metric {
            name: name.to_owned(),
            description: help.to_owned(),
            unit: unit.map_or("", |(_, unit)| unit).to_owned(),
            data: Some(data),
            ..Metric::default()
        };
    }

    fn series(&mut self, series: Series<'_>) {
        if self.has_failed {
            return;
        }
        if self.metrics.last().is_none_or(|metric| metric.name != self.family.name) {
            self.bytes += self.family.encoded_len();
            self.metrics.push(self.family.clone());
        }
        let total = self.total(&series);
        let nanos = |steady| (self.now.to_wall(steady).0 * 1e6) as u64 * 1000;
        let (start_time_unix_nano, time_unix_nano) = (nanos(total.start), nanos(total.end));
        let attributes = series.labels().map(attribute).collect();
        match (self.metrics.last_mut().and_then(|metric| metric.data.as_mut()), series.value) {
            (Some(Data::Histogram(histogram)), Value::Histogram { bounds, .. }) => {
                let point = HistogramDataPoint {
                    attributes,
                    start_time_unix_nano,
                    time_unix_nano,
                    count: total.counts.iter().sum(),
                    sum: Some(total.sum),
                    bucket_counts: total.counts.to_vec(),
                    explicit_bounds: bounds.to_vec(),
                    ..Default::default()
                };
                self.bytes += point.encoded_len() + FRAMING_BYTES;
                histogram.data_points.push(point);
            }
            (Some(Data::Gauge(Gauge { data_points }) | Data::Sum(Sum { data_points, .. })), _) => {
                let value = Some(number_data_point::Value::AsDouble(total.sum));
                let point =
                    NumberDataPoint { attributes, start_time_unix_nano, time_unix_nano, value, ..Default::default() };
                self.bytes += point.encoded_len() + FRAMING_BYTES;
                data_points.push(point);
            }
            _ => unreachable!("a series is of its family's kind"),
        }
        if self.bytes >= self.max_bytes {
            self.flush();
        }
    }
}

fn attribute((name, value): (&str, &str)) -> KeyValue {
    let value = Some(AnyValue { value: Some(any_value::Value::StringValue(value.to_owned())) });
    KeyValue { key: name.to_owned(), value, ..Default::default() }
}
