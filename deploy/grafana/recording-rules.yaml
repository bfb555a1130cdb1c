# Generated from deploy/mixin by `python3 -m deploy.mixin`. Edit it there.
groups:
- name: ratewatch
  interval: 5s
  rules:
  - record: instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated
    expr: |-
      ratelimit_last_seen_timestamp_seconds
      < on (provider, account, model, bucket) group_left ()
      max by (provider, account, model, bucket) (ratelimit_last_seen_timestamp_seconds)
  - record: instance:process_start_time_seconds:unwatched
    expr: |-
      (process_start_time_seconds and on (job, instance) ratewatch_build_info) < time() - 60
      unless process_start_time_seconds offset 1m
  - record: bucket:ratelimit_limit:latest
    expr: min by (provider, account, model, bucket) (ratelimit_limit unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_remaining:latest
    expr: min by (provider, account, model, bucket) (ratelimit_remaining unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_headroom_ratio:latest
    expr: min by (provider, account, model, bucket) (ratelimit_headroom_ratio unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated unless ratelimit_advisory)
  - record: bucket:ratelimit_reset_after_seconds:latest
    expr: max by (provider, account, model, bucket) (ratelimit_reset_after_seconds unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_window_seconds:latest
    expr: max by (provider, account, model, bucket) (ratelimit_window_seconds unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_shadow_used:latest
    expr: max by (provider, account, model, bucket) (ratelimit_shadow_used unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_utilization_ratio:latest
    expr: max by (provider, account, model, bucket) (ratelimit_utilization_ratio unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_throttle_eta_seconds:latest
    expr: min by (provider, account, model, bucket) (ratelimit_throttle_eta_seconds unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_throttle_probability:latest
    expr: max by (provider, account, model, bucket) (ratelimit_throttle_probability unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_throttle_predicted:latest
    expr: max by (provider, account, model, bucket) (ratelimit_throttle_predicted unless instance_bucket:ratelimit_last_seen_timestamp_seconds:outdated)
  - record: bucket:ratelimit_headroom_min_ratio:min
    expr: min by (provider, account, model, bucket) (ratelimit_headroom_min_ratio unless ratelimit_advisory)
  - record: bucket:ratelimit_last_seen_age_seconds:min
    expr: min by (provider, account, model, bucket) (timestamp(ratelimit_last_seen_timestamp_seconds) - ratelimit_last_seen_timestamp_seconds)
  - record: model:ratelimit_last_throttled_age_seconds:min
    expr: min by (provider, account, model) (timestamp(ratelimit_last_throttled_timestamp_seconds) - ratelimit_last_throttled_timestamp_seconds)
  - record: model:ratelimit_last_throttled_timestamp_seconds:max
    expr: max by (provider, account, model) (ratelimit_last_throttled_timestamp_seconds)
  - record: model:ratelimit_last_throttled_age_seconds:under1m
    expr: model:ratelimit_last_throttled_age_seconds:min < 60
  - record: bucket_client:ratelimit_spend_share_ratio:sum
    expr: |-
      sum by (provider, account, model, bucket, client) (ratelimit_spend_share_ratio)
      / on (provider, account, model, bucket) group_left ()
      clamp_min(sum by (provider, account, model, bucket) (ratelimit_spend_share_ratio), 1)
  - record: bucket:ratelimit_spend_unaccounted_ratio:merged
    expr: clamp_min(1 - sum by (provider, account, model, bucket) (1 - ratelimit_spend_unaccounted_ratio), 0)
  - record: bucket_client:ratelimit_spend_share_ratio:emptiest
    expr: bucket_client:ratelimit_spend_share_ratio:sum and on (provider, account, model, bucket) bottomk by (provider, account, model) (1, bucket:ratelimit_headroom_min_ratio:min < 0.1)
  - record: bucket:ratelimit_throttle_imminent:group
    expr: |-
      group by (provider, account, model, bucket) (
        (bucket:ratelimit_throttle_probability:latest >= 0.5 and (bucket:ratelimit_throttle_eta_seconds:latest >= 10 or (bucket:ratelimit_throttle_probability:latest offset 15s >= 0.5 unless bucket:ratelimit_throttle_eta_seconds:latest)) unless on (provider, account, model) model:ratelimit_last_throttled_age_seconds:under1m)
        or (bucket:ratelimit_throttle_imminent:group and bucket:ratelimit_throttle_predicted:latest == 1)
        or (last_over_time(bucket:ratelimit_throttle_imminent:group[30s]) and on (provider, account, model) model:ratelimit_last_throttled_age_seconds:under1m)
      )
  - record: client_outcome:ratelimit_responses:increase1m
    expr: |-
      sum by (provider, account, model, client, outcome) (
        ratelimit_responses_total - ratelimit_responses_total offset 1m >= 0
        or (ratelimit_responses_total unless on (job, instance) instance:process_start_time_seconds:unwatched)
        or increase(ratelimit_responses_total[1m])
      )
  - record: client_bucket:ratelimit_throttled:increase1m
    expr: |-
      sum by (provider, account, model, client, bucket) (
        ratelimit_throttled_total - ratelimit_throttled_total offset 1m >= 0
        or (ratelimit_throttled_total unless on (job, instance) instance:process_start_time_seconds:unwatched)
        or increase(ratelimit_throttled_total[1m])
      )
  - record: client:ratelimit_tokens:increase1m
    expr: |-
      sum by (provider, account, model, client) (
        ratelimit_tokens_total - ratelimit_tokens_total offset 1m >= 0
        or (ratelimit_tokens_total unless on (job, instance) instance:process_start_time_seconds:unwatched)
        or increase(ratelimit_tokens_total[1m])
      )
  - record: client:ratelimit_headers_missing:increase1m
    expr: |-
      sum by (provider, account, model, client) (
        ratelimit_headers_missing_total - ratelimit_headers_missing_total offset 1m >= 0
        or (ratelimit_headers_missing_total unless on (job, instance) instance:process_start_time_seconds:unwatched)
        or increase(ratelimit_headers_missing_total[1m])
      )
  - record: client:ratelimit_retry_after_missing:increase1m
    expr: |-
      sum by (provider, account, model, client) (
        ratelimit_retry_after_missing_total - ratelimit_retry_after_missing_total offset 1m >= 0
        or (ratelimit_retry_after_missing_total unless on (job, instance) instance:process_start_time_seconds:unwatched)
        or increase(ratelimit_retry_after_missing_total[1m])
      )
  - record: bucket_le:ratelimit_retry_after_seconds_bucket:increase1m
    expr: |-
      sum by (provider, account, model, bucket, le) (
        ratelimit_retry_after_seconds_bucket - ratelimit_retry_after_seconds_bucket offset 1m >= 0
        or (ratelimit_retry_after_seconds_bucket unless on (job, instance) instance:process_start_time_seconds:unwatched)
        or increase(ratelimit_retry_after_seconds_bucket[1m])
      )
  - record: client:ratelimit_quota_exhausted:increase1m
    expr: sum by (provider, account, model, client) (client_outcome:ratelimit_responses:increase1m{outcome="quota_exhausted"})
  - record: model:ratelimit_throttled:increase1m
    expr: sum by (provider, account, model) (client_bucket:ratelimit_throttled:increase1m)
  - record: model:ratelimit_throttled:ratio1m
    expr: model:ratelimit_throttled:increase1m / (sum by (provider, account, model) (client_outcome:ratelimit_responses:increase1m) > 0)
  - record: model:ratelimit_throttled:heavy1m
    expr: |-
      (model:ratelimit_throttled:increase1m >= 5 unless model:ratelimit_throttled:ratio1m < 0.02)
      or (model:ratelimit_throttled:increase1m and model:ratelimit_throttled:ratio1m >= 0.5)
  - record: bucket:ratelimit_running_out:bool
    expr: |-
      group by (provider, account, model, bucket) (
        (bucket:ratelimit_throttle_eta_seconds:latest unless bucket:ratelimit_throttle_eta_seconds:latest >= 0.9 * bucket:ratelimit_reset_after_seconds:latest)
        and (bucket:ratelimit_window_seconds:latest or bucket:ratelimit_reset_after_seconds:latest) > 300
        and bucket:ratelimit_last_seen_age_seconds:min < 240
      )
      or 0 * bucket:ratelimit_headroom_ratio:latest
  - record: account:ratelimit_incident_stage:max
    expr: |-
      3 * group by (provider, account) (count_over_time((
        model:ratelimit_throttled:increase1m and model:ratelimit_throttled:heavy1m
        and (time() - model:ratelimit_last_throttled_timestamp_seconds:max < 20 or model:ratelimit_throttled:heavy1m offset 1m)
      )[45s:5s]) >= 9)
      or 2 * group by (provider, account) (count_over_time((
        bucket:ratelimit_headroom_ratio:latest < 0.1
        and (
          (
            bucket:ratelimit_throttle_predicted:latest == 1 and bucket:ratelimit_throttle_predicted:latest offset 30s == 1
            and (
              bucket:ratelimit_headroom_min_ratio:min < bucket:ratelimit_headroom_min_ratio:min offset 15s - 0.005
              or (bucket:ratelimit_headroom_ratio:latest and on (provider, account, model) model:ratelimit_last_throttled_age_seconds:min < 10)
            )
          )
          or (min_over_time(bucket:ratelimit_running_out:bool[5m]) == 1 and bucket:ratelimit_running_out:bool offset 5m)
          or (
            max by (provider, account, model, bucket) (ALERTS{alertname="RateLimitHeadroomLow", alertstate="firing"})
            and bucket:ratelimit_last_seen_age_seconds:min + 60 > on (provider, account, model) group_left () model:ratelimit_last_throttled_age_seconds:min
          )
        )
      )[30s:5s]) >= 6)
      or 1 * group by (provider, account) (bucket:ratelimit_throttle_predicted:latest and bucket:ratelimit_throttle_imminent:group)
      or (account:ratelimit_incident_stage:max and on (provider, account) (bucket:ratelimit_headroom_ratio:latest < 0.1 and bucket:ratelimit_last_seen_age_seconds:min + 60 > on (provider, account, model) group_left () model:ratelimit_last_throttled_age_seconds:min))
- name: ratewatch-demand
  interval: 15s
  rules:
  - record: bucket:ratelimit_demand:window
    expr: |-
      (bucket:ratelimit_shadow_used:latest and bucket:ratelimit_window_seconds:latest <= 60)
      * on (provider, account, model) group_left () (1 + model:ratelimit_throttled:increase1m / (sum by (provider, account, model) (client_outcome:ratelimit_responses:increase1m{outcome="ok"}) > 0))
      or bucket:ratelimit_shadow_used:latest
- name: ratewatch-capacity
  interval: 4m
  rules:
  - record: bucket:ratelimit_demand:max1h
    expr: max_over_time(bucket:ratelimit_demand:window[1h])
  - record: bucket:ratelimit_demand:max1d
    expr: max_over_time(bucket:ratelimit_demand:max1h[1d])
  - record: bucket:ratelimit_limit:last1d
    expr: last_over_time(bucket:ratelimit_limit:latest[1d])
  - record: bucket:ratelimit_window_seconds:last1d
    expr: last_over_time(bucket:ratelimit_window_seconds:latest[1d])
