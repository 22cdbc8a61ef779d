# The first four have an amd64-only image and land on w1. The last has a multi-platform one and lands anywhere.
apiVersion: v1
kind: Pod
metadata:
  name: pod
  labels: {app: pod}
spec:
  schedulerName: berth
  containers:
  - name: main
    image: registry.berth.test/amd64-only:1
    resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deployment
spec:
  replicas: 3
  selector:
    matchLabels: {app: deployment}
  template:
    metadata:
      labels: {app: deployment}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/amd64-only:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: statefulset
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: statefulset}
  template:
    metadata:
      labels: {app: statefulset}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/amd64-only:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: job
spec:
  parallelism: 3
  template:
    metadata:
      labels: {app: job}
    spec:
      schedulerName: berth
      restartPolicy: OnFailure
      containers:
      - name: main
        image: registry.berth.test/amd64-only:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: anywhere
spec:
  replicas: 3
  selector:
    matchLabels: {app: anywhere}
  template:
    metadata:
      labels: {app: anywhere}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
