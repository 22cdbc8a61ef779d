{{- $values := .Values.dashboard }}
{{- $part := .Values.part }}
{{- if and $values.enabled (has $part (list "scheduler" "hub")) }}
{{- $components := eq $part "hub" | ternary "hub" (include "berth.components" .) | splitList " " }}
{{- /* A ServiceMonitor's job is the name of its Service. */}}
{{- $leader := printf "namespace=%q, job=\"berth-%s\"" .Release.Namespace $part }}
{{- $webhook := printf "namespace=%q, job=\"berth-webhook\"" .Release.Namespace }}
{{- $all := printf "namespace=%q, job=~\"berth-(%s)\"" .Release.Namespace (join "|" $components) }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}

{{- /* Grafana's grid is 24 wide, which holds three panels. */}}
{{- $panels := list }}{{ $y := 0 }}
{{- range $row := (.Files.Get "files/dashboard.yaml" | fromYaml).rows }}
  {{- $shown := list }}
  {{- range $row.panels }}
    {{- if has (.needs | default $part) $components }}{{ $shown = append $shown . }}{{ end }}
  {{- end }}
  {{- if $shown }}
    {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "row" "title" $row.title "gridPos" (dict "x" 0 "y" $y "w" 24 "h" 1)) }}
    {{- $y = add1 $y }}
  {{- end }}
  {{- range $line := chunk 3 $shown }}
    {{- $width := div 24 (len $line) }}
    {{- range $i, $panel := $line }}
      {{- $query := .query | replace "LEADER" $leader | replace "WEBHOOK" $webhook | replace "ALL" $all }}
      {{- $stat := eq (.type | default "") "stat" }}
      {{- $panels = append $panels (dict
        "id" (add1 (len $panels)) "type" (.type | default "timeseries") "title" .title "description" (.description | default "")
        "gridPos" (dict "x" (mul $i $width) "y" $y "w" $width "h" 7) "datasource" $source
        "fieldConfig" (dict "defaults" (dict "unit" (.unit | default "short") "min" 0 "color" (dict "mode" "palette-classic")) "overrides" list)
        "targets" (list (dict "refId" "A" "datasource" $source "expr" $query "legendFormat" (.legend | default .title) "instant" $stat "range" (not $stat)))) }}
    {{- end }}
    {{- $y = add $y 7 }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-{{ $part }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "berth.labels" . | fromYaml) ($values.labels | default dict) | toYaml | nindent 4 }}
data:
  {{- /* The sidecar puts the files of all namespaces in one folder, and a uid has at most 40 characters. */}}
  berth-{{ $part }}-{{ .Release.Namespace }}.json: |
    {{- dict
      "uid" (printf "berth-%s-%s" $part (sha256sum .Release.Namespace | trunc 8))
      "title" (printf "Berth %s (%s)" $part .Release.Namespace)
      "tags" (list "berth") "schemaVersion" 39 "refresh" "1m" "time" (dict "from" "now-6h" "to" "now")
      "templating" (dict "list" (list (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus")))
      "panels" $panels | toPrettyJson | nindent 4 }}
{{- end }}
