# Step 6. front lands on w2, and back on w1.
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
      tolerations:
      - {key: workload, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: workload, operator: In, values: [api]}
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
      tolerations:
      - {key: workload, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: workload, operator: In, values: [database]}
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
