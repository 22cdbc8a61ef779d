---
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
