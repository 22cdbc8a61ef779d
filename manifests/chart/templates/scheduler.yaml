{{- if eq .Values.part "scheduler" -}}
{{- if and (gt (int .Values.scheduler.replicas) 1) (not (dig "leaderElect" true (.Values.config.leaderElection | default dict))) }}
{{- fail "scheduler.replicas must be 1 when config.leaderElection.leaderElect is false" }}
{{- end }}
{{- include "berth.component" (list . "scheduler" 10259 list) }}
---
{{ include "berth.binding" (list . "scheduler" "ClusterRole" "system:kube-scheduler" "berth-as-kube-scheduler" "") }}
---
{{ include "berth.binding" (list . "scheduler" "ClusterRole" "system:volume-scheduler" "berth-as-volume-scheduler" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-scheduler
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
{{- /* Upstream has a Role for this, but its binding would be a write to kube-system. */}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies, namespacedschedulepolicies], verbs: [list, watch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies/status, namespacedschedulepolicies/status], verbs: [update]}
- {apiGroups: [berth.dev], resources: [imageevidence], verbs: [list, watch, create, update, delete]}
- {apiGroups: [berth.dev], resources: [podmoves], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
{{- if .Values.scheduler.readLogs }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [apps], resources: [replicasets/status], verbs: [patch]}
- {apiGroups: [""], resources: [events, resourcequotas], verbs: [list, watch]}
{{ include "berth.detectorRules" . }}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
{{- range .Values.scheduler.readOwners }}
- {apiGroups: [{{ .apiGroup | quote }}], resources: [{{ .resource | quote }}], verbs: [get]}
{{- end }}
---
{{ include "berth.binding" (list . "scheduler" "ClusterRole" "berth-scheduler" "berth-scheduler" "") }}
{{- if .Values.webhook.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-scheduler-placeholders
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [pods], verbs: [create]}
---
{{ include "berth.binding" (list . "scheduler" "Role" "berth-scheduler-placeholders" "berth-scheduler-placeholders" .Release.Namespace) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-scheduler-lease
  namespace: {{ include "berth.leaseNamespace" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "berth.leaseName" . | quote }}], verbs: [get, update]}
---
{{ include "berth.binding" (list . "scheduler" "Role" "berth-scheduler-lease" "berth-scheduler-lease" (include "berth.leaseNamespace" .)) }}
---
{{ include "berth.leaseFlow" (list . "scheduler" (include "berth.leaseNamespace" .)) }}
{{- end }}
