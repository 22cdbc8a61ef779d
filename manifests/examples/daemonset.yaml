# A DaemonSet makes a pod for each node before any scheduler is asked, so this one needs the webhook. First:
#   kubectl label namespace default berth.dev/constrain=enabled
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/amd64-only:1
        resources: {requests: {cpu: 100m}}
