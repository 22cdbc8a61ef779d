package spread_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func TestAnUpdatedTopologyAnswersAsANewOneWould(t *testing.T) {
	rule := &spread.Rule{TopologyKey: "pool", EvenAcross: "zone", NodeSelector: labels.Everything(), Shares: []split.Share{{Domain: "a"}, {Domain: "b"}}}
	answers := func(topology *spread.Topology) string {
		names := func(byValue map[string][]*v1.Node) map[string]sets.Set[string] {
			all := map[string]sets.Set[string]{}
			for value, nodes := range byValue {
				all[value] = sets.New(fmt.Sprint(len(nodes)))
				for _, node := range nodes {
					all[value].Insert(fmt.Sprintf("%p", node))
				}
			}
			return all
		}
		unzoned := topology.Where("unzoned", func(node *v1.Node) bool { return node.Labels["zone"] == "" })
		return fmt.Sprintf("%v %v %v %v %d %p", names(topology.Values("zone")), names(topology.Domains(rule)), names(topology.Zones(rule, "a")),
			topology.Missing(rule), len(unzoned), topology.Node("n0"))
	}
	property.Check(t, func(t *rapid.T) {
		nodes, updated := map[string]*v1.Node{}, spread.NewTopology(nil)
		for range rapid.IntRange(1, 30).Draw(t, "changes") {
			name := fmt.Sprint("n", rapid.IntRange(0, 4).Draw(t, "node"))
			before := nodes[name]
			if delete(nodes, name); rapid.Bool().Draw(t, "exists") {
				own := rapid.MapOf(rapid.SampledFrom([]string{"pool", "zone"}), rapid.SampledFrom([]string{"a", "b", ""})).Draw(t, "labels")
				nodes[name] = &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: own}}
			}
			updated.Update(before, nodes[name])
			if got, want := answers(updated), answers(spread.NewTopology(slices.Collect(maps.Values(nodes)))); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestAHomeIsSaidAsANewTopologyWouldSayIt(t *testing.T) {
	spot := []map[string]string{{"karpenter.sh/capacity-type": "spot"}, {"eks.amazonaws.com/capacityType": "SPOT"}, {"cloud.google.com/gke-spot": "true"}}
	property.Check(t, func(t *rapid.T) {
		var nodes []*v1.Node
		updated := spread.NewTopology(nil)
		for range 20 {
			if rapid.IntRange(0, 4).Draw(t, "joins") == 0 {
				node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(len(nodes)), Labels: rapid.SampledFrom(spot).Draw(t, "labels")}}
				nodes = append(nodes, node)
				updated.Update(nil, node)
			}
			pool := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "pool")
			g := &spread.Group{Autoscalers: autoscaler.Found{Karpenter: rapid.Bool().Draw(t, "karpenter")}}
			g.Rule = &spread.Rule{Identity: pool, TopologyKey: apis.LabelCapacityType, NodeSelector: labels.Set{"pool": pool}.AsSelector()}
			h := home.Home{Key: apis.LabelCapacityType, Domain: rapid.SampledFrom([]string{apis.CapacitySpot, apis.CapacityOnDemand}).Draw(t, "home")}
			if got, want := g.Terms(h, updated), g.Terms(h, spread.NewTopology(nodes)); !reflect.DeepEqual(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}
