# Step 1. Both land on w3.
#   kubectl taint nodes w1 w2 workload=DBgroup:NoSchedule
#   kubectl apply -f THIS_FILE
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
