{{- define "berth.config" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
{{- with omit .Values.config "apiVersion" "kind" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- /*
A pod carries its configuration in an annotation, so that no upgrade can change it under the pod. The exception is
install.yaml, which has no values: its users edit or patch the ConfigMap.
*/ -}}
{{- define "berth.configInPod" -}}
{{ if or .Values.config (not .Values.createNamespace) }}true{{ end }}
{{- end }}
