package rebalance

import (
	"fmt"
	"maps"
	goruntime "runtime"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	"github.com/berth-scheduler/berth/test/testbed/scale"
)

// spilled returns a cluster in which every pod has spilled to zone 0, which is the lighter, and so the second.
func spilled(size scale.Size) []runtime.Object {
	objects, placed := size.Objects(), 0
	for _, obj := range objects {
		set, ok := obj.(*appsv1.ReplicaSet)
		if !ok {
			continue
		}
		sequence := split.New(set.Name, []split.Share{{Domain: "0", Weight: 20, Max: split.Unbounded}, {Domain: "1", Weight: 80, Max: split.Unbounded}})
		set.Spec.Template.Annotations = map[string]string{apis.AnnotationSkipPlatformCheck: "*"}
		for i := range int(*set.Spec.Replicas) {
			pod := readyPod(set, fmt.Sprint(set.Name, "-", i), fmt.Sprint("node-", 2*placed%size.Nodes))
			slot, _ := sequence.Slot(1, i)
			maps.Copy(pod.Annotations, spread.Number(slot).Annotations(pod, true))
			objects, placed = append(objects, pod), placed+1
		}
	}
	return objects
}

// dryRun decides on a group of spilled as if for the first time. It gets a dry run, and then waits for its settle time.
func (h *harness) dryRun(key spread.GroupKey) {
	e := &entry{facts: factsCaches{}}
	e.facts.of(key).put(move.Facts{At: time.Now()})
	h.sync(h.Context(), key, e)
	if e.memory.Search.Candidate == "" || e.memory.Search.Last.Kind != move.Settling {
		h.Fatalf("%s: %+v", key.Name, e.memory)
	}
}

// hear shows the controller a change to a node at once. Either state may be nil.
func (h *harness) hear(before, after *v1.Node) {
	if store := h.Informers.Core().V1().Nodes().Informer().GetStore(); after != nil {
		must(0, store.Add(after))
	} else {
		must(0, store.Delete(before))
	}
	h.nodeChanged(before, after)
}

// BenchmarkANodeComesOrGoes times that, and a decision with a dry run after it. It also weighs the copy of the cluster.
func BenchmarkANodeComesOrGoes(b *testing.B) {
	for _, size := range []scale.Size{scale.Sizes[0], scale.Sizes[5]} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			h := newHarness(b, spilled(size)...)
			must(0, h.start(b.Context()))
			megabytes := func() float64 {
				var stats goruntime.MemStats
				goruntime.GC()
				goruntime.ReadMemStats(&stats)
				return float64(stats.HeapAlloc) / 1e6
			}
			key, empty := h.index.Keys()[0], megabytes()
			h.dryRun(key)
			loaded := megabytes()
			b.ReportAllocs()
			var before, after *v1.Node = nil, node("1-new", 110)
			for b.Loop() {
				h.hear(before, after)
				h.dryRun(key)
				before, after = after, before
			}
			h.planner.drop(b.Context())
			b.ReportMetric(loaded-empty, "MB-loaded")
			b.ReportMetric(megabytes()-empty, "MB-dropped")
			goruntime.KeepAlive(h)
		})
	}
}
