package savings

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// BenchmarkRun has ten pods to a workload. Ten times the cluster should take ten times as long.
func BenchmarkRun(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			objects := f.Objects{f.With(byCapacity("split", "spot=70", "on-demand=30"), "spec: {spreadConstraints: {evenAcross: topology.kubernetes.io/zone}}")}
			name := func(i int) string { return fmt.Sprintf("%c%d", "abc"[i%nodes%3], i%nodes) }
			for i := range nodes {
				objects = append(objects, f.Node(name(i), []string{"{}", spot}[i%2], f.Label(v1.LabelArchStable, []string{"amd64", "arm64"}[i/2%2])))
			}
			traits := []string{"{}", f.Label("app", "split"), "spec: {nodeSelector: {no: node}}", f.NeedingGPU, f.Hard("podAffinity", v1.LabelTopologyZone, "app0")}
			for i := range nodes * 2 / 5 {
				var where []string
				for j := range 10 {
					where = append(where, name(10*i+j))
				}
				objects = append(objects, f.Running(app(fmt.Sprint("app", i), []string{f.Multi, f.Multi, f.AMD64Only}[i%3], 10, traits[i%len(traits)]), where...)...)
			}
			cluster := f.Cluster(objects)
			sim := f.Open(b, cluster)
			prices, err := price.Parse([]byte(allPrices))
			f.Must(b, err)
			b.ReportAllocs()
			for b.Loop() {
				if r, err := Run(f.Context(b), sim, cluster, Options{Prices: prices}); err != nil || r.Pods != 4*nodes || r.Hourly.Possible >= r.Hourly.Now {
					b.Fatalf("the answer is wrong: %v", err)
				}
			}
		})
	}
}
