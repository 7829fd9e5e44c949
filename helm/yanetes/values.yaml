image:
  # No image is published. Build one with `cargo xtask image` or the Dockerfile, and name it here.
  repository: yanetes.local/yanetes
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Secrets of the chart's namespace, as [{name: …}]. Lavka and Elements run this image in users' namespaces, which need
  # their own way to pull it.
  pullSecrets: []

replicas: 2

# The namespaces whose owners may enable services: names, or prefixes that end in `*`.
# kube-system and the chart's own namespace never may.
eligibleNamespaces: ["*"]

# The namespaces that may not be enabled even so, and that no floor reaches. The chart adds Deckhouse's d8-* and kube-*, and
# Yandex Cloud's yandex-system, where it finds their APIs. Whoever may create a namespace of such a name escapes every floor.
reservedNamespaces: []

# User names, or prefixes that end in `*`, that count as the control plane, which Tracker, museums and captcha never stop
# and whose own pods are not interviewed. A service account, or a name that fits a prefix, counts only for a write that
# RBAC lets it make in all namespaces, so taking one of these names gains nothing.
trustedControllers:
  - system:serviceaccount:argo-rollouts:argo-rollouts
  - system:serviceaccount:cert-manager:cert-manager
  - system:serviceaccount:cert-manager:cert-manager-cainjector
  - system:serviceaccount:external-secrets:external-secrets
  - system:serviceaccount:istio-system:istiod
  - system:serviceaccount:keda:keda-operator
  - system:serviceaccount:velero:velero
  - system:serviceaccount:velero:velero-server
  # The control planes of EKS, GKE and OpenShift.
  - eks:*
  - system:cloud-controller-manager
  - system:controller:glbc
  - system:serviceaccount:openshift-infra:*
  - system:serviceaccount:openshift-service-ca:service-ca
  # Deckhouse's controllers that work in users' namespaces. Not all of d8-*, which would take in any module that deploys for people.
  - system:serviceaccount:d8-system:deckhouse
  - system:serviceaccount:d8-cert-manager:cert-manager
  - system:serviceaccount:d8-cloud-instance-manager:*
  - system:serviceaccount:d8-istio:istiod-*
  - system:serviceaccount:d8-multitenancy-manager:multitenancy-manager
  - system:serviceaccount:d8-upmeter:upmeter-agent
  - system:serviceaccount:d8-user-authz:controller

# Set this on GKE Autopilot, which refuses the chart without it. See docs/operating/neighbours.md.
gkeAutopilot: false

# Set this on Yandex Cloud's Managed Kubernetes. It reserves yandex-system even where the chart finds no API of that cloud.
yandexCloud: false

journal:
  # How long an entry, a change request, and an approval that has ended are kept, from 1d to 3660d.
  retention: 90d
  # How much of the cluster's store the journal may take. An entry takes about 250 bytes. See docs/services/journal.md.
  maxMiB: 64

hiring:
  tank:
    # The image that tank/Dockerfile builds. Without one, no policy may choose `hiring.engine: tank`.
    image: ""
    # How many Tanks may run at once. One namespace may have two of them.
    concurrency: 4

taxi:
  # The highest base, in CPUs, that an owner may choose. Empty means any.
  maxBase: ""
  # Whether a pod of a higher tariff may evict one of a lower. Like the priorities, Kubernetes lets this be set only
  # when a class is created.
  preemption: false
  priorities:
    economy: 1000
    comfortPlus: 2000
    plus: 3000

plus:
  # The most, in CPUs, that points may add to a namespace's base. Empty means that base.
  maxBonus: ""

# For admission, `ya size` and `ya deploy` alike. Amounts are millicores and MiB.
sizing:
  # In how many minutes of the last three days a container must have been measured in a cluster for its use to count.
  minHistoryMinutes: 360
  # What the 75th percentile of use is multiplied by.
  ratios:
    cpu: {request: 2, limit: 10}
    memory: {request: 2, limit: 10}
  # A memory limit is at least this many times the peak, and this many times a limit at which the container was killed.
  peakRatio: 1.15
  killRatio: 1.25
  ranges:
    cpu: {request: {min: 10, max: 4000}, limit: {min: 500, max: 16000}}
    memory: {request: {min: 32, max: 16384}, limit: {min: 128, max: 32768}}
  # By language. You can add languages; `fallback` serves the rest.
  presets:
    go:
      small: {cpu: {request: 100, limit: 1000}, memory: {request: 64, limit: 256}}
      medium: {cpu: {request: 400, limit: 4000}, memory: {request: 256, limit: 1024}}
      large: {cpu: {request: 800, limit: 8000}, memory: {request: 512, limit: 2048}}
    php:
      small: {cpu: {request: 200, limit: 1000}, memory: {request: 256, limit: 512}}
      medium: {cpu: {request: 800, limit: 4000}, memory: {request: 1024, limit: 2048}}
      large: {cpu: {request: 1600, limit: 8000}, memory: {request: 2048, limit: 4096}}
    python:
      small: {cpu: {request: 150, limit: 1000}, memory: {request: 192, limit: 512}}
      medium: {cpu: {request: 600, limit: 4000}, memory: {request: 768, limit: 2048}}
      large: {cpu: {request: 1200, limit: 8000}, memory: {request: 1536, limit: 4096}}
    javascript:
      small: {cpu: {request: 150, limit: 1000}, memory: {request: 192, limit: 768}}
      medium: {cpu: {request: 600, limit: 4000}, memory: {request: 768, limit: 3072}}
      large: {cpu: {request: 1200, limit: 8000}, memory: {request: 1536, limit: 6144}}
    kotlin:
      small: {cpu: {request: 250, limit: 2000}, memory: {request: 512, limit: 1024}}
      medium: {cpu: {request: 1000, limit: 8000}, memory: {request: 2048, limit: 4096}}
      large: {cpu: {request: 2000, limit: 16000}, memory: {request: 4096, limit: 8192}}
    swift:
      small: {cpu: {request: 100, limit: 1000}, memory: {request: 96, limit: 384}}
      medium: {cpu: {request: 400, limit: 4000}, memory: {request: 384, limit: 1536}}
      large: {cpu: {request: 800, limit: 8000}, memory: {request: 768, limit: 3072}}
    fallback:
      small: {cpu: {request: 150, limit: 1000}, memory: {request: 256, limit: 1024}}
      medium: {cpu: {request: 600, limit: 4000}, memory: {request: 1024, limit: 4096}}
      large: {cpu: {request: 1200, limit: 8000}, memory: {request: 2048, limit: 8192}}
    # For the containers that run beside the application, whatever its language.
    sidecar:
      small: {cpu: {request: 20, limit: 500}, memory: {request: 32, limit: 256}}
      medium: {cpu: {request: 80, limit: 2000}, memory: {request: 128, limit: 1024}}
      large: {cpu: {request: 160, limit: 4000}, memory: {request: 256, limit: 2048}}

rank:
  # Another CatBoost model in JSON: `--set-file rank.model=model.json`. Empty means the built-in one.
  model: ""

scheduler:
  # Run the stock kube-scheduler as yanetes-1922, with superapp as its scoring extender. It is off until you ask, as it
  # needs a second image and a scheduler's rights.
  enabled: false
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty means the cluster's version, so run `helm upgrade` after you upgrade the cluster.
    tag: ""
  replicas: 2
  # Its requests a second to the API server, and their burst. These are the default scheduler's.
  qps: 50
  burst: 100
  extenderPort: 8444
  resources:
    requests:
      cpu: 100m
      memory: 64Mi

meter:
  # Record what each container uses and requests, for `ya usage`, budgets and sizing.
  enabled: false
  # This cluster's name and environment in reports. Under a new name it is another cluster.
  cluster: local
  environment: prod
  # The unit of a namespace that has no label yanetes.io/unit, by its name or a prefix: {"shop-*": market}.
  units: {}
  # The price list, as CSV: `--set-file meter.prices=prices.csv`. Without one there are no costs. See docs/services/cost.md.
  prices: ""
  # Namespaces that work for all the others, whose cost can be spread over those. The chart's own is always one.
  sharedNamespaces: [kube-system]
  kubelets:
    # Collect this cluster from its kubelets. Switch it off to collect it from one of `prometheus` instead.
    enabled: true
    # The PEM authority of the kubelets' serving certificates. Empty means the cluster's.
    ca: ""
    # Kubelets that sign their own certificates, as kubeadm's and kind's do, are asked through the API server. With this
    # they are asked directly, and unchecked.
    insecureSkipVerify: false
  # VictoriaMetrics or Prometheus servers, one for each cluster. See docs/operating/meter-sources.md.
  prometheus: []
  # Retention, and ClickHouse in place of the embedded store. See docs/operating/meter-stores.md.
  store: {}
  volume:
    # Without one, the embedded store is lost with its pod. The chart's claim outlives the release.
    enabled: true
    size: 10Gi
    storageClassName: ""
    existingClaim: ""
  # Secrets of the chart's namespace, for tokens, passwords and authorities. Each appears as /etc/secrets/NAME/KEY.
  secrets: []
  # How the figures for sizing are published. See docs/services/sizing.md.
  publish: {}
  # Give each unit's RV at the metrics port, for Grafana, to a scraper that has the token. See docs/services/meter.md.
  unitMetrics: false
  # Added to the pod's. On OpenShift, which assigns users and groups, 65532 is left out.
  securityContext:
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 1Gi

backend:
  # Run a hosted control plane whose store is yapi. The services do not need it. See docs/operating/backend.md.
  enabled: false
  # Where you reach it from outside, such as https://api.example.com. It goes into the certificate and the kubeconfig.
  externalUrl: ""
  # More DNS names and IP addresses for the certificate.
  extraNames: []
  service:
    type: ClusterIP
    annotations: {}
  # Whether this cluster's pods have IPv6 addresses first.
  ipv6: false
  # For the embedded engine. The chart's claim outlives the release.
  volume:
    size: 10Gi
    storageClassName: ""
    existingClaim: ""
    # The database's folder there. Change it to serve a restored backup.
    folder: yapi
  ydb:
    # Keep the objects in YDB, and have no volume: grpcs://ydb.example.com:2135/local. See docs/operating/yapi-ydb.md.
    connectionString: ""
    # A Secret of the chart's namespace, for credentials and an authority. Each key appears as /etc/ydb/KEY.
    secret: ""
  yapi:
    image:
      # Build it with `cargo xtask image` or yapi/Dockerfile.
      repository: yanetes.local/yapi
      # Empty means the chart's appVersion.
      tag: ""
    extraArgs: []
    resources:
      requests: {cpu: 100m, memory: 128Mi}
  kubernetes:
    # Where kube-apiserver, kube-controller-manager and kube-scheduler come from.
    registry: registry.k8s.io
    # Empty means this cluster's version. Kubernetes supports upgrades of one minor version at a time.
    version: ""
  apiServer:
    extraArgs: []
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  controllerManager:
    extraArgs: []
    resources:
      requests: {cpu: 100m, memory: 128Mi}
  scheduler:
    extraArgs: []
    resources:
      requests: {cpu: 50m, memory: 64Mi}
  # Added to the pod's. On OpenShift, which assigns users and groups, 65532 is left out.
  securityContext:
    runAsUser: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch

api:
  # `ya` reaches this port through the API server, so a firewall between the control plane and pods must leave it open.
  port: 8443
  # Who may make a passport and reach the API. It still gives each only what RBAC does. On GKE every Google account is
  # in system:authenticated, so name your own groups there, and system:serviceaccounts.
  groups: [system:authenticated]

webhook:
  # Private GKE clusters leave this port open from the control plane to pods.
  port: 10250
  timeoutSeconds: 10
  # For clusters whose API server cannot reach pods. The kubelet has 10250 on the host, so hostPort is used instead.
  hostNetwork: false
  hostPort: 10260
  # A PEM certificate authority. With one, admission reviews are taken only from clients that it signed.
  clientCA: ""
  # superapp finds out by itself which addresses the API server calls from, and answers no others. Name networks here,
  # such as 172.16.0.0/28, if its log says that it refuses the API server. The NetworkPolicy then admits only those.
  callers: []

networkPolicy:
  # Close the ports of our pods that need not be open. It takes a network plugin that enforces NetworkPolicy.
  enabled: true

certificate:
  # How long a certificate that superapp issues lasts. It is replaced after two thirds of that.
  lifetime: 365d
  certManager:
    # Have cert-manager issue the certificate and inject its CA. superapp then loses the rights to do so.
    enabled: false
    # Empty means an Issuer that the chart makes, with a CA of its own that lasts twenty years.
    issuerRef: {}

metrics:
  # Also serves /healthz and /readyz.
  port: 1922

# These need the Prometheus operator's CRDs. docs/operating/alerts.md says what to do without it.
prometheus:
  # Have superapp, the meter and yapi scraped.
  serviceMonitor: false
  # Put the alerts of the parts that are enabled in a PrometheusRule.
  rules: false
  # Alerts to leave out of it, by name.
  disabledAlerts: []
  # What your Prometheus selects both objects by.
  labels: {}

grafana:
  # Put the dashboards of superapp and the meter in the ConfigMap yanetes-dashboards.
  dashboards: false
  # What Grafana's sidecar finds it by.
  labels:
    grafana_dashboard: "1"

log:
  level: info
  json: false

# Have `helm install` return only once the API server reaches the webhooks.
startupCheck: true

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

# The chart makes no class of its own for this, since any pod could then use it to evict others.
priorityClassName: system-cluster-critical
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
