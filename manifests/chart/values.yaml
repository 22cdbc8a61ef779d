# No image is published yet. Build and push one with "make push IMAGE=..." and name it here.
image:
  repository: localhost/berth
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The KubeSchedulerConfiguration, without apiVersion and kind. It serves the scheduler, the webhook
# and the command line, and a change rolls the pods. See docs/configuration.md.
config: {}

# Which pull secrets Berth may read, always with get alone.
pullSecrets:
  # cluster: in every namespace. namespaces: in those listed. none: nowhere.
  access: cluster
  namespaces: []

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

# For the pods of both components. A cloud credential provider needs the first five.
initContainers: []
volumes: []
volumeMounts: []
env: []
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty: the class "berth" is created, just below the system's.
priorityClassName: ""

serviceMonitor:
  enabled: false
  labels: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each component. Empty: any. The webhook's must include the API server.
  schedulerFrom: []
  webhookFrom: []

# Render the Namespace too. It is for "helm template"; "helm install" has --create-namespace.
createNamespace: false
