# These prices are made up, for the sandbox's nodes. Write your own before you believe any amount.
# The first entry that matches a node counts. perCPUHour is for each allocatable CPU, and hourly would be for a node.
- {nodeSelector: {berth.dev/capacity-type: spot, kubernetes.io/arch: arm64}, perCPUHour: 0.012}
- {nodeSelector: {berth.dev/capacity-type: spot}, perCPUHour: 0.015}
- {nodeSelector: {kubernetes.io/arch: arm64}, perCPUHour: 0.04}
- {nodeSelector: {kubernetes.io/arch: arm}, perCPUHour: 0.02}
- {nodeSelector: {}, perCPUHour: 0.05}
