# Only the nodes can pull these images, as on EKS, GKE and AKS. Berth tries amd64 first, where api runs.
# The nodes show that worker does not, so Berth replaces its pods on arm64.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/private/api:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/private/worker:1
        resources: {requests: {cpu: 100m}}
