# docker compose up -d                   the agent, Prometheus, Alertmanager and Grafana
# docker compose --profile demo up -d    and a second agent with a simulated provider and a storm
#
# Every port is published on loopback only, and that is what protects it: there are no passwords here.
name: ratewatch

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-agent: &agent
  <<: *service
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  environment:
    RATEWATCH_CONFIG: /etc/ratewatch/ratewatch.yaml
    RATEWATCH_ALLOW_UNAUTHENTICATED: "true"

services:
  ratewatch:
    <<: *agent
    ports: ["127.0.0.1:17429:17429"]
    volumes:
      - ./ratewatch.yaml:/etc/ratewatch/ratewatch.yaml:ro
      - ratewatch:/var/lib/ratewatch

  demo:
    <<: *agent
    profiles: [demo]
    command: [demo]
    restart: "no"
    ports: ["127.0.0.1:17430:17429"]
    volumes:
      - ./ratewatch.yaml:/etc/ratewatch/ratewatch.yaml:ro

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yaml
      - --storage.path=/alertmanager
      - --web.external-url=http://localhost:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      # Read-only, and with no admin account whose password could be guessed.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../dashboards:/etc/grafana/dashboards:ro

volumes:
  ratewatch:
  prometheus:
  alertmanager:
