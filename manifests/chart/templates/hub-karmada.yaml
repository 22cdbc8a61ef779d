{{- if eq .Values.part "karmada" -}}
{{- /* The hub looks for its lease here, whatever the namespace of its pods. */ -}}
{{- $leaseNamespace := "berth-system" -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $leaseNamespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    # A member may have a namespace of this name for its own scheduler.
    namespace.karmada.io/skip-auto-propagation: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list, watch]}
- {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
- {apiGroups: [policy.karmada.io], resources: [propagationpolicies], verbs: [list, watch, create, delete]}
- {apiGroups: [policy.karmada.io], resources: [overridepolicies], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [config.karmada.io], resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [list, watch, patch]}
- {apiGroups: [work.karmada.io], resources: [resourcebindings/status, works/status], verbs: [patch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies], verbs: [list, watch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies/status], verbs: [update]}
- {apiGroups: [berth.dev], resources: [podmoves], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- range concat (list "namespaces" "serviceaccounts") .Values.hub.kinds | uniq }}{{ $words := splitList "." . }}
- {apiGroups: [{{ rest $words | join "." | quote }}], resources: [{{ first $words | quote }}], verbs: [list, watch]}
{{- end }}
---
{{ include "berth.binding" (list . "hub" "ClusterRole" "berth-hub" "berth-hub" "") }}
---
{{- /* An override can rewrite any pod, and the answer to a patch of a Work holds its object, which may be a Secret. */}}
{{ include "berth.policy" (list . "hub") }}
    - {apiGroups: [policy.karmada.io], apiVersions: ["*"], resources: [overridepolicies], operations: [CREATE, UPDATE, DELETE], scope: "*"}
    - {apiGroups: [work.karmada.io], apiVersions: ["*"], resources: [works/status], operations: [UPDATE], scope: "*"}
  validations:
  - expression: >-
      request.resource.resource != 'works' || dyn(oldObject).spec.workload.manifests.all(m, m.apiVersion == 'apps/v1')
    message: Berth may patch only the Works of workloads
  - expression: >-
      request.resource.resource == 'works' || [object, oldObject].all(o, o == null ||
      o.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'berth')
    message: Berth may write only its own OverridePolicies
  - expression: >-
      request.resource.resource == 'works' || object == null ||
      (dyn(object).spec.?overriders.orValue({}).size() == 0 && dyn(object).spec.overrideRules.all(r, r.overriders.size() == 1 && has(r.overriders.plaintext) && r.overriders.plaintext.all(p,
      p.path in ['/spec/minAvailable', '/spec/maxUnavailable', '/spec/paused', '/spec/strategy/rollingUpdate', '/spec/updateStrategy/rollingUpdate'])))
    message: Berth may override only a budget's numbers and the pace of a rollout
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-hub-lease
  namespace: {{ $leaseNamespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [berth-hub], verbs: [get, update]}
---
{{ include "berth.binding" (list . "hub" "Role" "berth-hub-lease" "berth-hub-lease" $leaseNamespace) }}
---
{{ include "berth.leaseFlow" (list . "hub" $leaseNamespace) }}
{{- with .Values.hub.secretNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub-pull-secrets
  labels: {{- include "berth.labels" $ | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- range . }}
---
{{ include "berth.binding" (list $ "hub" "ClusterRole" "berth-hub-pull-secrets" "berth-hub-pull-secrets" .) }}
{{- end }}
{{- end }}
{{- end }}
