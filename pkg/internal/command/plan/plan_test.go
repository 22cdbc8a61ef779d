package plan

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"

	"github.com/berth-scheduler/berth/test/testbed/scale"
)

func BenchmarkPlan(b *testing.B) {
	for _, size := range scale.Sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) { benchmarkPlan(b, size.Objects, size.Groups) })
	}
}

func BenchmarkPlanJobs(b *testing.B) {
	for _, jobs := range scale.JobSizes {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			benchmarkPlan(b, jobs.Objects, map[bool]int{true: 1, false: jobs.Count}[jobs.Grouped])
		})
	}
}

// BenchmarkPlanPool plans one-replica Deployments on 100 nodes. Four times as many should take four times as long, pooled or not.
func BenchmarkPlanPool(b *testing.B) {
	for _, deployments := range []int{1000, 4000} {
		for _, tc := range []struct {
			name, patch string
			groups      int
		}{{"apart", "spec: {groupBy: {acrossWorkloads: false}}", deployments}, {"pooled", "{}", 1}, {"pooled strictly", f.Strict, 1}} {
			b.Run(fmt.Sprint(deployments, " ", tc.name), func(b *testing.B) {
				benchmarkPlan(b, func() []runtime.Object {
					objects := f.Objects{f.With(f.Pooling("a=70", "b=30"), tc.patch)}
					for i := range 100 {
						objects = append(objects, f.Node(fmt.Sprintf("%c%d", "aab"[i%3], i)))
					}
					for i := range deployments {
						objects = append(objects, f.Deployment(fmt.Sprint("d", i), 1, "app", f.Label("team", "x"), "spec: {containers: [{imagePullPolicy: Never}]}"))
					}
					return objects
				}, tc.groups)
			})
		}
	}
}

// BenchmarkPlanReplicas plans one huge split workload on 1,000 nodes.
func BenchmarkPlanReplicas(b *testing.B) {
	benchmarkPlan(b, func() []runtime.Object {
		objects := f.Objects{f.Policy("web", "a=20", "b=80"), f.Deployment("web", 100_000, "app", f.Requesting("1m"), "spec: {containers: [{imagePullPolicy: Never}]}")}
		for i := range 1000 {
			objects = append(objects, f.Node(fmt.Sprintf("%c%d", "abbbb"[i%5], i)))
		}
		return objects
	}, 1)
}

// BenchmarkOnABusyCluster includes the making of the copy.
func BenchmarkOnABusyCluster(b *testing.B) {
	busy := f.Busy(5000, 4, 1)
	f.Compare(b, func(b *testing.B, config *configfile.Config, workloads []*appsv1.Deployment) {
		for b.Loop() {
			b.StopTimer()
			in := Input{Cluster: f.Cluster(busy), Config: config, Progress: f.NoProgress}
			for _, d := range workloads {
				in.Manifests = append(in.Manifests, manifest.Object{Object: d.DeepCopy()})
			}
			b.StartTimer()
			if result, err := Run(b.Context(), in); err != nil || !result.Fits() {
				b.Fatalf("the plan is wrong: %v", err)
			}
		}
	})
}

func benchmarkPlan(b *testing.B, objects func() []runtime.Object, groups int) {
	config, err := configfile.Load("")
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		in := Input{Cluster: &simulate.Cluster{}, Config: config, Progress: func(int, int) {}}
		for _, obj := range objects() {
			if w, ok := workload.Of(obj); ok {
				in.Manifests = append(in.Manifests, manifest.Object{Object: w.Object})
			} else {
				in.Cluster.Add(obj)
			}
		}
		b.StartTimer()
		if result, err := Run(b.Context(), in); err != nil || !result.Fits() || len(result.Splits) != groups || !result.Splits[0].Balanced {
			b.Fatalf("the plan is wrong: %v", err)
		}
	}
}
