package price

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

var spot = f.Label("eks.amazonaws.com/capacityType", "SPOT")

func typed(name string) string { return f.Label(v1.LabelInstanceTypeStable, name) }

func ratesOf(t *testing.T, text string, nodes ...*v1.Node) *Rates {
	t.Helper()
	list, err := Parse([]byte(text))
	f.Must(t, err)
	return list.For(nodes)
}

func TestRates(t *testing.T) {
	rates := ratesOf(t, `
- {nodeSelector: {node.kubernetes.io/instance-type: m, berth.dev/capacity-type: spot}, hourly: 0.1}
- {nodeSelector: {berth.dev/capacity-type: spot}, perCPUHour: 0.01}
- {nodeSelector: {kubernetes.io/arch: amd64}, hourly: 0}
- {nodeSelector: {berth.dev/capacity-type: spot, kubernetes.io/arch: arm64}, perCPUHour: 9}
- {nodeSelector: {kubernetes.io/ach: arm64}, perCPUHour: 9}
- {nodeSelector: {berth.dev/capacity-type: SPOT}, perCPUHour: 9}`,
		f.Node("m", spot, typed("m")), f.ARMNode("spot", spot), f.Node("free"), f.ARMNode("arm"),
		f.Node("sizeless", "status: {allocatable: {cpu: 0}}"), f.Node("endless", "status: {allocatable: {cpu: 1M}}"))
	if got := fmt.Sprint(rates.byNode, rates.Unpriced); got != "map[free:0.00 m:0.0250 spot:0.0100] [arm endless sizeless]" {
		t.Error(got)
	}
	f.Expect(t, strings.Join(rates.Notes(), "\n"), "hides entry 4 (line 5);", "the price of entry 6 (line 7)\n", "no node has: kubernetes.io/ach\n", "no allocatable CPU: endless, sizeless")
}

func TestTheFirstMatchCounts(t *testing.T) {
	set := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "x", "y"}))
	property.Check(t, func(t *rapid.T) {
		selectors, node := rapid.SliceOf(set).Draw(t, "selectors"), labels.Set(set.Draw(t, "node"))
		list := &List{shapes: map[string]*shape{}}
		for i, selector := range selectors {
			list.add(entry{number: i + 1, selector: selector})
		}
		want := 1 + slices.IndexFunc(selectors, func(s map[string]string) bool { return labels.SelectorFromSet(s).Matches(node) })
		if got, _ := list.match(node); got.number != want {
			t.Fatalf("got entry %d, want %d", got.number, want)
		}
	})
}

func TestBaseline(t *testing.T) {
	const byType = `
- {nodeSelector: {berth.dev/capacity-type: spot}, perCPUHour: 1}
- {nodeSelector: {node.kubernetes.io/instance-type: m}, perCPUHour: 4}
- {nodeSelector: {node.kubernetes.io/instance-type: c}, perCPUHour: 8}
- {nodeSelector: {node.kubernetes.io/instance-type: gpu}, perCPUHour: 100}
`
	m, c := f.Node("m", typed("m")), f.Node("c", typed("c"), "status: {allocatable: {cpu: 12}}")
	gpu, windows := f.Node("gpu", typed("gpu"), f.Tainted(v1.TaintEffectNoSchedule)), f.Node("win", typed("gpu"), f.Label(v1.LabelOSStable, "windows"))
	arm := f.ARMNode("arm", spot)
	for name, tc := range map[string]struct {
		more   string
		node   *v1.Node
		others []*v1.Node
		want   string
	}{
		"its own":                  {"", m, []*v1.Node{c}, "4.00"},
		"the mean, by CPUs":        {"", arm, []*v1.Node{m, c, gpu, windows, f.Node("unpriced")}, "7.00"},
		"its type on demand":       {"", f.Node("s", spot, typed("gpu")), []*v1.Node{m, c, gpu}, "100.00"},
		"only tainted ones":        {"", arm, []*v1.Node{gpu}, "100.00"},
		"no such node":             {"", arm, []*v1.Node{windows}, "none"},
		"an entry for any":         {"- {nodeSelector: {berth.dev/capacity-type: on-demand}, perCPUHour: 5}", arm, nil, "5.00"},
		"a node of no known size":  {"- {hourly: 5}", arm, nil, "none"},
		"an entry for arm64 alone": {"- {nodeSelector: {kubernetes.io/arch: arm64}, perCPUHour: 5}", arm, nil, "none"},
	} {
		got := "none"
		if rate, ok := ratesOf(t, byType+tc.more, append(tc.others, tc.node)...).Baseline(tc.node); ok {
			got = rate.String()
		}
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAmountsAreWrittenPlainly(t *testing.T) {
	tenth := Amount(0.1)
	for amount, want := range map[Amount]string{tenth + 0.2: "0.3000 0.3", 1234.567: "1234.57 1234.567", -0.0025: "-0.0025 -0.0025", -1e-17: "0.00 0", 0.99999: "1.00 0.99999"} {
		if data, err := json.Marshal(amount); err != nil || fmt.Sprint(amount, " ", string(data)) != want {
			t.Errorf("got %s %s, want %s: %v", amount, data, want, err)
		}
	}
}
