{{- /* A template, because Helm never upgrades what is in crds/. It is kept on uninstall, and with it every policy. */ -}}
{{- if has .Values.part (list "scheduler" "karmada") -}}
{{ .Files.Get "files/berth.dev_schedulepolicies.yaml" | trimPrefix "---\n" | replace "\n  annotations:\n" "\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
---
{{ .Files.Get "files/berth.dev_podmoves.yaml" | trimPrefix "---\n" }}
{{- end }}
{{- if eq .Values.part "scheduler" }}
---
{{ .Files.Get "files/berth.dev_imageevidence.yaml" | trimPrefix "---\n" }}
---
{{ .Files.Get "files/berth.dev_namespacedschedulepolicies.yaml" | trimPrefix "---\n" | replace "\n  annotations:\n" "\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- end }}
