use prometheus::proto::{Histogram, MetricFamily, MetricType};

use super::sink::{Kind, Series, Sink, Value};

/// Walks the agent's own instruments.
pub fn walk_registry(families: &[MetricFamily], sink: &mut impl Sink) {
    for family in families {
        let kind = match family.get_field_type() {
            MetricType::COUNTER => Kind::Counter,
            MetricType::HISTOGRAM => Kind::Histogram,
            _ => Kind::Gauge,
        };
        sink.family(family.name(), kind, family.help());
        for metric in family.get_metric() {
            let (names, values): (Vec<_>, Vec<_>) =
                metric.get_label().iter().map(|label| (label.name(), label.value())).unzip();
            let mut emit = |value: Value<'_>| {
                sink.series(Series { label_names: &names, label_values: &values, since: None, value })
            };
            match kind {
                Kind::Counter => emit(Value::Number(metric.get_counter().get_value())),
                Kind::Gauge => emit(Value::Number(metric.get_gauge().get_value())),
                Kind::Histogram => {
                    let (bounds, counts) = per_bucket(metric.get_histogram());
                    emit(Value::Histogram {
                        bounds: &bounds,
                        counts: &counts,
                        sum: metric.get_histogram().get_sample_sum(),
                    });
                }
            }
        }
    }
}

fn per_bucket(histogram: &Histogram) -> (Vec<f64>, Vec<u64>) {
    let buckets = histogram.get_bucket();
    let cumulative = buckets.iter().map(|bucket| bucket.cumulative_count()).chain([histogram.get_sample_count()]);
    let counts = cumulative.scan(0, |below, count| Some(count - std::mem::replace(below, count))).collect();
    (buckets.iter().map(|bucket| bucket.upper_bound()).collect(), counts)
}
