# What the browser tests, and the README's screenshot, add to the sandbox with the nodes of EKS.
apiVersion: v1
kind: Namespace
metadata: {name: data, labels: {berth.dev/schedule: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 10
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 4, memory: 8Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: data}
spec:
  replicas: 10
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
      - name: main
        image: registry.berth.test/amd64-only:1
        resources: {requests: {cpu: 5, memory: 16Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingest, namespace: data}
spec:
  replicas: 10
  selector: {matchLabels: {app: ingest}}
  template:
    metadata: {labels: {app: ingest}}
    spec:
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 5, memory: 8Gi}}
---
# This keeps search off target.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: search, namespace: data}
spec:
  maxUnavailable: 0
  selector: {matchLabels: {app: search}}
