# The slower alerts about providers. A timestamp series that counts 0+30 is one that says "just now".
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 30s
group_eval_order: [ratewatch, ratewatch-slow, ratewatch-demand, ratewatch-capacity]
tests:
  - name: an hourly quota on course to run out warns, and pages once it is low
    interval: 30s
    input_series:
      - series: 'ratelimit_limit{provider="github",bucket="core"}'
        values: 5000x30
      - series: 'ratelimit_remaining{provider="github",bucket="core"}'
        values: 400x30
      - series: 'ratelimit_headroom_ratio{provider="github",bucket="core"}'
        values: 0.08x30
      - series: 'ratelimit_window_seconds{provider="github",bucket="core"}'
        values: 3600x30
      - series: 'ratelimit_reset_after_seconds{provider="github",bucket="core"}'
        values: 2400x30
      - series: 'ratelimit_throttle_predicted{provider="github",bucket="core"}'
        values: 0x30
      - series: 'ratelimit_throttle_eta_seconds{provider="github",bucket="core"}'
        values: 600x30
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="github",bucket="core"}'
        values: 0+30x30
    alert_rule_test:
      - {eval_time: 4m30s, alertname: RateLimitQuotaRunningOut, exp_alerts: []}
      - {eval_time: 4m30s, alertname: RateLimitHeadroomLow, exp_alerts: []}
      - eval_time: 6m
        alertname: RateLimitQuotaRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, provider: github, bucket: core}
            exp_annotations:
              summary: "github core is on course to run out at about 1970-01-01 00:16 UTC, before its reset at 1970-01-01 00:46 UTC (400 of 5000 left)."
              page_url: "http://localhost:17429/#/?focus=github%0A%0A%0Acore"
              description: &RateLimitQuotaRunningOut "Put off whatever can wait until the reset, or spread it over the window."
      - eval_time: 6m
        alertname: RateLimitHeadroomLow
        exp_alerts:
          - exp_labels: {severity: critical, provider: github, bucket: core}
            exp_annotations:
              summary: "github core is down to 8% headroom (400 of 5000 left)."
              page_url: "http://localhost:17429/#/?focus=github%0A%0A%0Acore"
              description: &RateLimitHeadroomLow "Refusals have begun or are close. Pause batch work on this account; `ratewatch status` shows how long is left. If this is ordinary load, ask the provider for a higher limit."

  - name: a job that spreads the quota over its window is quiet
    interval: 30s
    input_series:
      - series: 'ratelimit_limit{provider="github",bucket="core"}'
        values: 5000x30
      - series: 'ratelimit_remaining{provider="github",bucket="core"}'
        values: 400x30
      - series: 'ratelimit_headroom_ratio{provider="github",bucket="core"}'
        values: 0.08x30
      - series: 'ratelimit_window_seconds{provider="github",bucket="core"}'
        values: 3600x30
      - series: 'ratelimit_reset_after_seconds{provider="github",bucket="core"}'
        values: 2400x30
      - series: 'ratelimit_throttle_predicted{provider="github",bucket="core"}'
        values: 0x30
      - series: 'ratelimit_throttle_eta_seconds{provider="github",bucket="core"}'
        values: 2350x30
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="github",bucket="core"}'
        values: 0+30x30
    alert_rule_test:
      - {eval_time: 10m, alertname: RateLimitQuotaRunningOut, exp_alerts: []}
      - {eval_time: 10m, alertname: RateLimitHeadroomLow, exp_alerts: []}

  - name: a quota left low by a job that has ended is quiet
    interval: 30s
    input_series:
      - series: 'ratelimit_limit{provider="github",bucket="core"}'
        values: 5000x30
      - series: 'ratelimit_remaining{provider="github",bucket="core"}'
        values: 400x30
      - series: 'ratelimit_headroom_ratio{provider="github",bucket="core"}'
        values: 0.08x30
      - series: 'ratelimit_window_seconds{provider="github",bucket="core"}'
        values: 3600x30
      - series: 'ratelimit_reset_after_seconds{provider="github",bucket="core"}'
        values: 2400x30
      - series: 'ratelimit_throttle_predicted{provider="github",bucket="core"}'
        values: 0x30
      - series: 'ratelimit_throttle_eta_seconds{provider="github",bucket="core"}'
        values: 600x30
      - series: 'ratelimit_last_seen_timestamp_seconds{provider="github",bucket="core"}'
        values: 0x30
    alert_rule_test:
      - {eval_time: 6m, alertname: RateLimitQuotaRunningOut, exp_alerts: []}
      - {eval_time: 6m, alertname: RateLimitHeadroomLow, exp_alerts: []}

  - name: a lowered limit warns
    interval: 30s
    input_series:
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 30000x3 15000x20
    alert_rule_test:
      - {eval_time: 5m, alertname: RateLimitLowered, exp_alerts: []}
      - eval_time: 8m
        alertname: RateLimitLowered
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: acme, model: gpt-4o, bucket: tokens}
            exp_annotations:
              summary: "The limit of openai acme gpt-4o tokens fell by 50%, to 15000"
              page_url: "http://localhost:17429/#/?focus=openai%0Aacme%0Agpt-4o%0Atokens"
              description: &RateLimitLowered "Check the account's tier, billing and project limits in the provider's console, and whether a service changed its key. Compare peak demand with the new limit."

  - name: raised limits, declared limits, namesakes and agents that differ are no lowering
    interval: 30s
    input_series:
      - series: 'ratelimit_limit{provider="github",bucket="core"}'
        values: 60x3 5000x20
      - series: 'ratelimit_limit{provider="gemini",bucket="requests"}'
        values: 60x3 30x20
      - series: 'ratelimit_limit_declared{provider="gemini",bucket="requests"}'
        values: 1x24
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens"}'
        values: 30000x3 15000x20
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens_alt2"}'
        values: _x4 30000 20000x19
      - series: 'ratelimit_limit{provider="openai",account="acme",model="gpt-4o",bucket="tokens_alt3"}'
        values: _x4 500x20
      - series: 'ratelimit_limit{instance="a",provider="groq",bucket="requests"}'
        values: 30x24
      - series: 'ratelimit_last_seen_timestamp_seconds{instance="a",provider="groq",bucket="requests"}'
        values: 0+30x3 90x20
      - series: 'ratelimit_limit{instance="b",provider="groq",bucket="requests"}'
        values: 10x24
      - series: 'ratelimit_last_seen_timestamp_seconds{instance="b",provider="groq",bucket="requests"}'
        values: _x4 120+30x20
    alert_rule_test:
      - {eval_time: 10m, alertname: RateLimitLowered, exp_alerts: []}

  - name: only the client that has lost its headers is named
    interval: 30s
    input_series:
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",client="checkout",outcome="ok"}'
        values: 0+10x30
      - series: 'ratelimit_headers_missing_total{provider="openai",account="acme",model="gpt-4o",client="checkout"}'
        values: 0+10x30
      - series: 'ratelimit_responses_total{provider="openai",account="acme",model="gpt-4o",client="search",outcome="ok"}'
        values: 0+10x30
      - series: 'ratelimit_headers_missing_total{provider="openai",account="acme",model="gpt-4o",client="search"}'
        values: 0+1x30
    alert_rule_test:
      - {eval_time: 5m, alertname: RateLimitHeadersMissing, exp_alerts: []}
      - eval_time: 12m
        alertname: RateLimitHeadersMissing
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai, account: acme, model: gpt-4o, client: checkout}
            exp_annotations:
              summary: "100% of responses from openai acme gpt-4o to checkout lack their rate-limit headers"
              description: &RateLimitHeadersMissing "The agent cannot see this traffic's limits, and the client may not see retry-after. Run `ratewatch probe` with that client's environment; it prints the headers to allow at the gateway."

  - name: a probe's finding warns; intact and inconclusive do not
    interval: 30s
    input_series:
      - series: 'ratelimit_probe_verdict{probe="gateway",provider="openai",verdict="headers-intact"}'
        values: 1x4 0x6
      - series: 'ratelimit_probe_verdict{probe="gateway",provider="openai",verdict="headers-stripped"}'
        values: 0x4 1x6
      - series: 'ratelimit_probe_verdict{probe="free",provider="openai",verdict="inconclusive"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 2m, alertname: RateLimitProbeFailed, exp_alerts: []}
      - eval_time: 4m
        alertname: RateLimitProbeFailed
        exp_alerts:
          - exp_labels: {severity: warning, probe: gateway, provider: openai, verdict: headers-stripped}
            exp_annotations:
              summary: "Probe gateway of openai found headers-stripped on 1 of the agents"
              description: &RateLimitProbeFailed "Run `ratewatch probe` against the same gateway. It lists each header that was lost or changed, and the repair."

  - name: a clock that is behind warns; Date's rounding does not
    interval: 30s
    input_series:
      - series: 'ratelimit_clock_skew_seconds{instance="a",provider="openai",account="acme",model="gpt-4o"}'
        values: '-42x24'
      - series: 'ratelimit_clock_skew_seconds{instance="b",provider="openai",account="acme",model="gpt-4o"}'
        values: 0.9x24
    alert_rule_test:
      - {eval_time: 5m, alertname: RateLimitClockSkew, exp_alerts: []}
      - eval_time: 11m
        alertname: RateLimitClockSkew
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, provider: openai}
            exp_annotations:
              summary: "A sender to ratewatch on a has a clock 42s away from openai's"
              description: &RateLimitClockSkew "Clients that wait until a reset time will wake early or late. Check NTP on the sending hosts (`timedatectl`). If only one provider is off, look for a cache or gateway that sets Date."
