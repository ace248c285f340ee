{{- $scaling := .Values.autoscaling }}
{{- if $scaling.enabled }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "paddock.metadata" (list . "node") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ .Release.Name }}-node}
  minReplicaCount: {{ $scaling.minNodes }}
  maxReplicaCount: {{ $scaling.maxNodes }}
  {{- if not $scaling.minNodes }}
  pollingInterval: 5
  cooldownPeriod: {{ $scaling.scaleDownSeconds }}
  {{- end }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ $scaling.scaleDownSeconds }}
          policies: [{type: Percent, value: 25, periodSeconds: 60}]
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $scaling.prometheusUrl }}
        # Queued plus running: on the queue alone, a busy farm that keeps up would be scaled away.
        query: {{ printf "max(paddock_runs_live{%s})" (include "paddock.series" .) | quote }}
        threshold: {{ quote .Values.node.slots }}
        # While Redis is away there is no figure, which must not be read as no work.
        ignoreNullValues: "false"
      {{- with $scaling.authenticationName }}
        authModes: {{ quote $scaling.authModes }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}
