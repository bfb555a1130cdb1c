# An application with the proxy as a sidecar, beside the Helm chart installed as `ratewatch`. It needs Kubernetes 1.29 or
# later, where an init container that always restarts is started before the application and stopped after it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      # As long as your longest stream.
      terminationGracePeriodSeconds: 120
      initContainers:
        - name: ratewatch-proxy
          # Where you pushed the image built from deploy/Dockerfile.
          image: ratewatch
          restartPolicy: Always
          args:
            - proxy
            - --upstream=/openai=https://api.openai.com
            - --upstream=/anthropic=https://api.anthropic.com
            - --client=checkout
          env:
            - name: RATEWATCH_URL
              value: http://ratewatch:17429
            - name: RATEWATCH_TOKEN
              valueFrom:
                secretKeyRef: {name: ratewatch, key: sender-token}
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: app
          image: example/checkout
          env:
            - name: OPENAI_BASE_URL
              value: http://127.0.0.1:8080/openai/v1
            - name: ANTHROPIC_BASE_URL
              value: http://127.0.0.1:8080/anthropic
