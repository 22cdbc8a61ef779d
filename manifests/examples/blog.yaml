# A blog and its database, both amd64-only, land on w1 with no selector written.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blog
spec:
  replicas: 3
  selector:
    matchLabels: {app: blog}
  template:
    metadata:
      labels: {app: blog}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/blog:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/database:1
        resources: {requests: {cpu: 100m}}
