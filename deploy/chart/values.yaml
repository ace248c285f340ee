# docs/deploying.md explains these. Redis, the store and every Secret are yours to make.

image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The chart's appVersion by default. A digest, as in sha256:…, wins over it.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: a Secret with master-key, node-token and redis-url. It also holds api-key until the farm has another
# operator's key, and model-key if there is a model. Nodes get only node-token.
keysSecret: ""

# Required: url or claimName.
store:
  # s3://bucket/prefix
  url: ""
  # A Secret of AWS_* variables, unless the coordinator's service account gives the rights.
  secretName: ""
  # A PersistentVolumeClaim, which must be ReadWriteMany for coordinators on several machines.
  claimName: ""

# Required: secretName or inClear.
tls:
  # A Secret with tls.crt and tls.key, for the name RELEASE-coordinator.NAMESPACE.svc.
  secretName: ""
  # That Secret's entry for the authority, which is all of it that nodes get. "" trusts the system's.
  caKey: ca.crt
  # A Secret with the nodes' tls.crt and tls.key, from that authority. Callers then need a certificate too.
  nodeSecretName: ""
  # No TLS, for a network that encrypts by itself.
  inClear: false

# Listens on IPv6 as well, and lets nodes reach public IPv6 addresses outside networkPolicy.closedRanges.
ipv6: false

# Flags for both services, without their dashes, as in `allow-private: [10.20.0.0/16]`.
settings: {}

coordinator:
  replicas: 2
  # Flags of `paddock coordinator`, as in `max-time: 30m`.
  settings: {}
  # As in a container: OTEL_*, AWS_*, PADDOCK_LOG, and URLs that hold a password.
  env: []
  # Secrets to mount, each at /etc/paddock/secrets/NAME, for flags such as redis-ca.
  secretMounts: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  service: {type: ClusterIP, annotations: {}}
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

node:
  # Unused with autoscaling.
  replicas: 2
  # Runs at a time. With 0, a node works it out from its limits. Autoscaling needs a number.
  slots: 0
  # How long runs may go on in a pod that is told to stop. A run's default budget is 270 s.
  drainSeconds: 300
  # How many nodes a rollout or an eviction may drain at once.
  maxUnavailable: 25%
  # Required: one of these. Chromium's sandbox cannot start under the runtime's default profile.
  seccomp:
    # A namespace that allows hostPath volumes. A DaemonSet there puts files/seccomp.json on each machine.
    installerNamespace: ""
    # Or where you have put that file yourself, under the kubelet's seccomp folder.
    localhostProfile: ""
    kubeletRoot: /var/lib/kubelet
  # An AppArmor profile that is loaded on the machines, if their default forbids user namespaces.
  appArmorProfile: ""
  runtimeClassName: ""
  # Flags of `paddock node`, as in `label: [region=eu]`.
  settings: {}
  env: []
  secretMounts: []
  # For browsers' profiles and downloads.
  scratchSize: 4Gi
  resources:
    requests: {cpu: 2, memory: 4Gi, ephemeral-storage: 4Gi}
    limits: {cpu: 2, memory: 4Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Lists of NetworkPolicy peers, unless they say otherwise.
networkPolicy:
  # Who may call the API, beside nodes: by default the pods of this namespace.
  callers:
    - podSelector: {}
  # Who may read the coordinators' status port.
  scrapers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: kube-dns}}
  # Public ranges that are the cluster's own: its pods, services, machines and API server.
  closedRanges: []
  # More egress rules for nodes: a private site, a company's proxy, an OTLP receiver.
  nodeEgress: []
  # If there are any, coordinators reach only these rules' peers and DNS.
  coordinatorEgress: []

# Needs KEDA, and a Prometheus that scrapes the coordinators as the ServiceMonitor does.
autoscaling:
  enabled: false
  prometheusUrl: ""
  # A TriggerAuthentication and its authModes, for a Prometheus that asks for credentials.
  authenticationName: ""
  authModes: bearer
  minNodes: 1
  maxNodes: 20
  # How long the load must stay lower before nodes are drained.
  scaleDownSeconds: 300

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  rules: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # What your Prometheus selects ServiceMonitors and rules by.
  labels: {}
  # Where docs/runbook.md is published, for the alerts' runbook_url.
  runbookUrl: ""
