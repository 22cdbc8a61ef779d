package plan

import (
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"

	"github.com/berth-scheduler/berth/test/testbed/scale"
)

func BenchmarkPlan(b *testing.B) {
	config, err := configfile.Load("")
	if err != nil {
		b.Fatal(err)
	}
	for _, size := range scale.Sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				in := Input{Cluster: &simulate.Cluster{}, Config: config, Progress: func(int, int) {}}
				for _, obj := range size.Objects() {
					if w, ok := workload.Of(obj); ok {
						in.Manifests = append(in.Manifests, manifest.Object{Object: w.Object})
					} else {
						in.Cluster.Add(obj)
					}
				}
				b.StartTimer()
				if result, err := Run(b.Context(), in); err != nil || !result.Fits() || len(result.Splits) != size.Groups || !result.Splits[0].Balanced {
					b.Fatalf("the plan is wrong: %v", err)
				}
			}
		})
	}
}
