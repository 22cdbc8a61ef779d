{{- $certificate := .Values.webhook.certificate }}
{{- $enabled := and (eq .Values.part "scheduler") .Values.webhook.enabled }}
{{- if and $enabled (eq $certificate.source "self") }}
# The webhook fills this in.
apiVersion: v1
kind: Secret
metadata:
  name: berth-webhook-tls
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-webhook-certificate
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [berth-webhook-tls], verbs: [get, update]}
---
{{ include "berth.binding" (list . "webhook" "Role" "berth-webhook-certificate" "berth-webhook-certificate" .Release.Namespace) }}
{{- else if and $enabled (eq $certificate.source "cert-manager") }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "berth.metadata" (list . "webhook") | nindent 2 }}
spec:
  secretName: {{ include "berth.tlsSecret" . }}
  dnsNames: [berth-webhook.{{ .Release.Namespace }}.svc]
  issuerRef: {{- $certificate.issuerRef | default (dict "name" "berth-webhook") | toYaml | nindent 4 }}
{{- if not $certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "berth.metadata" (list . "webhook") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
