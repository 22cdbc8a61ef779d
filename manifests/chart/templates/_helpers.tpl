{{- /* The templates that take a component are called with (list $ "scheduler"). */ -}}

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

{{- define "berth.subject" -}}
- kind: ServiceAccount
  name: berth-{{ index . 1 }}
  namespace: {{ (index . 0).Release.Namespace }}
{{- end }}

{{- define "berth.config" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
{{- with omit .Values.config "apiVersion" "kind" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "berth.leaseName" -}}
{{ dig "resourceName" "berth" (.Values.config.leaderElection | default dict) }}
{{- end }}

{{- define "berth.leaseNamespace" -}}
{{ dig "resourceNamespace" "kube-system" (.Values.config.leaderElection | default dict) }}
{{- end }}

{{- define "berth.tlsSecret" -}}
{{ if eq .Values.webhook.certificate.source "secret" }}{{ .Values.webhook.certificate.secretName }}{{ else }}berth-webhook-tls{{ end }}
{{- end }}

{{- define "berth.image" -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
{{- end }}

{{- define "berth.podSecurity" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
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
        {{- with $.Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: berth-{{ $name }}
      priorityClassName: {{ $.Values.priorityClassName | default "berth" }}
      securityContext:
        {{- include "berth.podSecurity" $ | nindent 8 }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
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
        - {name: https, containerPort: {{ $port }}}
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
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
        {{- with $.Values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
      - {name: config, configMap: {name: berth}}
      - {name: tmp, emptyDir: {}}
      {{- if $mountsTLS }}
      - {name: tls, secret: {secretName: {{ include "berth.tlsSecret" $ | quote }}}}
      {{- end }}
      {{- with $.Values.volumes }}{{ toYaml . | nindent 6 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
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
  - {name: https, port: 443, targetPort: https}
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
  - ports: [{port: https}]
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
  - port: https
    scheme: https
    tlsConfig: {insecureSkipVerify: true}
    {{- if eq $name "scheduler" }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    {{- end }}
{{- end }}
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
