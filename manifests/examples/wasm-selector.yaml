# The class selects the label itself. All replicas land on w3.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: rc-spin
handler: spin
scheduling:
  nodeSelector: {wasm: "yes"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 3
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      schedulerName: berth
      runtimeClassName: rc-spin
      containers:
      - name: main
        image: registry.berth.test/spin-hello:1
        resources: {requests: {cpu: 100m}}
