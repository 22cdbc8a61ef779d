# Applied after split-equal.yaml, this edits the policy: 2/8, after exactly three moves.
apiVersion: berth.dev/v1alpha1
kind: SchedulePolicy
metadata:
  name: web
spec:
  resourceSelectors:
    labelSelectors:
    - matchLabels: {app: web}
  spreadConstraints:
    topologyKey: topology.kubernetes.io/zone
    percentageSplit:
    - {topologyValue: zone-a, percentage: 20}
    - {topologyValue: zone-b, percentage: 80}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 10
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: berth
      containers:
      - name: main
        image: registry.berth.test/multi:1
        resources: {requests: {cpu: 100m}}
