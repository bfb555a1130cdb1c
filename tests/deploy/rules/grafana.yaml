# What Grafana's one paging rule reads: 1 for a sure forecast, 2 for low headroom, 3 for a storm.
rule_files: [../../../deploy/grafana/recording-rules.yaml]
evaluation_interval: 5s
group_eval_order: [ratewatch, ratewatch-demand, ratewatch-capacity]
tests:
  - name: an incident has no gap from its sure forecast to its end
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
    promql_expr_test:
      - {eval_time: 5s, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: []}
      - {eval_time: 10s, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: [{value: 1}]}
      - {eval_time: 45s, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: [{value: 1}]}
      - {eval_time: 1m10s, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: [{value: 2}]}
      - {eval_time: 2m, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: [{value: 3}]}
      - {eval_time: 4m15s, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: []}
      - eval_time: 3m
        expr: 'sum(count_over_time(account:ratelimit_incident_stage:max[172s]))'
        exp_samples: [{value: 35}]

  - name: it lasts through a Retry-After
    interval: 5s
    input_series:
      - series: 'ratelimit_throttle_probability{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.9x3 0x80
      - series: 'ratelimit_throttle_predicted{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 1x3 0x80
      - series: 'ratelimit_headroom_ratio{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.3x3 0x60 1x19
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0+5x3 20x80
      - series: 'ratelimit_last_throttled_timestamp_seconds{provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: _x4 20x80
    promql_expr_test:
      - {eval_time: 5m, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: [{value: 1}]}
      - {eval_time: 6m, expr: 'sum(account:ratelimit_incident_stage:max)', exp_samples: []}
