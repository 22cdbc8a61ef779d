{{- if eq .Values.part "member" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub-member
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [list, watch]}
- {apiGroups: [berth.dev], resources: [imageevidence], verbs: [list, watch]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
{{ include "berth.detectorRules" . }}
---
{{ include "berth.binding" (list . "hub" "ClusterRole" "berth-hub-member" "berth-hub-member" "") }}
{{- end }}
