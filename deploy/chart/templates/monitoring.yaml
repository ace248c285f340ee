{{- $it := list . "metrics" }}
{{- $monitoring := .Values.monitoring }}
{{- $metadata := merge (include "paddock.metadata" $it | fromYaml) (dict "labels" $monitoring.labels) }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "paddock.selector" $it | nindent 6 }}
  endpoints:
    - {port: status, path: /metrics, interval: 15s}
{{- end }}
{{- if $monitoring.rules }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace `job="paddock"` (include "paddock.series" .) | fromYaml }}
{{- range $rules.groups }}
  {{- range .rules }}
    {{- $_ := merge .labels (dict "namespace" $.Release.Namespace "farm" $.Release.Name) }}
    {{- if $monitoring.runbookUrl }}
      {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $monitoring.runbookUrl (lower .alert)) }}
    {{- end }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  paddock.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
