{{- $values := .Values.prometheusRule }}
{{- $part := .Values.part }}
{{- if and $values.enabled (has $part (list "scheduler" "hub")) }}
{{- $page := $values.troubleshootingURL }}
{{- $hasWebhook := and (eq $part "scheduler") .Values.webhook.enabled }}
{{- /* A ServiceMonitor's job is the name of its Service. */}}
{{- $leader := printf "namespace=%q, job=\"berth-%s\"" .Release.Namespace $part }}
{{- $webhook := printf "namespace=%q, job=\"berth-webhook\"" .Release.Namespace }}
{{- $all := ternary (printf "namespace=%q, job=~\"berth-(scheduler|webhook)\"" .Release.Namespace) $leader $hasWebhook }}
{{- $labels := printf "namespace: %q, part: %s" .Release.Namespace $part }}
{{- /* test/alerts speeds the rules up by shortening the minute. So write a duration as 15m, or in seconds as 15 * 60. */}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: berth-{{ $part }}
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "berth.labels" . | fromYaml) ($values.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
  - name: berth-{{ $part }}
    rules:
    - alert: BerthNoLeader
      expr: absent(berth_leader{ {{- $leader -}} } == 1)
      for: 5m
      labels: {severity: critical, {{ $labels }}}
      annotations:
        summary: Berth has no leader.
        {{- if eq $part "hub" }}
        description: No replica of the hub leads, or none can be scraped. Workloads are not placed, scaled or failed over.
        {{- else }}
        description: No replica of the scheduler leads, or none can be scraped. New pods that name Berth stay Pending.
        {{- end }}
        runbook_url: {{ print $page "#berth-has-no-leader" | quote }}

    {{- /* A wrong name or password is no fault of the registry. "for" outlasts the range, so one bad moment passes. */}}
    - alert: BerthRegistryFailing
      expr: sum(rate(berth_image_lookups_total{ {{- $all }}, outcome=~"Unreachable|Timeout|ServerError|RateLimited|Insecure|Malformed"}[10m])) > 0
      for: 15m
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: A registry keeps failing Berth's look-ups.
        description: Images that Berth has not read before stay unknown, so their pods are placed unchecked or held.
        runbook_url: {{ print $page "#a-registry-is-failing" | quote }}

    {{- /* The reasons left out are work under way, or somebody's choice. */}}
    - alert: BerthSplitOffTarget
      expr: max by (policy, reason) (berth_split_off_target_seconds{ {{- $leader }}, reason!~"Rebalancing|Settling|RollingOut|RebalanceOff|Observing|Paused"}) > 25 * 60
      for: 5m
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: A split is off target, and Berth cannot mend it.
        description: {{ `A group that is split by {{ with $labels.policy }}the policy {{ . }}{{ else }}an annotation{{ end }} has long been off target, and reports {{ $labels.reason }}.` | quote }}
        runbook_url: {{ print $page "#a-split-stays-off-target" | quote }}

    - alert: BerthMovesUndone
      expr: sum by (policy) (increase(berth_split_moves_undone_total{ {{- $leader }}, outcome="failed"}[15m])) > 0
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: A move failed, and was undone.
        description: {{ `A replacement did not take over in a group that is split by {{ with $labels.policy }}the policy {{ . }}{{ else }}an annotation{{ end }}. The event MoveUndone says why.` | quote }}
        runbook_url: {{ print $page "#moves-are-undone" | quote }}

    {{- /* The range bridges a change of leader. */}}
    - alert: BerthPauseForgotten
      expr: max(max_over_time(berth_paused{ {{- $leader -}} }[5m])) == 1
      for: 60m
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: Berth's moves have been paused for an hour.
        description: No split is mended until somebody runs "berth resume".
        runbook_url: {{ print $page "#moves-are-still-paused" | quote }}

    {{- if eq $part "scheduler" }}
    - alert: BerthPodsPlacedUnchecked
      expr: sum by (outcome) (increase(berth_image_unchecked_pods_total{ {{- $leader -}} }[15m])) > 0
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: Pods were placed without a check of their platforms.
        description: {{ `The look-up of an image ended with {{ $labels.outcome }}, so its pods may be on nodes that cannot run them.` | quote }}
        runbook_url: {{ print $page "#pods-are-placed-unchecked" | quote }}

    - alert: BerthPodsGated
      expr: max(berth_gated_wait_seconds{ {{- $leader -}} }) > 3 * 60
      for: 2m
      labels: {severity: critical, {{ $labels }}}
      annotations:
        summary: Pods are stuck behind Berth's scheduling gate.
        description: A pod has waited for minutes to be given its home, and cannot be scheduled until it has one.
        runbook_url: {{ print $page "#pods-stay-gated" | quote }}
    {{- end }}

    {{- if $hasWebhook }}
    - alert: BerthWebhookDown
      expr: absent(up{ {{- $webhook -}} } == 1)
      for: 5m
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: Berth's webhook is down.
        description: No replica of the webhook can be scraped. While none answers, pods are admitted unchanged.
        runbook_url: {{ print $page "#the-webhook-does-nothing" | quote }}

    {{- /* Only the API server knows of the calls that never arrive. */}}
    - alert: BerthWebhookFailing
      expr: >-
        sum(rate(berth_webhook_requests_total{ {{- $webhook }}, result="refused"}[5m])) > 0
        or sum(rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]berth[.]dev"}[5m])) > 0
      for: 10m
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: Calls to Berth's webhook keep failing.
        description: The API server cannot reach or trust the webhook, or the webhook cannot read its requests. Those pods are admitted unchanged.
        runbook_url: {{ print $page "#the-webhook-does-nothing" | quote }}

    - alert: BerthWebhookCertificateExpiring
      expr: min(berth_webhook_certificate_expiry_timestamp_seconds{ {{- $webhook -}} }) - time() < 7 * 86400
      for: 5m
      labels: {severity: warning, {{ $labels }}}
      annotations:
        summary: The certificate of Berth's webhook has less than a week left.
        description: Once it has expired, the API server admits pods without asking the webhook.
        runbook_url: {{ print $page "#the-webhooks-certificate-is-expiring" | quote }}
    {{- end }}
{{- end }}
