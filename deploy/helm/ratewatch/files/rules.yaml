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
  - alert: RateLimitThrottlingPredicted
    expr: |-
      bucket:ratelimit_throttle_predicted:latest == 1
      unless on (provider, account, model) model:ratelimit_last_throttled_age_seconds:under1m
    keep_firing_for: 30s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} may run out{{ with printf "bucket:ratelimit_throttle_probability:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }}: {{ if and (gt (. | first | value) 0.0) (lt (. | first | value) 0.01) }}under 1%{{ else }}{{ (. | first | value) | printf "%.2f" | humanizePercentage }}{{ end }} chance of 429s{{ end }}{{ with printf "time() + (bucket:ratelimit_throttle_eta_seconds:latest{provider=%q,account=%q,model=%q,bucket=%q,} >= 1)" $labels.provider $labels.account $labels.model $labels.bucket | query }} from about {{ (. | first | value) | humanizeTimestamp | reReplaceAll "^[^ ]+ (.{8}).*" "$1" }} UTC{{ end }}{{ with printf "bucket:ratelimit_remaining:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} ({{ (. | first | value) | printf "%.0f" }}{{ with printf "bucket:ratelimit_limit:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} of {{ (. | first | value) | printf "%.0f" }}{{ end }} left){{ end }}.{{ with printf "sort_desc(topk(3, bucket_client:ratelimit_spend_share_ratio:sum{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.01))" $labels.provider $labels.account $labels.model $labels.bucket | query }} Spending it:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}{{ end }}.{{ end }}{{ with printf "bucket:ratelimit_spend_unaccounted_ratio:merged{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.1" $labels.provider $labels.account $labels.model $labels.bucket | query }} No capture accounts for {{ if and (gt (. | first | value) 0.0) (lt (. | first | value) 0.01) }}under 1%{{ else }}{{ (. | first | value) | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ with printf "sort_desc(topk(3, sum by (client) (client_bucket:ratelimit_throttled:increase1m{provider=%q,account=%q,model=%q,client!=''''}) >= 1))" $labels.provider $labels.account $labels.model | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: See whether the client that is spending the quota can wait. If so, pause or slow it, or move its traffic to another model or account.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - alert: RateLimitThrottlingImminent
    expr: bucket:ratelimit_throttle_predicted:latest and bucket:ratelimit_throttle_imminent:group
    keep_firing_for: 30s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} is running out{{ with printf "model:ratelimit_last_throttled_age_seconds:under1m{provider=%q,account=%q,model=%q,}" $labels.provider $labels.account $labels.model | query }}, and 429s have begun{{ else }}{{ with printf "time() + (bucket:ratelimit_throttle_eta_seconds:latest{provider=%q,account=%q,model=%q,bucket=%q,} >= 1)" $labels.provider $labels.account $labels.model $labels.bucket | query }}: 429s are likely from about {{ (. | first | value) | humanizeTimestamp | reReplaceAll "^[^ ]+ (.{8}).*" "$1" }} UTC{{ end }}{{ end }}{{ with printf "bucket:ratelimit_remaining:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} ({{ (. | first | value) | printf "%.0f" }}{{ with printf "bucket:ratelimit_limit:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} of {{ (. | first | value) | printf "%.0f" }}{{ end }} left){{ end }}.{{ with printf "sort_desc(topk(3, bucket_client:ratelimit_spend_share_ratio:sum{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.01))" $labels.provider $labels.account $labels.model $labels.bucket | query }} Spending it:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}{{ end }}.{{ end }}{{ with printf "bucket:ratelimit_spend_unaccounted_ratio:merged{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.1" $labels.provider $labels.account $labels.model $labels.bucket | query }} No capture accounts for {{ if and (gt (. | first | value) 0.0) (lt (. | first | value) 0.01) }}under 1%{{ else }}{{ (. | first | value) | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ with printf "sort_desc(topk(3, sum by (client) (client_bucket:ratelimit_throttled:increase1m{provider=%q,account=%q,model=%q,client!=''''}) >= 1))" $labels.provider $labels.account $labels.model | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: Pause or slow the client that is spending the quota, or move its traffic to another model or account. To keep it from happening again, pace that client.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - alert: RateLimitHeadroomLow
    expr: |-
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
    for: 30s
    keep_firing_for: 30s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} is down to {{ if and (gt $value 0.0) (lt $value 0.01) }}under 1%{{ else }}{{ $value | printf "%.2f" | humanizePercentage }}{{ end }} headroom{{ with printf "bucket:ratelimit_remaining:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} ({{ (. | first | value) | printf "%.0f" }}{{ with printf "bucket:ratelimit_limit:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} of {{ (. | first | value) | printf "%.0f" }}{{ end }} left){{ end }}.{{ with printf "sort_desc(topk(3, bucket_client:ratelimit_spend_share_ratio:sum{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.01))" $labels.provider $labels.account $labels.model $labels.bucket | query }} Spending it:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}{{ end }}.{{ end }}{{ with printf "bucket:ratelimit_spend_unaccounted_ratio:merged{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.1" $labels.provider $labels.account $labels.model $labels.bucket | query }} No capture accounts for {{ if and (gt (. | first | value) 0.0) (lt (. | first | value) 0.01) }}under 1%{{ else }}{{ (. | first | value) | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ with printf "sort_desc(topk(3, sum by (client) (client_bucket:ratelimit_throttled:increase1m{provider=%q,account=%q,model=%q,client!=''''}) >= 1))" $labels.provider $labels.account $labels.model | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: Refusals have begun or are close. Pause batch work on this account; `ratewatch status` shows how long is left. If this is ordinary load, ask the provider for a higher limit.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - alert: RateLimitThrottled
    expr: (model:ratelimit_throttled:increase1m > 0 or group by (provider, account, model) (model:ratelimit_last_throttled_age_seconds:min < 60) or model:ratelimit_throttled:increase1m) > 0
    keep_firing_for: 1m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} throttled {{ $value | printf "%.0f" }} of our calls in a minute.{{ with printf "sort_desc(topk(3, bucket_client:ratelimit_spend_share_ratio:emptiest{provider=%q,account=%q,model=%q,} >= 0.01))" $labels.provider $labels.account $labels.model | query }} Spending it:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}{{ end }}.{{ end }}{{ with printf "sort_desc(topk(3, sum by (client) (client_bucket:ratelimit_throttled:increase1m{provider=%q,account=%q,model=%q,client!=''''}) >= 1))" $labels.provider $labels.account $labels.model | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: A few refusals that are retried do no harm. If they recur, `ratewatch report` names the bucket and the client; pace that client.
      page_url: http://localhost:17429/#/storms?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
  - alert: RateLimitStorm
    expr: |-
      model:ratelimit_throttled:increase1m and model:ratelimit_throttled:heavy1m
      and (time() - model:ratelimit_last_throttled_timestamp_seconds:max < 20 or model:ratelimit_throttled:heavy1m offset 1m)
    for: 45s
    keep_firing_for: 1m
    labels:
      severity: critical
    annotations:
      summary: '429 storm at {{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }}: {{ $value | printf "%.0f" }} refused in a minute{{ with printf "model:ratelimit_throttled:ratio1m{provider=%q,account=%q,model=%q,}" $labels.provider $labels.account $labels.model | query }} ({{ if and (gt (. | first | value) 0.0) (lt (. | first | value) 0.01) }}under 1%{{ else }}{{ (. | first | value) | printf "%.2f" | humanizePercentage }}{{ end }} of all){{ end }}.{{ with printf "sort_desc(topk(3, bucket_client:ratelimit_spend_share_ratio:emptiest{provider=%q,account=%q,model=%q,} >= 0.01))" $labels.provider $labels.account $labels.model | query }} Spending it:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}{{ end }}.{{ end }}{{ with printf "sort_desc(topk(3, sum by (client) (client_bucket:ratelimit_throttled:increase1m{provider=%q,account=%q,model=%q,client!=''''}) >= 1))" $labels.provider $labels.account $labels.model | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: 'Stop or slow the client that is spending the quota. The storm''s page, or `ratewatch report`, has the cause and what to do. If clients retry sooner than they were told to, run `ratewatch probe`: a gateway may be dropping retry-after.'
      page_url: http://localhost:17429/#/storms?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
  - alert: RateLimitQuotaExhausted
    expr: sum by (provider, account) (client:ratelimit_quota_exhausted:increase1m) > 0
    keep_firing_for: 15m
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }} is out of credit or over its spend cap, and refused {{ $value | printf "%.0f" }} of our calls in a minute.{{ with printf "sort_desc(topk(3, sum by (client) (client:ratelimit_quota_exhausted:increase1m{provider=%q,account=%q,client!=''''}) >= 1))" $labels.provider $labels.account | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: Waiting will not help. Add credit or raise the cap in the provider's console, or fail over to another account.
      page_url: http://localhost:17429/#/storms?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
- name: ratewatch-slow
  interval: 30s
  rules:
  - alert: RateLimitQuotaRunningOut
    expr: bucket:ratelimit_throttle_eta_seconds:latest and (min_over_time(bucket:ratelimit_running_out:bool[5m]) == 1 and bucket:ratelimit_running_out:bool offset 5m)
    keep_firing_for: 10m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} is on course to run out{{ with printf "time() + bucket:ratelimit_throttle_eta_seconds:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} at about {{ (. | first | value) | humanizeTimestamp | printf "%.16s" }} UTC{{ end }}{{ with printf "time() + bucket:ratelimit_reset_after_seconds:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }}, before its reset at {{ (. | first | value) | humanizeTimestamp | printf "%.16s" }} UTC{{ end }}{{ with printf "bucket:ratelimit_remaining:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} ({{ (. | first | value) | printf "%.0f" }}{{ with printf "bucket:ratelimit_limit:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }} of {{ (. | first | value) | printf "%.0f" }}{{ end }} left){{ end }}.{{ with printf "sort_desc(topk(3, bucket_client:ratelimit_spend_share_ratio:sum{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.01))" $labels.provider $labels.account $labels.model $labels.bucket | query }} Spending it:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}{{ end }}.{{ end }}{{ with printf "bucket:ratelimit_spend_unaccounted_ratio:merged{provider=%q,account=%q,model=%q,bucket=%q,} >= 0.1" $labels.provider $labels.account $labels.model $labels.bucket | query }} No capture accounts for {{ if and (gt (. | first | value) 0.0) (lt (. | first | value) 0.01) }}under 1%{{ else }}{{ (. | first | value) | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ with printf "sort_desc(topk(3, sum by (client) (client_bucket:ratelimit_throttled:increase1m{provider=%q,account=%q,model=%q,client!=''''}) >= 1))" $labels.provider $labels.account $labels.model | query }} Calls refused:{{ range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ or .Labels.client "unnamed clients" }} {{ .Value | printf "%.0f" }}{{ end }}.{{ end }}'
      description: Put off whatever can wait until the reset, or spread it over the window.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - alert: RateLimitLowered
    expr: |-
      max by (provider, account, model, bucket) (1 - ratelimit_limit / max_over_time(ratelimit_limit[1h])) > 0
      unless on (provider, account, model, bucket) (
        ratelimit_limit_declared
        or ratelimit_advisory
        or bucket:ratelimit_limit:latest{bucket=~".+_alt[0-9]+"}
        or label_replace(label_replace(bucket:ratelimit_limit:latest{bucket=~".+_alt[0-9]+"}, "alternate", "$1", "bucket", "(.+)"), "bucket", "$1", "bucket", "(.+)_alt[0-9]+")
      )
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The limit of {{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} fell by {{ if and (gt $value 0.0) (lt $value 0.01) }}under 1%{{ else }}{{ $value | printf "%.2f" | humanizePercentage }}{{ end }}{{ with printf "bucket:ratelimit_limit:latest{provider=%q,account=%q,model=%q,bucket=%q,}" $labels.provider $labels.account $labels.model $labels.bucket | query }}, to {{ (. | first | value) | printf "%.0f" }}{{ end }}
      description: Check the account's tier, billing and project limits in the provider's console, and whether a service changed its key. Compare peak demand with the new limit.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - alert: RateLimitHeadersMissing
    expr: |-
      sum by (provider, account, model, client) (sum_over_time(client:ratelimit_headers_missing:increase1m[10m]))
      / (sum by (provider, account, model, client) (sum_over_time(client_outcome:ratelimit_responses:increase1m[10m])) > 0) > 0.5
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: '{{ if and (gt $value 0.0) (lt $value 0.01) }}under 1%{{ else }}{{ $value | printf "%.2f" | humanizePercentage }}{{ end }} of responses from {{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }}{{ with index $labels "client" }} to {{ . }}{{ end }} lack their rate-limit headers'
      description: The agent cannot see this traffic's limits, and the client may not see retry-after. Run `ratewatch probe` with that client's environment; it prints the headers to allow at the gateway.
  - alert: RateLimitProbeFailed
    expr: sum by (probe, provider, verdict) (ratelimit_probe_verdict{verdict!~"headers-intact|inconclusive"}) > 0
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Probe {{ $labels.probe }} of {{ $labels.provider }} found {{ $labels.verdict }} on {{ $value | printf "%.0f" }} of the agents
      description: Run `ratewatch probe` against the same gateway. It lists each header that was lost or changed, and the repair.
  - alert: RateLimitClockSkew
    expr: max by (job, instance, provider) (abs(ratelimit_clock_skew_seconds)) > 5
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A sender to ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} has a clock {{ $value | printf "%.0f" | humanizeDuration }} away from {{ $labels.provider }}'s
      description: Clients that wait until a reset time will wake early or late. Check NTP on the sending hosts (`timedatectl`). If only one provider is off, look for a cache or gateway that sets Date.
  - alert: RatewatchDown
    expr: max by (job, instance) (up{job=~".*ratewatch.*"} or up and on (job, instance) last_over_time(ratewatch_build_info[1d])) == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} has failed every scrape for 2 minutes
      description: 'Applications are unaffected, but nothing watches their limits. Prometheus'' targets page gives the error: 401 means a wrong reader token. Otherwise read the agent''s log and restart it.'
  - alert: RatewatchAbsent
    expr: |-
      (count(ratewatch_build_info) or vector(0)) == 0
      unless on () (up{job=~".*ratewatch.*"} or up and on (job, instance) last_over_time(ratewatch_build_info[1d])) == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No ratewatch agent has reported for 5 minutes
      description: Check that an agent is running, and that the scrape job or ServiceMonitor selects it. If it pushes OTLP, check the collector.
  - alert: RatewatchNoCaptures
    expr: |-
      time() - (
        max by (job) (ratewatch_last_capture_timestamp_seconds)
        or min by (job) (process_start_time_seconds and on (job, instance) ratewatch_build_info)
      ) > 1800
    labels:
      severity: warning
    annotations:
      summary: No agent{{ with index $labels "job" }} of job {{ . }}{{ end }} has received a capture for {{ $value | printf "%.0f" | humanizeDuration }}
      description: If the applications are making calls, check their RATEWATCH_URL and RATEWATCH_TOKEN, and the rejected requests on the health dashboard.
  - alert: RatewatchCapturesDropped
    expr: |-
      sum by (job, instance, reason) (
        (ratewatch_dropped_total unless ratewatch_dropped_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
        or increase(ratewatch_dropped_total[10m])
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: 'ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} dropped {{ $value | printf "%.0f" }} records in 10 minutes: {{ $labels.reason }}'
      description: The agent's answer to the sender says what is wrong with each record. To see it, pass a sample of that sender's output to `ratewatch normalize`.
  - alert: RatewatchRequestsRefused
    expr: |-
      sum by (job, instance, reason) (
        (ratewatch_requests_refused_total unless ratewatch_requests_refused_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
        or increase(ratewatch_requests_refused_total[10m])
      ) >= 10
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: 'ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} rejected {{ $value | printf "%.0f" }} requests in 10 minutes: {{ $labels.reason }}'
      description: Every capture in those requests is lost. The reason names a wrong token or the limit that was hit; docs/operations.md lists the limits.
  - alert: RatewatchSeriesLimitReached
    expr: sum by (job, instance) (increase(ratewatch_series_overflows_total[10m])) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} had no room for {{ $value | printf "%.0f" }} names or readings in 10 minutes
      description: New buckets are not watched. Look for a sender that puts an ID in client, model or account. If the names are real, raise the series limit.
  - alert: RatewatchOtlpExportFailing
    expr: sum by (job, instance) (increase(ratewatch_otlp_export_failures_total[5m])) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} failed {{ $value | printf "%.0f" }} OTLP exports in 5 minutes
      description: The agent's log has the collector's answer. Check the endpoint, protocol and credentials. Export recovers by itself, and /metrics is unaffected.
  - alert: RatewatchHistoryDown
    expr: min by (job, instance) (ratewatch_history_up) == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} has been unable to write its history for 5 minutes
      description: Metrics and alerts still work, but a storm now would leave no report. Check the free space and permissions of the data directory; the agent's log has the error.
  - alert: RatewatchPollFailing
    expr: |-
      sum by (job, instance, poll) (increase(ratewatch_polls_total{result="failed"}[15m])) > 0
      unless on (job, instance, poll) increase(ratewatch_polls_total{result="ok"}[15m]) > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} failed all {{ $value | printf "%.0f" }} polls of {{ $labels.poll }} in 15 minutes
      description: That quota is not being watched. The agent's log has the error; an expired token is the usual one.
  - alert: RatewatchConfigReloadFailed
    expr: min by (job, instance) (ratewatch_config_last_reload_successful) == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} rejected its new config over 5 minutes ago
      description: The old config is still in force, but the agent would not survive a restart. `ratewatch check-config` names the key to fix.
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
