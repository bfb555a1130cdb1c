//! Every metric that the agent exports, beside `process_*`. A new metric is a row here.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gauge,
    Counter,
    Histogram,
}

#[derive(Debug)]
pub struct Metric {
    /// As Prometheus shows it.
    pub name: &'static str,
    pub kind: Kind,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

const SCOPE: &[&str] = &["provider", "account", "model"];
const BUCKET: &[&str] = &["provider", "account", "model", "bucket"];
const CLIENT: &[&str] = &["provider", "account", "model", "client"];

macro_rules! catalog {
    ($($row:ident: $kind:ident $name:literal, $labels:expr, $help:literal;)*) => {
        $(pub const $row: &Metric = &Metric { name: $name, kind: Kind::$kind, labels: $labels, help: $help };)*
        pub const ALL: &[&Metric] = &[$($row),*];
    };
}

catalog! {
    LIMIT: Gauge "ratelimit_limit", BUCKET, "The size of the bucket.";
    REMAINING: Gauge "ratelimit_remaining", BUCKET, "What was left in the newest report, by the provider's order.";
    RESET_AFTER: Gauge "ratelimit_reset_after_seconds", BUCKET, "Time until the reset. Counts down and stops at 0.";
    RESET_AT: Gauge "ratelimit_reset_timestamp_seconds", BUCKET, "When the bucket resets.";
    WINDOW: Gauge "ratelimit_window_seconds", BUCKET, "The period that the limit is for.";
    LAST_SEEN: Gauge "ratelimit_last_seen_timestamp_seconds", BUCKET, "When a response last reported the bucket.";
    HEADROOM: Gauge "ratelimit_headroom_ratio", BUCKET, "Remaining over limit. 1 once the bucket is silent and has reset.";
    HEADROOM_MIN: Gauge "ratelimit_headroom_min_ratio", BUCKET, "The lowest headroom of the last 60 s.";
    SHADOW_USED: Gauge "ratelimit_shadow_used", BUCKET, "Units spent in the trailing window, by every consumer.";
    UTILIZATION: Gauge "ratelimit_utilization_ratio", BUCKET, "Demand over the rate that the limit sustains. Above 1 the bucket drains.";
    THROTTLE_ETA: Gauge "ratelimit_throttle_eta_seconds", BUCKET, "Forecast time until throttling. Absent if none is in sight.";
    THROTTLE_PROBABILITY: Gauge "ratelimit_throttle_probability", BUCKET, "The chance, from 0 to 1, of a refusal within the forecast horizon.";
    THROTTLE_PREDICTED: Gauge "ratelimit_throttle_predicted", BUCKET, "1 if throttling is expected within the forecast horizon, else 0.";
    LIMIT_DECLARED: Gauge "ratelimit_limit_declared", BUCKET, "1 on a bucket whose limit comes from the config. Absent on others.";
    LAST_THROTTLED: Gauge "ratelimit_last_throttled_timestamp_seconds", BUCKET, "When a response was last throttled.";
    RETRY_AFTER: Histogram "ratelimit_retry_after_seconds", BUCKET, "Waits asked for on refusals, by the bucket that ran out.";
    THROTTLED: Counter "ratelimit_throttled_total", &["provider", "account", "model", "bucket", "client"], "Throttled responses, by the bucket that ran out.";
    RESPONSES: Counter "ratelimit_responses_total", &["provider", "account", "model", "client", "outcome"], "Responses, by outcome.";
    TOKENS: Counter "ratelimit_tokens_total", CLIENT, "Tokens used, where captures say.";
    HEADERS_MISSING: Counter "ratelimit_headers_missing_total", CLIENT, "Responses without the headers that their provider and endpoint send.";
    RETRY_AFTER_MISSING: Counter "ratelimit_retry_after_missing_total", CLIENT, "Throttled responses that did not say how long to wait.";
    UNREAD_HEADERS: Counter "ratelimit_unread_headers_total", &["provider", "account", "model", "header"], "Headers that look like rate limits but were not understood.";
    CLOCK_SKEW: Gauge "ratelimit_clock_skew_seconds", SCOPE, "The sender's clock minus the provider's Date.";

    FORECAST_STORMS: Counter "ratelimit_forecast_storms_total", &["provider", "result"], "Storms, by whether the forecast warned of them or missed them.";
    FORECAST_FALSE: Counter "ratelimit_forecast_false_warnings_total", &["provider"], "Warnings that no throttle followed.";
    FORECAST_LEAD: Histogram "ratelimit_forecast_lead_seconds", &["provider"], "Time from a warning to the first throttle.";

    ACQUIRES: Counter "ratelimit_acquires_total", &["provider", "result"], "Answers to acquire requests.";
    ACQUIRE_QUEUE: Gauge "ratelimit_acquire_queue_depth", &["provider"], "Calls that are waiting for room.";
    ACQUIRE_WAIT: Histogram "ratelimit_acquire_wait_seconds", &["provider"], "How long granted calls waited.";
    RESERVATIONS_EXPIRED: Counter "ratelimit_reservations_expired_total", &[], "Reservations that no capture settled in time.";

    PROBE_VERDICT: Gauge "ratelimit_probe_verdict", &["probe", "provider", "verdict"], "1 for a scheduled probe's latest verdict, 0 for the others.";
    PROBE_TIME: Gauge "ratelimit_probe_timestamp_seconds", &["probe", "provider"], "When a scheduled probe last ran.";
    POLLS: Counter "ratewatch_polls_total", &["poll", "result"], "Polls of configured URLs: ok or failed.";

    BUILD: Gauge "ratewatch_build_info", &["version"], "Always 1.";
    CAPTURES: Counter "ratewatch_captures_total", &["source"], "Captures accepted.";
    LAST_CAPTURE: Gauge "ratewatch_last_capture_timestamp_seconds", &["source"], "When a capture was last accepted.";
    DROPPED: Counter "ratewatch_dropped_total", &["reason"], "Records rejected.";
    REFUSED: Counter "ratewatch_requests_refused_total", &["reason"], "Whole requests and connections refused.";
    SPANS_HELD: Gauge "ratewatch_spans_held", &[], "Responses from spans that are waiting for their parent's model.";
    SPANS_UNJOINED: Counter "ratewatch_spans_unjoined_total", &["reason"], "Responses from spans that were counted without their parent's model.";
    SPANS_DUPLICATE: Counter "ratewatch_spans_duplicate_total", &[], "Responses from spans that had come before, and were not counted again.";
    BUCKETS: Gauge "ratewatch_buckets", &[], "Live buckets.";
    SERIES: Gauge "ratewatch_series", &[], "Series that the agent has made room for.";
    MAX_SERIES: Gauge "ratewatch_series_limit", &[], "The most series that the agent makes room for.";
    OVERFLOWS: Counter "ratewatch_series_overflows_total", &[], "Times that a name or a reading was not kept for want of room.";
    EXPORTS: Counter "ratewatch_otlp_exports_total", &[], "OTLP exports that were delivered whole.";
    EXPORT_FAILURES: Counter "ratewatch_otlp_export_failures_total", &[], "OTLP exports that were not.";
    HISTORY_UP: Gauge "ratewatch_history_up", &[], "1 while history is being written, 0 while it cannot be.";
    HISTORY_SIZE: Gauge "ratewatch_history_size_bytes", &[], "The size of the history on disk.";
    HISTORY_FAILURES: Counter "ratewatch_history_failures_total", &["reason"], "Times that history could not be kept.";
    BATCHES_DUPLICATE: Counter "ratewatch_batches_duplicate_total", &[], "Batches of captures that were sent again, and were not counted again.";
    NOTIFICATIONS: Counter "ratewatch_notifications_total", &["result"], "Messages to webhooks: sent, failed or dropped.";
    CONFIG_OK: Gauge "ratewatch_config_last_reload_successful", &[], "0 if the last reload was refused, else 1.";
}
