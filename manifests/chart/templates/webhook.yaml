{{- if and (eq .Values.part "scheduler") .Values.webhook.enabled }}
{{- $self := eq .Values.webhook.certificate.source "self" }}
{{- $args := list "--listen=:8443" (printf "--namespace=%s" .Release.Namespace) }}
{{- if not $self }}{{ $args = concat $args (list "--tls-cert-file=/etc/berth-tls/tls.crt" "--tls-private-key-file=/etc/berth-tls/tls.key" "--write-configuration") }}{{ end }}
{{- if .Values.webhook.tolerateArchTaints }}{{ $args = append $args "--tolerate-arch-taints" }}{{ end }}
{{- with .Values.webhook.wasmRuntimeClass }}{{ $args = append $args (printf "--wasm-runtime-class=%s" .) }}{{ end }}
{{- include "berth.component" (list . "webhook" 8443 $args) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-webhook
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
- {apiGroups: [berth.dev], resources: [imageevidence, schedulepolicies, namespacedschedulepolicies], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces, serviceaccounts], verbs: [get]}
{{ include "berth.detectorRules" . }}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
{{- with .Values.webhook.wasmRuntimeClass }}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], resourceNames: [{{ . | quote }}], verbs: [get]}
{{- end }}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [berth], verbs: [update]}
---
{{ include "berth.binding" (list . "webhook" "ClusterRole" "berth-webhook" "berth-webhook" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-webhook-lease
  namespace: {{ include "berth.leaseNamespace" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "berth.leaseName" . | quote }}], verbs: [get]}
---
{{ include "berth.binding" (list . "webhook" "Role" "berth-webhook-lease" "berth-webhook-lease" (include "berth.leaseNamespace" .)) }}
{{- end }}
