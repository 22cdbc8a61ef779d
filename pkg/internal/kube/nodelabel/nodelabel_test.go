package nodelabel

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

var known = []struct{ labels, want string }{
	{"eks.amazonaws.com/capacityType=SPOT", "spot"},
	{"eks.amazonaws.com/capacityType=ON_DEMAND", "on-demand"},
	{"karpenter.sh/capacity-type=spot", "spot"},
	{"karpenter.sh/capacity-type=reserved", "on-demand"},
	{"cloud.google.com/gke-spot=true,cloud.google.com/gke-provisioning=spot", "spot"},
	{"cloud.google.com/gke-preemptible=true", "spot"},
	{"cloud.google.com/gke-provisioning=preemptible", "spot"},
	{"cloud.google.com/gke-nodepool=default", "on-demand"},
	{"kubernetes.azure.com/scalesetpriority=spot,kubernetes.azure.com/priority=spot", "spot"},
	{"kubernetes.azure.com/priority=spot", "spot"},
	{"kubernetes.azure.com/priority=regular", "on-demand"},
	{"berth.dev/capacity-type=spot", "spot"},
	{"berth.dev/capacity-type=metal,karpenter.sh/capacity-type=spot", "metal"},
}

func nodeWith(t *testing.T, text string) *v1.Node {
	t.Helper()
	set, err := labels.ConvertSelectorToLabelsMap(text + ",kubernetes.io/os=linux")
	if err != nil {
		t.Fatal(err)
	}
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: set}}
}

func TestCapacityType(t *testing.T) {
	for _, c := range known {
		node := nodeWith(t, c.labels)
		sources := Set{}
		for _, key := range Sources(apis.LabelCapacityType) {
			if value, ok := node.Labels[key]; ok {
				sources[key] = value
			}
		}
		if got, bySources := Set(node.Labels).Get(apis.LabelCapacityType), sources.Get(apis.LabelCapacityType); got != c.want || bySources != c.want {
			t.Errorf("%s is %q, and %q by its sources alone; want %q", c.labels, got, bySources, c.want)
		}
	}
}

// In every cluster of two known nodes, upstream's matcher must choose the nodes that Berth does.
func TestTermsChooseTheSameNodes(t *testing.T) {
	linux := v1.NodeSelectorRequirement{Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpExists}
	for _, a := range known {
		for _, b := range known {
			nodes := []*v1.Node{nodeWith(t, a.labels), nodeWith(t, b.labels)}
			for _, operator := range []v1.NodeSelectorOperator{v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn} {
				for _, values := range [][]string{{"spot"}, {"on-demand"}, {"metal"}, {"spot", "on-demand"}} {
					terms := DialectOf(nodes).Terms(linux, v1.NodeSelectorRequirement{Key: apis.LabelCapacityType, Operator: operator, Values: values})
					got, err := corehelpers.MatchNodeSelectorTerms(nodes[0], &v1.NodeSelector{NodeSelectorTerms: terms})
					if want := slices.Contains(values, a.want) == (operator == v1.NodeSelectorOpIn); got != want || err != nil {
						t.Errorf("%s %v on %s beside %s: %v (%v), by %v", operator, values, a.labels, b.labels, got, err, terms)
					}
				}
			}
		}
	}
}

func TestSpotCanBeAskedForBeforeThereIsAny(t *testing.T) {
	for onDemand, want := range map[string]string{
		"eks.amazonaws.com/capacityType=ON_DEMAND": "eks.amazonaws.com/capacityType",
		"cloud.google.com/gke-nodepool=default":    "cloud.google.com/gke-spot",
		"kubernetes.azure.com/mode=system":         "kubernetes.azure.com/scalesetpriority",
	} {
		var keys []string
		spot := v1.NodeSelectorRequirement{Key: apis.LabelCapacityType, Operator: v1.NodeSelectorOpIn, Values: []string{"spot"}}
		for _, term := range DialectOf([]*v1.Node{nodeWith(t, onDemand)}).Terms(spot) {
			keys = append(keys, term.MatchExpressions[0].Key)
		}
		if !slices.Equal(keys, []string{"karpenter.sh/capacity-type", want}) {
			t.Errorf("beside %s, spot is said by %v", onDemand, keys)
		}
	}
}
