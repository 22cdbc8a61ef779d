# What to install. Each is a release of its own.
#   scheduler: the scheduler and the webhook of one cluster.
#   hub:       "berth hub", in any ordinary cluster.
#   karmada:   the CRD and the hub's roles, on Karmada's API server.
#   member:    the hub's role in a member of Karmada.
part: scheduler

# No image is published yet. Build and push one with "make push IMAGE=..." and name it here.
image:
  repository: localhost/berth
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The KubeSchedulerConfiguration, without apiVersion and kind. It serves the scheduler, the webhook, the hub
# and the command line, and a change rolls the pods. See docs/configuration.md.
config: {}

# Which pull secrets the scheduler and the webhook may read, always with get alone.
pullSecrets:
  # cluster: in every namespace. namespaces: in those listed. none: nowhere.
  access: cluster
  namespaces: []

# Two ValidatingAdmissionPolicies hold Berth's accounts to what Berth writes. They cannot tell that from what
# another mutating webhook adds to the same request. See docs/security.md.
admissionPolicy:
  # Deny, or Warn to let such a request through.
  action: Deny
  # Labels and annotations that other webhooks write when a pod is updated, and labels that they write when it is bound.
  # A Binding may carry any annotation, and the update that lifts Berth's gate may add or change any key.
  allowedKeys: []

scheduler:
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  serviceAccount:
    annotations: {}
  # Owners of ReplicaSets that the scheduler may get, besides Argo Rollouts. It moves no pod whose owner it
  # cannot read. Each is like {apiGroup: example.com, resource: widgets}.
  readOwners: []
  # Lets the scheduler get pods' logs. It reads 256 bytes of a container that exited at once, since only they tell a wrong binary from a crash.
  readLogs: true

webhook:
  enabled: true
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
  serviceAccount:
    annotations: {}
  timeoutSeconds: 10
  # What /constrain is sent. A changed template shows as drift in GitOps tools, so by default only the
  # one kind whose pods cannot be constrained. Also: Deployment, StatefulSet, Job, CronJob.
  constrainKinds: [Pod, DaemonSet]
  tolerateArchTaints: false
  wasmRuntimeClass: ""
  certificate:
    # self: the webhook makes and renews its own. cert-manager: a Certificate does. secret: you do.
    source: self
    # For cert-manager. Empty: a self-signed Issuer is created.
    issuerRef: {}
    # For secret: a kubernetes.io/tls Secret for berth-webhook.<namespace>.svc, and the PEM of its CA.
    secretName: ""
    caBundle: ""

# For the parts hub, karmada and member. Give all three the same values.
hub:
  # A Secret in the release's namespace, whose key "kubeconfig" leads to Karmada's API server.
  kubeconfigSecret: berth-hub-kubeconfig
  # The user of that kubeconfig, to whom the roles are bound. It cannot be a ServiceAccount.
  user: berth-hub
  # The namespaced kinds that rules may select, each as plural.group. The hub may list and watch them.
  kinds:
  - deployments.apps
  - replicasets.apps
  - statefulsets.apps
  - daemonsets.apps
  - jobs.batch
  - cronjobs.batch
  - pods
  - services
  - serviceaccounts
  - configmaps
  - ingresses.networking.k8s.io
  - networkpolicies.networking.k8s.io
  - poddisruptionbudgets.policy
  - roles.rbac.authorization.k8s.io
  - rolebindings.rbac.authorization.k8s.io
  # The namespaces on Karmada in which the hub may get Secrets, to look up private images. They must exist.
  secretNamespaces: []
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # The pods' account has no role and no token. It is there for a cloud's workload identity.
  serviceAccount:
    annotations: {}

# For the pods of every component. A cloud credential provider needs the first five.
initContainers: []
volumes: []
volumeMounts: []
env: []
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# As in a pod's spec. The replicas prefer different nodes whatever it says.
affinity: {}
# Adds to that affinity a preference, of weight 50, for nodes that no cloud labels as spot.
avoidSpot: true
# Empty: the class "berth" (or "berth-hub") is created, just below the system's.
priorityClassName: ""

podDisruptionBudget:
  # How many replicas of a component a drain may take at once. auto: 1, unless Helm sees that just one node
  # can hold the pods. Then it is 100%, or that node could never be drained.
  maxUnavailable: auto

serviceMonitor:
  enabled: false
  labels: {}

# Alerts, for the Prometheus Operator. They need serviceMonitor too. See docs/metrics.md.
prometheusRule:
  enabled: false
  labels: {}
  # The page whose sections the alerts link to.
  troubleshootingURL: https://github.com/berth-scheduler/berth/blob/main/docs/troubleshooting.md

# A Grafana dashboard, as a ConfigMap with the labels that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each component. Empty: any. The webhook's must include the API server.
  schedulerFrom: []
  webhookFrom: []
  hubFrom: []

# Render the Namespace too. It is for "helm template"; "helm install" has --create-namespace.
# With an empty config it gives install.yaml, whose pods read the ConfigMap, so that it can be edited or patched.
createNamespace: false
