{{- if and (eq .Values.part "scheduler") (ne .Values.pullSecrets.access "none") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-pull-secrets
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- range $component := include "berth.components" . | splitList " " }}
{{- range $namespace := $.Values.pullSecrets.namespaces | default (list "") }}
---
{{ include "berth.binding" (list $ $component "ClusterRole" "berth-pull-secrets" (printf "berth-%s-pull-secrets" $component) $namespace) }}
{{- end }}
{{- end }}
{{- end }}
