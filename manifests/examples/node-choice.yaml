# Upstream's ways of choosing a node all work under Berth. First:
#   kubectl label nodes w2 special=true
apiVersion: apps/v1
kind: Deployment
metadata:
  name: special
spec:
  replicas: 3
  selector:
    matchLabels: {app: special}
  template:
    metadata:
      labels: {app: special}
    spec:
      schedulerName: berth
      nodeSelector: {special: "true"}
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
---
# nodeName passes no scheduler, so not even the control plane's taint stops this pod.
apiVersion: v1
kind: Pod
metadata:
  name: named
  labels: {app: named}
spec:
  schedulerName: berth
  nodeName: control-plane
  containers:
  - name: main
    image: registry.berth.test/multi:1
    resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
