{{- if eq .Values.part "hub" }}
{{- $args := list "--kubeconfig=/etc/berth-karmada/kubeconfig" "--leader-elect" "--listen=:8080" (printf "--resources=%s" (join "," .Values.hub.kinds)) }}
{{- include "berth.component" (list . "hub" 8080 $args) }}
{{- end }}
