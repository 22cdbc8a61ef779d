package rebalance

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"weak"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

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
	return p, func() move.Simulation {
		s := &session{planner: p, ctx: ctx, key: g.Key}
		defer s.end()
		return s.simulate(g, g.Pods[:1])[0]
	}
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

func TestADryRunFollowsNodesWithNoNewCopy(t *testing.T) {
	p, try := dryRun(t, f.Config(t), f.Nodes("a0", "a3", "b1"), f.Deployment("web", 2, f.Multi))
	core := p.sim.Informers().Core().V1()
	nodes, pods := core.Nodes().Informer().GetStore(), core.Pods().Informer().GetStore()
	early, successor := f.Pod("early", f.Multi, f.On("b2")), f.Pod("early", f.Multi, "metadata: {uid: another}")
	try()
	copied := p.sim.Node("a0")
	for _, step := range []struct {
		name   string
		change func() error
		fits   bool
	}{
		{"its node leaves", func() error { p.nodeChanged("b1"); return nodes.Delete(f.Node("b1")) }, false},
		{"a pod comes before its node", func() error { p.podChanged(nil, early); return pods.Add(early) }, false},
		{"that node comes", func() error { p.nodeChanged("b2"); return nodes.Add(f.Node("b2", f.Holding(1))) }, false},
		{"a Pending pod takes the name", func() error { p.podChanged(early, successor); return pods.Update(successor) }, true},
		{"the node is tainted", func() error {
			p.nodeChanged("b2")
			return nodes.Update(f.Node("b2", f.Tainted(v1.TaintEffectNoSchedule)))
		}, false},
	} {
		f.Must(t, step.change())
		if node := try().Node; node == nil || (node.Name[0] == 'b') != step.fits {
			t.Errorf("once %s, the replacement would go to %v", step.name, node)
		}
	}
	if p.sim.Node("a0") != copied {
		t.Error("a node that did not change was copied again")
	}
}

func TestACopyIsFreedOnceItIsIdle(t *testing.T) {
	p, try := dryRun(t, f.Config(t), f.Nodes("a0", "a3", "b1"), f.Deployment("web", 2, f.Multi))
	try()
	info, _ := p.sim.Node("a3").GetPods()[0].(*framework.PodInfo)
	copied := weak.Make(info)
	for _, kept := range []bool{true, false} {
		p.dropIfIdle(t.Context())
		if runtime.GC(); (copied.Value() != nil) != kept {
			t.Errorf("kept is %t", !kept)
		}
	}
	if try().Node == nil {
		t.Error("the copy was not made again")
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
