{{- /* Whoever may view or edit a namespace's workloads may do the same with its policies. */ -}}
{{- if eq .Values.part "scheduler" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-view
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [berth.dev], resources: [namespacedschedulepolicies, imageevidence, podmoves], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-edit
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [berth.dev], resources: [namespacedschedulepolicies], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [berth.dev], resources: [imageevidence], verbs: [delete, deletecollection]}
{{- end }}
