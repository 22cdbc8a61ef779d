---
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
