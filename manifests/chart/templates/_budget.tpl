{{- /*
A budget that keeps one replica running blocks the drain of the only node that can hold it, for ever, and no budget can
tell that case from a slow start. So a drain takes one replica at a time, unless Helm sees that there is just one such node.
*/ -}}
{{- define "berth.maxUnavailable" -}}
{{- $chosen := toString .Values.podDisruptionBudget.maxUnavailable }}
{{- if ne $chosen "auto" }}{{ $chosen }}
{{- else }}
  {{- $hosts := 0 }}
  {{- range (lookup "v1" "Node" "" "").items }}
    {{- if include "berth.mayHost" (list $ .) }}{{ $hosts = add1 $hosts }}{{ end }}
    {{- if eq $hosts 2 }}{{ break }}{{ end }}
  {{- end }}
  {{- ternary "100%" "1" (eq $hosts 1) }}
{{- end }}
{{- end }}

{{- /* Takes (list $ node). It is empty if the pods' selector, their affinity or a lasting taint keeps them off the node. */ -}}
{{- define "berth.mayHost" -}}
{{- $ := index . 0 }}{{ $node := index . 1 }}{{ $fits := include "berth.affinityAdmits" . }}
{{- range $key, $value := $.Values.nodeSelector }}
  {{- if ne (get ($node.metadata.labels | default dict) $key) (toString $value) }}{{ $fits = false }}{{ end }}
{{- end }}
{{- range $taint := dig "spec" "taints" list $node }}
  {{- $harmless := or (eq $taint.effect "PreferNoSchedule") (hasPrefix "node.kubernetes.io/" $taint.key) }}
  {{- range $.Values.tolerations }}
    {{- if and (has (get . "key") (list "" $taint.key)) (has (get . "effect") (list "" $taint.effect))
      (or (eq (get . "operator") "Exists") (eq (get . "value") (get $taint "value"))) }}{{ $harmless = true }}{{ end }}
  {{- end }}
  {{- $fits = and $fits $harmless }}
{{- end }}
{{- if $fits }}true{{ end }}
{{- end }}
