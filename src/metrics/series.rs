use strum::VariantArray;

use super::catalog::{self, Metric};
use super::{Series, Sink, Value};
use crate::engine::{ClientCounts, Histogram, Row, ScopeSnapshot, Snapshot};
use crate::model::{BucketKey, Outcome};

type Reading<T> = (&'static Metric, fn(&T) -> Option<f64>);

const BUCKET_GAUGES: [Reading<Row>; 14] = [
    (catalog::LIMIT, |row| row.limit),
    (catalog::REMAINING, |row| row.remaining),
    (catalog::RESET_AFTER, |row| row.reset_after),
    (catalog::RESET_AT, |row| row.reset_at),
    (catalog::WINDOW, |row| row.window),
    (catalog::LAST_SEEN, |row| Some(row.last_seen)),
    (catalog::HEADROOM, |row| row.headroom),
    (catalog::HEADROOM_MIN, |row| row.headroom_min),
    (catalog::SHADOW_USED, |row| row.shadow_used),
    (catalog::UTILIZATION, |row| row.utilization),
    (catalog::THROTTLE_ETA, |row| row.throttle_eta),
    (catalog::THROTTLE_PROBABILITY, |row| row.throttle_probability),
    (catalog::THROTTLE_PREDICTED, |row| Some(f64::from(row.throttle_predicted))),
    (catalog::LIMIT_DECLARED, |row| row.declared.then_some(1.0)),
];

const CLIENT_COUNTERS: [Reading<ClientCounts>; 3] = [
    (catalog::TOKENS, |counts| counts.tokens),
    (catalog::HEADERS_MISSING, |counts| Some(counts.headers_missing as f64)),
    (catalog::RETRY_AFTER_MISSING, |counts| Some(counts.retry_after_missing as f64)),
];

pub fn walk_snapshot(snapshot: &Snapshot, sink: &mut impl Sink) {
    for (metric, read) in BUCKET_GAUGES {
        let mut family = Family::start(metric, sink);
        for row in &snapshot.rows {
            family.number(&[&row.provider, &row.account, &row.model, &row.bucket], None, read(row));
        }
    }
    walk_refusals(&snapshot.scopes, sink);
    walk_clients(&snapshot.scopes, sink);
    walk_scopes(&snapshot.scopes, sink);
    walk_totals(snapshot, sink);
}

fn walk_refusals(scopes: &[ScopeSnapshot], sink: &mut impl Sink) {
    let all = || scopes.iter().flat_map(|scope| scope.refusals.iter().map(move |refusals| (&scope.id, refusals)));
    let mut family = Family::start(catalog::LAST_THROTTLED, sink);
    for (id, refusals) in all() {
        let account = refusals.key.account(&id.account);
        family.number(&[&id.provider, &account, &id.model, &refusals.key.bucket], None, refusals.last_throttled);
    }
    let mut family = Family::start(catalog::RETRY_AFTER, sink);
    for (id, refusals) in all() {
        let Some(waits) = &refusals.waits else { continue };
        let account = refusals.key.account(&id.account);
        family.histogram(&[&id.provider, &account, &id.model, &refusals.key.bucket], Some(refusals.since), waits);
    }
}

fn walk_clients(scopes: &[ScopeSnapshot], sink: &mut impl Sink) {
    let all = || scopes.iter().flat_map(|scope| scope.clients.iter().map(move |counts| (&scope.id, counts)));
    let mut family = Family::start(catalog::THROTTLED, sink);
    let unknown = BucketKey::UNKNOWN;
    for (id, counts) in all() {
        let named = counts.throttled.iter().map(|(key, count)| (key, *count));
        for (key, count) in named.chain([(&unknown, counts.throttled_unknown)]) {
            let labels: [&str; 5] = [&id.provider, &key.account(&id.account), &id.model, &key.bucket, &counts.client];
            family.number(&labels, Some(counts.since), Some(count as f64));
        }
    }
    let mut family = Family::start(catalog::RESPONSES, sink);
    for (id, counts) in all() {
        for (outcome, count) in Outcome::VARIANTS.iter().zip(counts.responses) {
            let labels = [&id.provider, &id.account, &id.model, &counts.client, <&str>::from(outcome)];
            family.number(&labels, Some(counts.since), Some(count as f64));
        }
    }
    for (metric, read) in CLIENT_COUNTERS {
        let mut family = Family::start(metric, sink);
        for (id, counts) in all() {
            family.number(&[&id.provider, &id.account, &id.model, &counts.client], Some(counts.since), read(counts));
        }
    }
}

fn walk_scopes(scopes: &[ScopeSnapshot], sink: &mut impl Sink) {
    let mut family = Family::start(catalog::UNREAD_HEADERS, sink);
    for ScopeSnapshot { id, unread_headers, since, .. } in scopes {
        for (header, count) in unread_headers {
            family.number(&[&id.provider, &id.account, &id.model, header], Some(*since), Some(*count as f64));
        }
    }
    let mut family = Family::start(catalog::CLOCK_SKEW, sink);
    for ScopeSnapshot { id, clock_skew, .. } in scopes {
        family.number(&[&id.provider, &id.account, &id.model], None, *clock_skew);
    }
}

fn walk_totals(Snapshot { totals, rows, .. }: &Snapshot, sink: &mut impl Sink) {
    let mut family = Family::start(catalog::FORECAST_STORMS, sink);
    for (provider, grades) in &totals.grades {
        family.number(&[provider, "warned"], None, Some(grades.warned as f64));
        family.number(&[provider, "missed"], None, Some(grades.missed as f64));
    }
    let mut family = Family::start(catalog::FORECAST_FALSE, sink);
    for (provider, grades) in &totals.grades {
        family.number(&[provider], None, Some(grades.false_warnings as f64));
    }
    let mut family = Family::start(catalog::FORECAST_LEAD, sink);
    for (provider, grades) in &totals.grades {
        family.histogram(&[provider], None, &grades.lead);
    }
    for (metric, value) in [
        (catalog::BUCKETS, rows.len() as f64),
        (catalog::SERIES, totals.series as f64),
        (catalog::MAX_SERIES, totals.max_series as f64),
        (catalog::OVERFLOWS, totals.overflows as f64),
    ] {
        Family::start(metric, sink).number(&[], None, Some(value));
    }
}

struct Family<'a, S> {
    label_names: &'static [&'static str],
    sink: &'a mut S,
}

impl<'a, S: Sink> Family<'a, S> {
    fn start(metric: &'static Metric, sink: &'a mut S) -> Self {
        sink.family(metric.name, metric.kind, metric.help);
        Self { label_names: metric.labels, sink }
    }

    /// A series is absent while its value is unknown.
    fn number(&mut self, label_values: &[&str], since: Option<f64>, value: Option<f64>) {
        if let Some(value) = value.map(Value::Number) {
            self.sink.series(Series { label_names: self.label_names, label_values, since, value });
        }
    }

    fn histogram(&mut self, label_values: &[&str], since: Option<f64>, histogram: &Histogram) {
        let value = Value::Histogram { bounds: histogram.bounds, counts: &histogram.counts, sum: histogram.sum };
        self.sink.series(Series { label_names: self.label_names, label_values, since, value });
    }
}
