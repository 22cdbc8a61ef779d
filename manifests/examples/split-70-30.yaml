# Five replicas at 70/30: 4/1. None is lost to rounding.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    berth.dev/spread-onto: zone-a=70,zone-b=30
spec:
  replicas: 5
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
