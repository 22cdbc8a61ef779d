package spread

import appsv1 "k8s.io/api/apps/v1"

// The conditions that the leader keeps on a ReplicaSet while its pods are off target. A policy's status
// lists only some groups, and an annotated workload has no policy.
const (
	// ConditionBalanced is false, with the group's reason and message.
	ConditionBalanced appsv1.ReplicaSetConditionType = "berth.dev/Balanced"
	// ConditionEditDue is true while an edit of the rule is to be acted on without waiting for settleTime.
	ConditionEditDue appsv1.ReplicaSetConditionType = "berth.dev/EditDue"
)

// ConditionOf returns a condition of a ReplicaSet, or nil. The set may be nil.
func ConditionOf(set *appsv1.ReplicaSet, conditionType appsv1.ReplicaSetConditionType) *appsv1.ReplicaSetCondition {
	if set == nil {
		return nil
	}
	for i := range set.Status.Conditions {
		if set.Status.Conditions[i].Type == conditionType {
			return &set.Status.Conditions[i]
		}
	}
	return nil
}
