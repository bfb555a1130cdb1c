# Generated from deploy/mixin by `python3 -m deploy.mixin`. Edit it there.
apiVersion: 1
groups:
- orgId: 1
  name: ratewatch
  folder: ratewatch
  interval: 10s
  rules:
  - uid: ratewatch-5e0563f84a23
    title: RateLimitIncident
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            (account:ratelimit_incident_stage:max or 0 * group by (provider, account) (bucket:ratelimit_last_seen_age_seconds:min or model:ratelimit_throttled:increase1m))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            (account:ratelimit_incident_stage:max or 0 * group by (provider, account) (bucket:ratelimit_last_seen_age_seconds:min or model:ratelimit_throttled:increase1m)) > 0
          ) + 1
          or 0 * (
            (account:ratelimit_incident_stage:max or 0 * group by (provider, account) (bucket:ratelimit_last_seen_age_seconds:min or model:ratelimit_throttled:increase1m))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account) (1, bucket_client:ratelimit_spend_share_ratio:emptiest or (bucket_client:ratelimit_spend_share_ratio:sum and on (provider, account, model, bucket) bucket:ratelimit_throttle_imminent:group))
          or on () vector(0)
        instant: true
        range: false
    for: 0s
    keepFiringFor: 1m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }} {{ if eq $values.A.Value 0.0 }}has calmed down{{ else if eq $values.A.Value 1.0 }}is likely to run out of a quota, or just has{{ else if eq $values.A.Value 2.0 }}is nearly out of a quota{{ else if eq $values.A.Value 3.0 }}is in a 429 storm{{ end }}{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: Pause or slow the client that is spending the quota. The agent's page shows the bucket, and the storm if one has begun.
      page_url: http://localhost:17429/#/?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
  - uid: ratewatch-dbbafffdc41c
    title: RateLimitThrottlingPredicted
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            bucket:ratelimit_throttle_predicted:latest
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            bucket:ratelimit_throttle_predicted:latest == 1
            unless on (provider, account, model) model:ratelimit_last_throttled_age_seconds:under1m
          ) + 1
          or 0 * (
            bucket:ratelimit_throttle_predicted:latest
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account, model, bucket) (1, bucket_client:ratelimit_spend_share_ratio:sum)
          or on () vector(0)
        instant: true
        range: false
    for: 0s
    keepFiringFor: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} may run out{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: See whether the client that is spending the quota can wait. If so, pause or slow it, or move its traffic to another model or account.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - uid: ratewatch-b9c8b7891a81
    title: RateLimitThrottlingImminent
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            bucket:ratelimit_throttle_predicted:latest
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            bucket:ratelimit_throttle_predicted:latest and bucket:ratelimit_throttle_imminent:group
          ) + 1
          or 0 * (
            bucket:ratelimit_throttle_predicted:latest
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account, model, bucket) (1, bucket_client:ratelimit_spend_share_ratio:sum)
          or on () vector(0)
        instant: true
        range: false
    for: 0s
    keepFiringFor: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} is running out{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: Pause or slow the client that is spending the quota, or move its traffic to another model or account. To keep it from happening again, pace that client.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - uid: ratewatch-2d976f3424a6
    title: RateLimitHeadroomLow
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            bucket:ratelimit_headroom_ratio:latest
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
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
          ) + 1
          or 0 * (
            bucket:ratelimit_headroom_ratio:latest
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account, model, bucket) (1, bucket_client:ratelimit_spend_share_ratio:sum)
          or on () vector(0)
        instant: true
        range: false
    for: 30s
    keepFiringFor: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} is down to {{ if and (gt $values.A.Value 0.0) (lt $values.A.Value 0.01) }}under 1%{{ else }}{{ $values.A.Value | printf "%.2f" | humanizePercentage }}{{ end }} headroom{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: Refusals have begun or are close. Pause batch work on this account; `ratewatch status` shows how long is left. If this is ordinary load, ask the provider for a higher limit.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - uid: ratewatch-e106c3c1d8f6
    title: RateLimitThrottled
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            (model:ratelimit_throttled:increase1m > 0 or group by (provider, account, model) (model:ratelimit_last_throttled_age_seconds:min < 60) or model:ratelimit_throttled:increase1m)
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            (model:ratelimit_throttled:increase1m > 0 or group by (provider, account, model) (model:ratelimit_last_throttled_age_seconds:min < 60) or model:ratelimit_throttled:increase1m) > 0
          ) + 1
          or 0 * (
            (model:ratelimit_throttled:increase1m > 0 or group by (provider, account, model) (model:ratelimit_last_throttled_age_seconds:min < 60) or model:ratelimit_throttled:increase1m)
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account, model) (1, bucket_client:ratelimit_spend_share_ratio:emptiest)
          or on () vector(0)
        instant: true
        range: false
    for: 0s
    keepFiringFor: 1m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} throttled {{ $values.A.Value | printf "%.0f" }} of our calls in a minute{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: A few refusals that are retried do no harm. If they recur, `ratewatch report` names the bucket and the client; pace that client.
      page_url: http://localhost:17429/#/storms?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
  - uid: ratewatch-6d4b7fc0c71a
    title: RateLimitStorm
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            model:ratelimit_throttled:increase1m
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            model:ratelimit_throttled:increase1m and model:ratelimit_throttled:heavy1m
            and (time() - model:ratelimit_last_throttled_timestamp_seconds:max < 20 or model:ratelimit_throttled:heavy1m offset 1m)
          ) + 1
          or 0 * (
            model:ratelimit_throttled:increase1m
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account, model) (1, bucket_client:ratelimit_spend_share_ratio:emptiest)
          or on () vector(0)
        instant: true
        range: false
    for: 45s
    keepFiringFor: 1m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '429 storm at {{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }}: {{ $values.A.Value | printf "%.0f" }} refused in a minute{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: 'Stop or slow the client that is spending the quota. The storm''s page, or `ratewatch report`, has the cause and what to do. If clients retry sooner than they were told to, run `ratewatch probe`: a gateway may be dropping retry-after.'
      page_url: http://localhost:17429/#/storms?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
  - uid: ratewatch-995ed0a6b636
    title: RateLimitQuotaExhausted
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (provider, account) (client:ratelimit_quota_exhausted:increase1m)
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (provider, account) (client:ratelimit_quota_exhausted:increase1m) > 0
          ) + 1
          or 0 * (
            sum by (provider, account) (client:ratelimit_quota_exhausted:increase1m)
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 0s
    keepFiringFor: 15m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }} is out of credit or over its spend cap, and refused {{ $values.A.Value | printf "%.0f" }} of our calls in a minute'
      description: Waiting will not help. Add credit or raise the cap in the provider's console, or fail over to another account.
      page_url: http://localhost:17429/#/storms?provider={{ index $labels "provider" | urlquery }}&account={{ index $labels "account" | urlquery }}
- orgId: 1
  name: ratewatch-slow
  folder: ratewatch
  interval: 30s
  rules:
  - uid: ratewatch-4e0c712619e3
    title: RateLimitQuotaRunningOut
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            bucket:ratelimit_throttle_eta_seconds:latest
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            bucket:ratelimit_throttle_eta_seconds:latest and (min_over_time(bucket:ratelimit_running_out:bool[5m]) == 1 and bucket:ratelimit_running_out:bool offset 5m)
          ) + 1
          or 0 * (
            bucket:ratelimit_throttle_eta_seconds:latest
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    - refId: D
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: D
        expr: |-
          topk by (provider, account, model, bucket) (1, bucket_client:ratelimit_spend_share_ratio:sum)
          or on () vector(0)
        instant: true
        range: false
    for: 0s
    keepFiringFor: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} is on course to run out{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}. Spending {{ .Labels.bucket }}: {{ .Labels.client }} {{ if and (gt .Value 0.0) (lt .Value 0.01) }}under 1%{{ else }}{{ .Value | printf "%.2f" | humanizePercentage }}{{ end }}.{{ end }}{{ end }}'
      description: Put off whatever can wait until the reset, or spread it over the window.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - uid: ratewatch-d3799926ffef
    title: RateLimitLowered
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            max by (provider, account, model, bucket) (1 - ratelimit_limit / max_over_time(ratelimit_limit[1h]))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            max by (provider, account, model, bucket) (1 - ratelimit_limit / max_over_time(ratelimit_limit[1h])) > 0
            unless on (provider, account, model, bucket) (
              ratelimit_limit_declared
              or ratelimit_advisory
              or bucket:ratelimit_limit:latest{bucket=~".+_alt[0-9]+"}
              or label_replace(label_replace(bucket:ratelimit_limit:latest{bucket=~".+_alt[0-9]+"}, "alternate", "$1", "bucket", "(.+)"), "bucket", "$1", "bucket", "(.+)_alt[0-9]+")
            )
          ) + 1
          or 0 * (
            max by (provider, account, model, bucket) (1 - ratelimit_limit / max_over_time(ratelimit_limit[1h]))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: The limit of {{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }} {{ $labels.bucket }} fell by {{ if and (gt $values.A.Value 0.0) (lt $values.A.Value 0.01) }}under 1%{{ else }}{{ $values.A.Value | printf "%.2f" | humanizePercentage }}{{ end }}
      description: Check the account's tier, billing and project limits in the provider's console, and whether a service changed its key. Compare peak demand with the new limit.
      page_url: http://localhost:17429/#/?focus={{ index $labels "provider" | urlquery }}%0A{{ index $labels "account" | urlquery }}%0A{{ index $labels "model" | urlquery }}%0A{{ index $labels "bucket" | urlquery }}
  - uid: ratewatch-deefdd3305c0
    title: RateLimitHeadersMissing
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (provider, account, model, client) (sum_over_time(client:ratelimit_headers_missing:increase1m[10m]))
            / (sum by (provider, account, model, client) (sum_over_time(client_outcome:ratelimit_responses:increase1m[10m])) > 0)
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (provider, account, model, client) (sum_over_time(client:ratelimit_headers_missing:increase1m[10m]))
            / (sum by (provider, account, model, client) (sum_over_time(client_outcome:ratelimit_responses:increase1m[10m])) > 0) > 0.5
          ) + 1
          or 0 * (
            sum by (provider, account, model, client) (sum_over_time(client:ratelimit_headers_missing:increase1m[10m]))
            / (sum by (provider, account, model, client) (sum_over_time(client_outcome:ratelimit_responses:increase1m[10m])) > 0)
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 10m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ if and (gt $values.A.Value 0.0) (lt $values.A.Value 0.01) }}under 1%{{ else }}{{ $values.A.Value | printf "%.2f" | humanizePercentage }}{{ end }} of responses from {{ $labels.provider }}{{ with index $labels "account" }} {{ . }}{{ end }}{{ with index $labels "model" }} {{ . }}{{ end }}{{ with index $labels "client" }} to {{ . }}{{ end }} lack their rate-limit headers'
      description: The agent cannot see this traffic's limits, and the client may not see retry-after. Run `ratewatch probe` with that client's environment; it prints the headers to allow at the gateway.
  - uid: ratewatch-ec904a4d83fd
    title: RateLimitProbeFailed
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (probe, provider, verdict) (ratelimit_probe_verdict{verdict!~"headers-intact|inconclusive"})
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (probe, provider, verdict) (ratelimit_probe_verdict{verdict!~"headers-intact|inconclusive"}) > 0
          ) + 1
          or 0 * (
            sum by (probe, provider, verdict) (ratelimit_probe_verdict{verdict!~"headers-intact|inconclusive"})
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 1m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: Probe {{ $labels.probe }} of {{ $labels.provider }} found {{ $labels.verdict }} on {{ $values.A.Value | printf "%.0f" }} of the agents
      description: Run `ratewatch probe` against the same gateway. It lists each header that was lost or changed, and the repair.
  - uid: ratewatch-f704668c08fe
    title: RateLimitClockSkew
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            max by (job, instance, provider) (abs(ratelimit_clock_skew_seconds))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            max by (job, instance, provider) (abs(ratelimit_clock_skew_seconds)) > 5
          ) + 1
          or 0 * (
            max by (job, instance, provider) (abs(ratelimit_clock_skew_seconds))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 10m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: A sender to ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} has a clock {{ $values.A.Value | printf "%.0f" | humanizeDuration }} away from {{ $labels.provider }}'s
      description: Clients that wait until a reset time will wake early or late. Check NTP on the sending hosts (`timedatectl`). If only one provider is off, look for a cache or gateway that sets Date.
  - uid: ratewatch-2fdaa157e8e5
    title: RatewatchDown
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            max by (job, instance) (up{job=~".*ratewatch.*"} or up and on (job, instance) last_over_time(ratewatch_build_info[1d]))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            max by (job, instance) (up{job=~".*ratewatch.*"} or up and on (job, instance) last_over_time(ratewatch_build_info[1d])) == 0
          ) + 1
          or 0 * (
            max by (job, instance) (up{job=~".*ratewatch.*"} or up and on (job, instance) last_over_time(ratewatch_build_info[1d]))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 2m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} has failed every scrape for 2 minutes
      description: 'Applications are unaffected, but nothing watches their limits. Prometheus'' targets page gives the error: 401 means a wrong reader token. Otherwise read the agent''s log and restart it.'
  - uid: ratewatch-d26a1655d43e
    title: RatewatchAbsent
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            (count(ratewatch_build_info) or vector(0))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            (count(ratewatch_build_info) or vector(0)) == 0
            unless on () (up{job=~".*ratewatch.*"} or up and on (job, instance) last_over_time(ratewatch_build_info[1d])) == 0
          ) + 1
          or 0 * (
            (count(ratewatch_build_info) or vector(0))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: No ratewatch agent has reported for 5 minutes
      description: Check that an agent is running, and that the scrape job or ServiceMonitor selects it. If it pushes OTLP, check the collector.
  - uid: ratewatch-0935ad7c0d2c
    title: RatewatchNoCaptures
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            time() - (
              max by (job) (ratewatch_last_capture_timestamp_seconds)
              or min by (job) (process_start_time_seconds and on (job, instance) ratewatch_build_info)
            )
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            time() - (
              max by (job) (ratewatch_last_capture_timestamp_seconds)
              or min by (job) (process_start_time_seconds and on (job, instance) ratewatch_build_info)
            ) > 1800
          ) + 1
          or 0 * (
            time() - (
              max by (job) (ratewatch_last_capture_timestamp_seconds)
              or min by (job) (process_start_time_seconds and on (job, instance) ratewatch_build_info)
            )
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 0s
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: No agent{{ with index $labels "job" }} of job {{ . }}{{ end }} has received a capture for {{ $values.A.Value | printf "%.0f" | humanizeDuration }}
      description: If the applications are making calls, check their RATEWATCH_URL and RATEWATCH_TOKEN, and the rejected requests on the health dashboard.
  - uid: ratewatch-8a11a75ecbe1
    title: RatewatchCapturesDropped
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (job, instance, reason) (
              (ratewatch_dropped_total unless ratewatch_dropped_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
              or increase(ratewatch_dropped_total[10m])
            )
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (job, instance, reason) (
              (ratewatch_dropped_total unless ratewatch_dropped_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
              or increase(ratewatch_dropped_total[10m])
            ) > 0
          ) + 1
          or 0 * (
            sum by (job, instance, reason) (
              (ratewatch_dropped_total unless ratewatch_dropped_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
              or increase(ratewatch_dropped_total[10m])
            )
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: 'ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} dropped {{ $values.A.Value | printf "%.0f" }} records in 10 minutes: {{ $labels.reason }}'
      description: The agent's answer to the sender says what is wrong with each record. To see it, pass a sample of that sender's output to `ratewatch normalize`.
  - uid: ratewatch-54550cf957a2
    title: RatewatchRequestsRefused
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (job, instance, reason) (
              (ratewatch_requests_refused_total unless ratewatch_requests_refused_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
              or increase(ratewatch_requests_refused_total[10m])
            )
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (job, instance, reason) (
              (ratewatch_requests_refused_total unless ratewatch_requests_refused_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
              or increase(ratewatch_requests_refused_total[10m])
            ) >= 10
          ) + 1
          or 0 * (
            sum by (job, instance, reason) (
              (ratewatch_requests_refused_total unless ratewatch_requests_refused_total offset 10m) and on (job, instance) ratewatch_build_info offset 10m
              or increase(ratewatch_requests_refused_total[10m])
            )
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: 'ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} rejected {{ $values.A.Value | printf "%.0f" }} requests in 10 minutes: {{ $labels.reason }}'
      description: Every capture in those requests is lost. The reason names a wrong token or the limit that was hit; docs/operations.md lists the limits.
  - uid: ratewatch-f3f88097c944
    title: RatewatchSeriesLimitReached
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (job, instance) (increase(ratewatch_series_overflows_total[10m]))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (job, instance) (increase(ratewatch_series_overflows_total[10m])) > 0
          ) + 1
          or 0 * (
            sum by (job, instance) (increase(ratewatch_series_overflows_total[10m]))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} had no room for {{ $values.A.Value | printf "%.0f" }} names or readings in 10 minutes
      description: New buckets are not watched. Look for a sender that puts an ID in client, model or account. If the names are real, raise the series limit.
  - uid: ratewatch-0c3581460a73
    title: RatewatchOtlpExportFailing
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (job, instance) (increase(ratewatch_otlp_export_failures_total[5m]))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (job, instance) (increase(ratewatch_otlp_export_failures_total[5m])) > 0
          ) + 1
          or 0 * (
            sum by (job, instance) (increase(ratewatch_otlp_export_failures_total[5m]))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 10m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} failed {{ $values.A.Value | printf "%.0f" }} OTLP exports in 5 minutes
      description: The agent's log has the collector's answer. Check the endpoint, protocol and credentials. Export recovers by itself, and /metrics is unaffected.
  - uid: ratewatch-aef0ea650839
    title: RatewatchHistoryDown
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            min by (job, instance) (ratewatch_history_up)
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            min by (job, instance) (ratewatch_history_up) == 0
          ) + 1
          or 0 * (
            min by (job, instance) (ratewatch_history_up)
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} has been unable to write its history for 5 minutes
      description: Metrics and alerts still work, but a storm now would leave no report. Check the free space and permissions of the data directory; the agent's log has the error.
  - uid: ratewatch-756aea7d957e
    title: RatewatchPollFailing
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            sum by (job, instance, poll) (increase(ratewatch_polls_total{result="failed"}[15m]))
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            sum by (job, instance, poll) (increase(ratewatch_polls_total{result="failed"}[15m])) > 0
            unless on (job, instance, poll) increase(ratewatch_polls_total{result="ok"}[15m]) > 0
          ) + 1
          or 0 * (
            sum by (job, instance, poll) (increase(ratewatch_polls_total{result="failed"}[15m]))
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 15m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} failed all {{ $values.A.Value | printf "%.0f" }} polls of {{ $labels.poll }} in 15 minutes
      description: That quota is not being watched. The agent's log has the error; an expired token is the usual one.
  - uid: ratewatch-4f64f392fb25
    title: RatewatchConfigReloadFailed
    condition: C
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          1 * (
            min by (job, instance) (ratewatch_config_last_reload_successful)
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          0 * (
            min by (job, instance) (ratewatch_config_last_reload_successful) == 0
          ) + 1
          or 0 * (
            min by (job, instance) (ratewatch_config_last_reload_successful)
          )
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 5m
    keepFiringFor: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: ratewatch{{ with index $labels "instance" }} on {{ . }}{{ end }} rejected its new config over 5 minutes ago
      description: The old config is still in force, but the agent would not survive a restart. `ratewatch check-config` names the key to fix.
