{{- if eq .Values.part "karmada" -}}
{{- /* The hub looks for its lease here, whatever the namespace of its pods. */ -}}
{{- $leaseNamespace := "berth-system" -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $leaseNamespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    # A member may have a namespace of this name for its own scheduler.
    namespace.karmada.io/skip-auto-propagation: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list, watch]}
- {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
- {apiGroups: [policy.karmada.io], resources: [propagationpolicies], verbs: [list, watch, create, delete]}
- {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [list, watch, patch]}
- {apiGroups: [work.karmada.io], resources: [resourcebindings/status], verbs: [patch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies], verbs: [list, watch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies/status], verbs: [update]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- range concat (list "namespaces" "serviceaccounts") .Values.hub.kinds | uniq }}{{ $words := splitList "." . }}
- {apiGroups: [{{ rest $words | join "." | quote }}], resources: [{{ first $words | quote }}], verbs: [list, watch]}
{{- end }}
---
{{ include "berth.binding" (list . "hub" "ClusterRole" "berth-hub" "berth-hub" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-hub-lease
  namespace: {{ $leaseNamespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [berth-hub], verbs: [get, update]}
---
{{ include "berth.binding" (list . "hub" "Role" "berth-hub-lease" "berth-hub-lease" $leaseNamespace) }}
---
{{ include "berth.leaseFlow" (list . "hub" $leaseNamespace) }}
{{- with .Values.hub.secretNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub-pull-secrets
  labels: {{- include "berth.labels" $ | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- range . }}
---
{{ include "berth.binding" (list $ "hub" "ClusterRole" "berth-hub-pull-secrets" "berth-hub-pull-secrets" .) }}
{{- end }}
{{- end }}
{{- end }}
