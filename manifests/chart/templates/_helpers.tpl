{{- /* The templates that take a component are called with (list $ "scheduler"). */ -}}

{{- /* The ConfigMap and the PriorityClass. The hub has its own, so that it can be installed beside the scheduler. */ -}}
{{- define "berth.commonName" -}}
berth{{ if eq .Values.part "hub" }}-hub{{ end }}
{{- end }}

{{- define "berth.labels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "berth.metadata" -}}
{{- $ := index . 0 -}}
name: berth-{{ index . 1 }}
namespace: {{ $.Release.Namespace }}
labels:
  {{- include "berth.labels" $ | nindent 2 }}
  app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "berth.components" -}}
scheduler{{ if .Values.webhook.enabled }} webhook{{ end }}
{{- end }}

{{- /* Karmada's proxy refuses a ServiceAccount unless it is opened to all of them, so the hub is a user. */ -}}
{{- define "berth.subject" -}}
{{- if eq (index . 1) "hub" -}}
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: {{ (index . 0).Values.hub.user | quote }}
{{- else -}}
- kind: ServiceAccount
  name: berth-{{ index . 1 }}
  namespace: {{ (index . 0).Release.Namespace }}
{{- end }}
{{- end }}

{{- define "berth.leaseName" -}}
{{ dig "resourceName" "berth" (.Values.config.leaderElection | default dict) }}
{{- end }}

{{- /*
Pods with different leases would both lead, so an upgrade must never move the lease. It is in the release's namespace only
if Helm sees that it is there already, or that there is no scheduler. Otherwise it is in the program's default, kube-system.
*/ -}}
{{- define "berth.leaseNamespace" -}}
{{- $chosen := dig "resourceNamespace" "" (.Values.config.leaderElection | default dict) }}
{{- if $chosen }}{{ $chosen }}
{{- else if lookup "rbac.authorization.k8s.io/v1" "Role" .Release.Namespace "berth-scheduler-lease" }}{{ .Release.Namespace }}
{{- else if and (lookup "v1" "Namespace" "" "kube-system") (not (lookup "apps/v1" "Deployment" .Release.Namespace "berth-scheduler")) }}{{ .Release.Namespace }}
{{- else }}kube-system
{{- end }}
{{- end }}

{{- define "berth.image" -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
{{- end }}

{{- /* The image names its user, and OpenShift assigns one. The image of an init container may name none, or root. */ -}}
{{- define "berth.podSecurity" -}}
runAsNonRoot: true
{{- if and .Values.initContainers (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
runAsUser: 65532
runAsGroup: 65532
{{- end }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "berth.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- /* Takes (list $ component port args). */ -}}
{{- define "berth.component" -}}
{{- $ := index . 0 }}{{ $name := index . 1 }}{{ $port := index . 2 }}{{ $args := index . 3 }}
{{- $values := index $.Values $name }}
{{- $hub := eq $name "hub" }}{{ $scheme := ternary "http" "https" $hub }}
{{- $mountsTLS := and (eq $name "webhook") (ne $.Values.webhook.certificate.source "self") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
  {{- with $values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "berth.selector" . | nindent 8 }}
        {{- with $.Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ include "berth.config" $ | sha256sum }}
        {{- if include "berth.configInPod" $ }}
        berth.dev/config: |
          {{- include "berth.config" $ | nindent 10 }}
        {{- end }}
        {{- /* Cluster Autoscaler would keep a node for the sake of an emptyDir. */}}
        {{- merge dict ($.Values.podAnnotations | default dict) (dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "true") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: berth-{{ $name }}
      {{- if $hub }}
      automountServiceAccountToken: false
      {{- end }}
      priorityClassName: {{ $.Values.priorityClassName | default (include "berth.commonName" $) }}
      securityContext:
        {{- include "berth.podSecurity" $ | nindent 8 }}
      {{- with include "berth.affinity" $ }}
      affinity: {{- . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        # The pods that a rollout is about to remove do not count.
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {{- include "berth.selector" . | nindent 12 }}
      {{- range $key := list "nodeSelector" "tolerations" "imagePullSecrets" "initContainers" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
      - name: {{ $name }}
        {{- include "berth.image" $ | nindent 8 }}
        args: {{- concat (list $name "--config=/etc/berth/config.yaml") $args $values.extraArgs | toYaml | nindent 8 }}
        {{- with $.Values.env }}
        env: {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: {{ $scheme }}, containerPort: {{ $port }}}
        startupProbe:
          httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: {{ ternary "/healthz" "/readyz" $hub }}, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
          periodSeconds: 5
          timeoutSeconds: 5
        {{- if eq $name "webhook" }}
        lifecycle:
          # It serves until the Service has stopped sending it requests.
          preStop: {sleep: {seconds: 5}}
        {{- end }}
        resources: {{- toYaml $values.resources | nindent 10 }}
        securityContext:
          {{- include "berth.containerSecurity" $ | nindent 10 }}
        volumeMounts:
        - {name: config, mountPath: /etc/berth, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if $mountsTLS }}
        - {name: tls, mountPath: /etc/berth-tls, readOnly: true}
        {{- end }}
        {{- if $hub }}
        - {name: karmada, mountPath: /etc/berth-karmada, readOnly: true}
        {{- end }}
        {{- with $.Values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
      {{- if include "berth.configInPod" $ }}
      - name: config
        downwardAPI:
          items: [{path: config.yaml, fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['berth.dev/config']"}}]
      {{- else }}
      - {name: config, configMap: {name: {{ include "berth.commonName" $ }}}}
      {{- end }}
      - {name: tmp, emptyDir: {}}
      {{- if $mountsTLS }}
      - {name: tls, secret: {secretName: {{ include "berth.tlsSecret" $ | quote }}}}
      {{- end }}
      {{- if $hub }}
      - {name: karmada, secret: {secretName: {{ $values.kubeconfigSecret | quote }}}}
      {{- end }}
      {{- with $.Values.volumes }}{{ toYaml . | nindent 6 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ include "berth.maxUnavailable" $ }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
  - {name: {{ $scheme }}, port: {{ ternary 80 443 $hub }}, targetPort: {{ $scheme }}}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: {{ $scheme }}}]
    {{- with index $.Values.networkPolicy (printf "%sFrom" $name) }}
    from: {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- if $.Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
    {{- with $.Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  endpoints:
  - port: {{ $scheme }}
    scheme: {{ $scheme }}
    {{- if not $hub }}
    tlsConfig: {insecureSkipVerify: true}
    {{- end }}
    {{- if eq $name "scheduler" }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    {{- end }}
{{- end }}
{{- end }}

{{- /* Takes (list $ component leaseNamespace). Otherwise a leader's renewals would queue behind its other requests. */ -}}
{{- define "berth.leaseFlow" -}}
{{- $ := index . 0 }}{{ $name := index . 1 -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth-{{ $name }}-lease
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    {{- if eq $name "hub" }}
    - {kind: User, user: {name: {{ $.Values.hub.user | quote }}}}
    {{- else }}
    - {kind: ServiceAccount, serviceAccount: {namespace: {{ $.Release.Namespace }}, name: berth-{{ $name }}}}
    {{- end }}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: [{{ index . 2 | quote }}]}
{{- end }}

{{- /* Takes (list $ component roleKind roleName bindingName namespace). With no namespace the binding is cluster-wide. */ -}}
{{- define "berth.binding" -}}
{{- $namespace := index . 5 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ index . 4 }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "berth.labels" (index . 0) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ index . 3 | quote }}}
subjects:
{{ include "berth.subject" . }}
{{- end }}

{{- /* The rules by which an autoscaler is found. */ -}}
{{- define "berth.detectorRules" -}}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
{{- end }}
