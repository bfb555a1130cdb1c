{{/* Short enough for the suffixes that the chart and a StatefulSet's revision label add. */}}
{{- define "ratewatch.name" -}}
{{- ternary .Release.Name (printf "%s-ratewatch" .Release.Name) (contains "ratewatch" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "ratewatch.selector" -}}
app.kubernetes.io/name: ratewatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Labels and annotations must be text, and Helm reads `--set key=1` or `key: true` as a number or a boolean. */}}
{{- define "ratewatch.textMap" -}}
{{- $texts := dict -}}
{{- range $key, $value := . -}}
{{- if not (kindIs "invalid" $value) -}}
{{- $_ := set $texts $key (ternary $value (toJson $value) (kindIs "string" $value)) -}}
{{- end -}}
{{- end -}}
{{- toJson $texts -}}
{{- end -}}

{{/* Takes the root and more labels, which cannot replace the chart's own. */}}
{{- define "ratewatch.labels" -}}
{{- $root := first . -}}
{{- $labels := include "ratewatch.selector" $root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version) -}}
{{- include "ratewatch.textMap" (merge $labels (last . | default dict)) -}}
{{- end -}}

{{/* Helm reads an unquoted tag of digits as a float, and would print 20270102 as 2.0270102e+07. */}}
{{- define "ratewatch.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- if kindIs "float64" $tag -}}
{{- if ne $tag (floor $tag) }}{{ fail "image.tag: put it in quotes, or YAML reads 1.10 as 1.1" }}{{ end -}}
{{- $tag = int64 $tag -}}
{{- end -}}
{{ .Values.image.repository }}:{{ $tag }}
{{- end -}}

{{- define "ratewatch.secret" -}}
{{- .Values.auth.existingSecret | default (include "ratewatch.name" .) -}}
{{- end -}}

{{- define "ratewatch.scheme" -}}
{{- if .Values.tls.existingSecret }}https{{ else }}http{{ end -}}
{{- end -}}

{{- define "ratewatch.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- if .Values.tls.existingSecret -}}
{{- $_ := set $config "tls" (dict "cert_file" "/etc/ratewatch/tls/tls.crt" "key_file" "/etc/ratewatch/tls/tls.key") -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* Takes the root and an `enabled` value. Not empty if that Prometheus Operator resource is wanted. */}}
{{- define "ratewatch.wanted" -}}
{{- $enabled := last . | toString | lower -}}
{{- $hasOperator := (first .).Capabilities.APIVersions.Has "monitoring.coreos.com/v1" -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $hasOperator) }}yes{{ end -}}
{{- end -}}
