# Two replicas onto two zones: 1/1.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pair
  annotations:
    berth.dev/spread-onto: zone-a,zone-b
spec:
  replicas: 2
  selector:
    matchLabels: {app: pair}
  template:
    metadata:
      labels: {app: pair}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
