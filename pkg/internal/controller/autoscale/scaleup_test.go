package autoscale

import (
	"cmp"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

var (
	karpenter         = autoscaler.Found{Karpenter: true}
	clusterAutoscaler = autoscaler.Found{ClusterAutoscaler: true}
)

func unlabelled(shares ...string) f.Objects {
	return f.Objects{f.Namespace("default"), f.Node("b1"), f.Policy("web", shares...)}
}

func TestHomesUnderEachAutoscaler(t *testing.T) {
	split, out := unlabelled("a=70", "b=30"), f.Label(apis.LabelAutoscale, "disabled")
	for name, tc := range map[string]struct {
		found       autoscaler.Found
		rules, pods f.Objects
		want        string
	}{
		"none":                   {autoscaler.Found{}, split, fresh(10), "none:10"},
		"Karpenter":              {karpenter, split, fresh(10), "a:7 b:3"},
		"Cluster Autoscaler":     {clusterAutoscaler, split, fresh(10), "a-scale-up:7 b-scale-up:3"},
		"both":                   {autoscaler.Found{Karpenter: true, ClusterAutoscaler: true}, split, fresh(10), "a:7 b:3"},
		"all in one domain":      {clusterAutoscaler, unlabelled("a=100"), fresh(3), "a:1 a-scale-up:2"},
		"a single replica":       {clusterAutoscaler, split, fresh(1), "a:1"},
		"not made again":         {clusterAutoscaler, split, f.Objects{gate(f.Pod("web-0", f.Multi)), gate(f.Pod("web-1", f.Multi)), gate(f.Pod("web-2", f.Multi))}, "a:2 b:1"},
		"behind another gate":    {clusterAutoscaler, split, fresh(10, "spec: {schedulingGates: [{name: queue}]}"), "a:7 b:3"},
		"the pods opt out":       {karpenter, split, fresh(2, out), "none:2"},
		"the namespace opts out": {karpenter, f.Objects{f.Namespace("default", out), split[2]}, fresh(2), "none:2"},
	} {
		t.Run(name, func(t *testing.T) {
			l := lead(t, tc.rules, tc.pods)
			l.Resolver.SetAutoscalers(tc.found)
			l.work(0)
			l.expect(tc.want)
		})
	}
}

func TestPodsSpillWhileAPoolCannotGrow(t *testing.T) {
	for name, tc := range map[string]struct {
		refused          bool
		waited, then     time.Duration
		left, afterwards string
	}{
		"a node is on its way": {false, pinTimeout - time.Second, 0, "a-scale-up:1", "a-scale-up:2"},
		"none has come":        {false, pinTimeout, 0, "", "a:1"},
		"it is refused":        {true, reviewInterval, 0, "", "a:1"},
		"that was long ago":    {true, reviewInterval, spillFor + time.Second, "", "a-scale-up:1"},
	} {
		t.Run(name, func(t *testing.T) {
			objects := web(1, home.ForScaleUp, slices.Concat([][2]string{{"", "a"}}, slices.Repeat([][2]string{{"b1", "b"}}, 3)))
			next, _ := objects[len(objects)-1].(*v1.Pod)
			l := lead(t, unlabelled("a=70", "b=30"), objects[:len(objects)-1])
			l.Resolver.SetAutoscalers(clusterAutoscaler)
			l.Refused = func(*v1.Pod) bool { return tc.refused }
			l.work(tc.waited)
			l.expect(tc.left)
			f.Must(t, l.store.Tracker().Add(next))
			l.hear(next)
			l.work(tc.then)
			l.expect(tc.afterwards)
		})
	}
}

func TestHomesSpeakTheProvidersLabels(t *testing.T) {
	const (
		gke, gkeSpot = "cloud.google.com/gke-nodepool", "cloud.google.com/gke-spot"
		aks, aksSpot = "kubernetes.azure.com/mode", "kubernetes.azure.com/scalesetpriority"
		eks, own     = "eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type"
	)
	node := func(key, value string) *v1.Node { return f.Node("a-"+value, f.Label(key, value)) }
	for name, tc := range map[string]struct {
		found          autoscaler.Found
		key            string
		shares         []string
		there          f.Objects
		spot, onDemand *v1.Node
		// pinned counts the pods that can run nowhere else, and unsaid is a label that none may name.
		pinned int
		unsaid string
	}{
		"GKE":                          {found: clusterAutoscaler, there: f.Objects{node(gke, "x")}, spot: node(gkeSpot, "true"), onDemand: node(gke, "x"), pinned: 10},
		"AKS":                          {found: clusterAutoscaler, there: f.Objects{node(aks, "x")}, spot: node(aksSpot, "spot"), onDemand: node(aks, "x"), pinned: 10},
		"managed groups":               {found: clusterAutoscaler, there: f.Objects{node(eks, "ON_DEMAND")}, spot: node(eks, "SPOT"), onDemand: node(eks, "ON_DEMAND"), pinned: 10},
		"Karpenter, with no node":      {found: karpenter, spot: node(own, "spot"), onDemand: node(own, "reserved"), pinned: 10, unsaid: eks},
		"Karpenter and a system group": {found: karpenter, there: f.Objects{node(eks, "ON_DEMAND")}, spot: node(own, "spot"), onDemand: node(eks, "ON_DEMAND"), pinned: 10, unsaid: eks},
		"Karpenter and a spot group":   {found: karpenter, there: f.Objects{node(eks, "SPOT")}, spot: node(own, "spot"), onDemand: node(own, "on-demand"), pinned: 3},
		"*":                            {found: clusterAutoscaler, key: gkeSpot, shares: []string{"true=70", "*=30"}, spot: node(gkeSpot, "true"), onDemand: node(gke, "x"), pinned: 10},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.shares == nil {
				tc.shares = []string{"spot=70", "on-demand=30"}
			}
			policy := f.With(f.Policy("web", tc.shares...), f.Strict, "spec: {spreadConstraints: {topologyKey: "+cmp.Or(tc.key, apis.LabelCapacityType)+"}}")
			l := lead(t, f.Objects{f.Namespace("default"), policy}, tc.there, fresh(10))
			l.Resolver.SetAutoscalers(tc.found)
			l.work(0)
			pods, err := l.store.CoreV1().Pods(metav1.NamespaceAll).List(t.Context(), metav1.ListOptions{})
			f.Must(t, err)
			asked, pinned := map[*v1.Node]int{}, 0
			for _, pod := range pods.Items {
				first := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: workload.RequiredTerms(&pod.Spec)[:1]})
				for _, node := range []*v1.Node{tc.spot, tc.onDemand} {
					if matches, _ := first.Match(node); matches {
						asked[node]++
					}
					if open, _ := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(node); !open {
						pinned++
					}
				}
				f.Expect(t, pod.Spec.Affinity.String(), "!"+cmp.Or(tc.unsaid, apis.LabelCapacityType))
			}
			if asked[tc.spot] != 7 || asked[tc.onDemand] != 3 || pinned != tc.pinned {
				t.Errorf("%d ask for spot and %d for on-demand, and %d are pinned", asked[tc.spot], asked[tc.onDemand], pinned)
			}
		})
	}
}
