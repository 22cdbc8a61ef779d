# Rendered from ../chart/ with part=member by "make generate": see docs/installation.md.
---
# Source: berth/templates/hub-member.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub-member
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
rules:
- {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [list, watch]}
- {apiGroups: [berth.dev], resources: [imageevidence], verbs: [list, watch]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}

---
# Source: berth/templates/hub-member.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-hub-member
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "berth-hub-member"}
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: "berth-hub"
