package rebalance

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// dryRun returns a function that tries a move for a Deployment whose pods are all in zone a, and which is to be split equally.
func dryRun(t testing.TB, config *configfile.Config, cluster f.Objects, d *appsv1.Deployment) (*planner, func() move.Simulation) {
	t.Helper()
	hosts := make([]string, *d.Spec.Replicas)
	for i := range hosts {
		hosts[i] = fmt.Sprint("a", 3*i)
	}
	ctx, all := f.Context(t), f.Cluster(cluster, f.Running(d, hosts...), f.Objects{f.Policy(d.Name)})
	sim := must(simulate.Open(ctx, all, config, registry.Options{}))
	p := newPlanner(sim, sim.Informers().Core().V1())
	counts := sim.CountGroups(ctx, func(*v1.Pod) bool { return true }, func(*v1.Pod) image.Images { return nil })[0]
	g := &move.Group{Counts: counts, Topology: spread.NewTopology(all.Nodes), Owner: move.Owner{Set: counts.Workload.ReplicaSet}}
	s := &session{planner: p, ctx: ctx, key: g.Key}
	return p, func() move.Simulation { return s.simulate(g, g.Pods[:1])[0] }
}

func TestADryRunSeesTheImagesThatNodesHoldNow(t *testing.T) {
	const holding = `status: {images: [{names: [multi]}]}`
	p, try := dryRun(t, f.Config(t), f.Objects{f.Node("a0"), f.Node("a3"), f.Node("b1", holding)}, f.Deployment("web", 2, f.Multi))
	if simulation := try(); simulation.Node == nil || len(simulation.Node.Status.Images) != 1 {
		t.Fatalf("the replacement would go to %v", simulation.Node)
	}
	f.Must(t, p.sim.Informers().Core().V1().Nodes().Informer().GetStore().Update(f.Node("b1")))
	p.nodeChanged("b1")
	simulation := try()
	for _, node := range append(simulation.Rivals, simulation.Node) {
		if len(node.Status.Images) > 0 {
			t.Errorf("%s is taken to hold an image that it has dropped", node.Name)
		}
	}
}

// BenchmarkOnABusyCluster times one dry run, and apart from it the first after the copy of the cluster was dropped.
func BenchmarkOnABusyCluster(b *testing.B) {
	busy := f.Busy(5000, 4, 1)
	f.Compare(b, func(b *testing.B, config *configfile.Config, workloads []*appsv1.Deployment) {
		_, try := dryRun(b, config, busy, workloads[0])
		began := time.Now()
		try()
		first := time.Since(began)
		for b.Loop() {
			if simulation := try(); simulation.Node == nil || simulation.Node.Name[0] == 'a' {
				b.Fatalf("the replacement would go to %v", simulation.Node)
			}
		}
		b.ReportMetric(float64(first.Milliseconds()), "ms-first")
	})
}
