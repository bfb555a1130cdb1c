image:
  # Where you pushed the image built from deploy/Dockerfile.
  repository: ratewatch
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Agents in the StatefulSet. Pacing and storm reports need each account on one agent: see docs/deployment.md.
replicas: 1
# A DaemonSet instead, where each pod reaches the agent on its own node. History then lasts as long as the agent's pod.
perNode: false

auth:
  # A Secret with the two keys below. If empty, the chart makes one with random tokens and keeps it across upgrades.
  # Name your own with Argo CD or `helm template`, which cannot read the old tokens and so make new ones each time.
  existingSecret: ""
  senderKey: sender-token
  readerKey: reader-token

# The contents of ratewatch.yaml. The chart sets the address, the data directory and the tokens.
config: {}
# More environment for the agent, such as OTEL_EXPORTER_OTLP_ENDPOINT or the API keys of probes.
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

tls:
  # A kubernetes.io/tls Secret, whose certificate names NAME.NAMESPACE.svc. Scrapes trust its ca.crt.
  existingSecret: ""

service:
  type: ClusterIP
  port: 17429
  annotations: {}

persistence:
  enabled: true
  # Kubernetes refuses an upgrade that changes this section. See docs/deployment.md.
  size: 2Gi
  # The cluster's default if empty.
  storageClass: ""

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  # No CPU limit: the agent is busiest in a storm, when it is needed most.
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# For the next two, "auto" means: if the Prometheus Operator is installed.
# kube-prometheus-stack selects only those that have the label `release: ITS-RELEASE-NAME`.
serviceMonitor:
  enabled: auto
  labels: {}
  interval: 5s

# The rules cover every agent that a Prometheus scrapes, so enable them in one release only.
prometheusRule:
  enabled: auto
  labels: {}
  # Names of alerts to leave out, such as RatewatchNoCaptures where traffic stops at night.
  disabledAlerts: []
  # Where those who get alerts reach the agent's page. The default suits `kubectl port-forward`.
  pageUrl: http://localhost:17429/

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: true
  labels:
    grafana_dashboard: "1"
  annotations: {}
