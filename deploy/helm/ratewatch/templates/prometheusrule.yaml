{{- if include "ratewatch.wanted" (list . .Values.prometheusRule.enabled) }}
{{- $page := printf "%s/" (trimSuffix "/" .Values.prometheusRule.pageUrl) }}
{{- $rules := .Files.Get "files/rules.yaml" | replace "http://localhost:17429/" $page | fromYaml }}
{{- $disabled := .Values.prometheusRule.disabledAlerts | default list }}
{{- $unknown := $disabled }}
{{- range $group := $rules.groups }}
  {{- $kept := list }}
  {{- range $group.rules }}
    {{- $name := get . "alert" }}
    {{- $unknown = without $unknown $name }}
    {{- if not (has $name $disabled) }}{{ $kept = append $kept . }}{{ end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}{{ fail (printf "prometheusRule.disabledAlerts: no alert is named %s" (join ", " .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "ratewatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "ratewatch.labels" (list . .Values.prometheusRule.labels) }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
