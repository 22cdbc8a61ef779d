package rebalance

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// foreignOf returns a key's pods under the rule of those that Berth does not split.
func (c *Controller) foreignOf(key spread.GroupKey) spread.Members {
	return c.index.Members(key, func(pod *v1.Pod) bool { return !c.splits(pod) })
}

// foreignReport is for a key with no pod that Berth splits. It returns nil unless a rule selects another scheduler's.
func foreignReport(members spread.Members) *status.Report {
	if members.Group == nil {
		return nil
	}
	return &status.Report{
		Policy: members.Rule.Policy, Generation: members.Rule.Generation, Shadowed: members.Shadowed, Scheduler: members.Representative.Spec.SchedulerName,
	}
}
