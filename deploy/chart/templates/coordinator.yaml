{{- include "paddock.refuse" . }}
{{- $it := list . "coordinator" }}
{{- $own := .Values.coordinator }}
{{- $tls := .Values.tls }}
{{- $store := .Values.store }}
{{- $keys := quote .Values.keysSecret }}
{{- include "paddock.belongings" $it }}
---
{{ include "paddock.disruptionBudget" (append $it 1) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" $it | nindent 2 }}
  annotations: {{ toJson $own.service.annotations }}
spec:
  type: {{ $own.service.type }}
  selector:
    {{- include "paddock.selector" $it | nindent 4 }}
  ports:
    - {name: api, port: 7400, targetPort: api{{ if $tls.inClear }}, appProtocol: kubernetes.io/h2c{{ end }}}
---
# Apart from the API, so that a load balancer never serves it. Coordinators that are not ready have most to tell.
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "paddock.selector" $it | nindent 4 }}
  ports:
    - {name: status, port: 7401, targetPort: status}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" $it | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "paddock.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "paddock.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "paddock.placement" $it | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-coordinator
      affinity: {{ toJson $own.affinity }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "paddock.selector" $it | nindent 14 }}
        {{- end }}
      # 5 s to leave the Service, 25 s for calls under way, and the rest to store results.
      terminationGracePeriodSeconds: 60
      securityContext:
        {{- include "paddock.user" . | nindent 8 }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          {{- include "paddock.image" . | nindent 10 }}
          args:
            - coordinator
            - --config=/etc/paddock/config/paddock.toml
            - "--listen={{ include "paddock.anyAddress" . }}:7400"
            - "--status-listen={{ include "paddock.anyAddress" . }}:7401"
            - {{ printf "--store=%s" ($store.url | default "/var/lib/paddock") | quote }}
            {{- if $tls.inClear }}
            - --serve-in-clear
            {{- else }}
            - --tls-cert=/etc/paddock/tls/tls.crt
            - --tls-key=/etc/paddock/tls/tls.key
            {{- end }}
            {{- if $tls.nodeSecretName }}
            - --tls-client-ca=/etc/paddock/tls/{{ $tls.caKey }}
            {{- end }}
          env:
            - {name: PADDOCK_MASTER_KEY, valueFrom: {secretKeyRef: {name: {{ $keys }}, key: master-key}}}
            - {name: PADDOCK_REDIS_URL, valueFrom: {secretKeyRef: {name: {{ $keys }}, key: redis-url}}}
            - {name: PADDOCK_NODE_TOKEN, valueFrom: {secretKeyRef: {name: {{ $keys }}, key: node-token}}}
            - {name: PADDOCK_API_KEY, valueFrom: {secretKeyRef: {name: {{ $keys }}, key: api-key, optional: true}}}
            - {name: PADDOCK_MODEL_KEY, valueFrom: {secretKeyRef: {name: {{ $keys }}, key: model-key, optional: true}}}
            {{- range $own.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with $store.secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: api, containerPort: 7400}
            - {name: status, containerPort: 7401}
          {{- include "paddock.probes" . | nindent 10 }}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            {{- include "paddock.mounts" $it | nindent 12 }}
            {{- if $tls.secretName }}
            - {name: tls, mountPath: /etc/paddock/tls, readOnly: true}
            {{- end }}
            {{- if $store.claimName }}
            - {name: store, mountPath: /var/lib/paddock}
            {{- end }}
      volumes:
        {{- include "paddock.volumes" $it | nindent 8 }}
        {{- with $tls.secretName }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- with $store.claimName }}
        - {name: store, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
