apiVersion: berth.dev/v1alpha1
kind: SchedulePolicy
metadata: {name: web}
spec:
  priority: 10
  resourceSelectors:
    labelSelectors: [{matchLabels: {app: web}}]
  spreadConstraints:
    topologyKey: berth.dev/capacity-type
    percentageSplit:
    - {topologyValue: on-demand, percentage: 100}
