package autoscale

import (
	"cmp"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// BenchmarkUngate gives the last pod of a workload of 20 a home, by capacity type and zone. A node comes or goes for every 20 pods.
func BenchmarkUngate(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			cluster := f.Busy(nodes, 0, 1)
			var described [][2]string
			for i, obj := range cluster {
				node, _ := obj.(*v1.Node)
				node.Labels["karpenter.sh/capacity-type"] = []string{"spot", "on-demand"}[i%2]
				if i < 19 {
					described = append(described, [2]string{node.Name, node.Name[:1]})
				}
			}
			policy := f.With(f.Policy("web", "spot=70", "on-demand=30"), "spec: {spreadConstraints: {topologyKey: berth.dev/capacity-type, evenAcross: topology.kubernetes.io/zone}}")
			objects := web(1, home.Unpinned, described, f.Modest)
			pod, _ := objects[len(objects)-1].(*v1.Pod)
			l := lead(b, cluster, objects, f.Objects{f.Autoscaled(), policy})
			l.store.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, pod, nil })
			var before, after *v1.Node = nil, f.Node("a-new")
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%20 == 0 {
					l.hearOfNode(before, after)
					l.store.ClearActions()
					before, after = after, before
				}
				l.work(0)
				l.PodChanged(pod, nil)
				l.hear(pod)
			}
		})
	}
}

// hearOfNode takes nil for a node that comes or goes.
func (l *leader) hearOfNode(before, after *v1.Node) {
	if store := l.Informers.Core().V1().Nodes().Informer().GetStore(); after != nil {
		f.Must(l, store.Add(after))
	} else {
		f.Must(l, store.Delete(before))
	}
	l.Topologies.NodeChanged(cmp.Or(after, before).Name)
}
