{{- define "berth.config" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
{{- $config := omit .Values.config "apiVersion" "kind" }}
{{- if eq .Values.part "scheduler" }}
  {{- $namespace := include "berth.leaseNamespace" . }}
  {{- if ne $namespace "kube-system" }}
    {{- $_ := set $config "leaderElection" (set (deepCopy ($config.leaderElection | default dict)) "resourceNamespace" $namespace) }}
  {{- end }}
{{- end }}
{{- with $config }}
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
