{{/* What values.schema.json cannot explain. Every fault is named at once, with its fix. */}}
{{- define "paddock.refuse" -}}
{{- $v := .Values }}
{{- $seccomp := $v.node.seccomp }}
{{- $checks := list
  (list (gt (len .Release.Name) 45) "the release's name is over 45 characters, too long for its Services; choose a shorter one")
  (list (not $v.image.repository) "image.repository is not set; build deploy/Dockerfile, push it, and name it here")
  (list (not $v.keysSecret) "keysSecret is not set; name a Secret with master-key, api-key, node-token and redis-url")
  (list (eq (empty $v.store.url) (empty $v.store.claimName)) "set one of store.url and store.claimName")
  (list (eq (empty $v.tls.secretName) (not $v.tls.inClear)) "set one of tls.secretName and, if the network encrypts by itself, tls.inClear")
  (list (and $v.tls.inClear (ne $v.coordinator.service.type "ClusterIP")) "tls.inClear would send keys out of the cluster unencrypted; use TLS, or a ClusterIP service")
  (list (and $v.tls.nodeSecretName (not (and $v.tls.secretName $v.tls.caKey))) "tls.nodeSecretName needs tls.secretName and tls.caKey")
  (list (and $v.tls.nodeSecretName (eq $v.tls.nodeSecretName $v.tls.secretName)) "tls.nodeSecretName would give nodes the coordinator's private key; issue them a certificate of their own")
  (list (eq (empty $seccomp.installerNamespace) (empty $seccomp.localhostProfile)) "Chromium's sandbox needs the chart's seccomp profile; set one of node.seccomp.installerNamespace and node.seccomp.localhostProfile")
  (list (not (or $v.node.slots $v.node.resources.limits.cpu)) "a node would count the whole machine's cores; set node.resources.limits.cpu or node.slots")
  (list (and $v.ipv6 (not (contains ":" (join "," $v.networkPolicy.closedRanges)))) "with ipv6, pods may have public addresses; add the cluster's IPv6 ranges to networkPolicy.closedRanges")
  (list (and $v.autoscaling.enabled (not $v.autoscaling.prometheusUrl)) "autoscaling needs autoscaling.prometheusUrl")
  (list (and $v.autoscaling.enabled (not $v.node.slots)) "autoscaling needs node.slots, to know how many runs a node takes")
  (list (gt (int $v.autoscaling.minNodes) (int $v.autoscaling.maxNodes)) "autoscaling.minNodes is over autoscaling.maxNodes")
}}
{{- $faults := list }}
{{- range $checks }}{{ if first . }}{{ $faults = append $faults (last .) }}{{ end }}{{ end }}

{{- $owned := dict
  "no-sandbox" "nodes run strangers' code, so the chart never turns the sandbox off; see node.seccomp"
  "listen|status-listen|coordinator|name|config" "the chart sets it"
  "serve-in-clear|tls-.*|server-ca|client-cert|client-key" "use the values under tls"
  "store" "use the values under store"
  "slots" "use node.slots"
  "drain-time" "use node.drainSeconds, which the grace period follows"
  "redis|master-key|api-key|node-token|model-key" "it is a secret; put it in keysSecret"
}}
{{- range $place, $settings := dict "settings" $v.settings "coordinator.settings" $v.coordinator.settings "node.settings" $v.node.settings }}
  {{- range $flag, $value := $settings }}
    {{- range $pattern, $why := $owned }}
      {{- if regexMatch (printf "^(%s)$" $pattern) $flag }}
        {{- $faults = append $faults (printf "%s.%s: %s" $place $flag $why) }}
      {{- end }}
    {{- end }}
    {{- if regexMatch "://[^/]*@" (toJson $value) }}
      {{- $faults = append $faults (printf "%s.%s would put a password in a ConfigMap; give it in env, from a Secret" $place $flag) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $private := compact (list $v.keysSecret $v.store.secretName $v.tls.secretName) }}
{{- $nodeSecrets := $v.node.secretMounts }}
{{- range $role := list "coordinator" "node" }}
  {{- range (get $v $role).env }}
    {{- if and (hasPrefix "PADDOCK_" .name) (not (has .name (list "PADDOCK_LOG" "PADDOCK_UPSTREAM_PROXY" "PADDOCK_REDIS_SENTINEL"))) }}
      {{- $faults = append $faults (printf "%s.env sets %s; flags go in settings, and keys in keysSecret" $role .name) }}
    {{- end }}
    {{- if eq $role "node" }}{{ $nodeSecrets = append $nodeSecrets (dig "valueFrom" "secretKeyRef" "name" "" .) }}{{ end }}
  {{- end }}
  {{- range $label, $_ := (get $v $role).podLabels }}
    {{- if has $label (list "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component") }}
      {{- $faults = append $faults (printf "%s.podLabels sets %s, by which the network policies find pods; leave it out" $role $label) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $nodeSecrets }}
  {{- if has . $private }}
    {{- $faults = append $faults (printf "nodes would get the coordinator's Secret %s; give them one of their own" .) }}
  {{- end }}
{{- end }}

{{- range $v.networkPolicy.nodeEgress }}
  {{- $isWide := not .to }}
  {{- range .to }}
    {{- $isWide = or $isWide (regexMatch "/[0-7]$|^169\\.254\\.(0|169|170)\\." (dig "ipBlock" "cidr" "" .)) (and (hasKey . "namespaceSelector") (not .namespaceSelector) (not .podSelector)) }}
  {{- end }}
  {{- if $isWide }}
    {{- $faults = append $faults "a rule of networkPolicy.nodeEgress opens the whole cluster or a metadata range; name its peers more narrowly" }}
  {{- end }}
{{- end }}

{{- if $faults }}{{ fail (printf "\n- %s" (join "\n- " $faults)) }}{{ end }}
{{- end }}
