# Step 2. Both stay Pending.
#   kubectl taint nodes w3 workload=all_else:NoSchedule
#   kubectl replace --force -f THIS_FILE   # running pods are not placed again
apiVersion: apps/v1
kind: Deployment
metadata:
  name: front
spec:
  replicas: 3
  selector:
    matchLabels: {app: front}
  template:
    metadata:
      labels: {app: front}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: back
spec:
  replicas: 3
  selector:
    matchLabels: {app: back}
  template:
    metadata:
      labels: {app: back}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
