package config

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// WeightedSpreadArgs configures the WeightedSpread plugin and the rebalancer.
type WeightedSpreadArgs struct {
	metav1.TypeMeta `json:",inline"`

	// SetDeletionCost makes a scale-down keep the split. The default is true.
	SetDeletionCost bool `json:"setDeletionCost"`
	// Rebalance controls the moving of running pods.
	Rebalance Rebalance `json:"rebalance"`
}

// Rebalance controls the moving of running pods.
type Rebalance struct {
	// Enabled is the switch for every move of this profile's pods. The default is true.
	Enabled bool `json:"enabled"`
	// EvictionsPerMinute limits moves across the cluster. The default is 60; among profiles the lowest holds.
	EvictionsPerMinute int32 `json:"evictionsPerMinute"`
}

// DecodeWeightedSpreadArgs decodes, defaults and validates the plugin's arguments, which may be nil.
func DecodeWeightedSpreadArgs(obj runtime.Object) (*WeightedSpreadArgs, error) {
	args := &WeightedSpreadArgs{SetDeletionCost: true, Rebalance: Rebalance{Enabled: true, EvictionsPerMinute: 60}}
	return args, decode(obj, args)
}

func (a *WeightedSpreadArgs) validate(path *field.Path) field.ErrorList {
	if rate := a.Rebalance.EvictionsPerMinute; rate < 1 {
		return field.ErrorList{field.Invalid(path.Child("rebalance", "evictionsPerMinute"), rate,
			"must be at least 1; to stop moves set enabled to false")}
	}
	return nil
}
