{{- /*
The value affinity, with one more preference: a node that no provider marks as spot. The labels are those of
pkg/internal/kube/nodelabel. They share one term, since every node lacks the other providers' labels.
*/ -}}
{{- define "berth.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- if .Values.avoidSpot }}
  {{- $spot := dict
    "berth.dev/capacity-type" (list "spot")
    "karpenter.sh/capacity-type" (list "spot")
    "eks.amazonaws.com/capacityType" (list "SPOT")
    "cloud.google.com/gke-spot" (list "true")
    "cloud.google.com/gke-preemptible" (list "true")
    "cloud.google.com/gke-provisioning" (list "preemptible" "spot")
    "kubernetes.azure.com/scalesetpriority" (list "spot")
    "kubernetes.azure.com/priority" (list "spot") }}
  {{- $expressions := list }}
  {{- range $key, $values := $spot }}{{ $expressions = append $expressions (dict "key" $key "operator" "NotIn" "values" $values) }}{{ end }}
  {{- $nodes := $affinity.nodeAffinity | default dict }}{{ $field := "preferredDuringSchedulingIgnoredDuringExecution" }}
  {{- $terms := append (get $nodes $field | default list) (dict "weight" 50 "preference" (dict "matchExpressions" $expressions)) }}
  {{- $_ := set $affinity "nodeAffinity" (set $nodes $field $terms) }}
{{- end }}
{{- with $affinity }}{{ toYaml . }}{{ end }}
{{- end }}

{{- /* Takes (list $ node). It is empty if the node affinity that the values require keeps the pods off the node. */ -}}
{{- define "berth.affinityAdmits" -}}
{{- $ := index . 0 }}{{ $node := (index . 1).metadata }}
{{- range ((($.Values.affinity).nodeAffinity).requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms }}
  {{- $fits := or .matchExpressions .matchFields }}
  {{- range .matchExpressions }}{{ $fits = and $fits (include "berth.meets" (list . ($node.labels | default dict))) }}{{ end }}
  {{- range .matchFields }}{{ $fits = and $fits (include "berth.meets" (list . (dict "metadata.name" $node.name))) }}{{ end }}
  {{- if $fits }}true{{ end }}
{{- else }}true
{{- end }}
{{- end }}

{{- /* Takes (list requirement labels). It is empty if the labels do not meet the requirement. */ -}}
{{- define "berth.meets" -}}
{{- $r := index . 0 }}{{ $labels := index . 1 }}{{ $values := get $r "values" | default list }}
{{- $exists := hasKey $labels $r.key }}{{ $value := get $labels $r.key }}{{ $in := and $exists (has $value $values) }}
{{- if get (dict "In" $in "NotIn" (not $in) "Exists" $exists "DoesNotExist" (not $exists)
  "Gt" (and $exists (gt (int64 $value) (int64 (first $values)))) "Lt" (and $exists (lt (int64 $value) (int64 (first $values))))) $r.operator }}true{{ end }}
{{- end }}
