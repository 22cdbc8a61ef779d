{{- /* A pod that is being moved is out of its ReplicaSet, and nothing would return it once the scheduler is gone. */ -}}
{{- define "berth.hookMetadata" -}}
{{ include "berth.metadata" (list . "undo-moves") }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
{{- if eq .Values.part "scheduler" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth.hookMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "-2"
rules:
- {apiGroups: [apps], resources: [deployments], resourceNames: [berth-scheduler], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "berth.hookMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-undo-moves}
subjects:
{{ include "berth.subject" (list . "scheduler") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "berth.hookMetadata" . | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "berth.selector" (list . "undo-moves") | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: berth-scheduler
      priorityClassName: {{ .Values.priorityClassName | default "berth" }}
      securityContext:
        {{- include "berth.podSecurity" . | nindent 8 }}
      {{- /* Anti-affinity that is meant for the replicas could leave this pod no node. */}}
      {{- with (include "berth.affinity" . | fromYaml).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "imagePullSecrets" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
      - name: undo-moves
        {{- include "berth.image" . | nindent 8 }}
        {{- /* This account may not read the ClusterRoleBinding by which the namespace is checked. */}}
        args: [undo-moves, --namespace={{ .Release.Namespace }}, --force]
        resources:
          requests: {cpu: 50m, memory: 96Mi}
        securityContext:
          {{- include "berth.containerSecurity" . | nindent 10 }}
{{- end }}
