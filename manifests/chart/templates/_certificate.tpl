{{- /* The Secret that the pods mount: none under self. Each source has its own, which a switch leaves to the old pods. */ -}}
{{- define "berth.tlsSecret" -}}
{{- $certificate := .Values.webhook.certificate }}
{{- if eq $certificate.source "secret" }}{{ $certificate.secretName }}
{{- else if eq $certificate.source "cert-manager" }}berth-webhook-cert-manager
{{- end }}
{{- end }}

{{- /* While pods of another source still serve: the CAs that the API server trusts now, in base64. */ -}}
{{- define "berth.formerCAs" -}}
{{- $wanted := include "berth.tlsSecret" . }}{{ $switching := false }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
  {{- if eq .spec.serviceAccountName "berth-webhook" }}
    {{- $mounted := "" }}
    {{- range .spec.volumes }}{{ if eq .name "tls" }}{{ $mounted = dig "secret" "secretName" "" . }}{{ end }}{{ end }}
    {{- $switching = or $switching (ne $mounted $wanted) }}
  {{- end }}
{{- end }}
{{- if $switching }}
  {{- with (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "berth").webhooks }}
    {{- dig "clientConfig" "caBundle" "" (first .) }}
  {{- end }}
{{- end }}
{{- end }}
