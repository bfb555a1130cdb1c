# One incident from its warning to its end, and the forecasts that must not page.
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 5s
group_eval_order: [ratewatch, ratewatch-slow, ratewatch-demand, ratewatch-capacity]
tests:
  - name: a fair chance warns, a sure one pages before the first 429, and each text names the clients
    interval: 5s
    input_series:
      - series: 'ratelimit_limit{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 30000x80
      - series: 'ratelimit_remaining{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 9000x7 1x22 30000x49
      - series: 'ratelimit_headroom_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.3x7 0.00003333x22 1x49
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.3x7 0.00003333x22 1x49
      - series: 'ratelimit_throttle_probability{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0 0.4 0.9x28 0x49
      - series: 'ratelimit_throttle_predicted{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0 1x29 0x49
      - series: 'ratelimit_throttle_eta_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: _ 35-5x6 0x22 stale
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0+5x80
      - series: 'ratelimit_spend_share_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens",client="checkout"}'
        values: 0.15x80
      - series: 'ratelimit_spend_share_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens",client="nightly-batch"}'
        values: 0.7x80
      - series: 'ratelimit_spend_unaccounted_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.15x80
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: _x8 40+5x22 150x49
      - series: 'ratelimit_throttled_total{provider="openai",account="a&b",model="gpt-4o",bucket="tokens",client="checkout"}'
        values: 0x7 10+10x22 230x49
      - series: 'ratelimit_responses_total{provider="openai",account="a&b",model="gpt-4o",client="checkout",outcome="throttled"}'
        values: 0x7 10+10x22 230x49
    alert_rule_test:
      - eval_time: 5s
        alertname: RateLimitThrottlingPredicted
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: a&b, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai a&b gpt-4o tokens may run out: 40% chance of 429s from about 00:00:40 UTC (9000 of 30000 left). Spending it: nightly-batch 70%, checkout 15%. No capture accounts for 15%."
              page_url: "http://localhost:17429/#/?focus=openai%0Aa%26b%0Agpt-4o%0Atokens"
              description: "See whether the client that is spending the quota can wait. If so, pause or slow it, or move its traffic to another model or account."
      - {eval_time: 5s, alertname: RateLimitThrottlingImminent, exp_alerts: []}
      - eval_time: 10s
        alertname: RateLimitThrottlingImminent
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: a&b, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai a&b gpt-4o tokens is running out: 429s are likely from about 00:00:40 UTC (9000 of 30000 left). Spending it: nightly-batch 70%, checkout 15%. No capture accounts for 15%."
              page_url: "http://localhost:17429/#/?focus=openai%0Aa%26b%0Agpt-4o%0Atokens"
              description: &imminent "Pause or slow the client that is spending the quota, or move its traffic to another model or account. To keep it from happening again, pace that client."
      - eval_time: 45s
        alertname: RateLimitThrottlingImminent
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: a&b, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai a&b gpt-4o tokens is running out, and 429s have begun (1 of 30000 left). Spending it: nightly-batch 70%, checkout 15%. No capture accounts for 15%. Calls refused: checkout 20."
              page_url: "http://localhost:17429/#/?focus=openai%0Aa%26b%0Agpt-4o%0Atokens"
              description: *imminent
      - {eval_time: 1m15s, alertname: RateLimitThrottlingPredicted, exp_alerts: []}
      - eval_time: 2m
        alertname: RateLimitHeadroomLow
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: a&b, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai a&b gpt-4o tokens is down to under 1% headroom (1 of 30000 left). Spending it: nightly-batch 70%, checkout 15%. No capture accounts for 15%. Calls refused: checkout 120."
              page_url: "http://localhost:17429/#/?focus=openai%0Aa%26b%0Agpt-4o%0Atokens"
              description: "Refusals have begun or are close. Pause batch work on this account; `ratewatch status` shows how long is left. If this is ordinary load, ask the provider for a higher limit."
      - eval_time: 2m
        alertname: RateLimitStorm
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: a&b, model: gpt-4o}
            exp_annotations:
              summary: "429 storm at openai a&b gpt-4o: 120 refused in a minute (100% of all). Spending it: nightly-batch 70%, checkout 15%. Calls refused: checkout 120."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=a%26b"
              description: "Stop or slow the client that is spending the quota. The storm's page, or `ratewatch report`, has the cause and what to do. If clients retry sooner than they were told to, run `ratewatch probe`: a gateway may be dropping retry-after."
      - {eval_time: 4m15s, alertname: RateLimitThrottlingImminent, exp_alerts: []}

  - name: a forecast that leaves no time to act does not page
    interval: 5s
    input_series:
      - series: 'ratelimit_throttle_probability{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0 0.99x20
      - series: 'ratelimit_throttle_predicted{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0 1x20
      - series: 'ratelimit_throttle_eta_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: _ 4x20
    alert_rule_test:
      - {eval_time: 20s, alertname: RateLimitThrottlingImminent, exp_alerts: []}

  - name: nor does a passing chance with no time in sight
    interval: 5s
    input_series:
      - series: 'ratelimit_throttle_probability{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.6x2 0.3x9
      - series: 'ratelimit_throttle_predicted{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 1x12
    alert_rule_test:
      - {eval_time: 20s, alertname: RateLimitThrottlingImminent, exp_alerts: []}

  - name: nor does one that a refusal brought on
    interval: 5s
    input_series:
      - series: 'ratelimit_throttle_probability{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0 0.99x20
      - series: 'ratelimit_throttle_predicted{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0 1x20
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: _ 4x20
    alert_rule_test:
      - {eval_time: 20s, alertname: RateLimitThrottlingImminent, exp_alerts: []}
      - {eval_time: 20s, alertname: RateLimitThrottlingPredicted, exp_alerts: []}

  - name: a bucket with room is not blamed for refusals
    interval: 5s
    input_series:
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.9x4
      - series: 'ratelimit_spend_share_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens",client="nightly-batch"}'
        values: 1x4
      - series: 'ratelimit_throttled_total{provider="openai",account="a&b",model="gpt-4o",bucket="unknown",client="checkout"}'
        values: 0 3x3
    alert_rule_test:
      - eval_time: 10s
        alertname: RateLimitThrottled
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: a&b, model: gpt-4o}
            exp_annotations:
              summary: "openai a&b gpt-4o throttled 3 of our calls in a minute. Calls refused: checkout 3."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=a%26b"
              description: "A few refusals that are retried do no harm. If they recur, `ratewatch report` names the bucket and the client; pace that client."

  - name: an advisory bucket raises no alarm, even when it is empty or lowered
    interval: 5s
    input_series:
      - series: 'ratelimit_advisory{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 1x90
      - series: 'ratelimit_limit{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 100 50x89
      - series: 'ratelimit_headroom_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0x90
      - series: 'ratelimit_window_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 3600x90
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0+5x90
    alert_rule_test:
      - {eval_time: 7m, alertname: RateLimitLowered, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 7m, expr: 'bucket:ratelimit_headroom_ratio:latest', exp_samples: []}
