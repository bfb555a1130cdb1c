route:
  receiver: chat
  # A quota belongs to an account, so its models, buckets and alerts are one incident.
  # The agents' own alerts have neither label, and share a group.
  group_by: [provider, account]
  # Short, so that a prediction arrives before the 429s do.
  group_wait: 5s
  group_interval: 15s
  repeat_interval: 4h
  routes:
    - matchers: ['severity="critical"']
      receiver: pager

# Each stage of an incident mutes the stages before it. A label that both alerts lack counts as equal.
inhibit_rules:
  - source_matchers: ['alertname="RateLimitQuotaExhausted"']
    target_matchers: ['alertname=~"RateLimit(Storm|HeadroomLow|Throttled|ThrottlingImminent|ThrottlingPredicted|QuotaRunningOut)"']
    equal: [provider, account]
  - source_matchers: ['alertname="RateLimitStorm"']
    target_matchers: ['alertname=~"RateLimit(HeadroomLow|Throttled|ThrottlingImminent|ThrottlingPredicted|QuotaRunningOut)"']
    equal: [provider, account, model]
  - source_matchers: ['alertname="RateLimitThrottled"']
    target_matchers: ['alertname="RateLimitThrottlingPredicted"']
    equal: [provider, account, model]
  - source_matchers: ['alertname="RateLimitThrottlingImminent"']
    target_matchers: ['alertname=~"RateLimit(HeadroomLow|ThrottlingPredicted|QuotaRunningOut)"']
    equal: [provider, account, model, bucket]
  - source_matchers: ['alertname="RateLimitHeadroomLow"']
    target_matchers: ['alertname=~"RateLimit(ThrottlingPredicted|QuotaRunningOut)"']
    equal: [provider, account, model, bucket]

templates: [slack.tmpl]

# Until these are filled in, alerts show in Alertmanager's own page and go nowhere else.
receivers:
  - name: pager
    # pagerduty_configs:
    #   - routing_key_file: /etc/alertmanager/pagerduty-key
    #     description: '{{ range .Alerts.Firing }}{{ .Annotations.summary }} {{ end }}'
  - name: chat
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-url
    #     send_resolved: true
    #     title: '{{ template "ratewatch.title" . }}'
    #     text: '{{ template "ratewatch.text" . }}'
    #     mrkdwn_in: [pretext]  # and not in text, where a client's name could format it
