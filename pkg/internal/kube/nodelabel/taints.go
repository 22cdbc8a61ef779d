package nodelabel

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// spotTaints holds the taints that clouds put on spot nodes of their own accord.
var spotTaints = []struct {
	provider string
	taint    v1.Taint
}{
	{gke, v1.Taint{Key: "cloud.google.com/gke-spot", Value: "true", Effect: v1.TaintEffectNoSchedule}},
	{aks, v1.Taint{Key: "kubernetes.azure.com/scalesetpriority", Value: "spot", Effect: v1.TaintEffectNoSchedule}},
}

// SpotTaintsOf returns the taints that a node's cloud puts on spot nodes, whether or not this is one.
func SpotTaintsOf(node *v1.Node) []v1.Taint {
	var taints []v1.Taint
	for _, t := range spotTaints {
		if hasPrefix(node.Labels, t.provider) || slices.ContainsFunc(node.Spec.Taints, func(own v1.Taint) bool { return own.MatchTaint(&t.taint) }) {
			taints = append(taints, t.taint)
		}
	}
	return taints
}

const spotTaintIndex = "berth.dev/spot-taint"

// FollowSpotTaints returns a function that gives SpotTaintsOf for all of an informer's nodes, without going over them.
func FollowSpotTaints(nodes cache.SharedIndexInformer) (func() []v1.Taint, error) {
	current := func() []v1.Taint {
		var taints []v1.Taint
		keys := nodes.GetIndexer().ListIndexFuncValues(spotTaintIndex)
		for _, t := range spotTaints {
			if slices.Contains(keys, t.taint.Key) {
				taints = append(taints, t.taint)
			}
		}
		return taints
	}
	return current, nodes.AddIndexers(cache.Indexers{spotTaintIndex: func(obj any) (keys []string, _ error) {
		if node, ok := obj.(*v1.Node); ok {
			for _, taint := range SpotTaintsOf(node) {
				keys = append(keys, taint.Key)
			}
		}
		return keys, nil
	}})
}
