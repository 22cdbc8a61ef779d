# A PreferNoSchedule node is used last, and a NoExecute one not at all. First:
#   kubectl taint nodes w2 soft:PreferNoSchedule
#   kubectl taint nodes w3 hard:NoExecute
apiVersion: apps/v1
kind: Deployment
metadata:
  name: picky
spec:
  replicas: 3
  selector:
    matchLabels: {app: picky}
  template:
    metadata:
      labels: {app: picky}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
