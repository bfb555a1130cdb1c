# The urgent alerts. A timestamp series that counts 0+5 is one that says "just now".
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 5s
group_eval_order: [ratewatch, ratewatch-slow, ratewatch-demand, ratewatch-capacity]
tests:
  - name: a draining bucket warns at once, and pages if it goes on
    interval: 5s
    input_series:
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 30000x60
      - series: 'ratelimit_remaining{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1500x60
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.05x60
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.09-0.004x20
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0x1 1x20
      - series: 'ratelimit_throttle_eta_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: _x2 12x20
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+5x60
    alert_rule_test:
      - {eval_time: 5s, alertname: RateLimitThrottlingPredicted, exp_alerts: []}
      - eval_time: 10s
        alertname: RateLimitThrottlingPredicted
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: acme, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai acme gpt-4o tokens may run out from about 00:00:22 UTC (1500 of 30000 left)."
              page_url: "http://localhost:17429/#/?focus=openai%0Aacme%0Agpt-4o%0Atokens"
              description: &RateLimitThrottlingPredicted "See whether the client that is spending the quota can wait. If so, pause or slow it, or move its traffic to another model or account."
      - {eval_time: 1m5s, alertname: RateLimitHeadroomLow, exp_alerts: []}
      - eval_time: 1m10s
        alertname: RateLimitHeadroomLow
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai acme gpt-4o tokens is down to 5% headroom (1500 of 30000 left)."
              page_url: "http://localhost:17429/#/?focus=openai%0Aacme%0Agpt-4o%0Atokens"
              description: &RateLimitHeadroomLow "Refusals have begun or are close. Pause batch work on this account; `ratewatch status` shows how long is left. If this is ordinary load, ask the provider for a higher limit."

  - name: a job that paces itself near empty wakes nobody, even if throttling is predicted
    interval: 5s
    input_series:
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.03x24
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.03-0.001x24
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1x24
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+5x24
    alert_rule_test:
      - {eval_time: 2m, alertname: RateLimitHeadroomLow, exp_alerts: []}

  - name: nearly empty just before a reset is safe
    interval: 5s
    input_series:
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.03x24
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.09-0.003x24
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0x24
      - series: 'ratelimit_throttle_eta_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 200x24
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+5x24
    alert_rule_test:
      - {eval_time: 2m, alertname: RateLimitHeadroomLow, exp_alerts: []}
      - {eval_time: 2m, alertname: RateLimitThrottlingPredicted, exp_alerts: []}

  - name: a burst that stops wakes nobody, though its reading and forecast linger
    interval: 5s
    input_series:
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.03x24
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.5-0.05x8 0.03x15
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1x24
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+5x8 40x15
    alert_rule_test:
      - {eval_time: 1m, alertname: RateLimitHeadroomLow, exp_alerts: []}
      - {eval_time: 1m30s, alertname: RateLimitHeadroomLow, exp_alerts: []}

  - name: low headroom stays open while a Retry-After is pending, and closes when the bucket refills
    interval: 5s
    input_series:
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 30000x60
      - series: 'ratelimit_remaining{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1500x60
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.05x47 1x12
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.09-0.004x20
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1x14 0x45
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+5x14 70x45
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: _x15 75x45
    alert_rule_test:
      - eval_time: 3m50s
        alertname: RateLimitHeadroomLow
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai acme gpt-4o tokens is down to 5% headroom (1500 of 30000 left)."
              page_url: "http://localhost:17429/#/?focus=openai%0Aacme%0Agpt-4o%0Atokens"
              description: *RateLimitHeadroomLow
      - {eval_time: 4m40s, alertname: RateLimitHeadroomLow, exp_alerts: []}

  - name: one burst of refusals warns, and does not page
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0x1 200x40
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="throttled"}'
        values: 0x1 200x40
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="ok"}'
        values: 0+10x42
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: _x2 9x40
    alert_rule_test:
      - {eval_time: 5s, alertname: RateLimitThrottled, exp_alerts: []}
      - eval_time: 10s
        alertname: RateLimitThrottled
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: acme, model: gpt-4o}
            exp_annotations:
              summary: "openai acme gpt-4o throttled 200 of our calls in a minute."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme"
              description: &RateLimitThrottled "A few refusals that are retried do no harm. If they recur, `ratewatch report` names the bucket and the client; pace that client."
      - {eval_time: 1m, alertname: RateLimitStorm, exp_alerts: []}
      - {eval_time: 1m30s, alertname: RateLimitStorm, exp_alerts: []}
      - {eval_time: 2m30s, alertname: RateLimitThrottled, exp_alerts: []}

  - name: a client's very first response is a 429, with no account or model
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{provider="gemini",bucket="unknown"}'
        values: _x4 1x12
      - series: 'ratelimit_responses_total{provider="gemini",outcome="throttled"}'
        values: _x4 1x12
      - series: 'ratelimit_responses_total{provider="gemini",outcome="ok"}'
        values: _x4 0x12
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="gemini",bucket="unknown"}'
        values: _x4 19x12
    alert_rule_test:
      - eval_time: 20s
        alertname: RateLimitThrottled
        exp_alerts:
          - exp_labels: {severity: warning, provider: gemini}
            exp_annotations:
              summary: "gemini throttled 1 of our calls in a minute."
              page_url: "http://localhost:17429/#/storms?provider=gemini&account="
              description: *RateLimitThrottled
      - {eval_time: 1m15s, alertname: RateLimitStorm, exp_alerts: []}

  - name: sustained refusals page, and resolve
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0+10x17 170x40
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="throttled"}'
        values: 0+10x17 170x40
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="ok"}'
        values: 0+10x58
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: _ 5+5x16 85x40
    alert_rule_test:
      - {eval_time: 45s, alertname: RateLimitStorm, exp_alerts: []}
      - eval_time: 1m
        alertname: RateLimitStorm
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme, model: gpt-4o}
            exp_annotations:
              summary: "429 storm at openai acme gpt-4o: 120 refused in a minute (50% of all)."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme"
              description: &RateLimitStorm "Stop or slow the client that is spending the quota. The storm's page, or `ratewatch report`, has the cause and what to do. If clients retry sooner than they were told to, run `ratewatch probe`: a gateway may be dropping retry-after."
      - {eval_time: 3m30s, alertname: RateLimitStorm, exp_alerts: []}

  - name: clients that are refused once a minute, for ever, page
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0 1x11 2x11 3x11
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="throttled"}'
        values: 0 1x11 2x11 3x11
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="ok"}'
        values: 0x36
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: _ 5x11 65x11 125x11
    alert_rule_test:
      - {eval_time: 1m, alertname: RateLimitStorm, exp_alerts: []}
      - eval_time: 2m
        alertname: RateLimitStorm
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme, model: gpt-4o}
            exp_annotations:
              summary: "429 storm at openai acme gpt-4o: 1 refused in a minute (100% of all)."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme"
              description: *RateLimitStorm

  - name: a trickle of refusals in heavy traffic does not page
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0+1x30
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="throttled"}'
        values: 0+1x30
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="ok"}'
        values: 0+1000x30
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0+5x30
    alert_rule_test:
      - {eval_time: 2m30s, alertname: RateLimitStorm, exp_alerts: []}

  - name: a project's bucket has a storm of its own
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme/web",bucket="tokens"}'
        values: 0+10x14
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme/web",bucket="tokens"}'
        values: 0+5x14
      - series: 'ratelimit_responses_total{provider="openai",account="acme",outcome="throttled"}'
        values: 0+10x14
    alert_rule_test:
      - eval_time: 1m
        alertname: RateLimitStorm
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme/web}
            exp_annotations:
              summary: "429 storm at openai acme/web: 120 refused in a minute."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme%2Fweb"
              description: *RateLimitStorm

  - name: an exhausted quota pages once for all models, from a counter born at 1
    interval: 5s
    input_series:
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="quota_exhausted"}'
        values: _x2 1x4
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="o3",outcome="quota_exhausted"}'
        values: _x2 1x4
    alert_rule_test:
      - {eval_time: 5s, alertname: RateLimitQuotaExhausted, exp_alerts: []}
      - eval_time: 10s
        alertname: RateLimitQuotaExhausted
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme}
            exp_annotations:
              summary: "openai acme is out of credit or over its spend cap, and refused 2 of our calls in a minute."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme"
              description: &RateLimitQuotaExhausted "Waiting will not help. Add credit or raise the cap in the provider's console, or fail over to another account."

  - name: old refusals do not page when Prometheus first scrapes an agent, or scrapes it again
    interval: 5s
    input_series:
      - series: 'ratelimit_responses_total{instance="a",provider="openai",account="acme",model="gpt-4o",outcome="quota_exhausted"}'
        values: 9x14 stale _x2 9x18
      - series: 'ratelimit_throttled_total{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 500x14 stale _x2 500x18
      - series: 'ratewatch_build_info{instance="a"}'
        values: 1x14 stale _x2 1x18
      - series: 'process_start_time_seconds{instance="a"}'
        values: '-9000x14 stale _x2 -9000x18'
    alert_rule_test:
      - {eval_time: 10s, alertname: RateLimitQuotaExhausted, exp_alerts: []}
      - {eval_time: 3m, alertname: RateLimitQuotaExhausted, exp_alerts: []}
      - {eval_time: 3m, alertname: RateLimitThrottled, exp_alerts: []}

  - name: with scrapes a minute apart, a burst that one scrape catches does not page
    interval: 1m
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0 200x3
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="throttled"}'
        values: 0 200x3
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="ok"}'
        values: 0+100x4
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: _ 59x3
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1 0.01 1x2
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1 0.01 1x2
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0 1 0x2
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+60x4
    alert_rule_test:
      - {eval_time: 1m55s, alertname: RateLimitStorm, exp_alerts: []}
      - {eval_time: 1m55s, alertname: RateLimitHeadroomLow, exp_alerts: []}
      - eval_time: 1m55s
        alertname: RateLimitThrottled
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: acme, model: gpt-4o}
            exp_annotations:
              summary: "openai acme gpt-4o throttled 200 of our calls in a minute."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme"
              description: *RateLimitThrottled

  - name: with scrapes a minute apart, a storm pages
    interval: 1m
    input_series:
      - series: 'ratelimit_throttled_total{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: 0+100x4
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="throttled"}'
        values: 0+100x4
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",outcome="ok"}'
        values: 0+100x4
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="unknown"}'
        values: _ 60+60x3
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 30000x60
      - series: 'ratelimit_remaining{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1500x60
      - series: 'ratelimit_headroom_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.05x60
      - series: 'ratelimit_headroom_min_ratio{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.09-0.004x20
      - series: 'ratelimit_throttle_predicted{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 1x4
      - series: 'ratelimit_throttle_eta_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0x4
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+60x4
    alert_rule_test:
      - eval_time: 3m
        alertname: RateLimitStorm
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme, model: gpt-4o}
            exp_annotations:
              summary: "429 storm at openai acme gpt-4o: 100 refused in a minute (50% of all)."
              page_url: "http://localhost:17429/#/storms?provider=openai&account=acme"
              description: *RateLimitStorm
      - eval_time: 3m
        alertname: RateLimitHeadroomLow
        exp_alerts:
          - exp_labels: {severity: critical, provider: openai, account: acme, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "openai acme gpt-4o tokens is down to 5% headroom (1500 of 30000 left)."
              page_url: "http://localhost:17429/#/?focus=openai%0Aacme%0Agpt-4o%0Atokens"
              description: *RateLimitHeadroomLow
      - {eval_time: 3m, alertname: RateLimitThrottlingPredicted, exp_alerts: []}
