{{- if has .Values.part (list "scheduler" "hub") -}}
{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "berth.commonName" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: config
data:
  config.yaml: |
    {{- include "berth.config" . | nindent 4 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "berth.commonName" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
value: 1000000000
description: Berth's own pods, without which others cannot be scheduled.
{{- end }}
{{- end }}
