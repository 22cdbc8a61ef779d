# Rendered from chart/ by "make generate". Berth may get Secrets in every namespace: see docs/installation.md.
---
# Source: berth/templates/common.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
value: 1000000000
description: Berth's own pods, without which others cannot be scheduled.

---
# Source: berth/templates/common.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    pod-security.kubernetes.io/enforce: restricted

---
# Source: berth/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth-scheduler
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/component: scheduler

---
# Source: berth/templates/webhook.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth-webhook
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/component: webhook

---
# Source: berth/templates/scheduler.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-scheduler
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: scheduler

---
# Source: berth/templates/webhook.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-webhook
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: webhook

---
# Source: berth/templates/webhook-certificate.yaml
# The webhook fills this in.
apiVersion: v1
kind: Secret
metadata:
  name: berth-webhook-tls
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"

---
# Source: berth/templates/common.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: config
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration

---
# Source: berth/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    controller-gen.kubebuilder.io/version: v0.23.0
  name: schedulepolicies.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: SchedulePolicy
    listKind: SchedulePolicyList
    plural: schedulepolicies
    singular: schedulepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.spreadConstraints.topologyKey
      name: Key
      type: string
    - jsonPath: .status.groupCount
      name: Groups
      type: integer
    - jsonPath: .status.podCount
      name: Pods
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Balanced")].status
      name: Balanced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Balanced")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: SchedulePolicy splits the replicas of the workloads it selects
          over groups of nodes, or of clusters, by weight.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SchedulePolicySpec says which pods are split, and how.
            properties:
              clusterSelector:
                description: The member clusters to split over, by the labels of their
                  Clusters; {} selects all. Only berth hub reads a policy that has
                  it.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: LabelRequirement relates a label to a set of values.
                      properties:
                        key:
                          description: LabelKey is the name of a label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as topology.kubernetes.io/zone
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label name, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              groupBy:
                description: How the pods of several owners are gathered into one
                  group.
                properties:
                  acrossWorkloads:
                    description: Takes in the pods of Deployments, ReplicaSets and
                      StatefulSets too, which are otherwise split on their own.
                    type: boolean
                  labelKey:
                    description: Pods of one namespace that have the same value of
                      this label form a group.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label name, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                required:
                - labelKey
                type: object
              namespaceSelector:
                description: 'The namespaces whose pods may match. Left out: all of
                  them.'
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: LabelRequirement relates a label to a set of values.
                      properties:
                        key:
                          description: LabelKey is the name of a label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as topology.kubernetes.io/zone
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label name, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              nodeSelector:
                description: 'The only nodes that the pods may use, even when they
                  spill. Left out: all of them.'
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: LabelRequirement relates a label to a set of values.
                      properties:
                        key:
                          description: LabelKey is the name of a label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as topology.kubernetes.io/zone
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label name, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              overridable:
                description: Makes a SchedulePolicy a default, over which NamespacedSchedulePolicies
                  and annotations prevail.
                type: boolean
              preferredPlatforms:
                description: The platforms to use where the images allow, in place
                  of ImagePlatform's argument. They rank below the split and its zones.
                items:
                  description: PreferredPlatform gives the nodes of one platform a
                    score.
                  properties:
                    platform:
                      description: os/architecture[/variant], such as linux/arm64.
                      maxLength: 100
                      type: string
                      x-kubernetes-validations:
                      - message: must be os/architecture[/variant], such as linux/arm64
                        rule: self.matches('^[^/ ]+/[^/ ]+(/[^/ ]+)?$')
                    weight:
                      description: 100 outweighs the spreading of replicas over nodes.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                  required:
                  - platform
                  - weight
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - platform
                x-kubernetes-list-type: map
              priority:
                description: |-
                  Among the policies of one rank that match a pod the highest priority wins, then the first name. The ranks are:
                  SchedulePolicies, NamespacedSchedulePolicies, an annotation, and last overridable SchedulePolicies.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              rebalance:
                description: Whether and how running pods are moved to restore the
                  split.
                properties:
                  discardEmptyDirs:
                    description: Move pods though they have an emptyDir on disk, whose
                      content is then lost.
                    type: boolean
                  failoverAfter:
                    description: How long a member cluster that is not Ready keeps
                      its share. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('0s')
                  maxSurge:
                    description: How many extra pods a Deployment may have during
                      moves; within one cluster, no more than its own maxSurge. With
                      0, moves evict first. The default is 1.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  maxUnavailable:
                    description: How many pods are moved at once where a move must
                      evict first. The default is 1.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  mode:
                    description: |-
                      The default is Automatic for listed domains and for clusters, and Never for discovered domains of nodes.
                      Observe decides and reports as Automatic does, and moves nothing.
                    enum:
                    - Automatic
                    - Observe
                    - Never
                    type: string
                  settleTime:
                    description: How long drift must last, and its destination be
                      ready, before a pod is moved. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('0s')
                  statefulSets:
                    description: 'Move the pods of StatefulSets too: by eviction,
                      one at a time, and only where their volumes can follow.'
                    type: boolean
                type: object
              resourceSelectors:
                description: 'The pods that match. With a clusterSelector: the objects
                  that match, of any kind.'
                properties:
                  kinds:
                    description: 'The kinds of the pods'' top-level owners, such as
                      Deployment or CronJob, or Pod for those with none. With a clusterSelector:
                      the objects'' own kinds. Left out: all.'
                    items:
                      description: Kind is the kind of an object.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a kind as a manifest spells it, such as Deployment
                        rule: self.matches('^[A-Z][A-Za-z0-9]*$')
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  labelSelectors:
                    description: Selectors on pod labels, or with a clusterSelector
                      on an object's own. Any one may match; an empty one matches
                      all.
                    items:
                      description: LabelSelector is Kubernetes' usual label selector,
                        with bounds that let the API server validate it.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            description: LabelRequirement relates a label to a set
                              of values.
                            properties:
                              key:
                                description: LabelKey is the name of a label.
                                maxLength: 317
                                type: string
                                x-kubernetes-validations:
                                - message: must be a label name, such as topology.kubernetes.io/zone
                                  rule: '!format.qualifiedName().validate(self).hasValue()'
                              operator:
                                description: A label selector operator is the set
                                  of operators that can be used in a selector requirement.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must all be present with these
                            values.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a label name, such as app or
                              example.com/tier
                            rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                      type: object
                      x-kubernetes-map-type: atomic
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: give at least one selector; {} selects every pod
                      rule: size(self) > 0
                required:
                - labelSelectors
                type: object
              spreadConstraints:
                description: The domains and their shares.
                properties:
                  evenAcross:
                    description: A second node label, such as the zone. Its values
                      are kept within one pod of each other, in total and inside each
                      domain.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label name, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  percentageSplit:
                    description: 'The domains and their shares. Left out: equal shares
                      for the values on the nodes that the pod could use.'
                    items:
                      description: Share is one domain's part of a split.
                      properties:
                        maxReplicas:
                          description: The most pods of each group that the domain
                            may hold, spilled ones included.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        minReplicas:
                          description: Pods of each group that the domain gets before
                            any share is served. They count toward its share.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        percentage:
                          description: The domain's share of each group.
                          format: int32
                          maximum: 100
                          minimum: 0
                          type: integer
                        topologyValue:
                          description: The value of the topology key on the domain's
                            nodes. "*" is every node that no other listed value has,
                            those without the label too.
                          maxLength: 63
                          minLength: 1
                          pattern: ^([*]|[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)$
                          type: string
                      required:
                      - percentage
                      - topologyValue
                      type: object
                      x-kubernetes-validations:
                      - message: minReplicas must not exceed maxReplicas
                        rule: '!has(self.minReplicas) || !has(self.maxReplicas) ||
                          self.minReplicas <= self.maxReplicas'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - topologyValue
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: percentages must sum to 100
                      rule: size(self) == 0 || self.map(s, s.percentage).sum() ==
                        100
                  preempt:
                    description: Lets a pod take the place of lower-priority pods
                      in its domain before it spills.
                    type: boolean
                  topologyKey:
                    description: |-
                      The node label whose values are the domains; berth.dev/capacity-type is spot or on-demand on any cloud.
                      With a clusterSelector it is a label of Clusters, and kubernetes.io/metadata.name is their name.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label name, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  whenUnsatisfiable:
                    default: ScheduleAnyway
                    description: 'What becomes of a pod whose domain has no room:
                      ScheduleAnyway spills it, DoNotSchedule leaves it Pending.'
                    enum:
                    - ScheduleAnyway
                    - DoNotSchedule
                    type: string
                required:
                - topologyKey
                type: object
                x-kubernetes-validations:
                - fieldPath: .evenAcross
                  message: must differ from topologyKey
                  rule: '!has(self.evenAcross) || self.evenAcross != self.topologyKey'
              tolerations:
                description: Added to the pods as they are admitted, in namespaces
                  labelled berth.dev/schedule=enabled. The taints that clouds put
                  on spot and arm64 nodes need none.
                items:
                  description: Toleration is a pod's toleration, with the rules by
                    which the API server would refuse the pod.
                  properties:
                    effect:
                      description: 'The taint''s effect. Left out: any.'
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: 'The taint''s key. Left out: any.'
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: must be a label name, such as topology.kubernetes.io/zone
                        rule: '!format.qualifiedName().validate(self).hasValue()'
                    operator:
                      description: The default is Equal.
                      enum:
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      description: 'How long the pod stays on a node that gets the
                        taint. Left out: for ever.'
                      format: int64
                      type: integer
                    value:
                      description: The taint's value, for the operator Equal.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: with no key, the operator must be Exists
                    rule: has(self.key) || (has(self.operator) && self.operator ==
                      'Exists')
                  - message: the operator Exists takes no value
                    rule: '!has(self.operator) || self.operator != ''Exists'' || !has(self.value)
                      || size(self.value) == 0'
                  - message: tolerationSeconds needs the effect NoExecute
                    rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect
                      == ''NoExecute'')'
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            required:
            - resourceSelectors
            - spreadConstraints
            type: object
            x-kubernetes-validations:
            - fieldPath: .nodeSelector
              message: cannot apply to clusters; remove it, and select nodes in the
                pod template
              rule: '!has(self.clusterSelector) || !has(self.nodeSelector)'
            - fieldPath: .spreadConstraints.evenAcross
              message: cannot apply to clusters; remove it, and set it in a policy
                of each member
              rule: '!has(self.clusterSelector) || !has(self.spreadConstraints.evenAcross)'
            - fieldPath: .groupBy.acrossWorkloads
              message: cannot apply to clusters; remove it
              rule: '!has(self.clusterSelector) || !has(self.groupBy) || !has(self.groupBy.acrossWorkloads)
                || !self.groupBy.acrossWorkloads'
            - fieldPath: .spreadConstraints.preempt
              message: cannot apply to clusters; remove it
              rule: '!has(self.clusterSelector) || !has(self.spreadConstraints.preempt)
                || !self.spreadConstraints.preempt'
            - fieldPath: .rebalance.failoverAfter
              message: applies only to clusters; remove it, or add a clusterSelector
              rule: has(self.clusterSelector) || !has(self.rebalance) || !has(self.rebalance.failoverAfter)
            - fieldPath: .tolerations
              message: cannot apply to clusters; remove it, and set it in a policy
                of each member
              rule: '!has(self.clusterSelector) || !has(self.tolerations)'
            - fieldPath: .preferredPlatforms
              message: cannot apply to clusters; remove it, and set it in a policy
                of each member
              rule: '!has(self.clusterSelector) || !has(self.preferredPlatforms)'
            - fieldPath: .rebalance.statefulSets
              message: cannot apply to clusters, since volumes stay behind; remove
                it
              rule: '!has(self.clusterSelector) || !has(self.rebalance) || !has(self.rebalance.statefulSets)
                || !self.rebalance.statefulSets'
          status:
            description: SchedulePolicyStatus is what the leading scheduler last saw.
            properties:
              conditions:
                description: Balanced, Overlapping and DomainsMissing.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              groupCount:
                description: How many groups the policy governs.
                format: int32
                type: integer
              groups:
                description: Up to 20 of the groups, those off target first.
                items:
                  description: GroupStatus is one group's split, actual against target.
                  properties:
                    cells:
                      description: With evenAcross, up to 64 of the cells, those off
                        target first when there are more.
                      items:
                        description: CellStatus is how many pods of a group are on
                          a domain's nodes with one value of evenAcross, and how many
                          should be.
                        properties:
                          actual:
                            format: int32
                            type: integer
                          domain:
                            description: The value of topologyKey.
                            type: string
                          target:
                            format: int32
                            type: integer
                          value:
                            description: The value of evenAcross.
                            type: string
                        required:
                        - actual
                        - domain
                        - target
                        - value
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    clusters:
                      description: On a hub, up to 64 of the member clusters, those
                        off target first when there are more.
                      items:
                        description: ClusterStatus is how many replicas of a group
                          a member cluster has been given, and how many it should
                          have.
                        properties:
                          actual:
                            format: int32
                            type: integer
                          message:
                            description: Why the member was passed over, or what is
                              wrong in it.
                            type: string
                          name:
                            type: string
                          target:
                            format: int32
                            type: integer
                        required:
                        - actual
                        - name
                        - target
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    domains:
                      description: Up to 64 of the domains, those off target first
                        when there are more.
                      items:
                        description: DomainStatus is how many pods of a group a domain
                          holds, and how many it should.
                        properties:
                          actual:
                            format: int32
                            type: integer
                          target:
                            format: int32
                            type: integer
                          value:
                            type: string
                        required:
                        - actual
                        - target
                        - value
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: The cause behind the reason, and what to do about
                        it.
                      type: string
                    name:
                      description: The group, such as ReplicaSet/web-5d9c7b.
                      type: string
                    namespace:
                      type: string
                    outside:
                      description: Pods on nodes, or in clusters, of no domain.
                      format: int32
                      type: integer
                    pending:
                      description: Pods with no node. On a hub, replicas that no member
                        has been given.
                      format: int32
                      type: integer
                    reason:
                      description: 'OnTarget, or why the group is not: one of the
                        reasons of the Balanced condition.'
                      type: string
                  required:
                  - name
                  - namespace
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              podCount:
                description: How many pods those groups have, Pending ones included.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}


---
# Source: berth/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: podmoves.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: PodMove
    listKind: PodMoveList
    plural: podmoves
    singular: podmove
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload
      name: Workload
      type: string
    - jsonPath: .spec.from
      name: From
      type: string
    - jsonPath: .spec.to
      name: To
      type: string
    - jsonPath: .spec.cause
      name: Cause
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.pod.name
      name: Pod
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PodMove is the replacement of one pod by a pod in another place. Berth alone writes it. It is the record that a new
          leader resumes from, the source of a workload's back-off, and for seven days its history.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PodMoveSpec is what was decided.
            properties:
              cause:
                description: MoveCause is why a pod is moved.
                type: string
              controller:
                description: Reference names an object of the same namespace.
                properties:
                  kind:
                    type: string
                  name:
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - kind
                - name
                - uid
                type: object
              from:
                description: |-
                  From and To are domains. From is empty for a node of no domain. For the cause WrongPlatform it is the platform, and To is empty.
                  In a fleet they are members, with their counts if several replicas move.
                type: string
              fromNode:
                description: FromNode is the old pod's, and ToNode where the dry run
                  put the replacement.
                type: string
              fromZone:
                description: FromZone and ToZone are the values of evenAcross.
                type: string
              method:
                description: MoveMethod is how a pod is moved.
                type: string
              newest:
                description: |-
                  Newest is when the youngest of the controller's pods was created, and Peers names those of that second.
                  They tell the replacement from its peers by the API server's clock alone, and are dropped when the move ends.
                format: date-time
                type: string
              peers:
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              pinned:
                description: Pinned is true if the replacement requires its place,
                  because an autoscaler keeps undoing the workload's moves.
                type: boolean
              pod:
                description: Pod is the old pod, and Controller what makes its replacement.
                  A step between the members of a fleet names no pod.
                properties:
                  kind:
                    type: string
                  name:
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - kind
                - name
                - uid
                type: object
              policy:
                description: Policy and PolicyGeneration are empty if an annotation
                  asked for the split.
                type: string
              policyGeneration:
                format: int64
                type: integer
              replicas:
                format: int64
                type: integer
              rule:
                description: Rule is a digest of the split, Replicas the controller's
                  size, and Skew how many pods were off target.
                type: string
              skew:
                format: int64
                type: integer
              to:
                type: string
              toNode:
                type: string
              toZone:
                type: string
              workload:
                description: Workload is what the pod belongs to, such as Deployment/web.
                type: string
            required:
            - cause
            - controller
            - method
            - workload
            type: object
          status:
            description: PodMoveStatus is what came of a move.
            properties:
              backoffUntil:
                description: BackoffUntil is when the controller's pods may move again
                  after a failure, and Failures counts those in a row.
                format: date-time
                type: string
              completionTime:
                format: date-time
                type: string
              failures:
                format: int64
                minimum: 0
                type: integer
              message:
                description: Message says why it did not succeed, or what the pod
                  failed of.
                type: string
              phase:
                description: MovePhase is how far a move has come.
                type: string
              replacement:
                description: Replacement names the new pod, if there was one when
                  the move ended.
                type: string
              startTime:
                format: date-time
                type: string
            required:
            - phase
            - startTime
            type: object
        required:
        - spec
        - status
        type: object
    served: true
    storage: true
    subresources: {}


---
# Source: berth/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: imageevidence.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: ImageEvidence
    listKind: ImageEvidenceList
    plural: imageevidence
    singular: imageevidence
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .image
      name: Image
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ImageEvidence is what nodes have shown of one image, for the pods of one namespace. Berth writes it.
          Deleting it makes Berth forget what no pod shows now.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          changedAt:
            format: date-time
            type: string
          failures:
            description: Failures holds the platforms on which it could not be pulled
              or executed.
            items:
              description: ImageFailure is a platform on which an image has failed.
              properties:
                command:
                  description: |-
                    Command and RuntimeClass are the program that failed, if the pod named one, with a digest of any arguments, and the pod's class.
                    A program's failure closes the platform only to containers that have the same two.
                  type: string
                count:
                  description: Count is how often the platform was tried and failed.
                  format: int32
                  maximum: 1000
                  minimum: 1
                  type: integer
                digest:
                  description: Digest is the one that the node reported, if it did.
                  type: string
                expires:
                  description: Expires is when one pod may try again, unless the image
                    is known to be the same.
                  format: date-time
                  type: string
                node:
                  type: string
                platform:
                  description: Platform is the node's, such as linux/arm64.
                  type: string
                pod:
                  type: string
                reason:
                  description: ImageFailureReason is how a node showed that it cannot
                    run an image.
                  enum:
                  - NoMatchingManifest
                  - ExecFormatError
                  - ExitsAtOnce
                  type: string
                registryDigest:
                  description: RegistryDigest is what the registry named at the time,
                    if Berth could read it.
                  type: string
                runtimeClass:
                  type: string
                time:
                  description: Time is when the container started, or when its failure
                    was seen.
                  format: date-time
                  type: string
              required:
              - count
              - expires
              - node
              - platform
              - pod
              - reason
              - time
              type: object
            maxItems: 32
            type: array
            x-kubernetes-list-type: atomic
          formerDigests:
            description: FormerDigests holds what the tag named before it last moved,
              at ChangedAt.
            items:
              type: string
            maxItems: 32
            type: array
            x-kubernetes-list-type: atomic
          image:
            description: Image is the name as pods spell it.
            maxLength: 1024
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          lastUsed:
            description: LastUsed is when a pod last had the image, to within a day.
            format: date-time
            type: string
          metadata:
            type: object
          runs:
            description: Runs holds the platforms on which a container of the image
              was ready, or completed.
            items:
              description: ImageRun is a platform on which an image has run.
              properties:
                digest:
                  description: Digest is the one that the node reported, if it did.
                  type: string
                node:
                  type: string
                platform:
                  description: Platform is the node's, such as linux/arm64.
                  type: string
                pod:
                  type: string
                time:
                  description: Time is when the container started, or when its failure
                    was seen.
                  format: date-time
                  type: string
                workloads:
                  description: Workloads names some that ran it there. Their next
                    images go there first.
                  items:
                    type: string
                  maxItems: 32
                  type: array
                  x-kubernetes-list-type: atomic
              required:
              - node
              - platform
              - pod
              - time
              type: object
            maxItems: 32
            type: array
            x-kubernetes-list-type: atomic
        required:
        - image
        type: object
    served: true
    storage: true
    subresources: {}


---
# Source: berth/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    controller-gen.kubebuilder.io/version: v0.23.0
  name: namespacedschedulepolicies.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: NamespacedSchedulePolicy
    listKind: NamespacedSchedulePolicyList
    plural: namespacedschedulepolicies
    singular: namespacedschedulepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.spreadConstraints.topologyKey
      name: Key
      type: string
    - jsonPath: .status.groupCount
      name: Groups
      type: integer
    - jsonPath: .status.podCount
      name: Pods
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Balanced")].status
      name: Balanced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Balanced")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NamespacedSchedulePolicy is a SchedulePolicy for the pods of its own namespace. A SchedulePolicy that selects
          the same pods prevails over it, unless that is overridable.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SchedulePolicySpec says which pods are split, and how.
            properties:
              clusterSelector:
                description: The member clusters to split over, by the labels of their
                  Clusters; {} selects all. Only berth hub reads a policy that has
                  it.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: LabelRequirement relates a label to a set of values.
                      properties:
                        key:
                          description: LabelKey is the name of a label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as topology.kubernetes.io/zone
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label name, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              groupBy:
                description: How the pods of several owners are gathered into one
                  group.
                properties:
                  acrossWorkloads:
                    description: Takes in the pods of Deployments, ReplicaSets and
                      StatefulSets too, which are otherwise split on their own.
                    type: boolean
                  labelKey:
                    description: Pods of one namespace that have the same value of
                      this label form a group.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label name, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                required:
                - labelKey
                type: object
              namespaceSelector:
                description: 'The namespaces whose pods may match. Left out: all of
                  them.'
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: LabelRequirement relates a label to a set of values.
                      properties:
                        key:
                          description: LabelKey is the name of a label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as topology.kubernetes.io/zone
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label name, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              nodeSelector:
                description: 'The only nodes that the pods may use, even when they
                  spill. Left out: all of them.'
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: LabelRequirement relates a label to a set of values.
                      properties:
                        key:
                          description: LabelKey is the name of a label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as topology.kubernetes.io/zone
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label name, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              overridable:
                description: Makes a SchedulePolicy a default, over which NamespacedSchedulePolicies
                  and annotations prevail.
                type: boolean
              preferredPlatforms:
                description: The platforms to use where the images allow, in place
                  of ImagePlatform's argument. They rank below the split and its zones.
                items:
                  description: PreferredPlatform gives the nodes of one platform a
                    score.
                  properties:
                    platform:
                      description: os/architecture[/variant], such as linux/arm64.
                      maxLength: 100
                      type: string
                      x-kubernetes-validations:
                      - message: must be os/architecture[/variant], such as linux/arm64
                        rule: self.matches('^[^/ ]+/[^/ ]+(/[^/ ]+)?$')
                    weight:
                      description: 100 outweighs the spreading of replicas over nodes.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                  required:
                  - platform
                  - weight
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - platform
                x-kubernetes-list-type: map
              priority:
                description: |-
                  Among the policies of one rank that match a pod the highest priority wins, then the first name. The ranks are:
                  SchedulePolicies, NamespacedSchedulePolicies, an annotation, and last overridable SchedulePolicies.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              rebalance:
                description: Whether and how running pods are moved to restore the
                  split.
                properties:
                  discardEmptyDirs:
                    description: Move pods though they have an emptyDir on disk, whose
                      content is then lost.
                    type: boolean
                  failoverAfter:
                    description: How long a member cluster that is not Ready keeps
                      its share. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('0s')
                  maxSurge:
                    description: How many extra pods a Deployment may have during
                      moves; within one cluster, no more than its own maxSurge. With
                      0, moves evict first. The default is 1.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  maxUnavailable:
                    description: How many pods are moved at once where a move must
                      evict first. The default is 1.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  mode:
                    description: |-
                      The default is Automatic for listed domains and for clusters, and Never for discovered domains of nodes.
                      Observe decides and reports as Automatic does, and moves nothing.
                    enum:
                    - Automatic
                    - Observe
                    - Never
                    type: string
                  settleTime:
                    description: How long drift must last, and its destination be
                      ready, before a pod is moved. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('0s')
                  statefulSets:
                    description: 'Move the pods of StatefulSets too: by eviction,
                      one at a time, and only where their volumes can follow.'
                    type: boolean
                type: object
              resourceSelectors:
                description: 'The pods that match. With a clusterSelector: the objects
                  that match, of any kind.'
                properties:
                  kinds:
                    description: 'The kinds of the pods'' top-level owners, such as
                      Deployment or CronJob, or Pod for those with none. With a clusterSelector:
                      the objects'' own kinds. Left out: all.'
                    items:
                      description: Kind is the kind of an object.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a kind as a manifest spells it, such as Deployment
                        rule: self.matches('^[A-Z][A-Za-z0-9]*$')
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  labelSelectors:
                    description: Selectors on pod labels, or with a clusterSelector
                      on an object's own. Any one may match; an empty one matches
                      all.
                    items:
                      description: LabelSelector is Kubernetes' usual label selector,
                        with bounds that let the API server validate it.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            description: LabelRequirement relates a label to a set
                              of values.
                            properties:
                              key:
                                description: LabelKey is the name of a label.
                                maxLength: 317
                                type: string
                                x-kubernetes-validations:
                                - message: must be a label name, such as topology.kubernetes.io/zone
                                  rule: '!format.qualifiedName().validate(self).hasValue()'
                              operator:
                                description: A label selector operator is the set
                                  of operators that can be used in a selector requirement.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must all be present with these
                            values.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a label name, such as app or
                              example.com/tier
                            rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                      type: object
                      x-kubernetes-map-type: atomic
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: give at least one selector; {} selects every pod
                      rule: size(self) > 0
                required:
                - labelSelectors
                type: object
              spreadConstraints:
                description: The domains and their shares.
                properties:
                  evenAcross:
                    description: A second node label, such as the zone. Its values
                      are kept within one pod of each other, in total and inside each
                      domain.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label name, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  percentageSplit:
                    description: 'The domains and their shares. Left out: equal shares
                      for the values on the nodes that the pod could use.'
                    items:
                      description: Share is one domain's part of a split.
                      properties:
                        maxReplicas:
                          description: The most pods of each group that the domain
                            may hold, spilled ones included.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        minReplicas:
                          description: Pods of each group that the domain gets before
                            any share is served. They count toward its share.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        percentage:
                          description: The domain's share of each group.
                          format: int32
                          maximum: 100
                          minimum: 0
                          type: integer
                        topologyValue:
                          description: The value of the topology key on the domain's
                            nodes. "*" is every node that no other listed value has,
                            those without the label too.
                          maxLength: 63
                          minLength: 1
                          pattern: ^([*]|[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)$
                          type: string
                      required:
                      - percentage
                      - topologyValue
                      type: object
                      x-kubernetes-validations:
                      - message: minReplicas must not exceed maxReplicas
                        rule: '!has(self.minReplicas) || !has(self.maxReplicas) ||
                          self.minReplicas <= self.maxReplicas'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - topologyValue
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: percentages must sum to 100
                      rule: size(self) == 0 || self.map(s, s.percentage).sum() ==
                        100
                  preempt:
                    description: Lets a pod take the place of lower-priority pods
                      in its domain before it spills.
                    type: boolean
                  topologyKey:
                    description: |-
                      The node label whose values are the domains; berth.dev/capacity-type is spot or on-demand on any cloud.
                      With a clusterSelector it is a label of Clusters, and kubernetes.io/metadata.name is their name.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label name, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  whenUnsatisfiable:
                    default: ScheduleAnyway
                    description: 'What becomes of a pod whose domain has no room:
                      ScheduleAnyway spills it, DoNotSchedule leaves it Pending.'
                    enum:
                    - ScheduleAnyway
                    - DoNotSchedule
                    type: string
                required:
                - topologyKey
                type: object
                x-kubernetes-validations:
                - fieldPath: .evenAcross
                  message: must differ from topologyKey
                  rule: '!has(self.evenAcross) || self.evenAcross != self.topologyKey'
              tolerations:
                description: Added to the pods as they are admitted, in namespaces
                  labelled berth.dev/schedule=enabled. The taints that clouds put
                  on spot and arm64 nodes need none.
                items:
                  description: Toleration is a pod's toleration, with the rules by
                    which the API server would refuse the pod.
                  properties:
                    effect:
                      description: 'The taint''s effect. Left out: any.'
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: 'The taint''s key. Left out: any.'
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: must be a label name, such as topology.kubernetes.io/zone
                        rule: '!format.qualifiedName().validate(self).hasValue()'
                    operator:
                      description: The default is Equal.
                      enum:
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      description: 'How long the pod stays on a node that gets the
                        taint. Left out: for ever.'
                      format: int64
                      type: integer
                    value:
                      description: The taint's value, for the operator Equal.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: with no key, the operator must be Exists
                    rule: has(self.key) || (has(self.operator) && self.operator ==
                      'Exists')
                  - message: the operator Exists takes no value
                    rule: '!has(self.operator) || self.operator != ''Exists'' || !has(self.value)
                      || size(self.value) == 0'
                  - message: tolerationSeconds needs the effect NoExecute
                    rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect
                      == ''NoExecute'')'
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            required:
            - resourceSelectors
            - spreadConstraints
            type: object
            x-kubernetes-validations:
            - fieldPath: .namespaceSelector
              message: a NamespacedSchedulePolicy applies to its own namespace; remove
                it
              rule: '!has(self.namespaceSelector)'
            - fieldPath: .clusterSelector
              message: only a SchedulePolicy can split over clusters
              rule: '!has(self.clusterSelector)'
            - fieldPath: .overridable
              message: only a SchedulePolicy can be a default; remove it
              rule: '!has(self.overridable)'
            - fieldPath: .nodeSelector
              message: cannot apply to clusters; remove it, and select nodes in the
                pod template
              rule: '!has(self.clusterSelector) || !has(self.nodeSelector)'
            - fieldPath: .spreadConstraints.evenAcross
              message: cannot apply to clusters; remove it, and set it in a policy
                of each member
              rule: '!has(self.clusterSelector) || !has(self.spreadConstraints.evenAcross)'
            - fieldPath: .groupBy.acrossWorkloads
              message: cannot apply to clusters; remove it
              rule: '!has(self.clusterSelector) || !has(self.groupBy) || !has(self.groupBy.acrossWorkloads)
                || !self.groupBy.acrossWorkloads'
            - fieldPath: .spreadConstraints.preempt
              message: cannot apply to clusters; remove it
              rule: '!has(self.clusterSelector) || !has(self.spreadConstraints.preempt)
                || !self.spreadConstraints.preempt'
            - fieldPath: .rebalance.failoverAfter
              message: applies only to clusters; remove it, or add a clusterSelector
              rule: has(self.clusterSelector) || !has(self.rebalance) || !has(self.rebalance.failoverAfter)
            - fieldPath: .tolerations
              message: cannot apply to clusters; remove it, and set it in a policy
                of each member
              rule: '!has(self.clusterSelector) || !has(self.tolerations)'
            - fieldPath: .preferredPlatforms
              message: cannot apply to clusters; remove it, and set it in a policy
                of each member
              rule: '!has(self.clusterSelector) || !has(self.preferredPlatforms)'
            - fieldPath: .rebalance.statefulSets
              message: cannot apply to clusters, since volumes stay behind; remove
                it
              rule: '!has(self.clusterSelector) || !has(self.rebalance) || !has(self.rebalance.statefulSets)
                || !self.rebalance.statefulSets'
          status:
            description: SchedulePolicyStatus is what the leading scheduler last saw.
            properties:
              conditions:
                description: Balanced, Overlapping and DomainsMissing.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              groupCount:
                description: How many groups the policy governs.
                format: int32
                type: integer
              groups:
                description: Up to 20 of the groups, those off target first.
                items:
                  description: GroupStatus is one group's split, actual against target.
                  properties:
                    cells:
                      description: With evenAcross, up to 64 of the cells, those off
                        target first when there are more.
                      items:
                        description: CellStatus is how many pods of a group are on
                          a domain's nodes with one value of evenAcross, and how many
                          should be.
                        properties:
                          actual:
                            format: int32
                            type: integer
                          domain:
                            description: The value of topologyKey.
                            type: string
                          target:
                            format: int32
                            type: integer
                          value:
                            description: The value of evenAcross.
                            type: string
                        required:
                        - actual
                        - domain
                        - target
                        - value
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    clusters:
                      description: On a hub, up to 64 of the member clusters, those
                        off target first when there are more.
                      items:
                        description: ClusterStatus is how many replicas of a group
                          a member cluster has been given, and how many it should
                          have.
                        properties:
                          actual:
                            format: int32
                            type: integer
                          message:
                            description: Why the member was passed over, or what is
                              wrong in it.
                            type: string
                          name:
                            type: string
                          target:
                            format: int32
                            type: integer
                        required:
                        - actual
                        - name
                        - target
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    domains:
                      description: Up to 64 of the domains, those off target first
                        when there are more.
                      items:
                        description: DomainStatus is how many pods of a group a domain
                          holds, and how many it should.
                        properties:
                          actual:
                            format: int32
                            type: integer
                          target:
                            format: int32
                            type: integer
                          value:
                            type: string
                        required:
                        - actual
                        - target
                        - value
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: The cause behind the reason, and what to do about
                        it.
                      type: string
                    name:
                      description: The group, such as ReplicaSet/web-5d9c7b.
                      type: string
                    namespace:
                      type: string
                    outside:
                      description: Pods on nodes, or in clusters, of no domain.
                      format: int32
                      type: integer
                    pending:
                      description: Pods with no node. On a hub, replicas that no member
                        has been given.
                      format: int32
                      type: integer
                    reason:
                      description: 'OnTarget, or why the group is not: one of the
                        reasons of the Balanced condition.'
                      type: string
                  required:
                  - name
                  - namespace
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              podCount:
                description: How many pods those groups have, Pending ones included.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}


---
# Source: berth/templates/feature-gates.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-feature-gates
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}

---
# Source: berth/templates/pull-secrets.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-pull-secrets
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-scheduler
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies, namespacedschedulepolicies], verbs: [list, watch]}
- {apiGroups: [berth.dev], resources: [schedulepolicies/status, namespacedschedulepolicies/status], verbs: [update]}
- {apiGroups: [berth.dev], resources: [imageevidence], verbs: [list, watch, create, update, delete]}
- {apiGroups: [berth.dev], resources: [podmoves], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [apps], resources: [replicasets/status], verbs: [patch]}
- {apiGroups: [""], resources: [events, resourcequotas], verbs: [list, watch]}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}

---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-view
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [berth.dev], resources: [namespacedschedulepolicies, imageevidence, podmoves], verbs: [get, list, watch]}

---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-edit
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [berth.dev], resources: [namespacedschedulepolicies], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [berth.dev], resources: [imageevidence], verbs: [delete, deletecollection]}

---
# Source: berth/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-webhook
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
- {apiGroups: [berth.dev], resources: [imageevidence, schedulepolicies, namespacedschedulepolicies], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces, serviceaccounts], verbs: [get]}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [berth], verbs: [update]}

---
# Source: berth/templates/feature-gates.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-scheduler-feature-gates
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-feature-gates"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/pull-secrets.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-scheduler-pull-secrets
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-pull-secrets"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/pull-secrets.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-webhook-pull-secrets
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-pull-secrets"}
subjects:
- kind: ServiceAccount
  name: berth-webhook
  namespace: berth-system

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-as-kube-scheduler
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-as-volume-scheduler
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-scheduler
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-scheduler"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-webhook
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-webhook"}
subjects:
- kind: ServiceAccount
  name: berth-webhook
  namespace: berth-system

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-scheduler-placeholders
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [""], resources: [pods], verbs: [create]}

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-scheduler-lease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["berth"], verbs: [get, update]}

---
# Source: berth/templates/webhook-certificate.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-webhook-certificate
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [berth-webhook-tls], verbs: [get, update]}

---
# Source: berth/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-webhook-lease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["berth"], verbs: [get]}

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-scheduler-placeholders
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "berth-scheduler-placeholders"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-scheduler-lease
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "berth-scheduler-lease"}
subjects:
- kind: ServiceAccount
  name: berth-scheduler
  namespace: berth-system

---
# Source: berth/templates/webhook-certificate.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-webhook-certificate
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "berth-webhook-certificate"}
subjects:
- kind: ServiceAccount
  name: berth-webhook
  namespace: berth-system

---
# Source: berth/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-webhook-lease
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "berth-webhook-lease"}
subjects:
- kind: ServiceAccount
  name: berth-webhook
  namespace: berth-system

---
# Source: berth/templates/scheduler.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth-scheduler
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: scheduler
spec:
  selector:
    app.kubernetes.io/name: berth
    app.kubernetes.io/component: scheduler
  ports:
  - {name: https, port: 443, targetPort: https}

---
# Source: berth/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth-webhook
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: berth
    app.kubernetes.io/component: webhook
  ports:
  - {name: https, port: 443, targetPort: https}

---
# Source: berth/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-scheduler
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth
        app.kubernetes.io/component: scheduler
      annotations:
        checksum/config: 7813488c292fa683483e8db24a46a15617328ca0489a89bee99937ab521dd972
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      serviceAccountName: berth-scheduler
      priorityClassName: berth
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: berth.dev/capacity-type
                operator: NotIn
                values:
                - spot
              - key: cloud.google.com/gke-preemptible
                operator: NotIn
                values:
                - "true"
              - key: cloud.google.com/gke-provisioning
                operator: NotIn
                values:
                - preemptible
                - spot
              - key: cloud.google.com/gke-spot
                operator: NotIn
                values:
                - "true"
              - key: eks.amazonaws.com/capacityType
                operator: NotIn
                values:
                - SPOT
              - key: karpenter.sh/capacity-type
                operator: NotIn
                values:
                - spot
              - key: kubernetes.azure.com/priority
                operator: NotIn
                values:
                - spot
              - key: kubernetes.azure.com/scalesetpriority
                operator: NotIn
                values:
                - spot
            weight: 50
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        # The pods that a rollout is about to remove do not count.
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: berth
            app.kubernetes.io/component: scheduler
      nodeSelector:
        kubernetes.io/os: linux
      containers:
      - name: scheduler
        image: "localhost/berth:v0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - scheduler
        - --config=/etc/berth/config.yaml
        ports:
        - {name: https, containerPort: 10259}
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/berth, readOnly: true}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: config, configMap: {name: berth}}
      - {name: tmp, emptyDir: {}}

---
# Source: berth/templates/webhook.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-webhook
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth
        app.kubernetes.io/component: webhook
      annotations:
        checksum/config: 7813488c292fa683483e8db24a46a15617328ca0489a89bee99937ab521dd972
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      serviceAccountName: berth-webhook
      priorityClassName: berth
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: berth.dev/capacity-type
                operator: NotIn
                values:
                - spot
              - key: cloud.google.com/gke-preemptible
                operator: NotIn
                values:
                - "true"
              - key: cloud.google.com/gke-provisioning
                operator: NotIn
                values:
                - preemptible
                - spot
              - key: cloud.google.com/gke-spot
                operator: NotIn
                values:
                - "true"
              - key: eks.amazonaws.com/capacityType
                operator: NotIn
                values:
                - SPOT
              - key: karpenter.sh/capacity-type
                operator: NotIn
                values:
                - spot
              - key: kubernetes.azure.com/priority
                operator: NotIn
                values:
                - spot
              - key: kubernetes.azure.com/scalesetpriority
                operator: NotIn
                values:
                - spot
            weight: 50
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        # The pods that a rollout is about to remove do not count.
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: berth
            app.kubernetes.io/component: webhook
      nodeSelector:
        kubernetes.io/os: linux
      containers:
      - name: webhook
        image: "localhost/berth:v0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - webhook
        - --config=/etc/berth/config.yaml
        - --listen=:8443
        - --namespace=berth-system
        ports:
        - {name: https, containerPort: 8443}
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          # It serves until the Service has stopped sending it requests.
          preStop: {sleep: {seconds: 5}}
        resources:
          requests:
            cpu: 50m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/berth, readOnly: true}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: config, configMap: {name: berth}}
      - {name: tmp, emptyDir: {}}

---
# Source: berth/templates/webhook-configuration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    app.kubernetes.io/component: admission
  annotations:
    # The webhook writes each route, with a secret, into its service's path.
    berth.dev/routes: '{"autodetect.berth.dev":"/autodetect","autoscale.berth.dev":"/autoscale","constrain.berth.dev":"/constrain","jeopardy.berth.dev":"/jeopardy-nodeselector/multiarch","schedule.berth.dev":"/schedule"}'
    # Argo CD applies this last, once the pods that it calls are ready.
    argocd.argoproj.io/sync-wave: "1"
    # AKS would add to the selectors, to keep out system namespaces that they leave out already.
    admissions.enforcer/disabled: "true"
webhooks:
- name: constrain.berth.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  # A later webhook may inject a sidecar.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: berth-system
      name: berth-webhook
  namespaceSelector:
    matchExpressions:
    - key: berth.dev/constrain
      operator: In
      values:
      - enabled
    - key: jeopardy-nodeselector
      operator: NotIn
      values:
      - enabled
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - berth-system
  matchConditions:
  # Pods and Jobs are updated often. Only an update that would undo the webhook's work, and so be refused, is sent.
  - name: not-a-routine-update
    expression: >-
      request.operation != 'UPDATE' || !(request.kind.kind in ['Pod', 'Job']) ||
      object.spec.?affinity != oldObject.spec.?affinity || object.spec.?template != oldObject.spec.?template
  # The release of a gated pod must not wait for a webhook.
  - name: not-a-release
    expression: >-
      request.operation != 'UPDATE' || !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth.dev/home')
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: "*"}
  - {apiGroups: ["apps"], apiVersions: [v1], resources: [daemonsets], operations: [CREATE, UPDATE], scope: "*"}
- name: jeopardy.berth.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  # A later webhook may inject a sidecar.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: berth-system
      name: berth-webhook
  namespaceSelector:
    matchExpressions:
    - key: jeopardy-nodeselector
      operator: In
      values:
      - enabled
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - berth-system
  matchConditions:
  # Pods and Jobs are updated often. Only an update that would undo the webhook's work, and so be refused, is sent.
  - name: not-a-routine-update
    expression: >-
      request.operation != 'UPDATE' || !(request.kind.kind in ['Pod', 'Job']) ||
      object.spec.?affinity != oldObject.spec.?affinity || object.spec.?template != oldObject.spec.?template
  # The release of a gated pod must not wait for a webhook.
  - name: not-a-release
    expression: >-
      request.operation != 'UPDATE' || !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth.dev/home')
  rules:
  - {apiGroups: ["batch"], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE], scope: "*"}
  - {apiGroups: ["apps"], apiVersions: [v1], resources: [daemonsets], operations: [CREATE, UPDATE], scope: "*"}
  - {apiGroups: ["apps"], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE], scope: "*"}
  - {apiGroups: ["batch"], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE], scope: "*"}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: "*"}
  - {apiGroups: ["apps"], apiVersions: [v1], resources: [statefulsets], operations: [CREATE, UPDATE], scope: "*"}
- name: schedule.berth.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  # A later webhook may inject a sidecar.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: berth-system
      name: berth-webhook
  namespaceSelector:
    matchExpressions:
    - key: berth.dev/schedule
      operator: In
      values:
      - enabled
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - berth-system
  matchConditions:
  # Pods and Jobs are updated often. Only an update that would undo the webhook's work, and so be refused, is sent.
  - name: not-a-routine-update
    expression: >-
      request.operation != 'UPDATE' || !(request.kind.kind in ['Pod', 'Job']) ||
      object.spec.schedulerName != oldObject.spec.schedulerName || object.spec.?tolerations != oldObject.spec.?tolerations
  # The release of a gated pod must not wait for a webhook.
  - name: not-a-release
    expression: >-
      request.operation != 'UPDATE' || !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth.dev/home')
  # The dry run of a PodMove asks whether a replacement would be handed to Berth.
  - name: not-a-real-move
    expression: request.kind.kind != 'PodMove' || request.?dryRun.orValue(false)
  rules:
  - {apiGroups: [berth.dev], apiVersions: [v1alpha1], resources: [podmoves], operations: [CREATE], scope: "*"}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: "*"}
- name: autoscale.berth.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  # A later webhook may inject a sidecar.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: berth-system
      name: berth-webhook
  namespaceSelector:
    matchExpressions:
    - key: berth.dev/autoscale
      operator: In
      values:
      - enabled
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - berth-system
  matchConditions:
  # Pods and Jobs are updated often. Only an update that would undo the webhook's work, and so be refused, is sent.
  - name: not-a-routine-update
    expression: >-
      request.operation != 'UPDATE' || !(request.kind.kind in ['Pod', 'Job']) ||
      object.spec.?affinity != oldObject.spec.?affinity || object.spec.?template != oldObject.spec.?template
  # The release of a gated pod must not wait for a webhook.
  - name: not-a-release
    expression: >-
      request.operation != 'UPDATE' || !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth.dev/home')
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: "*"}
- name: autodetect.berth.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  # A later webhook may inject a sidecar.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 5
  clientConfig:
    service:
      namespace: berth-system
      name: berth-webhook
  namespaceSelector:
    matchExpressions:
    - key: berth.dev/autoscale
      operator: NotIn
      values:
      - enabled
      - disabled
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - berth-system
  matchConditions:
  # Pods and Jobs are updated often. Only an update that would undo the webhook's work, and so be refused, is sent.
  - name: not-a-routine-update
    expression: >-
      request.operation != 'UPDATE' || !(request.kind.kind in ['Pod', 'Job']) ||
      object.spec.?affinity != oldObject.spec.?affinity || object.spec.?template != oldObject.spec.?template
  # The release of a gated pod must not wait for a webhook.
  - name: not-a-release
    expression: >-
      request.operation != 'UPDATE' || !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth.dev/home')
  # The default scheduler's pods must not wait for it. One that the route /schedule has handed to Berth names Berth by now.
  - name: not-of-the-default-scheduler
    expression: object.spec.schedulerName != 'default-scheduler'
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: "*"}

---
# Source: berth/templates/scheduler.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth-scheduler-lease
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {namespace: berth-system, name: berth-scheduler}}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: ["kube-system"]}

---
# Source: berth/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-scheduler
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConditions:
  - name: own-account
    expression: request.userInfo.username == 'system:serviceaccount:berth-system:berth-scheduler'
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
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
      ["berth.dev/moving","pod-template-hash"] + (variables.binds ? ["topology.kubernetes.io/zone","topology.kubernetes.io/region","kubernetes.io/hostname"] : [])
  - name: ownAnnotations
    expression: >-
      ["berth.dev/slot","berth.dev/own-deletion-cost","controller.kubernetes.io/pod-deletion-cost","berth.dev/detached-from","berth.dev/move","berth.dev/home","berth.dev/pinned"]
  # The API server lets these only be narrowed, and only while a pod is gated.
  - name: ownSpec
    expression: "'berth.dev/home' in variables.oldGates ? ['schedulingGates', 'nodeSelector', 'affinity'] : ['schedulingGates']"
  - name: ownStatus
    expression: >-
      ["conditions","nominatedNodeName","extendedResourceClaimStatus","nodeAllocatableResourceClaimStatuses"]
  - name: keys
    expression: >-
      !variables.binds && !variables.updatesPod ? [] :
      (variables.newLabels == variables.oldLabels ? [] :
        variables.newLabels.filter(k, !(k in variables.ownLabels) && !(k in variables.oldLabels && variables.oldLabels[k] == variables.newLabels[k])) +
        variables.oldLabels.filter(k, !(k in variables.ownLabels) && !(k in variables.newLabels)))
      .filter(k, !variables.releases || !(k in variables.newLabels)) +
      (variables.newAnnotations == variables.oldAnnotations ? [] :
        variables.newAnnotations.filter(k, !(k in variables.ownAnnotations) && !(k in variables.oldAnnotations && variables.oldAnnotations[k] == variables.newAnnotations[k])) +
        variables.oldAnnotations.filter(k, !(k in variables.ownAnnotations) && !(k in variables.newAnnotations)))
      .filter(k, !variables.releases || !(k in variables.newAnnotations))
  - name: spec
    expression: >-
      request.operation != 'UPDATE' ? [] :
      (variables.new.spec == variables.old.spec ? [] :
        variables.new.spec.filter(k, !(k in variables.ownSpec) && !(k in variables.old.spec && variables.old.spec[k] == variables.new.spec[k])) +
        variables.old.spec.filter(k, !(k in variables.ownSpec) && !(k in variables.new.spec)))
  - name: status
    expression: >-
      request.?subResource.orValue('') != 'status' ? [] :
      (variables.new.status == variables.old.status ? [] :
        variables.new.status.filter(k, !(k in variables.ownStatus) && !(k in variables.old.status && variables.old.status[k] == variables.new.status[k])) +
        variables.old.status.filter(k, !(k in variables.ownStatus) && !(k in variables.new.status)))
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

---
# Source: berth/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-webhook
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConditions:
  - name: own-account
    expression: request.userInfo.username == 'system:serviceaccount:berth-system:berth-webhook'
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], resources: [mutatingwebhookconfigurations], operations: [UPDATE], scope: "*"}
  validations:
  - reason: Forbidden
    message: Berth may change only each webhook's caBundle and path
    expression: >-
      object.webhooks.map(w, w.name) == oldObject.webhooks.map(w, w.name) &&
      object.webhooks.all(w, oldObject.webhooks.all(o, o.name != w.name || size(
      (dyn(w) == dyn(o) ? [] :
        dyn(w).filter(k, !(k in ['clientConfig']) && !(k in dyn(o) && dyn(o)[k] == dyn(w)[k])) +
        dyn(o).filter(k, !(k in ['clientConfig']) && !(k in dyn(w)))) +
      (dyn(w.clientConfig) == dyn(o.clientConfig) ? [] :
        dyn(w.clientConfig).filter(k, !(k in ['caBundle', 'service']) && !(k in dyn(o.clientConfig) && dyn(o.clientConfig)[k] == dyn(w.clientConfig)[k])) +
        dyn(o.clientConfig).filter(k, !(k in ['caBundle', 'service']) && !(k in dyn(w.clientConfig)))) +
      (dyn(w.clientConfig.service) == dyn(o.clientConfig.service) ? [] :
        dyn(w.clientConfig.service).filter(k, !(k in ['path']) && !(k in dyn(o.clientConfig.service) && dyn(o.clientConfig.service)[k] == dyn(w.clientConfig.service)[k])) +
        dyn(o.clientConfig.service).filter(k, !(k in ['path']) && !(k in dyn(w.clientConfig.service))))) == 0))

---
# Source: berth/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-scheduler
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec: {policyName: berth-scheduler, validationActions: [Deny]}

---
# Source: berth/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-webhook
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec: {policyName: berth-webhook, validationActions: [Deny]}
