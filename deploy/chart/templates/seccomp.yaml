{{- with .Values.node.seccomp.installerNamespace }}
{{- $it := list $ "seccomp" }}
{{- /* The namespace may serve several farms. */}}
{{- $metadata := include "paddock.metadata" $it | fromYaml }}
{{- $name := printf "%s-%s" $.Release.Namespace $metadata.name }}
{{- $metadata = merge (dict "name" $name "namespace" .) $metadata }}
{{- $selector := merge (dict "paddock/namespace" $.Release.Namespace) (include "paddock.selector" $it | fromYaml) }}
{{- $resources := dict "requests" (dict "cpu" "1m" "memory" "8Mi") "limits" (dict "memory" "32Mi") }}
apiVersion: v1
kind: ConfigMap
metadata: {{ toJson $metadata }}
data:
  {{ include "paddock.seccompFile" $ }}: |
    {{- $.Files.Get "files/seccomp.json" | nindent 4 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ toJson $metadata }}
spec:
  podSelector: {matchLabels: {{ toJson $selector }}}
  policyTypes: [Ingress, Egress]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{ toJson $metadata }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  selector: {matchLabels: {{ toJson $selector }}}
  template:
    metadata: {labels: {{ toJson $selector }}}
    spec:
      {{- include "paddock.placement" (list $ "node") | nindent 6 }}
      {{- with $.Values.node.affinity.nodeAffinity }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # As root, which owns the folder, but with no capability.
        - name: install
          {{- $container := include "paddock.image" $ | fromYaml }}
          {{- $_ := set $container.securityContext "runAsUser" 0 }}
          {{- toYaml $container | nindent 10 }}
          command: [install, --mode=0644, /profile/{{ include "paddock.seccompFile" $ }}, /seccomp/]
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: profile, mountPath: /profile, readOnly: true}
            - {name: seccomp, mountPath: /seccomp}
      containers:
        - name: rest
          {{- include "paddock.image" $ | nindent 10 }}
          command: [tini, --, sleep, infinity]
          resources: {{ toJson $resources }}
      volumes:
        - {name: profile, configMap: {name: {{ quote $name }}}}
        - name: seccomp
          hostPath: {path: {{ printf "%s/seccomp/paddock" $.Values.node.seccomp.kubeletRoot | quote }}, type: DirectoryOrCreate}
{{- end }}
