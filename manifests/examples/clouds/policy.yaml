apiVersion: berth.dev/v1alpha1
kind: SchedulePolicy
metadata: {name: cheap}
spec:
  resourceSelectors:
    labelSelectors: [{}]
    kinds: [Deployment]                       # left out: all
  preferredPlatforms: [{platform: linux/arm64, weight: 100}]
  spreadConstraints:
    topologyKey: berth.dev/capacity-type      # on any cloud
    evenAcross: topology.kubernetes.io/zone
    percentageSplit:
    - {topologyValue: spot, percentage: 70}
    - {topologyValue: on-demand, percentage: 30, minReplicas: 1}
