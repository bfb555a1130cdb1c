//! Every metric that the agent exports, beside `process_*`. A new metric is one row here.

use super::sink::{Kind, Series, Sink, Value};
use super::snapshot::Snapshot;
use super::source::Per;
use super::source::Source::{self, *};

#[derive(Debug)]
pub struct Metric {
    /// As Prometheus shows it.
    pub name: &'static str,
    pub kind: Kind,
    pub labels: &'static [&'static str],
    pub help: &'static str,
    source: Source,
}

impl Metric {
    /// The others are made by the running agent.
    pub fn is_in_snapshot(&self) -> bool {
        !matches!(self.source, Agent(_))
    }
}

macro_rules! catalog {
    ($($row:ident: $kind:ident $name:literal, $source:expr, $help:literal;)*) => {
        $(pub const $row: &Metric =
            &Metric { name: $name, kind: Kind::$kind, labels: Source::labels(&$source), help: $help, source: $source };)*
        pub const ALL: &[&Metric] = &[$($row),*];
    };
}

catalog! {
    LIMIT: Gauge "ratelimit_limit", Bucket(|row| row.limit), "The size of the bucket.";
    REMAINING: Gauge "ratelimit_remaining", Bucket(|row| row.remaining), "What was left in the newest report, by the provider's order.";
    RESET_AFTER: Gauge "ratelimit_reset_after_seconds", Bucket(|row| row.reset_after), "Time until the reset. Counts down and stops at 0.";
    RESET_AT: Gauge "ratelimit_reset_timestamp_seconds", Bucket(|row| row.reset_at), "When the bucket resets.";
    WINDOW: Gauge "ratelimit_window_seconds", Bucket(|row| row.window), "The period that the limit is for.";
    LAST_SEEN: Gauge "ratelimit_last_seen_timestamp_seconds", Bucket(|row| Some(row.last_seen)), "When a response last reported the bucket.";
    HEADROOM: Gauge "ratelimit_headroom_ratio", Bucket(|row| row.headroom), "Remaining over limit. 1 once the bucket is silent and has reset.";
    HEADROOM_MIN: Gauge "ratelimit_headroom_min_ratio", Bucket(|row| row.headroom_min), "The lowest headroom of the last 60 s.";
    SHADOW_USED: Gauge "ratelimit_shadow_used", Bucket(|row| row.shadow_used), "Units spent in the trailing window, by every consumer.";
    UTILIZATION: Gauge "ratelimit_utilization_ratio", Bucket(|row| row.utilization), "Demand over the rate that the limit sustains. Above 1 the bucket drains.";
    THROTTLE_ETA: Gauge "ratelimit_throttle_eta_seconds", Bucket(|row| row.throttle_eta), "Forecast time until throttling. Absent if none is in sight.";
    THROTTLE_PROBABILITY: Gauge "ratelimit_throttle_probability", Bucket(|row| row.throttle_probability), "The chance, from 0 to 1, of a refusal within the forecast horizon.";
    THROTTLE_PREDICTED: Gauge "ratelimit_throttle_predicted", Bucket(|row| Some(row.throttle_predicted.into())), "1 if throttling is expected within the forecast horizon, else 0.";
    LIMIT_DECLARED: Gauge "ratelimit_limit_declared", Bucket(|row| row.declared.then_some(1.0)), "1 on a bucket whose limit comes from the config. Absent on others.";
    ADVISORY: Gauge "ratelimit_advisory", Bucket(|row| row.advisory.then_some(1.0)), "1 on a bucket that the provider reports and refuses no call for. Absent on others.";
    AMBIGUOUS: Gauge "ratelimit_ambiguous", Bucket(|row| row.ambiguous.then_some(1.0)), "1 on a bucket that shows the lowest of several quotas which the captures do not tell apart. Absent on others.";
    SPEND_SHARE: Gauge "ratelimit_spend_share_ratio", Spenders, "A client's share of what is being spent now, for the three largest.";
    SPEND_UNACCOUNTED: Gauge "ratelimit_spend_unaccounted_ratio", Bucket(|row| row.unaccounted_share), "The share of what is being spent now that no capture accounts for. Absent below a fifth.";
    LAST_THROTTLED: Gauge "ratelimit_last_throttled_timestamp_seconds", Refusals(|refusals| refusals.last_throttled.map(Value::Number)), "When a response was last throttled.";
    RETRY_AFTER: Histogram "ratelimit_retry_after_seconds", Refusals(|refusals| refusals.waits.as_ref().map(Value::from)), "Waits asked for on refusals, by the bucket that ran out.";
    THROTTLED: Counter "ratelimit_throttled_total", Throttles, "Throttled responses, by the bucket that ran out.";
    RESPONSES: Counter "ratelimit_responses_total", Outcomes, "Responses, by outcome.";
    TOKENS: Counter "ratelimit_tokens_total", Client(|counts| counts.tokens), "Tokens used, where captures say.";
    HEADERS_MISSING: Counter "ratelimit_headers_missing_total", Client(|counts| Some(counts.headers_missing as f64)), "Responses without the headers that their provider and endpoint send.";
    RETRY_AFTER_MISSING: Counter "ratelimit_retry_after_missing_total", Client(|counts| Some(counts.retry_after_missing as f64)), "Throttled responses that did not say how long to wait.";
    UNREAD_HEADERS: Counter "ratelimit_unread_headers_total", UnreadHeaders, "Headers that look like rate limits but were not understood.";
    CLOCK_SKEW: Gauge "ratelimit_clock_skew_seconds", Scope(|scope| scope.clock_skew), "The sender's clock minus the provider's Date.";

    FORECAST_STORMS: Counter "ratelimit_forecast_storms_total", StormResults, "Storms, by whether the forecast warned of them or missed them.";
    FORECAST_FALSE: Counter "ratelimit_forecast_false_warnings_total", Provider(|grades| Value::Number(grades.false_warnings as f64)), "Warnings that no throttle followed.";
    FORECAST_LEAD: Histogram "ratelimit_forecast_lead_seconds", Provider(|grades| Value::from(&grades.lead)), "Time from a warning to the first throttle.";

    ACQUIRES: Counter "ratelimit_acquires_total", Agent(&["provider", "result"]), "Answers to acquire requests.";
    ACQUIRE_QUEUE: Gauge "ratelimit_acquire_queue_depth", Agent(&["provider"]), "Calls that are waiting for room.";
    ACQUIRE_WAIT: Histogram "ratelimit_acquire_wait_seconds", Agent(&["provider"]), "How long granted calls waited.";
    RESERVATIONS_EXPIRED: Counter "ratelimit_reservations_expired_total", Agent(&[]), "Reservations that no capture settled in time.";

    PROBE_VERDICT: Gauge "ratelimit_probe_verdict", Agent(&["probe", "provider", "verdict"]), "1 for a scheduled probe's latest verdict, 0 for the others.";
    PROBE_TIME: Gauge "ratelimit_probe_timestamp_seconds", Agent(&["probe", "provider"]), "When a scheduled probe last ran.";
    POLLS: Counter "ratewatch_polls_total", Agent(&["poll", "result"]), "Polls of configured URLs: ok or failed.";

    BUILD: Gauge "ratewatch_build_info", Agent(&["version"]), "Always 1.";
    CAPTURES: Counter "ratewatch_captures_total", Agent(&["source"]), "Captures accepted.";
    LAST_CAPTURE: Gauge "ratewatch_last_capture_timestamp_seconds", Agent(&["source"]), "When a capture was last accepted.";
    DROPPED: Counter "ratewatch_dropped_total", Agent(&["reason"]), "Records rejected.";
    REFUSED: Counter "ratewatch_requests_refused_total", Agent(&["reason"]), "Whole requests and connections that the agent rejected.";
    SPANS_HELD: Gauge "ratewatch_spans_held", Agent(&[]), "Responses from spans that are waiting for their parent's model.";
    SPANS_UNJOINED: Counter "ratewatch_spans_unjoined_total", Agent(&["reason"]), "Responses from spans that were counted without their parent's model.";
    SPANS_DUPLICATE: Counter "ratewatch_spans_duplicate_total", Agent(&[]), "Responses from spans that had come before, and were not counted again.";
    BUCKETS: Gauge "ratewatch_buckets", Total(|all| all.rows.len() as f64), "Live buckets.";
    SERIES: Gauge "ratewatch_series", Total(|all| all.totals.series as f64), "Series that the agent has made room for.";
    MAX_SERIES: Gauge "ratewatch_series_limit", Total(|all| all.totals.max_series as f64), "The most series that the agent makes room for.";
    OVERFLOWS: Counter "ratewatch_series_overflows_total", Total(|all| all.totals.overflows as f64), "Times that a name or a reading was not kept for want of room.";
    UNMATCHED_LIMITS: Gauge "ratewatch_config_unmatched_limits", Total(|all| all.totals.unmatched_limits.len() as f64), "Rows of limits in the config that no call has matched.";
    EXPORTS: Counter "ratewatch_otlp_exports_total", Agent(&[]), "OTLP exports that were delivered whole.";
    EXPORT_FAILURES: Counter "ratewatch_otlp_export_failures_total", Agent(&[]), "OTLP exports that were not.";
    HISTORY_UP: Gauge "ratewatch_history_up", Agent(&[]), "1 while history is being written, 0 while it cannot be.";
    HISTORY_SIZE: Gauge "ratewatch_history_size_bytes", Agent(&[]), "The size of the history on disk.";
    HISTORY_FAILURES: Counter "ratewatch_history_failures_total", Agent(&["reason"]), "Times that history could not be kept.";
    BATCHES_DUPLICATE: Counter "ratewatch_batches_duplicate_total", Agent(&[]), "Batches of captures that were sent again, and were not counted again.";
    NOTIFICATIONS: Counter "ratewatch_notifications_total", Agent(&["result"]), "Messages to webhooks: sent, failed or dropped.";
    CONFIG_OK: Gauge "ratewatch_config_last_reload_successful", Agent(&[]), "0 if the last reload was rejected, else 1.";
}

/// The most series that one of these can export, over all metrics.
pub const fn series_per(per: Per) -> usize {
    let (mut total, mut row) = (0, 0);
    while row < ALL.len() {
        total += ALL[row].source.series_per(per, ALL[row].kind);
        row += 1;
    }
    total
}

pub fn walk_snapshot(snapshot: &Snapshot, sink: &mut impl Sink) {
    for metric in ALL.iter().filter(|metric| metric.is_in_snapshot()) {
        sink.family(metric.name, metric.kind, metric.help);
        metric.source.walk(snapshot, |label_values, since, value| {
            sink.series(Series { label_names: metric.labels, label_values, since, value });
        });
    }
}
