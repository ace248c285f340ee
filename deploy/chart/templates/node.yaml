{{- $it := list . "node" }}
{{- $own := .Values.node }}
{{- $tls := .Values.tls }}
{{- $hasAuthority := and $tls.secretName $tls.caKey }}
{{- include "paddock.belongings" $it }}
---
{{ include "paddock.disruptionBudget" (append $it $own.maxUnavailable) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" $it | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  minReadySeconds: 5
  progressDeadlineSeconds: {{ add $own.drainSeconds 600 }}
  strategy:
    rollingUpdate: {maxUnavailable: {{ $own.maxUnavailable }}, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "paddock.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "paddock.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "paddock.placement" $it | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-node
      affinity: {{ toJson $own.affinity }}
      {{- with $own.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # A node takes up to 6 s after its drain to give its runs back and stop its browsers.
      terminationGracePeriodSeconds: {{ add $own.drainSeconds 15 }}
      # A site's name is looked up as it is, before the cluster's search domains are tried.
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      securityContext:
        {{- include "paddock.user" . | nindent 8 }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node
          {{- $container := include "paddock.image" . | fromYaml }}
          {{- $profile := $own.seccomp.localhostProfile | default (printf "paddock/%s" (include "paddock.seccompFile" .)) }}
          {{- $_ := set $container.securityContext "seccompProfile" (dict "type" "Localhost" "localhostProfile" $profile) }}
          {{- with $own.appArmorProfile }}
          {{- $_ := set $container.securityContext "appArmorProfile" (dict "type" "Localhost" "localhostProfile" .) }}
          {{- end }}
          {{- toYaml $container | nindent 10 }}
          args:
            - node
            - --config=/etc/paddock/config/paddock.toml
            - --coordinator={{ $tls.inClear | ternary "http" "https" }}://{{ include "paddock.host" . }}:7400
            - "--status-listen={{ include "paddock.anyAddress" . }}:7401"
            - --drain-time={{ int $own.drainSeconds }}s
            {{- with $own.slots }}
            - --slots={{ . }}
            {{- end }}
            {{- if $hasAuthority }}
            - --server-ca=/etc/paddock/authority/ca.crt
            {{- end }}
            {{- if $tls.nodeSecretName }}
            - --client-cert=/etc/paddock/tls/tls.crt
            - --client-key=/etc/paddock/tls/tls.key
            {{- end }}
          env:
            - {name: PADDOCK_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: PADDOCK_NODE_TOKEN, valueFrom: {secretKeyRef: {name: {{ quote .Values.keysSecret }}, key: node-token}}}
            {{- range $own.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: status, containerPort: 7401}
          {{- include "paddock.probes" . | nindent 10 }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            {{- include "paddock.mounts" $it | nindent 12 }}
            - {name: scratch, mountPath: /tmp}
            {{- if $hasAuthority }}
            - {name: authority, mountPath: /etc/paddock/authority, readOnly: true}
            {{- end }}
            {{- if $tls.nodeSecretName }}
            - {name: tls, mountPath: /etc/paddock/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "paddock.volumes" $it | nindent 8 }}
        - {name: scratch, emptyDir: {sizeLimit: {{ $own.scratchSize }}}}
        {{- if $hasAuthority }}
        - {name: authority, secret: {secretName: {{ quote $tls.secretName }}, items: [{key: {{ quote $tls.caKey }}, path: ca.crt}]}}
        {{- end }}
        {{- with $tls.nodeSecretName }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
