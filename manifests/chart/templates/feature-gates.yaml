{{- /* The API server lists its feature gates among its metrics, and nowhere else. */ -}}
{{- if eq .Values.part "scheduler" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-feature-gates
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
---
{{ include "berth.binding" (list . "scheduler" "ClusterRole" "berth-feature-gates" "berth-scheduler-feature-gates" "") }}
{{- end }}
