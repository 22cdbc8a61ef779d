package shortlist_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// On this many nodes upstream scores 100.
const nodes = 150

// pause runs cycles that find no node, after which no choice is a recent one.
func (c *cluster) pause() {
	for range len(c.nodes) / 100 {
		_, _ = c.Choose(f.Pod("huge", f.Multi, f.Requesting("99999")))
	}
}

func builtFor(arch string) image.Images {
	return image.Images{{Name: f.Multi, Source: image.FromOverride, Platforms: platform.Of(platform.Platform{OS: "linux", Arch: arch})}}
}

func TestTheBestNodeIsChosenAfterEveryKindOfChange(t *testing.T) {
	c, random := newCluster(t, f.BerthRig(t), nodes, 2), rand.New(rand.NewPCG(1, 2))
	pods := []*v1.Pod{
		c.replica("plain", 1),
		c.replica("large", 1, f.Requesting("7")),
		c.replica("port", 1, `spec: {containers: [{name: main, image: multi, ports: [{hostPort: 80}]}]}`),
		c.replica("other-image", 1, `spec: {containers: [{name: main, image: "big:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]}`),
		c.replica("tolerant", 1, `spec: {tolerations: [{operator: Exists}]}`),
		c.replica("selective", 1, `spec: {nodeSelector: {topology.kubernetes.io/zone: b}}`),
		c.replica("choosy", 1, `spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}}`),
		c.replica("averse", 1, `spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [a0, a3, b-arm-0]}]}]}}}}`),
		c.replica("scratch", 1, `spec: {containers: [{name: main, image: multi, resources: {requests: {ephemeral-storage: 1Gi, example.com/gpu: 1}}}]}`),
		c.replica("stateful", 1, c.boundClaim("b")),
		c.replica("wasm", 1, "spec: {runtimeClassName: "+f.Class("spin").Name+"}"),
	}
	f.Must(t, c.Informers.Node().V1().RuntimeClasses().Informer().GetStore().Add(f.Class("spin")))
	const gpus = `status: {allocatable: {ephemeral-storage: 1Ti, example.com/gpu: 1}}`
	shim := f.Label("spin", "true")
	var placed []*v1.Pod
	nominee := f.Pod("nominee", f.Multi, f.Requesting("9999"))
	edit := func(patch string) func(string) {
		return func(node string) { c.apply(f.With(c.nodes[node].DeepCopy(), patch)) }
	}
	changes := map[string]func(node string){
		"bind": func(node string) {
			placed = append(placed, c.put(f.With(pods[random.IntN(3)].DeepCopy(), f.Label("app", "none")), node))
		},
		"delete": func(string) {
			for _, pod := range placed {
				f.Must(t, c.Cache.RemovePod(c.Logger, pod))
			}
			placed = nil
		},
		"nominate":     func(node string) { f.Must(t, c.Nominate(nominee, node)) },
		"taint":        edit(f.Tainted(v1.TaintEffectNoSchedule)),
		"taint softly": edit(f.Tainted(v1.TaintEffectPreferNoSchedule)),
		"cordon":       edit(`spec: {unschedulable: true}`),
		"mend":         edit(`spec: {unschedulable: false, taints: []}`),
		"label":        edit(f.Label("disk", "ssd")),
		"install":      edit(shim),
		"move":         edit(f.Label(v1.LabelTopologyZone, "b")),
		"grow":         edit(`status: {allocatable: {cpu: 512, memory: 2Ti}}`),
		"pull":         edit(`status: {images: [{names: ["big:1"], sizeBytes: 900000000000}]}`), // It gets the full score, however few nodes have it.
		"add":          func(node string) { c.apply(f.ARMNode(fmt.Sprint(node, "-", len(c.nodes)))) },
		"replace": func(node string) {
			c.remove(node)
			c.pause()
			c.apply(f.Node(node, gpus))
		},
		"push the tag": func(string) { c.Images = [](image.Images){nil, builtFor("amd64"), builtFor("arm64")}[random.IntN(3)] },
	}
	c.apply(f.ARMNode("b-arm", `status: {allocatable: {cpu: 999, ephemeral-storage: 1Ti, example.com/gpu: 1}}`, shim))
	c.apply(f.Node("b-gpu", gpus, shim))
	var history []string
	for step := range 600 {
		pod := pods[random.IntN(len(pods))]
		c.pause()
		node, scored, better := c.rank(pod)
		if better > 0 || scored > 50 {
			totals, _ := c.ScoreAll(pod)
			best := slices.MaxFunc(slices.Collect(maps.Keys(totals)), func(a, b string) int { return int(totals[a] - totals[b]) })
			t.Fatalf("after %q, %s got %s (%d points) of %d nodes scored. The best is %s (%d).", history[max(step-5, 0):], pod.Name, node, totals[node], scored, best, totals[best])
		}
		if random.IntN(2) == 0 || node == "b-arm" || node == "b-gpu" { // Half the changes hit the best node, and one of each platform stays usable.
			node = fmt.Sprint("a", 3*random.IntN(nodes/3))
		}
		change := slices.Sorted(maps.Keys(changes))[random.IntN(len(changes))]
		changes[change](node)
		history = append(history, change+" "+node)
	}
}

func TestARefusalOfOneNodeDoesNotLoseThoseThatAreLikeIt(t *testing.T) {
	for name, tc := range map[string]struct {
		pod   string
		spoil func(c *cluster, node string)
	}{
		"its port is taken": {`spec: {containers: [{ports: [{hostPort: 80}]}]}`, func(c *cluster, node string) {
			c.put(f.Pod("other", f.Multi, `spec: {containers: [{ports: [{hostPort: 80}]}]}`), node)
		}},
		"its disk is taken": {`spec: {volumes: [{name: data, iscsi: {iqn: disk}}]}`, func(c *cluster, node string) {
			c.put(f.Pod("other", f.Multi, `spec: {volumes: [{name: data, iscsi: {iqn: disk}}]}`), node)
		}},
		"a nominee needs its room": {"{}", func(c *cluster, node string) {
			f.Must(c.t, c.Nominate(f.Pod("nominee-"+node, f.Multi, f.Requesting("9999")), node))
		}},
	} {
		c := newCluster(t, f.BerthRig(t), nodes, 1)
		for node, cores := range map[string]int{"a-first": 9000, "a-second": 8000, "a-third": 64} {
			c.apply(f.Node(node, fmt.Sprintf("status: {allocatable: {cpu: %d, memory: %[1]dTi}}", cores)))
		}
		tc.spoil(c, "a-first")
		tc.spoil(c, "a-second")
		if node, scored, better := c.rank(c.replica("web", 1, tc.pod)); better > 0 || scored != 1 {
			t.Errorf("%s: it got %s of %d nodes scored, and %d are better", name, node, scored, better)
		}
	}
}

func TestPodsAreNotHeapedOnARoomyNodeMoreThanUnderStock(t *testing.T) {
	for name, patch := range map[string]string{
		"a Job's": asJob, "bare pods": asBarePod, "under a spread of their own": f.SpreadOver("disk", "ScheduleAnyway", "web"),
	} {
		heaped := func(rig *f.Rig) int {
			c := newCluster(t, rig, 1000, 1)
			c.apply(f.Node("a-roomy", `status: {allocatable: {cpu: 9999, memory: 99Ti, pods: 999}, images: [{names: ["multi:latest"], sizeBytes: 9000000000000}]}`))
			return len(slices.DeleteFunc(c.fill(c.replica("web", 100, patch), 100), func(node string) bool { return node != "a-roomy" }))
		}
		// Upstream's sample is 42 % of these nodes, and moves on from pod to pod.
		if got := heaped(f.BerthRig(t)); got < 5 || got > 42 {
			t.Errorf("%s: it got %d of 100, and under stock %d", name, got, heaped(f.StockRig(t)))
		}
	}
}

// evenCluster has empty nodes of one size in the zones a, b and c.
func evenCluster(t *testing.T, nodes int) *cluster {
	t.Helper()
	c := newCluster(t, f.BerthRig(t), 0, 0)
	for i := range nodes {
		c.apply(f.Node(fmt.Sprintf("%c%d", 'a'+i%3, i)))
	}
	return c
}

func TestTiesFavourNoZone(t *testing.T) {
	c := evenCluster(t, 900)
	placed := c.fill(c.replica("web", 300, asBarePod), 300)
	for _, zone := range []byte("abc") {
		// Fair lots give a zone 100, with a standard deviation of 8.
		if got := len(slices.DeleteFunc(slices.Clone(placed), func(node string) bool { return node[0] != zone })); got < 50 {
			t.Fatalf("bare pods went to %s", zonesOf(placed))
		}
	}
}

func TestTiesGoToTheZoneWithFewestOfAWorkloadsPods(t *testing.T) {
	for name, patch := range map[string]string{"a Job's": asJob, "spread over hosts": f.SpreadOver(v1.LabelHostname, "ScheduleAnyway", "web")} {
		c := evenCluster(t, 900)
		pod := c.replica("web", 90, patch)
		for i := range 30 {
			c.put(pod, fmt.Sprint("a", 3*i))
			c.put(f.With(pod.DeepCopy(), f.Terminating), fmt.Sprint("b", 3*i+1))
			c.put(f.Pod("stranger", f.Multi, f.OwnedBy("batch/v1", "Job", "another")), fmt.Sprint("c", 3*i+2))
		}
		if got := zonesOf(c.fill(pod, 60)); got != "b:30 c:30" {
			t.Errorf("%s: beside 30 in a, they went to %s", name, got)
		}
	}
}

func TestAPodThatOthersAttractHasAChoiceOfZones(t *testing.T) {
	c := evenCluster(t, 5000)
	for i := range 9 {
		c.put(f.Pod("cache", f.Multi, f.Label("app", "cache")), fmt.Sprintf("%c%d", 'a'+i%3, i))
	}
	for n := range 4 {
		c.fill(c.replica(fmt.Sprint("plain", n), 10), 10) // After these, every node has been asked about, and none of the cache's is recent.
		placed := c.fill(c.replica(fmt.Sprint("web", n), 9, f.Soft("podAffinity", v1.LabelHostname, "cache")), 9)
		for three := range slices.Chunk(placed, 3) {
			if zonesOf(three) != "a:1 b:1 c:1" || slices.ContainsFunc(three, func(node string) bool { return len(node) > 2 }) {
				t.Fatalf("they went to %s, and the cache is on the nodes 0 to 8", placed)
			}
		}
	}
}

type stranger struct{}

func (stranger) Name() string { return "Stranger" }

func (stranger) Filter(context.Context, fwk.CycleState, *v1.Pod, fwk.NodeInfo) *fwk.Status {
	return nil
}

func TestWhoGetsAShortlist(t *testing.T) {
	more := frameworkruntime.Registry{"Stranger": func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return stranger{}, nil }}
	for name, tc := range map[string]struct {
		profile, pod string
		nodes        int
		want         bool
	}{
		"a plain pod":                   {want: true},
		"one with anti-affinity":        {pod: f.Hard("podAntiAffinity", v1.LabelHostname, "web"), want: true},
		"one with its own spread":       {pod: f.SpreadOver(v1.LabelTopologyZone, "DoNotSchedule", "web"), want: true},
		"one with a disk":               {pod: `spec: {volumes: [{name: data, iscsi: {iqn: disk}}]}`, want: true},
		"under bin packing":             {profile: `pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]`, want: true},
		"when disks are scored":         {profile: `pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: ephemeral-storage}]}}}]`},
		"on a small cluster":            {nodes: 50},
		"under a set percentage":        {profile: `percentageOfNodesToScore: 70`},
		"InterPodAffinity is named":     {profile: `pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 2}}]`},
		"PodTopologySpread is named":    {profile: `plugins: {score: {enabled: [{name: PodTopologySpread, weight: 7}]}}`},
		"PodTopologySpread is disabled": {profile: `plugins: {multiPoint: {disabled: [{name: PodTopologySpread}]}}`},
		"a stand-in is disabled":        {profile: `plugins: {multiPoint: {disabled: [{name: IndexedInterPodAffinity}]}}`},
		"beside a plugin of one's own":  {profile: `plugins: {filter: {enabled: [{name: Stranger}]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, err := configfile.Parse(fmt.Appendf(nil, `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{%s}]}`, tc.profile))
			f.Must(t, err)
			size := nodes
			if tc.nodes > 0 {
				size = tc.nodes
			}
			c := newCluster(t, f.NewRig(t, config.Profiles[0], more).Shortlisting(), size, 1)
			if _, scored, _ := c.rank(c.replica("web", 1, "{}", tc.pod)); (scored < 40) != tc.want {
				t.Errorf("%d nodes were scored", scored)
			}
		})
	}
}

func TestARequestThatOverflowsCrashesNothing(t *testing.T) {
	config, err := configfile.Parse([]byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{pluginConfig: [{name: NodeResourcesFit,
		args: {scoringStrategy: {type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 100, score: 10}]}}}}]}]}`))
	f.Must(t, err)
	c := newCluster(t, f.NewRig(t, config.Profiles[0], nil).Shortlisting(), nodes, 1)
	huge := f.Pod("huge", f.Multi, f.Requesting("9223372036854776"))
	_, _ = c.Choose(huge)
	c.put(huge, "a0")
	if _, scored, _ := c.rank(c.replica("web", 1)); scored > 10 {
		t.Errorf("%d nodes were scored", scored)
	}
}

// fill places replicas until one is refused, and returns their nodes.
func (c *cluster) fill(pod *v1.Pod, most int) []string {
	var placed []string
	for range most {
		result, err := c.Choose(pod)
		if refusal := (&framework.FitError{}); errors.As(err, &refusal) {
			if refusal.Diagnosis.NodeToStatus.Len() != len(c.nodes) {
				c.t.Errorf("preemption is told of only %d nodes: %v", refusal.Diagnosis.NodeToStatus.Len(), err)
			}
			break
		}
		f.Must(c.t, err)
		c.put(pod, result.SuggestedHost)
		placed = append(placed, result.SuggestedHost)
	}
	return placed
}

func zonesOf(nodes []string) string {
	zones := make([]string, len(nodes))
	for i, node := range nodes {
		zones[i] = node[:1]
	}
	return f.Count(zones)
}

func TestNoNodeThatAPodNeedsIsLeftOut(t *testing.T) {
	const onlyDB = "a0:5"
	for name, tc := range map[string]struct {
		pod      string
		policy   []v1alpha1.SchedulePolicy
		replicas int
		count    func([]string) string
		want     string
	}{
		"one to a host":        {pod: f.Hard("podAntiAffinity", v1.LabelHostname, "web"), replicas: 200, count: zonesOf, want: "a:50 b:50 c:50 d:1"},
		"one to a zone":        {pod: f.Hard("podAntiAffinity", v1.LabelTopologyZone, "web"), replicas: 9, count: zonesOf, want: "a:1 b:1 c:1 d:1"},
		"even over hosts":      {pod: f.SpreadOver(v1.LabelHostname, "DoNotSchedule", "web"), replicas: 151, count: zonesOf, want: "a:50 b:50 c:50 d:1"},
		"even until d is full": {pod: f.SpreadOver(v1.LabelTopologyZone, "DoNotSchedule", "web"), replicas: 99, count: zonesOf, want: "a:4 b:4 c:4 d:3"},
		"beside the database":  {pod: f.Hard("podAffinity", v1.LabelHostname, "db"), replicas: 5, count: f.Count, want: onlyDB},
		"rather beside it":     {pod: f.Soft("podAffinity", v1.LabelHostname, "db"), replicas: 1, count: f.Count, want: "a0:1"},
		"split":                {policy: []v1alpha1.SchedulePolicy{*f.Policy("web", "a=20", "b=70", "d=10")}, replicas: 20, count: zonesOf, want: "a:4 b:14 d:2"},
		"split, and d is full": {policy: []v1alpha1.SchedulePolicy{*f.Policy("web", "a=50", "d=50")}, replicas: 20, count: zonesOf, want: "a:17 d:3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, f.BerthRig(t, tc.policy...), nodes, 1)
			c.apply(f.Node("d1", f.Holding(3)))
			c.put(f.Pod("db", f.Multi), "a0")
			pod := c.replica("web", int32(tc.replicas), f.Requesting("10m"), tc.pod)
			if got := tc.count(c.fill(pod, tc.replicas)); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

// inform shows the nodes so far to the informer, from which the kinds of node are read.
func (c *cluster) inform() *cluster {
	for _, node := range c.nodes {
		f.Must(c.t, c.Informers.Core().V1().Nodes().Informer().GetStore().Add(node))
	}
	return c
}

func TestNodesThatAreAlikeToAPodAreJudgedOnce(t *testing.T) {
	both := image.Images{{Name: f.Multi, Source: image.FromOverride, Platforms: platform.Of(
		platform.Platform{OS: "linux", Arch: "amd64"}, platform.Platform{OS: "linux", Arch: "arm64"},
	)}}
	for name, tc := range map[string]struct {
		images image.Images
		// peers is how many each node holds. The latecomer has most room, and is of a kind that the informer has not shown.
		peers, most int
		latecomer   bool
	}{
		"a first pod that runs anywhere": {images: both, most: 1},
		"one that does not":              {images: builtFor("arm64"), most: 1},
		"a new kind of node":             {images: both, latecomer: true, most: 1},
		"a peer on every node":           {images: both, peers: 1, most: 3},
		"two peers on every node":        {images: both, peers: 2, most: 3},
	} {
		c := newCluster(t, f.BerthRig(t), 90, 1)
		c.apply(f.ARMNode("b-arm"))
		c.inform().Images = tc.images
		if tc.latecomer {
			c.apply(f.Node("b-new", f.Label(v1.LabelArchStable, "s390x"), `status: {nodeInfo: {architecture: s390x}, allocatable: {cpu: 9999, memory: 99Ti}}`))
		}
		pod := c.replica("web", 999)
		for node := range c.nodes {
			for range tc.peers {
				c.put(pod, node)
			}
		}
		if node, scored, better := c.rank(pod); better > 0 || scored > tc.most {
			t.Errorf("%s: it got %s of %d nodes scored, and %d are better", name, node, scored, better)
		}
	}
}

func TestReplicasThatOutnumberTheNodesHaveFewJudged(t *testing.T) {
	const replicas = 300
	c, missed, judged := newCluster(t, f.BerthRig(t), 90, 1), 0, 0
	pod := c.replica("web", replicas, f.Requesting("100m"))
	for range replicas {
		node, scored, better := c.rank(pod)
		missed, judged = missed+min(better, 1), judged+scored
		c.put(pod, node)
	}
	// Crowding is scored against the worst that is judged, so now and then a scoring of all prefers another node.
	if missed > replicas/15 || judged > 25*replicas {
		t.Errorf("%d nodes were judged, and %d replicas did not get the best", judged, missed)
	}
}

func TestANodeWhosePodsAttractStandsForNoOther(t *testing.T) {
	c := evenCluster(t, 90)
	for _, node := range []string{"a0", "a3", "a3", "a3"} {
		c.put(f.Pod("cache", f.Multi, f.Label("app", "cache"), f.Requesting("500m")), node)
	}
	if node, _, _ := c.rank(c.replica("web", 1, f.Soft("podAffinity", v1.LabelHostname, "cache"))); node != "a3" {
		t.Errorf("it got %s, and most of the cache is on a3", node)
	}
}

// countingFilters is a profile that counts the nodes it filters.
type countingFilters struct {
	framework.Framework
	filtered atomic.Int64
	// inTurn is how many it had filtered when the search in parallel began.
	inTurn int64
}

func (c *countingFilters) Parallelizer() fwk.Parallelizer {
	c.inTurn = cmp.Or(c.inTurn, c.filtered.Load())
	return c.Framework.Parallelizer()
}

func (c *countingFilters) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	c.filtered.Add(1)
	return c.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
}

func TestNodesThatAreKeptForNomineesAreFilteredOnceAndFewInTurn(t *testing.T) {
	for _, withPeers := range []bool{false, true} {
		c := evenCluster(t, nodes)
		web, counter := c.replica("web", 1), &countingFilters{Framework: c.Profile}
		for node := range c.nodes {
			if f.Must(t, c.Nominate(f.Pod("nominee-"+node, f.Multi, f.Requesting("9999")), node)); withPeers {
				c.put(web, node)
			}
		}
		c.Profile = counter
		if placed := c.fill(web, 1); len(placed) > 0 || counter.filtered.Load() != nodes || counter.inTurn != 100 {
			t.Errorf("with peers %t: it went to %v, after %d nodes were filtered %d times, %d in turn", withPeers, placed, nodes, counter.filtered.Load(), counter.inTurn)
		}
	}
}

func TestTheLastFreeNodeIsFoundBehindManyThatAreKept(t *testing.T) {
	c := evenCluster(t, nodes)
	for node := range c.nodes {
		f.Must(t, c.Nominate(f.Pod("nominee-"+node, f.Multi, f.Requesting("9999")), node))
	}
	c.apply(f.Node("a-free"))
	c.put(f.Pod("other", f.Multi, f.Requesting("1")), "a-free") // It has least room.
	if placed := c.fill(c.replica("web", 1), 1); !slices.Equal(placed, []string{"a-free"}) {
		t.Errorf("it went to %v", placed)
	}
}
