package shortlist_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

var kinds = slices.Concat(f.CommonNewcomers, []f.Newcomers{
	{Name: "threes-of-all-sizes", Count: 80, Replicas: 3, Patch: func(_ string, n int) string { return f.Requesting(fmt.Sprint(500+n, "m")) }},
	{Name: "job", Count: 1, Replicas: 250, Patch: func(string, int) string { return asJob }},
	{Name: "soft-host-spread", Count: 1, Replicas: 250, Patch: func(app string, _ int) string { return f.SpreadOver(v1.LabelHostname, "ScheduleAnyway", app) }},
	{Name: "soft-affinity", Count: 12, Replicas: 20, Patch: nearResidents},
	{Name: "job-with-soft-affinity", Count: 12, Replicas: 20, Patch: func(app string, n int) string { return asJob + "\n" + nearResidents(app, n) }},
})

func nearResidents(_ string, n int) string {
	return f.Soft("podAffinity", v1.LabelHostname, f.ResidentApp(n))
}

// BenchmarkPlacement reports how good the chosen nodes are. Each iteration has another cluster. Its time means nothing.
func BenchmarkPlacement(b *testing.B) {
	// To score all nodes is dear, and zones differ so much by chance that the time is better spent on more clusters.
	const rankEvery = 7
	for _, kind := range kinds {
		for _, name := range []string{"stock", "Berth"} {
			b.Run(kind.Name+"/"+name, func(b *testing.B) {
				var pods, ranked, scored, better, besidePeers, skew int
				for seed := uint64(1); b.Loop(); seed++ {
					rig := f.StockRig(b)
					if name == "Berth" {
						rig = f.BerthRig(b)
					}
					c := drawCluster(b, rig, 5000, 4, seed)
					for n := range kind.Count {
						app := fmt.Sprint("web", n)
						pod, hosts, zones := c.replica(app, int32(kind.Replicas), kind.Patch(app, n)), map[string]bool{}, map[byte]int{'a': 0, 'b': 0, 'c': 0}
						for range kind.Replicas {
							var node string
							if pods++; pods%rankEvery == 0 {
								var own, preferred int
								node, own, preferred = c.rank(pod)
								c.put(pod, node)
								ranked, scored, better = ranked+1, scored+own, better+preferred
							} else {
								node = c.fill(pod, 1)[0]
							}
							hosts[node] = true
							zones[node[0]]++
						}
						counts := slices.Sorted(maps.Values(zones))
						besidePeers, skew = besidePeers+kind.Replicas-len(hosts), skew+counts[2]-counts[0]
					}
				}
				b.ReportMetric(float64(scored)/float64(ranked), "scored/pod")
				b.ReportMetric(1+float64(better)/float64(ranked), "rank")
				b.ReportMetric(100*float64(besidePeers)/float64(pods), "%-beside-a-peer")
				b.ReportMetric(float64(skew*kind.Replicas)/float64(pods), "zone-skew")
			})
		}
	}
}

// BenchmarkSearch times the search for a node and the update of the snapshot, with no API server.
func BenchmarkSearch(b *testing.B) {
	for _, residents := range []int{4, 40} {
		c := newCluster(b, f.BerthRig(b), 5000, residents)
		for _, kind := range kinds {
			b.Run(fmt.Sprintf("%s/residents=%d", kind.Name, residents), func(b *testing.B) {
				var pod *v1.Pod
				var placed []*v1.Pod
				for i := 0; b.Loop(); i++ {
					if i%kind.Replicas == 0 {
						b.StopTimer()
						app := fmt.Sprint("web", c.made)
						pod = c.replica(app, int32(kind.Replicas), kind.Patch(app, i/kind.Replicas))
						b.StartTimer()
					}
					result, err := c.Choose(pod)
					f.Must(b, err)
					placed = append(placed, c.put(pod, result.SuggestedHost))
				}
				for _, pod := range placed {
					f.Must(b, c.Cache.RemovePod(c.Logger, pod))
				}
			})
		}
	}
}
