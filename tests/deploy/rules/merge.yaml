# How several agents become one view.
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 5s
group_eval_order: [ratewatch, ratewatch-slow, ratewatch-demand, ratewatch-capacity]
tests:
  - name: gauges come from the agent that saw the bucket last, and minimums from any
    interval: 5s
    input_series:
      - series: 'ratelimit_last_seen_timestamp_seconds{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 10 10 30
      - series: 'ratelimit_remaining{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 100 100 700
      - series: 'ratelimit_headroom_min_ratio{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.1x2
      - series: 'ratelimit_throttle_eta_seconds{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 5 5 stale
      - series: 'ratelimit_last_seen_timestamp_seconds{instance="b",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0 20 20
      - series: 'ratelimit_remaining{instance="b",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 900 400 400
      - series: 'ratelimit_headroom_min_ratio{instance="b",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0.9 0.4 0.4
    promql_expr_test:
      - eval_time: 0s
        expr: 'sum(bucket:ratelimit_remaining:latest)'
        exp_samples: [{labels: '{}', value: 100}]
      - eval_time: 5s
        expr: 'sum(bucket:ratelimit_remaining:latest)'
        exp_samples: [{labels: '{}', value: 400}]
      - eval_time: 10s
        expr: 'sum(bucket:ratelimit_remaining:latest)'
        exp_samples: [{labels: '{}', value: 700}]
      - eval_time: 0s
        expr: 'sum(bucket:ratelimit_throttle_eta_seconds:latest)'
        exp_samples: [{labels: '{}', value: 5}]
      - eval_time: 5s
        expr: 'bucket:ratelimit_throttle_eta_seconds:latest'
        exp_samples: []
      - eval_time: 10s
        expr: 'sum(bucket:ratelimit_headroom_min_ratio:min)'
        exp_samples: [{labels: '{}', value: 0.1}]

  - name: a tie gives one series, with the worse reading
    interval: 5s
    input_series:
      - series: 'ratelimit_last_seen_timestamp_seconds{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 7
      - series: 'ratelimit_remaining{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 300
      - series: 'ratelimit_last_seen_timestamp_seconds{instance="b",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 7
      - series: 'ratelimit_remaining{instance="b",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 200
    promql_expr_test:
      - eval_time: 0s
        expr: 'sum(bucket:ratelimit_remaining:latest)'
        exp_samples: [{labels: '{}', value: 200}]

  - name: counters are summed, and an agent's restart is no drop
    interval: 5s
    input_series:
      - series: 'ratelimit_throttled_total{instance="a",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+1x24
      - series: 'ratelimit_throttled_total{instance="b",provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 0+10x20 0+10x3
    promql_expr_test:
      - eval_time: 1m30s
        expr: 'sum(model:ratelimit_throttled:increase1m)'
        exp_samples: [{labels: '{}', value: 132}]
      - eval_time: 2m
        expr: 'sum(model:ratelimit_throttled:increase1m)'
        exp_samples: [{labels: '{}', value: 42}]

  - name: agents that each see part of the traffic add up to whole shares
    interval: 5s
    input_series:
      - series: 'ratelimit_spend_share_ratio{instance="a",provider="openai",account="a&b",model="gpt-4o",bucket="tokens",client="batch"}'
        values: 0.25
      - series: 'ratelimit_spend_unaccounted_ratio{instance="a",provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.75
      - series: 'ratelimit_spend_share_ratio{instance="b",provider="openai",account="a&b",model="gpt-4o",bucket="tokens",client="batch"}'
        values: 0.5
      - series: 'ratelimit_spend_unaccounted_ratio{instance="b",provider="openai",account="a&b",model="gpt-4o",bucket="tokens"}'
        values: 0.5
    promql_expr_test:
      - {eval_time: 0s, expr: 'sum(bucket_client:ratelimit_spend_share_ratio:sum)', exp_samples: [{value: 0.75}]}
      - {eval_time: 0s, expr: 'sum(bucket:ratelimit_spend_unaccounted_ratio:merged)', exp_samples: [{value: 0.25}]}
