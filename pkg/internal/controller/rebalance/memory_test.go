package rebalance

import (
	"fmt"
	goruntime "runtime"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/test/testbed/scale"
)

// retainedByGroup returns the bytes that the rebalancer keeps of each group under an equal split by hostname.
// Each has two pods on one node, and so gets a dry run and then waits for its settle time.
func retainedByGroup(t testing.TB, hosts, groups int) float64 {
	policy := newApp("all", 0, 0).policy
	policy.Spec.ResourceSelectors.LabelSelectors = []v1alpha1.LabelSelector{{}}
	policy.Spec.SpreadConstraints = v1alpha1.SpreadConstraints{TopologyKey: v1.LabelHostname}
	policy.Spec.Rebalance = &v1alpha1.Rebalance{Mode: v1alpha1.RebalanceAutomatic}
	objects := []runtime.Object{policy}
	for i := range hosts {
		objects = append(objects, node(fmt.Sprint("n", i), 110))
	}
	for i := range groups + 1 {
		a := newApp(fmt.Sprint("app-", i), 2, 1)
		objects = append(objects, a.deployment, a.set)
		for _, slot := range []string{"1", "2"} {
			pod := readyPod(a.set, a.set.Name+"-"+slot, fmt.Sprint("n", i%hosts))
			pod.Annotations["berth.dev/slot"], pod.Annotations[v1.PodDeletionCost] = slot, "-"+slot
			objects = append(objects, pod)
		}
	}
	h := newHarness(t, objects...)
	must(0, h.start(t.Context()))
	keys := h.index.Keys()
	decide := func(i int) {
		e := &entry{facts: factsCaches{}}
		e.facts.of(keys[i]).put(move.Facts{At: time.Now()})
		h.entries[keys[i]] = e
		if h.sync(t.Context(), keys[i], e); e.memory.Search.Last.Kind != move.Settling {
			t.Fatalf("%s: %+v", keys[i].Name, e.memory.Search.Last)
		}
	}
	decide(groups) // It loads the copy of the cluster, which all share.
	defer goruntime.KeepAlive(h)
	return scale.Retained(groups, decide)
}

func TestWhatIsKeptOfAGroupDoesNotGrowWithTheNodes(t *testing.T) {
	if few, many := retainedByGroup(t, 100, 100), retainedByGroup(t, 1500, 100); many > few+2048 {
		t.Errorf("%.0f bytes a group on 100 hosts, and %.0f on 1,500", few, many)
	}
}

func BenchmarkRetainedByHostname(b *testing.B) {
	for _, hosts := range []int{500, 5000} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(retainedByGroup(b, hosts, 500), "retained-B/group")
			}
		})
	}
}
