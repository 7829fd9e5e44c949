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

# User names that count as the control plane, which Tracker, museums and captcha never stop and whose own pods are not
# interviewed. Whoever can create one of these service accounts has that exemption, so remove those you do not run.
trustedControllers:
  - system:serviceaccount:cert-manager:cert-manager
  - system:serviceaccount:cert-manager:cert-manager-cainjector
  - system:serviceaccount:external-secrets:external-secrets
  - system:serviceaccount:istio-system:istiod
  - system:serviceaccount:keda:keda-operator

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

certificate:
  # How long a certificate that superapp issues lasts. It is replaced after two thirds of that.
  lifetime: 365d
  certManager:
    # Have cert-manager issue the certificate and inject its CA. superapp then loses the rights to do so.
    enabled: false
    # Empty means a self-signed Issuer that the chart makes.
    issuerRef: {}

metrics:
  # Also serves /healthz and /readyz.
  port: 1922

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
