# The alerts about the agent itself.
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 1m
group_eval_order: [ratewatch, ratewatch-slow, ratewatch-demand, ratewatch-capacity]
tests:
  - name: a healthy agent is quiet
    interval: 1m
    input_series:
      - series: 'ratewatch_build_info{job="ratewatch",instance="a"}'
        values: 1x40
      - series: 'up{job="ratewatch",instance="a"}'
        values: 1x40
      - series: 'up{job="node",instance="n"}'
        values: 0x40
      - series: 'process_start_time_seconds{job="node",instance="n"}'
        values: 0x40
      - series: 'ratewatch_last_capture_timestamp_seconds{job="ratewatch",instance="a",source="native"}'
        values: 0+60x40
      - series: 'ratewatch_dropped_total{job="ratewatch",instance="a",reason="invalid"}'
        values: 7x40
      - series: 'ratewatch_requests_refused_total{job="ratewatch",instance="a",reason="unauthorized"}'
        values: 0x30 2x9
      - series: 'ratewatch_series_overflows_total{job="ratewatch",instance="a"}'
        values: 0x40
      - series: 'ratewatch_otlp_export_failures_total{job="ratewatch",instance="a"}'
        values: 0x30 1x9
      - series: 'ratewatch_history_up{job="ratewatch",instance="a"}'
        values: 1x40
      - series: 'ratewatch_polls_total{job="ratewatch",instance="a",poll="github",result="failed"}'
        values: 0+1x40
      - series: 'ratewatch_polls_total{job="ratewatch",instance="a",poll="github",result="ok"}'
        values: 0+1x40
      - series: 'ratewatch_config_last_reload_successful{job="ratewatch",instance="a"}'
        values: 1x40
    alert_rule_test:
      - {eval_time: 40m, alertname: RatewatchDown, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchAbsent, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchNoCaptures, exp_alerts: []}
      - {eval_time: 8m, alertname: RatewatchCapturesDropped, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchCapturesDropped, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchRequestsRefused, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchSeriesLimitReached, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchOtlpExportFailing, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchHistoryDown, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchPollFailing, exp_alerts: []}
      - {eval_time: 40m, alertname: RatewatchConfigReloadFailed, exp_alerts: []}

  - name: an agent that is down pages once, whatever its job is called
    interval: 1m
    input_series:
      - series: 'up{job="pods",instance="a"}'
        values: 1x2 0x12
      - series: 'ratewatch_build_info{job="pods",instance="a"}'
        values: 1x2 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: RatewatchDown, exp_alerts: []}
      - eval_time: 5m
        alertname: RatewatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: pods, instance: a}
            exp_annotations:
              summary: "ratewatch on a has failed every scrape for 2 minutes"
              description: &RatewatchDown "Applications are unaffected, but nothing watches their limits. Prometheus' targets page gives the error: 401 means a wrong reader token. Otherwise read the agent's log and restart it."
      - {eval_time: 12m, alertname: RatewatchAbsent, exp_alerts: []}

  - name: an agent that never answered pages
    interval: 1m
    input_series:
      - series: 'up{job="ratewatch",instance="a"}'
        values: 0x3
    alert_rule_test:
      - eval_time: 2m
        alertname: RatewatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: ratewatch, instance: a}
            exp_annotations:
              summary: "ratewatch on a has failed every scrape for 2 minutes"
              description: *RatewatchDown

  - name: an agent that leaves service discovery pages
    interval: 1m
    input_series:
      - series: 'up{job="ratewatch",instance="a"}'
        values: 1x2 stale
      - series: 'ratewatch_build_info{job="ratewatch",instance="a"}'
        values: 1x2 stale
    alert_rule_test:
      - {eval_time: 7m, alertname: RatewatchAbsent, exp_alerts: []}
      - eval_time: 8m
        alertname: RatewatchAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No ratewatch agent has reported for 5 minutes"
              description: &RatewatchAbsent "Check that an agent is running, and that the scrape job or ServiceMonitor selects it. If it pushes OTLP, check the collector."

  - name: an agent that has never had a capture warns
    interval: 1m
    input_series:
      - series: 'ratewatch_build_info{job="ratewatch",instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="ratewatch",instance="a"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 30m, alertname: RatewatchNoCaptures, exp_alerts: []}
      - eval_time: 35m
        alertname: RatewatchNoCaptures
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch}
            exp_annotations:
              summary: "No agent of job ratewatch has received a capture for 35m 0s"
              description: &RatewatchNoCaptures "If the applications are making calls, check their RATEWATCH_URL and RATEWATCH_TOKEN, and the rejected requests on the health dashboard."

  - name: an idle sidecar is quiet while another has captures
    interval: 1m
    input_series:
      - series: 'ratewatch_last_capture_timestamp_seconds{job="ratewatch",instance="a"}'
        values: 0x40
      - series: 'ratewatch_last_capture_timestamp_seconds{job="ratewatch",instance="b"}'
        values: 0+60x40
    alert_rule_test:
      - {eval_time: 35m, alertname: RatewatchNoCaptures, exp_alerts: []}

  - name: drops under a new reason warn
    interval: 1m
    input_series:
      - series: 'ratewatch_build_info{job="ratewatch",instance="a"}'
        values: 1x40
      - series: 'ratewatch_dropped_total{job="ratewatch",instance="a",reason="invalid"}'
        values: _x12 40x20
    alert_rule_test:
      - eval_time: 18m
        alertname: RatewatchCapturesDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a, reason: invalid}
            exp_annotations:
              summary: "ratewatch on a dropped 40 records in 10 minutes: invalid"
              description: &RatewatchCapturesDropped "The agent's answer to the sender says what is wrong with each record. To see it, pass a sample of that sender's output to `ratewatch normalize`."
      - {eval_time: 25m, alertname: RatewatchCapturesDropped, exp_alerts: []}

  - name: an agent in trouble warns of each thing
    interval: 1m
    input_series:
      - series: 'ratewatch_build_info{job="ratewatch",instance="a"}'
        values: 1x40
      - series: 'ratewatch_last_capture_timestamp_seconds{job="ratewatch",instance="a"}'
        values: 0x40
      - series: 'ratewatch_requests_refused_total{job="ratewatch",instance="a",reason="unauthorized"}'
        values: 0+5x40
      - series: 'ratewatch_series_overflows_total{job="ratewatch",instance="a"}'
        values: 0+3x40
      - series: 'ratewatch_otlp_export_failures_total{job="ratewatch",instance="a"}'
        values: 0+4x40
      - series: 'ratewatch_history_up{job="ratewatch",instance="a"}'
        values: 0x40
      - series: 'ratewatch_polls_total{job="ratewatch",instance="a",poll="github",result="failed"}'
        values: 0+1x40
      - series: 'ratewatch_config_last_reload_successful{job="ratewatch",instance="a"}'
        values: 0x40
    alert_rule_test:
      - eval_time: 31m
        alertname: RatewatchNoCaptures
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch}
            exp_annotations:
              summary: "No agent of job ratewatch has received a capture for 31m 0s"
              description: *RatewatchNoCaptures
      - eval_time: 20m
        alertname: RatewatchRequestsRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a, reason: unauthorized}
            exp_annotations:
              summary: "ratewatch on a rejected 50 requests in 10 minutes: unauthorized"
              description: &RatewatchRequestsRefused "Every capture in those requests is lost. The reason names a wrong token or the limit that was hit; docs/operations.md lists the limits."
      - eval_time: 20m
        alertname: RatewatchSeriesLimitReached
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a}
            exp_annotations:
              summary: "ratewatch on a had no room for 30 names or readings in 10 minutes"
              description: &RatewatchSeriesLimitReached "New buckets are not watched. Look for a sender that puts an ID in client, model or account. If the names are real, raise the series limit."
      - eval_time: 20m
        alertname: RatewatchOtlpExportFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a}
            exp_annotations:
              summary: "ratewatch on a failed 20 OTLP exports in 5 minutes"
              description: &RatewatchOtlpExportFailing "The agent's log has the collector's answer. Check the endpoint, protocol and credentials. Export recovers by itself, and /metrics is unaffected."
      - eval_time: 20m
        alertname: RatewatchHistoryDown
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a}
            exp_annotations:
              summary: "ratewatch on a has been unable to write its history for 5 minutes"
              description: &RatewatchHistoryDown "Metrics and alerts still work, but a storm now would leave no report. Check the free space and permissions of the data directory; the agent's log has the error."
      - eval_time: 20m
        alertname: RatewatchPollFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a, poll: github}
            exp_annotations:
              summary: "ratewatch on a failed all 15 polls of github in 15 minutes"
              description: &RatewatchPollFailing "That quota is not being watched. The agent's log has the error; an expired token is the usual one."
      - eval_time: 20m
        alertname: RatewatchConfigReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: ratewatch, instance: a}
            exp_annotations:
              summary: "ratewatch on a rejected its new config over 5 minutes ago"
              description: &RatewatchConfigReloadFailed "The old config is still in force, but the agent would not survive a restart. `ratewatch check-config` names the key to fix."
