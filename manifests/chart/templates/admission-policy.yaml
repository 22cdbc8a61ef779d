{{- /* RBAC cannot limit a write to some fields. These policies hold each account to those that Berth writes. */ -}}

{{- /* Takes (list $ component), and is followed by the policy's resourceRules and the rest of its spec. */ -}}
{{- define "berth.policy" -}}
{{- $ := index . 0 }}{{ $name := printf "berth-%s" (index . 1) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec: {policyName: {{ $name }}, validationActions: [{{ $.Values.admissionPolicy.action }}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
  - name: own-account
    expression: request.userInfo.username == '{{ if ne (index . 1) "hub" }}system:serviceaccount:{{ $.Release.Namespace }}:{{ end }}{{ $name }}'
  {{- /* This is one field, whose defaults would show as drift. */}}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
{{- end }}

{{- /* Takes (list new old allowed): CEL for two maps or objects, and a list. It gives CEL for the other keys in which they differ. */ -}}
{{- define "berth.changed" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $allowed := index . 2 -}}
({{ $new }} == {{ $old }} ? [] :
  {{ $new }}.filter(k, !(k in {{ $allowed }}) && !(k in {{ $old }} && {{ $old }}[k] == {{ $new }}[k])) +
  {{ $old }}.filter(k, !(k in {{ $allowed }}) && !(k in {{ $new }})))
{{- end }}

{{- if not (and .Values.admissionPolicy .Values.admissionPolicy.action (hasKey .Values.admissionPolicy "allowedKeys") (hasKey .Values.scheduler "readLogs")) }}
{{- fail "the values lack this chart's defaults, as they do with --reuse-values: upgrade with --reset-then-reuse-values" }}
{{- end }}
{{- if eq .Values.part "scheduler" }}
{{- $others := .Values.admissionPolicy.allowedKeys }}
{{- $labels := list "berth.dev/moving" "pod-template-hash" }}
{{- $annotations := list "berth.dev/slot" "berth.dev/own-deletion-cost" "controller.kubernetes.io/pod-deletion-cost"
  "berth.dev/detached-from" "berth.dev/move" "berth.dev/home" "berth.dev/pinned" }}
{{- /* The API server copies these from the node into a Binding. */}}
{{- $topology := list "topology.kubernetes.io/zone" "topology.kubernetes.io/region" "kubernetes.io/hostname" }}
{{- $status := list "conditions" "nominatedNodeName" "extendedResourceClaimStatus" "nodeAllocatableResourceClaimStatuses" }}
{{ include "berth.policy" (list . "scheduler") }}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/binding, bindings], operations: [CREATE], scope: "*"}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE], scope: "*"}
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE], scope: "*"}
  variables:
  - {name: binds, expression: "request.kind.kind == 'Binding'"}
  - {name: createsPod, expression: "request.kind.kind == 'Pod' && request.operation == 'CREATE'"}
  - {name: updatesPod, expression: "request.kind.kind == 'Pod' && request.operation == 'UPDATE'"}
  - {name: new, expression: "dyn(object)"}
  # A Binding's labels and annotations are copied onto its pod.
  - {name: old, expression: "variables.binds ? dyn({'metadata': {}}) : dyn(oldObject)"}
  - {name: newLabels, expression: "variables.new.metadata.?labels.orValue({})"}
  - {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
  # Other webhooks copy nodes' labels into a Binding's annotations, and to refuse that would stop all scheduling.
  - {name: newAnnotations, expression: "variables.binds ? dyn({}) : variables.new.metadata.?annotations.orValue({})"}
  - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
  - {name: newGates, expression: "variables.new.spec.?schedulingGates.orValue([]).map(g, g.name)"}
  - {name: oldGates, expression: "variables.old.spec.?schedulingGates.orValue([]).map(g, g.name)"}
  # To refuse what other webhooks write into this update would leave every new pod of the namespace gated.
  - name: releases
    expression: "variables.updatesPod && 'berth.dev/home' in variables.oldGates && !('berth.dev/home' in variables.newGates)"
  - name: ownLabels
    expression: >-
      {{ concat $labels $others | toJson }} + (variables.binds ? {{ toJson $topology }} : [])
  - name: ownAnnotations
    expression: >-
      {{ concat $annotations $others | toJson }}
  # The API server lets these only be narrowed, and only while a pod is gated.
  - name: ownSpec
    expression: "'berth.dev/home' in variables.oldGates ? ['schedulingGates', 'nodeSelector', 'affinity'] : ['schedulingGates']"
  - name: ownStatus
    expression: >-
      {{ toJson $status }}
  - name: keys
    expression: >-
      !variables.binds && !variables.updatesPod ? [] :
      {{- include "berth.changed" (list "variables.newLabels" "variables.oldLabels" "variables.ownLabels") | nindent 6 }}
      .filter(k, !variables.releases || !(k in variables.newLabels)) +
      {{- include "berth.changed" (list "variables.newAnnotations" "variables.oldAnnotations" "variables.ownAnnotations") | nindent 6 }}
      .filter(k, !variables.releases || !(k in variables.newAnnotations))
  - name: spec
    expression: >-
      request.operation != 'UPDATE' ? [] :
      {{- include "berth.changed" (list "variables.new.spec" "variables.old.spec" "variables.ownSpec") | nindent 6 }}
  - name: status
    expression: >-
      request.?subResource.orValue('') != 'status' ? [] :
      {{- include "berth.changed" (list "variables.new.status" "variables.old.status" "variables.ownStatus") | nindent 6 }}
  validations:
  # A gated pod can have no node, and this gate is one that Berth may not lift.
  - reason: Forbidden
    expression: "!variables.createsPod || 'berth.dev/placeholder' in variables.newGates"
    message: Berth may create only pods that never run, which have the gate berth.dev/placeholder
  - reason: Forbidden
    expression: "!variables.updatesPod || variables.oldGates.all(g, g == 'berth.dev/home' || g in variables.newGates)"
    message: Berth may lift no gate but berth.dev/home
  - reason: Forbidden
    expression: size(variables.keys) == 0
    messageExpression: >-
      'Berth may not change the key ' + string(variables.keys[0]) + ' of a pod\'s labels or annotations. ' +
      'If another webhook writes it, list it in the chart\'s admissionPolicy.allowedKeys'
  - reason: Forbidden
    expression: size(variables.spec) == 0
    messageExpression: "'Berth may not change spec.' + string(variables.spec[0])"
  - reason: Forbidden
    expression: size(variables.status) == 0
    messageExpression: "'Berth may not change status.' + string(variables.status[0])"
  - reason: Forbidden
    message: Berth may change no conditions but PodScheduled and DisruptionTarget
    expression: >-
      request.?subResource.orValue('') != 'status' ||
      variables.new.status.?conditions.orValue([]).filter(c, !(c.type in ['PodScheduled', 'DisruptionTarget'])) ==
      variables.old.status.?conditions.orValue([]).filter(c, !(c.type in ['PodScheduled', 'DisruptionTarget']))
  - reason: Forbidden
    message: Berth may change no owners but a ReplicaSet and a Deployment
    expression: >-
      request.operation != 'UPDATE' ||
      variables.new.metadata.?ownerReferences.orValue([]).filter(o, o.apiVersion != 'apps/v1' || !(o.kind in ['ReplicaSet', 'Deployment'])) ==
      variables.old.metadata.?ownerReferences.orValue([]).filter(o, o.apiVersion != 'apps/v1' || !(o.kind in ['ReplicaSet', 'Deployment']))
  - reason: Forbidden
    message: Berth may not change finalizers
    expression: request.operation != 'UPDATE' || variables.new.metadata.?finalizers.orValue([]) == variables.old.metadata.?finalizers.orValue([])
{{- if .Values.webhook.enabled }}
---
{{ include "berth.policy" (list . "webhook") }}
    - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], resources: [mutatingwebhookconfigurations], operations: [UPDATE], scope: "*"}
  validations:
  - reason: Forbidden
    message: Berth may change only each webhook's caBundle and path
    expression: >-
      object.webhooks.map(w, w.name) == oldObject.webhooks.map(w, w.name) &&
      object.webhooks.all(w, oldObject.webhooks.all(o, o.name != w.name || size(
      {{- include "berth.changed" (list "dyn(w)" "dyn(o)" "['clientConfig']") | nindent 6 }} +
      {{- include "berth.changed" (list "dyn(w.clientConfig)" "dyn(o.clientConfig)" "['caBundle', 'service']") | nindent 6 }} +
      {{- include "berth.changed" (list "dyn(w.clientConfig.service)" "dyn(o.clientConfig.service)" "['path']") | nindent 6 }}) == 0))
{{- end }}
{{- end }}
