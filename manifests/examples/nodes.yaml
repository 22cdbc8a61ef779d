# The sandbox's nodes. They also serve "berth plan --nodes".
apiVersion: v1
kind: Node
metadata:
  name: control-plane
  labels:
    kubernetes.io/hostname: control-plane
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node-role.kubernetes.io/control-plane: ""
spec:
  taints:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
status:
  capacity: {cpu: "8", memory: 32Gi, pods: "110"}
  nodeInfo: {containerRuntimeVersion: "containerd://2.1.4"}
---
apiVersion: v1
kind: Node
metadata:
  name: w1
  labels:
    kubernetes.io/hostname: w1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    topology.kubernetes.io/zone: zone-a
status:
  capacity: {cpu: "8", memory: 32Gi, pods: "110"}
  nodeInfo: {containerRuntimeVersion: "containerd://2.1.4"}
---
apiVersion: v1
kind: Node
metadata:
  name: w2
  labels:
    kubernetes.io/hostname: w2
    kubernetes.io/os: linux
    kubernetes.io/arch: arm64
    topology.kubernetes.io/zone: zone-b
status:
  capacity: {cpu: "8", memory: 32Gi, pods: "110"}
  nodeInfo: {containerRuntimeVersion: "containerd://2.1.4"}
---
apiVersion: v1
kind: Node
metadata:
  name: w3
  labels:
    kubernetes.io/hostname: w3
    kubernetes.io/os: linux
    kubernetes.io/arch: arm
    topology.kubernetes.io/zone: zone-b
    wasm: "yes"
  annotations:
    # What the simulated kubelet really has. Berth does not read this.
    sandbox.berth.dev/handlers: spin
status:
  capacity: {cpu: "8", memory: 32Gi, pods: "110"}
  nodeInfo: {containerRuntimeVersion: "containerd://2.1.4"}
