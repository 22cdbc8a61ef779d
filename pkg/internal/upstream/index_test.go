package upstream

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func TestTheIndexCountsAsAScanWould(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		// The app a is always filed by its name. The others are filed under a prefix, and with none they are not filed.
		prefix := "first"
		keyOf := func(app string) string {
			if app == "a" {
				return app
			}
			return prefix + "/" + app
		}
		index := NewPodIndex(nodetable.New(), func(pod fwk.PodInfo, file func(string)) {
			if app := pod.GetPod().Labels["app"]; app == "a" || prefix != "" {
				file(keyOf(app))
			}
		})
		var nodes, gone []fwk.NodeInfo
		made := 0
		name := func() string { made++; return fmt.Sprint(made) }
		word := func(what string) string { return rapid.SampledFrom([]string{"a", "b", ""}).Draw(t, what) }
		anyNode := func() int {
			if len(nodes) == 0 {
				t.Skip("no node")
			}
			return rapid.IntRange(0, len(nodes)-1).Draw(t, "node")
		}
		nodesChanged, version := false, index.Table().NodesVersion()
		t.Repeat(map[string]func(*rapid.T){
			"add a node": func(*rapid.T) {
				info := framework.NewNodeInfo()
				info.SetNode(st.MakeNode().Name(name()).Label("zone", word("zone")).Obj())
				nodes, nodesChanged = slices.Insert(nodes, 0, fwk.NodeInfo(info)), true
			},
			"relabel a node": func(*rapid.T) {
				info := nodes[anyNode()]
				info.SetNode(st.MakeNode().Name(info.Node().Name).Label("zone", word("zone")).Obj())
				nodesChanged = true
			},
			"remove a node": func(*rapid.T) {
				i := anyNode()
				gone = append(gone, nodes[i])
				nodes, nodesChanged = slices.Delete(nodes, i, i+1), true
			},
			"bring the nodes back": func(*rapid.T) {
				nodes, gone, nodesChanged = append(nodes, gone...), nil, nodesChanged || len(gone) > 0
			},
			"copy the nodes": func(*rapid.T) { // As a gang's preemption does.
				for i, info := range nodes {
					nodes[i] = info.Snapshot()
				}
			},
			"add a pod": func(t *rapid.T) {
				info := nodes[anyNode()]
				pod, err := framework.NewPodInfo(st.MakePod().UID(name()).Label("app", word("app")).Label("tier", word("tier")).Obj())
				if err != nil {
					t.Fatal(err)
				}
				info.AddPodInfo(pod)
			},
			"replace or remove a pod": func(t *rapid.T) {
				info := nodes[anyNode()].(*framework.NodeInfo)
				if len(info.Pods) == 0 {
					t.Skip("no pod")
				}
				if err := info.RemovePod(logr.Discard(), rapid.SampledFrom(info.Pods).Draw(t, "pod").GetPod()); err != nil {
					t.Fatal(err)
				}
				if rapid.Bool().Draw(t, "replace") {
					info.AddPod(st.MakePod().UID(name()).Label("app", word("app")).Obj())
				}
			},
			"change the keys": func(t *rapid.T) {
				former := keyOf("b")
				prefix = word("prefix")
				index.Sync(NewCycleState(), nodes)
				index.Refile(func(_ *v1.Pod, key string) bool { return key == "a" })
				if former != keyOf("b") && index.Bucket(former).Nodes() > 0 {
					t.Fatalf("pods are left under %q", former)
				}
			},
			"": func(t *rapid.T) {
				index.Table().Sync(NewCycleState(), nodes)
				if got := index.Table().NodesVersion(); (got != version) != nodesChanged {
					t.Fatalf("the nodes' version went from %d to %d", version, got)
				}
				nodesChanged, version = false, index.Table().NodesVersion()
				if rapid.Bool().Draw(t, "the index takes part in this cycle") {
					index.Sync(NewCycleState(), nodes)
					if app := word("app"); app == "a" || prefix != "" {
						expectScan(t, index.Bucket(keyOf(app)), nodes, app, word("tier"))
					}
				}
			},
		})
	})
}

// expectScan asks where an app's pods of a tier are, or all of them for no tier.
func expectScan(t *rapid.T, bucket *Bucket, nodes []fwk.NodeInfo, app, tier string) {
	query := Query{Name: tier, DomainOf: func(node *v1.Node) (string, bool) { return node.Labels["zone"], node.Labels["zone"] != "" }}
	if tier != "" {
		query.Matches = func(pod *v1.Pod) bool { return pod.Labels["tier"] == tier }
	}
	onNode, inDomain := map[*v1.Node]int{}, map[string]int{}
	for _, info := range nodes {
		for _, pod := range info.GetPods() {
			if labels := pod.GetPod().Labels; labels["app"] == app && (tier == "" || labels["tier"] == tier) {
				onNode[info.Node()]++
				inDomain[info.Node().Labels["zone"]]++
			}
		}
	}
	delete(inDomain, "")
	answer := bucket.Ask(query)
	if !maps.Equal(answer.OnNode, onNode) || !maps.EqualFunc(answer.InDomain, inDomain, func(pods sets.Set[fwk.PodInfo], n int) bool { return len(pods) == n }) {
		t.Fatalf("got %v and %v, want %v and %v", answer.OnNode, answer.InDomain, onNode, inDomain)
	}
}

func TestACopyOfANodeIsNotFiledAgain(t *testing.T) {
	filed, info := 0, framework.NewNodeInfo(st.MakePod().UID("web").Obj())
	info.SetNode(st.MakeNode().Name("a1").Obj())
	index := NewPodIndex(nodetable.New(), func(_ fwk.PodInfo, file func(string)) { filed++; file("web") })
	index.Sync(NewCycleState(), []fwk.NodeInfo{info})
	index.Sync(NewCycleState(), []fwk.NodeInfo{info.Snapshot()})
	if filed != 1 || index.Bucket("web").Nodes() != 1 {
		t.Errorf("the pod was filed %d times, and is on %d nodes", filed, index.Bucket("web").Nodes())
	}
}

func TestPodsThatAskInTurnsDoNotHaveTheirPeersCountedAgain(t *testing.T) {
	bucket, counted := &Bucket{byNode: map[*v1.Node][]fwk.PodInfo{}}, 0
	const pods, homes = 60, 6
	for i := range pods {
		bucket.add(&v1.Node{}, &framework.PodInfo{})
		bucket.Ask(Query{Name: fmt.Sprint(i % homes), DomainOf: func(*v1.Node) (string, bool) { counted++; return "", true }})
	}
	if counted != pods*homes {
		t.Errorf("%d pods were counted %d times for %d homes", pods, counted, homes)
	}
}
