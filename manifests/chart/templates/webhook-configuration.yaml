{{- if and (eq .Values.part "scheduler") .Values.webhook.enabled }}
{{- $rules := dict
  "Pod" (list "" "pods")
  "Deployment" (list "apps" "deployments")
  "StatefulSet" (list "apps" "statefulsets")
  "DaemonSet" (list "apps" "daemonsets")
  "Job" (list "batch" "jobs")
  "CronJob" (list "batch" "cronjobs") }}
{{- $hooks := list
  (dict "name" "constrain" "path" "/constrain" "label" "berth.dev/constrain" "kinds" .Values.webhook.constrainKinds "unless" "jeopardy-nodeselector")
  (dict "name" "jeopardy" "path" "/jeopardy-nodeselector/multiarch" "label" "jeopardy-nodeselector" "kinds" (keys $rules | sortAlpha))
  (dict "name" "schedule" "path" "/schedule" "label" "berth.dev/schedule" "kinds" (list "Pod"))
  (dict "name" "autoscale" "path" "/autoscale" "label" "berth.dev/autoscale" "kinds" (list "Pod"))
  (dict "name" "autodetect" "path" "/autodetect" "label" "berth.dev/autoscale" "kinds" (list "Pod") "unlabelled" true) }}
{{- $servesDefault := false }}{{ range .Values.config.profiles }}{{ if eq (.schedulerName | default "") "default-scheduler" }}{{ $servesDefault = true }}{{ end }}{{ end }}
{{- $certificate := .Values.webhook.certificate }}{{ $formerCAs := include "berth.formerCAs" . }}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "berth" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: admission
  annotations:
    {{- $routes := dict }}{{ range $hooks }}{{ $_ := set $routes (printf "%s.berth.dev" .name) .path }}{{ end }}
    # The webhook writes each route, with a secret, into its service's path.
    berth.dev/routes: {{ toJson $routes | squote }}
    # Argo CD applies this last, once the pods that it calls are ready.
    argocd.argoproj.io/sync-wave: "1"
    # AKS would add to the selectors, to keep out system namespaces that they leave out already.
    admissions.enforcer/disabled: "true"
    {{- if eq $certificate.source "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/berth-webhook
    {{- else if $formerCAs }}
    {{- /* Helm cannot change a caBundle that another manager wrote, so it asks the webhook to. */}}
    berth.dev/trusted-cas: {{ printf "%s\n%s" (b64dec $formerCAs) (ternary $certificate.caBundle "" (eq $certificate.source "secret")) | quote }}
    {{- end }}
webhooks:
{{- range $hook := $hooks }}
- name: {{ $hook.name }}.berth.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  # A later webhook may inject a sidecar.
  reinvocationPolicy: IfNeeded
  {{- /* The API server fails a request that takes over 34 s. It may call two hanging hooks, each twice. */}}
  timeoutSeconds: {{ if $hook.unlabelled }}{{ min 5 $.Values.webhook.timeoutSeconds }}{{ else }}{{ $.Values.webhook.timeoutSeconds }}{{ end }}
  clientConfig:
    service:
      namespace: {{ $.Release.Namespace }}
      name: berth-webhook
      {{- /* To take a bare route away would cut off the running pods until a new one has started. */}}
      {{- range $live.webhooks }}{{ if eq (dig "clientConfig" "service" "path" "" .) $hook.path }}
      path: {{ $hook.path }}
      {{- end }}{{ end }}
    {{- if $formerCAs }}
    caBundle: {{ $formerCAs }}
    {{- else if eq $certificate.source "secret" }}
    caBundle: {{ $certificate.caBundle | b64enc }}
    {{- end }}
  {{- $terms := list (dict "key" $hook.label "operator" "In" "values" (list "enabled")) }}
  {{- if $hook.unlabelled }}{{ $terms = list (dict "key" $hook.label "operator" "NotIn" "values" (list "enabled" "disabled")) }}{{ end }}
  {{- with $hook.unless }}{{ $terms = append $terms (dict "key" . "operator" "NotIn" "values" (list "enabled")) }}{{ end }}
  {{- $terms = append $terms (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" $.Release.Namespace | uniq)) }}
  {{- $selector := dict "matchExpressions" $terms }}
  {{- /* A selector is one field, so whoever adds to it owns it all. Applying it as it stands is no conflict. */}}
  {{- range $live.webhooks }}
    {{- $intact := eq .name (printf "%s.berth.dev" $hook.name) }}{{ $theirs := dig "namespaceSelector" "matchExpressions" list . }}
    {{- range $terms }}{{ $intact = and $intact (has . $theirs) }}{{ end }}
    {{- if $intact }}{{ $selector = .namespaceSelector }}{{ end }}
  {{- end }}
  namespaceSelector: {{- toYaml $selector | nindent 4 }}
  matchConditions:
  # Pods and Jobs are updated often. Only an update that would undo the webhook's work, and so be refused, is sent.
  - name: not-a-routine-update
    expression: >-
      request.operation != 'UPDATE' || !(request.kind.kind in ['Pod', 'Job']) ||
      {{ if eq $hook.name "schedule" }}object.spec.schedulerName != oldObject.spec.schedulerName || object.spec.?tolerations != oldObject.spec.?tolerations
      {{- else }}object.spec.?affinity != oldObject.spec.?affinity || object.spec.?template != oldObject.spec.?template{{ end }}
  # The release of a gated pod must not wait for a webhook.
  - name: not-a-release
    expression: >-
      request.operation != 'UPDATE' || !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth.dev/home')
  {{- if and $hook.unlabelled (not $servesDefault) }}
  # The default scheduler's pods must not wait for it. One that the route /schedule has handed to Berth names Berth by now.
  - name: not-of-the-default-scheduler
    expression: object.spec.schedulerName != 'default-scheduler'
  {{- end }}
  {{- if eq $hook.name "schedule" }}
  # The dry run of a PodMove asks whether a replacement would be handed to Berth.
  - name: not-a-real-move
    expression: request.kind.kind != 'PodMove' || request.?dryRun.orValue(false)
  {{- end }}
  rules:
  {{- if eq $hook.name "schedule" }}
  - {apiGroups: [berth.dev], apiVersions: [v1alpha1], resources: [podmoves], operations: [CREATE], scope: "*"}
  {{- end }}
  {{- range $kind := $hook.kinds }}{{ $rule := index $rules $kind }}
  - {apiGroups: [{{ index $rule 0 | quote }}], apiVersions: [v1], resources: [{{ index $rule 1 }}], operations: [CREATE, UPDATE], scope: "*"}
  {{- end }}
{{- end }}
{{- end }}
