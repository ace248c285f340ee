{{/* Those that need a role take (list $ ROLE). */}}

{{- define "paddock.selector" -}}
app.kubernetes.io/name: paddock
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "paddock.labels" -}}
{{ include "paddock.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* It ends with the labels, so that more can follow. */}}
{{- define "paddock.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
{{- end }}

{{- define "paddock.image" -}}
{{- $image := .Values.image -}}
image: {{ printf "%s%s" $image.repository (empty $image.digest | ternary (printf ":%s" ($image.tag | default .Chart.AppVersion)) (printf "@%s" $image.digest)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "paddock.anyAddress" }}{{ .Values.ipv6 | ternary "[::]" "0.0.0.0" }}{{ end }}

{{- define "paddock.host" }}{{ .Release.Name }}-coordinator.{{ .Release.Namespace }}.svc{{ end }}

{{/* What picks this farm's series out of Prometheus. */}}
{{- define "paddock.series" }}job="{{ .Release.Name }}-metrics",namespace="{{ .Release.Namespace }}"{{ end }}

{{/* Named by its content, so that pods of two versions can share a machine. */}}
{{- define "paddock.seccompFile" }}node-{{ .Files.Get "files/seccomp.json" | sha256sum | trunc 12 }}.json{{ end }}

{{/* A service's TOML file. JSON's text, numbers and lists are also TOML's. */}}
{{- define "paddock.config" -}}
{{- $v := (first .).Values -}}
[{{ last . }}]
{{- range $flag, $value := mergeOverwrite (deepCopy $v.settings) (get $v (last .)).settings }}
{{ $flag }} = {{ toJson $value }}
{{- end }}
{{- end }}

{{/* A service's account and ConfigMap. */}}
{{- define "paddock.belongings" -}}
{{- $own := get (first .).Values (last .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
  annotations: {{ toJson ($own.serviceAccountAnnotations | default dict) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
data:
  paddock.toml: |
    {{- include "paddock.config" . | nindent 4 }}
{{- end }}

{{- define "paddock.podMetadata" -}}
{{- $own := get (first .).Values (last .) -}}
labels: {{ merge (include "paddock.labels" . | fromYaml) $own.podLabels | toJson }}
annotations: {{ merge (dict "checksum/config" (include "paddock.config" . | sha256sum)) $own.podAnnotations | toJson }}
{{- end }}

{{/* Which machines a role's pods run on, and what they are not given. */}}
{{- define "paddock.placement" -}}
{{- $v := (first .).Values }}
{{- $own := get $v (last .) -}}
automountServiceAccountToken: false
# A Service named paddock-… would otherwise set PADDOCK_… variables, which are read as flags.
enableServiceLinks: false
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $own.nodeSelector | toJson }}
tolerations: {{ toJson $own.tolerations }}
{{- with $own.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with $v.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "paddock.user" -}}
runAsNonRoot: true
runAsUser: 10001
runAsGroup: 10001
fsGroup: 10001
fsGroupChangePolicy: OnRootMismatch
{{- end }}

{{/* The status port opens once Redis and the store, or a browser, have answered. */}}
{{- define "paddock.probes" -}}
startupProbe: {httpGet: {path: /livez, port: status}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
livenessProbe: {httpGet: {path: /livez, port: status}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: status}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
{{- end }}

{{- define "paddock.mounts" -}}
- {name: config, mountPath: /etc/paddock/config, readOnly: true}
{{- range $index, $name := (get (first .).Values (last .)).secretMounts }}
- {name: secret-{{ $index }}, mountPath: /etc/paddock/secrets/{{ $name }}, readOnly: true}
{{- end }}
{{- end }}

{{- define "paddock.volumes" -}}
- {name: config, configMap: {name: {{ (first .).Release.Name }}-{{ last . }}}}
{{- range $index, $name := (get (first .).Values (last .)).secretMounts }}
- {name: secret-{{ $index }}, secret: {secretName: {{ quote $name }}, defaultMode: 0440}}
{{- end }}
{{- end }}

{{/* Takes (list $ ROLE MAX_UNAVAILABLE). */}}
{{- define "paddock.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "paddock.metadata" (initial .) | nindent 2 }}
spec:
  maxUnavailable: {{ last . }}
  # While Redis is away no coordinator is ready, which must not hold up a machine's repair.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "paddock.selector" (initial .) | nindent 6 }}
{{- end }}
