{{- $policy := .Values.networkPolicy }}
{{- $coordinator := dict "matchLabels" (include "paddock.selector" (list . "coordinator") | fromYaml) }}
{{- $node := dict "matchLabels" (include "paddock.selector" (list . "node") | fromYaml) }}
{{- $dns := dict "to" $policy.dns "ports" (list (dict "protocol" "UDP" "port" 53) (dict "protocol" "TCP" "port" 53)) }}
{{- /* What the address guard refuses, clouds' metadata addresses included, and IPv6 forms of IPv4 addresses. */}}
{{- $closed4 := list "0.0.0.0/8" "10.0.0.0/8" "100.64.0.0/10" "127.0.0.0/8" "168.63.129.16/32" "169.254.0.0/16"
  "172.16.0.0/12" "192.0.0.0/24" "192.0.2.0/24" "192.88.99.0/24" "192.168.0.0/16" "198.18.0.0/15" "198.51.100.0/24"
  "203.0.113.0/24" "224.0.0.0/4" "240.0.0.0/4" }}
{{- $closed6 := list "2001::/23" "2001:db8::/32" "2002::/16" "3fff::/20" }}
{{- range $policy.closedRanges }}
  {{- if not (contains ":" .) }}
    {{- $closed4 = append $closed4 . }}
  {{- else if regexMatch "^[23][0-9a-f]{3}:" . }}
    {{- $closed6 = append $closed6 . }}
  {{- end }}
{{- end }}
# Nodes run strangers' code. Nothing may call them but the kubelet, which no policy stops.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "paddock.metadata" (list . "node") | nindent 2 }}
spec:
  podSelector: {{ toJson $node }}
  policyTypes: [Ingress, Egress]
  egress:
    - {{ toJson $dns }}
    - to: [{podSelector: {{ toJson $coordinator }}}]
      ports: [{protocol: TCP, port: 7400}]
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: {{ toJson (uniq $closed4) }}}
        {{- if .Values.ipv6 }}
        - ipBlock: {cidr: "2000::/3", except: {{ toJson (uniq $closed6) }}}
        {{- end }}
      ports: [{protocol: TCP, port: 443}]
    {{- range $policy.nodeEgress }}
    - {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "paddock.metadata" (list . "coordinator") | nindent 2 }}
spec:
  podSelector: {{ toJson $coordinator }}
  policyTypes: [Ingress{{ if $policy.coordinatorEgress }}, Egress{{ end }}]
  ingress:
    - from: {{ toJson (prepend $policy.callers (dict "podSelector" $node)) }}
      ports: [{protocol: TCP, port: 7400}]
    {{- /* An empty `from` would mean everyone. */}}
    {{- with $policy.scrapers }}
    - from: {{ toJson . }}
      ports: [{protocol: TCP, port: 7401}]
    {{- end }}
  {{- with $policy.coordinatorEgress }}
  egress: {{ toJson (prepend . $dns) }}
  {{- end }}
