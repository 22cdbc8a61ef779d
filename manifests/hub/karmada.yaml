# Rendered from ../chart/ with part=karmada by "make generate": see docs/installation.md.
---
# Source: berth/templates/hub-karmada.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
    # A member may have a namespace of this name for its own scheduler.
    namespace.karmada.io/skip-auto-propagation: "true"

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
# Source: berth/templates/hub-karmada.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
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
- {apiGroups: [""], resources: ["namespaces"], verbs: [list, watch]}
- {apiGroups: [""], resources: ["serviceaccounts"], verbs: [list, watch]}
- {apiGroups: ["apps"], resources: ["deployments"], verbs: [list, watch]}
- {apiGroups: ["apps"], resources: ["replicasets"], verbs: [list, watch]}
- {apiGroups: ["apps"], resources: ["statefulsets"], verbs: [list, watch]}
- {apiGroups: ["apps"], resources: ["daemonsets"], verbs: [list, watch]}
- {apiGroups: ["batch"], resources: ["jobs"], verbs: [list, watch]}
- {apiGroups: ["batch"], resources: ["cronjobs"], verbs: [list, watch]}
- {apiGroups: [""], resources: ["pods"], verbs: [list, watch]}
- {apiGroups: [""], resources: ["services"], verbs: [list, watch]}
- {apiGroups: [""], resources: ["configmaps"], verbs: [list, watch]}
- {apiGroups: ["networking.k8s.io"], resources: ["ingresses"], verbs: [list, watch]}
- {apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: [list, watch]}
- {apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [list, watch]}
- {apiGroups: ["rbac.authorization.k8s.io"], resources: ["roles"], verbs: [list, watch]}
- {apiGroups: ["rbac.authorization.k8s.io"], resources: ["rolebindings"], verbs: [list, watch]}

---
# Source: berth/templates/hub-karmada.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-hub
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-hub"}
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: "berth-hub"

---
# Source: berth/templates/hub-karmada.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-hub-lease
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [berth-hub], verbs: [get, update]}

---
# Source: berth/templates/hub-karmada.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-hub-lease
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "berth-hub-lease"}
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: "berth-hub"

---
# Source: berth/templates/hub-karmada.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth-hub-lease
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: User, user: {name: "berth-hub"}}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: ["berth-system"]}

---
# Source: berth/templates/hub-karmada.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-hub
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConditions:
  - name: own-account
    expression: request.userInfo.username == 'berth-hub'
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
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
# Source: berth/templates/hub-karmada.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-hub
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
spec: {policyName: berth-hub, validationActions: [Deny]}
