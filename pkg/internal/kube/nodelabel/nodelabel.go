// Package nodelabel reads a node's labels as Berth's users name them. One of those, the capacity type, is worked out
// from the labels that the clouds set.
package nodelabel

import (
	"slices"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// spotLabel is a label by which a provider marks its spot nodes.
type spotLabel struct {
	key    string
	values []string
	// provider begins the keys of labels that all the provider's nodes have. It is empty for a label that only
	// repeats another, or is outdated.
	provider string
}

const (
	karpenter = "karpenter.sh/"
	eks       = "eks.amazonaws.com/"
	gke       = "cloud.google.com/"
	aks       = "kubernetes.azure.com/"
)

var spotLabels = []spotLabel{
	{"karpenter.sh/capacity-type", []string{"spot"}, karpenter},
	{"eks.amazonaws.com/capacityType", []string{"SPOT"}, eks},
	{"cloud.google.com/gke-spot", []string{"true"}, gke},
	{"kubernetes.azure.com/scalesetpriority", []string{"spot"}, aks},
	{"cloud.google.com/gke-preemptible", []string{"true"}, ""},
	{"cloud.google.com/gke-provisioning", []string{"preemptible", "spot"}, ""},
	{"kubernetes.azure.com/priority", []string{"spot"}, ""},
}

func (l spotLabel) marks(node map[string]string) bool {
	return slices.Contains(l.values, node[l.key])
}

// SpotValues returns the values by which a label marks spot nodes, if it is one that does.
func SpotValues(key string) []string {
	if i := slices.IndexFunc(spotLabels, func(l spotLabel) bool { return l.key == key }); i >= 0 {
		return spotLabels[i].values
	}
	if key == apis.LabelCapacityType {
		return []string{apis.CapacitySpot}
	}
	return nil
}

// Set is a node's labels, for a selector to match. It always has the capacity type.
type Set map[string]string

// Lookup returns a label's value, if the node has it. A node that no provider marks as spot is on-demand, since GKE
// and AKS may give such a node no label at all.
func (s Set) Lookup(key string) (string, bool) {
	if value, ok := s[key]; ok || key != apis.LabelCapacityType {
		return value, ok
	}
	if slices.ContainsFunc(spotLabels, func(l spotLabel) bool { return l.marks(s) }) {
		return apis.CapacitySpot, true
	}
	return apis.CapacityOnDemand, true
}

// Has implements labels.Labels.
func (s Set) Has(key string) bool {
	_, ok := s.Lookup(key)
	return ok
}

// Get implements labels.Labels.
func (s Set) Get(key string) string {
	value, _ := s.Lookup(key)
	return value
}

// Sources returns the labels on nodes that decide the values of some keys.
func Sources(keys ...string) []string {
	if !slices.Contains(keys, apis.LabelCapacityType) {
		return keys
	}
	sources := slices.Clone(keys)
	for _, l := range spotLabels {
		sources = append(sources, l.key)
	}
	return sources
}
